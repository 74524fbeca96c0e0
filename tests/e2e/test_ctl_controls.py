"""symphonyctl's controls, against a real daemon."""

import os
import urllib.request

import pytest

from symphony.journal import transcript
from symphony.journal.layout import LIVE
from symphony.status.detail import find_folder
from tests.cli.running import Background, read, run
from tests.support.stage import HOLD, PROGRAMS, alive, until


def approval(command):
    return ["ask", "item/commandExecution/requestApproval", {"command": command}]


def test_requests_are_settled_and_each_is_announced_once_even_across_a_restart(stage):
    told = stage.folder / "told"
    hook = f'echo "$SYMPHONY_ISSUE_IDENTIFIER $SYMPHONY_REASON" >> {told}'
    stage.configure(codex={"approval_policy": "on-request"}, hooks={"on_attention": hook})
    stage.plan(stage.linear.add(), [approval("make"), approval("make deploy"), ["hold"]])
    stage.start()
    until("the first request is announced", told.exists)
    assert "symphonyctl approve ENG-1 --request 1.1" in run(stage, "show", "eng-1").stdout
    run(stage, "restart")
    assert run(stage, "approve", "eng-1").stdout == "Approved: The agent asks to run make\n"
    until("the second request is announced", lambda: "deploy" in told.read_text())
    assert "no such approval" in run(stage, "approve", "eng-1", "--request", "1.1", expect=1).stderr
    run(stage, "deny", "eng-1", "--request", "1.2")
    assert [event["reply"]["result"]["decision"] for event in stage.wait("answer", count=2)] == ["accept", "decline"]
    assert told.read_text() == "ENG-1 The agent asks to run make\nENG-1 The agent asks to run make deploy\n"


def test_say_pause_resume_and_retry(stage):
    stage.configure(agent={"max_retry_backoff_ms": 300_000})
    stage.plan(stage.linear.add(), [["fail", "It broke."]], HOLD)
    stage.start()
    stage.row("retrying", "ENG-1")
    assert "Use one of: local" in run(stage, "retry", "eng-1", "--host", "other", expect=1).stderr
    run(stage, "say", "eng-1", "-", input="\ufeffTry\r\nagain.\r\n")
    run(stage, "retry", "eng-1")
    assert stage.prompts("ENG-1", 2)[1].endswith("\n\nTry\nagain.")
    run(stage, "say", "eng-1", "--", "Use", "--staging.")
    (steer,) = stage.wait("turn/steer")
    assert "Use --staging." in steer["params"]["input"][0]["text"]
    run(stage, "pause", "eng-1")
    until("the agent stops", lambda: not alive(steer["pid"]))
    run(stage, "resume", "eng-1")
    stage.wait("turn/start", "ENG-1", 3)


def test_drain_waits_for_the_turn_and_starts_no_other(stage):
    stage.plan(stage.linear.add(), [["work"], ["hold", "go"]])
    stage.start()
    stage.row("running", "ENG-1")
    stage.wait("turn/start")
    with Background(stage, "stop", "--drain") as stop:
        stop.shows("Waiting for 1 agent.")
        until("the worker is told", lambda: stage.record("ENG-1").run.last_turn)
        assert stop.process.poll() is None
        stage.open_gate("go")
        assert stop.finish().endswith("The daemon has stopped.\n")
    assert not stage.state.has_daemon() and stage.daemon.wait() == 0
    assert [event["status"] for event in stage.events("turn_end")] == ["completed"]
    assert len(stage.events("turn/start")) == 1


def test_a_detached_daemon_stops_with_its_agents_and_its_log_stays_readable(stage):
    stage.linear.add()
    run(stage, "--detach", "--logs-root", stage.folder / "my logs", program=PROGRAMS / "symphony")
    pid = stage.wait("turn/start")[0]["pid"]
    assert "server.port" in run(stage, "dashboard", expect=1).stderr
    run(stage, "stop")
    assert not stage.state.has_daemon() and not alive(pid)
    assert run(stage, "logs", "-n", "1").stdout.endswith("info    stopped\n")


