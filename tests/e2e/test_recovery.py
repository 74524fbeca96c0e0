"""Nothing is lost, doubled or left running, whatever dies."""

import os
import resource
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest

from symphony.control import commands
from symphony.status.detail import find_folder
from tests.support.stage import HOLD, alive, until


def fork_server(stage):
    (server,) = psutil.Process(stage.daemon.pid).children()
    return server


def test_a_turn_outlives_the_daemon_and_a_second_daemon_is_refused(stage):
    name = stage.linear.add()
    query = ["tool", "linear_graphql", {"query": "{ viewer { id } }"}]
    stage.plan(name, [["tokens", 100, 10], ["hold", "down"], ["tokens", 50, 5], query, ["hold"]])
    first = stage.start()
    pid = stage.wait("turn/start")[0]["pid"]
    assert stage.start().wait() == 1 and f"pid {first.pid}" in stage.output()
    stage.daemon = first
    stage.kill_daemon()
    stage.open_gate("down")
    assert stage.wait("answer")[0]["reply"]["result"]["success"]
    until("status needs no daemon", lambda: stage.row("running", name)["tokens"]["total_tokens"] == 165)
    stage.start()
    stage.let_polls_pass()
    assert alive(pid) and len(stage.events("turn/start")) == 1
    stage.linear.edit(name, state="Done")
    until("the adopted agent stops", lambda: not alive(pid))


def test_a_worker_without_a_daemon_finishes_its_turn_and_starts_no_other(stage):
    name = stage.linear.add()
    stage.plan(name, [["work"], ["hold", "go"]], HOLD)
    stage.configure(hooks={"after_run": "exit 4"})
    stage.start()
    stage.wait("turn/start")
    stage.kill_daemon()
    stage.open_gate("go")
    until("every process ends", lambda: not stage.processes())
    assert [event["status"] for event in stage.events("turn_end")] == ["completed"]
    commands.say(stage.state, name, "Mind the cache.")
    stage.start()
    assert "Mind the cache." in stage.prompts(name, 2)[1] and len(stage.events("thread/start")) == 1
    until("the worker's warning is passed on", lambda: "after_run hook exited with 4" in stage.output())


def test_stop_reaches_the_agents_of_a_dead_daemon(stage):
    name = stage.linear.add()
    stage.start()
    stage.wait("turn/start")
    stage.kill_daemon()
    assert stage.ctl("stop").returncode == 0
    until("every process ends", lambda: not stage.processes())
    assert "no daemon is running" in stage.ctl("show", name).stdout


def test_a_dead_worker_is_swept_before_its_thread_resumes(stage):
    name = stage.linear.add()
    stage.plan(name, [["tokens", 100, 10], ["detach"], ["hold"]], [["tokens", 1, 1], ["hold"]])
    stage.configure(hooks={"after_run": "echo ran >> after"})
    stage.start()
    detached = stage.wait("detached")[0]
    os.kill(stage.record(name).run.pid, signal.SIGKILL)
    stage.wait("thread/resume")
    assert not alive(detached["pid"]) and not alive(detached["child"])
    assert (stage.workspaces / name / "after").read_text() == "ran\n"
    until("no token is counted twice", lambda: stage.record(name).tokens == 112)


def test_a_dead_fork_server_and_an_emptied_temp_directory_cost_nothing(stage):
    (temp := stage.folder / "temp").mkdir()
    stage.env["TMPDIR"] = str(temp)
    stage.linear.add()
    stage.start()
    pid = stage.wait("turn/start")[0]["pid"]
    fork_server(stage).kill()
    shutil.rmtree(temp)
    assert "attempt" not in stage.prompts(stage.linear.add())[0]
    assert alive(pid) and len(stage.events("launch")) == 2


def test_backoff_and_a_half_made_workspace_after_a_power_cut(stage):
    failing, unfinished, once = stage.linear.add(), stage.linear.add(), stage.folder / "once"
    stage.plan(failing, [["exit", 1]])
    hang = f"[ $SYMPHONY_ISSUE_IDENTIFIER = {failing} -o -e {once} ] || {{ touch half {once}; sleep 300; }}"
    stage.configure(hooks={"after_create": hang}, agent={"max_retry_backoff_ms": 300_000})
    stage.start()
    due_at = stage.row("retrying", failing)["due_at"]
    until("the hook runs", once.exists)
    stage.end_processes()
    assert stage.status()["running"] == []
    stage.start()
    stage.row("retrying", unfinished)
    assert stage.record(failing).run.number > 1 or stage.row("retrying", failing)["due_at"] == due_at
    commands.retry(stage.state, unfinished)
    stage.wait("turn/start", unfinished)
    assert [path.parent.parent.name for path in stage.workspaces.rglob("half")] == [".trash"]


@pytest.mark.slow
def test_a_machine_that_was_frozen_has_not_stalled(stage):
    name = stage.linear.add()
    stage.plan(name, [["hold", "go"], stage.move("Human Review")])
    stage.configure(codex={"stall_timeout_ms": 2000})
    stage.start()
    stage.wait("turn/start")
    for process in (frozen := stage.processes()):
        process.suspend()
    time.sleep(3.5)
    for process in frozen:
        process.resume()
    stage.let_polls_pass()
    stage.open_gate("go")
    assert stage.wait("turn_end")[0]["status"] == "completed"