def test_logs_follow_an_issue_to_its_end_and_restore_brings_its_work_back(stage):
    stage.linear.add()
    stage.start()
    until("the agent has worked", (stage.workspaces / "ENG-1/notes.txt").exists)
    with Background(stage, "logs", "eng-1", "-f") as logs:
        logs.shows("Run 1 started.")
        stage.linear.edit("ENG-1", state="Done")
        until("the issue is shelved", lambda: not stage.state.issue_keys(LIVE))
        path = find_folder(stage.state, "ENG-1").transcript
        transcript.append(path, "message", "before rotation")
        os.replace(path, f"{path}.1")
        transcript.append(path, "message", "after rotation")
        logs.shows("after rotation")
        assert [logs.text().count(words) for words in ("Run 1 started", "to the trash", "before rotation")] == [1] * 3
    assert not (stage.workspaces / "ENG-1").exists()
    assert str(stage.workspaces / "ENG-1") in run(stage, "restore", "eng-1", env={"LINEAR_API_KEY": ""}).stdout
    stage.let_polls_pass(2)
    assert (stage.workspaces / "ENG-1/notes.txt").read_text() == "work\n"
    assert "no workspace in the trash" in run(stage, "restore", "eng-1", expect=1).stderr


def test_the_dashboards_link_holds_a_token_that_works(stage):
    stage.linear.add()
    stage.start(http=True)
    stage.wait("turn/start")
    until("the server is up", lambda: stage.status()["daemon"].get("url"))
    address, token = read(stage, "dashboard")["url"].split("/#token=")
    assert address == f"http://127.0.0.1:{stage.port}"
    headers = {"Authorization": f"Bearer {token}"}
    request = urllib.request.Request(f"{address}/api/v1/-/transcript?issue=ENG-1", headers=headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20) as reply:
        assert b"Run 1 started." in reply.read()


def test_board_commands_reach_a_daemon_that_would_not_poll_for_an_hour(stage):
    stage.configure(tracker={"kind": "local"}, polling={"interval_ms": 3_600_000})
    stage.plan("TASK-1", [["tool", "ask_human", {"question": "Which region?"}]], HOLD)
    stage.start()
    until("the board is read", lambda: (stage.status()["tracker"] or {}).get("last_success_at"))
    until(
        "the status has the last answer's time from its file",
        lambda: os.utime(stage.state.last_answer, (0, 0)) or "1970" in stage.status()["tracker"]["last_success_at"],
    )
    run(stage, "issue", "add", "First")
    second = read(stage, "issue", "add", "Second", "-d", "-", "-p", "2", "-l", "a, B", "-b", "task-1", input="Why.\n")
    assert (second["description"], second["priority"], second["labels"]) == ("Why.", 2, ["a", "b"])
    until(
        "the question is posted",
        lambda: stage.events("turn/start") and getattr(stage.record("TASK-1").wait, "has_read_comments", 0),
    )
    run(stage, "issue", "comment", "task-1", "Frankfurt.")
    assert "Frankfurt." in stage.prompts("TASK-1", 2)[1]
    assert "Did you mean done?" in run(stage, "issue", "move", "task-1", "Dnoe").stderr
    run(stage, "issue", "move", "task-1", "done")
    stage.wait("turn/start", "TASK-2")
    (stage.workflow.parent / "board/TASK-3.md").write_text("---\nstate: [\n---\n")
    listing = run(stage, "issue", "list")
    assert "Second" in listing.stdout and "First" not in listing.stdout and "TASK-3.md" in listing.stderr


def test_board_commands_refuse_a_hosted_tracker(stage):
    assert "uses linear" in run(stage, "issue", "add", "First", expect=1).stderr
    assert not stage.linear.requests


@pytest.mark.parametrize("has_daemon", [False, True])
@pytest.mark.slow
def test_an_issue_takes_a_message_and_a_pause_before_the_daemon_has_seen_it(stage, has_daemon):
    told, paused, ended = (stage.linear.add(state) for state in ("Backlog", "Backlog", "Done"))
    if has_daemon:
        stage.start()
        stage.let_polls_pass()
    assert "Kept" in run(stage, "say", told.lower(), "Use staging.").stdout
    run(stage, "pause", paused)
    assert "has ended" in run(stage, "pause", ended, expect=1).stderr
    if not has_daemon:
        stage.start()
    stage.let_polls_pass()
    assert not stage.started()
    for issue in (paused, told):
        stage.linear.edit(issue, state="Todo")
    assert "Use staging." in stage.prompts(told)[0]
    assert "paused" in stage.row("blocked", paused)["reason"] and stage.started() == [told]