def test_a_damaged_journal_blocks_its_issue_alone(stage):
    damaged = stage.linear.add()
    stage.start()
    stage.wait("turn/start")
    stage.end_processes()
    journal = Path(find_folder(stage.state, damaged).journal)
    journal.write_bytes(content := journal.read_bytes().replace(b'"started"', b'"sta'))
    sound = stage.linear.add()
    stage.start()
    stage.wait("turn/start", sound)
    assert f"{journal}:3" in stage.row("blocked", damaged)["reason"]
    assert journal.read_bytes() == content and len(stage.events("turn/start", damaged)) == 1


def test_a_full_disk_interrupts_no_turn_and_starts_nothing_unrecorded(stage):
    def limit_file_size(size):
        for pid in (stage.daemon.pid, worker):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    first = stage.linear.add()
    query = ["tool", "linear_graphql", {"query": "{ viewer { id } }"}]
    stage.plan(first, [["hold", "full"], ["tokens", 70, 7], query, ["hold"]])
    stage.start()
    pid = stage.wait("turn/start")[0]["pid"]
    worker = until("the turn is journaled", lambda: stage.record(first).run.progressed and stage.record(first).run.pid)
    limit_file_size(20)
    stage.open_gate("full")
    second = stage.linear.add()
    assert stage.wait("answer")[0]["reply"]["result"]["success"]
    stage.let_polls_pass(8)
    assert stage.started() == [first] and stage.record(first).tokens == 0
    limit_file_size(resource.RLIM_INFINITY)
    stage.wait("turn/start", second)
    until("the tokens are journaled", lambda: stage.record(first).tokens == 77)
    assert alive(pid)

    limit_file_size(20)
    stage.daemon.terminate()
    assert stage.daemon.wait() == 0 and not alive(pid)


def test_a_log_file_that_fails_stops_nothing(stage):
    (stage.folder / "state" / "logs" / "symphony.jsonl").mkdir(parents=True)
    stage.linear.add()
    stage.start()
    stage.wait("turn/start")
    until("it is reported", lambda: "log file failed" in stage.output())
    assert stage.output().count("log file failed") == 1


def test_a_failing_tracker_stops_no_agent_starts_no_blind_turn_and_delays_no_exit(stage):
    name = stage.linear.add()
    stage.plan(name, [["work"], ["hold", "go"]], HOLD)
    stage.start()
    pid = stage.wait("turn/start")[0]["pid"]
    refusal = b'{"errors": [{"message": "no", "extensions": {"code": "AUTHENTICATION_ERROR"}}]}'
    for reply, status in [((401, {}, refusal), "refused"), ((200, {}, b'{"data": null}'), "failing")]:
        stage.linear.fault = lambda reply=reply: reply
        until(status, lambda status=status: stage.status()["tracker"]["status"] == status)
    assert [item["kind"] for item in stage.status()["attention"]] == ["token_refused"]
    stage.open_gate("go")
    until("the agent waits", lambda: "tracker" in (stage.row("running", name)["activity"] or ""))
    assert alive(pid) and len(stage.events("turn/start")) == 1
    stage.linear.fault = lambda: None
    assert stage.wait("turn/start", count=2)[1]["pid"] == pid

    stage.linear.latency = 600
    stage.let_polls_pass(1)
    stage.daemon.terminate()
    assert stage.daemon.wait() == 0 and not alive(pid)


def test_an_unreadable_issue_gives_up_its_slot_and_keeps_its_thread(stage):
    (board := stage.workflow.parent / "board").mkdir()
    for number in (1, 2):
        (board / f"TASK-{number}.md").write_text(sound := f"---\nstate: Todo\npriority: {number}\n---\n")
    stage.plan("TASK-1", [["work"], ["hold", "go"]], HOLD)
    stage.plan("TASK-2", [["tool", "board", {"action": "move", "state": "Done"}]])
    stage.configure(tracker={"kind": "local"}, agent={"max_concurrent_agents": 1})
    stage.start()
    stage.wait("turn/start")
    (board / "TASK-1.md").write_text("---\nstate: [\n---\n")
    stage.open_gate("go")
    stage.wait("turn/start", "TASK-2")
    (board / "TASK-1.md").write_text(sound)
    stage.wait("thread/resume", "TASK-1")


def test_deleted_parts_of_the_state_wedge_nothing(stage):
    name = stage.linear.add()
    stage.plan(name, [stage.move("Human Review")])
    stage.start()
    stage.row("review", name)
    shutil.rmtree(find_folder(stage.state, name).path)
    shutil.rmtree(stage.state.names)
    stage.linear.edit(name, state="Todo")
    stage.wait("turn/start", count=2)


def test_a_thread_that_crashes_codex_on_every_resume_is_replaced(stage):
    name = stage.linear.add()
    stage.plan(name, [["work"], ["tokens", 100, 10], ["hold"]], HOLD)
    stage.start()
    until("the tokens are counted", lambda: stage.started() and stage.record(name).tokens)
    (history,) = (stage.folder / "plans").glob("*.in.count")
    history.write_text("damaged")
    psutil.Process(stage.record(name).run.pid).kill()
    first, second = stage.wait("turn/start", count=2)
    assert first["params"]["threadId"] != second["params"]["threadId"]
    assert len(stage.events("thread/resume")) == 3 and stage.prompts(name, 2)[1].startswith(f"Work on {name}")
    stage.end_processes()
    (stage.folder / "daemon.log").write_text("")  # it quotes the scripted agent's traceback
