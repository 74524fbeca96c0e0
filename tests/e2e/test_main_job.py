"""From the board to the hand-off, with scripted agents."""

import json
import os
import signal

import psutil
import pytest

from tests.support.stage import alive, until
from tests.support.trackers.linear import TOKEN


def test_an_issue_runs_to_its_handoff_on_one_thread_with_hooks_and_logs(stage):
    name, trace = stage.linear.add(title="Fix 登录 {{ attempt }} $(id)"), stage.folder / "hooks.txt"
    hooks = ("after_create", "before_run", "after_run", "before_remove")
    line = f'"$SYMPHONY_ISSUE_IDENTIFIER $SYMPHONY_WORKSPACE $PWD" >> {trace}; echo "$LINEAR_API_KEY"'
    stage.configure(hooks={hook: f"echo {hook} {line}" for hook in hooks})
    (stage.folder / "home" / ".bash_profile").write_text(f"export LINEAR_API_KEY={TOKEN}; echo noise; cd /\n")
    stage.env["COPY_OF_THE_KEY"] = f"Bearer {TOKEN}"
    stage.plan(name, [["work"], ["tokens", 100, 10]], [["work"], ["tokens", 50, 5], stage.move("Human Review")])
    stage.start()
    first, second = stage.prompts(name, 2)
    assert first == f"Work on {name}: Fix 登录 {{{{ attempt }}}} $(id)" and "Work on" not in second
    until("the run ends", lambda: stage.record(name).run.outcome == "handed_off")
    (launch,) = stage.events("launch")
    workspace = stage.workspaces / name
    assert launch["cwd"] == str(workspace) and not os.path.exists(launch["env"]["TMPDIR"])

    stage.linear.edit(name, state="Done")
    until("the issue is shelved", lambda: stage.state.issue_keys("trashed"))
    assert trace.read_text().splitlines() == [f"{hook} {name} {workspace} {workspace}" for hook in hooks]
    assert not workspace.exists() and [p.read_text() for p in stage.workspaces.rglob("notes.txt")] == ["work\nwork\n"]
    stage.daemon.terminate()
    assert stage.daemon.wait() == 0 and stage.status()["codex_totals"]["total_tokens"] == 165
    until("no process is left", lambda: not stage.processes())

    files = [path for path in stage.folder.rglob("*") if path.is_file() and path.name != ".bash_profile"]
    assert [path.name for path in files if TOKEN.encode() in path.read_bytes()] == []
    log = [json.loads(line) for line in (stage.folder / "state/logs/symphony.jsonl").read_text().splitlines()]
    turn = next(line for line in log if line["message"] == "turn started")
    assert turn["issue_identifier"] == name and turn["issue_id"] and turn["session_id"].startswith("thread-")


def test_slots_blockers_labels_and_a_reload(stage):
    blocker = stage.linear.add("Backlog")
    blocked = stage.linear.add(labels=["agent"], priority=1, blocked_by=[blocker])
    stage.linear.add(priority=1)
    first, second = (stage.linear.add(labels=["Agent"], priority=priority) for priority in (2, 3))
    stage.configure(tracker={"required_labels": ["agent"]}, agent={"max_concurrent_agents": 1})
    stage.start()
    pid = stage.wait("turn/start")[0]["pid"]
    assert blocker in stage.row("queued", blocked)["reason"] and stage.started() == [first]

    stage.write_workflow(b"---\ntracker: [unclosed\n---\n")
    assert "WORKFLOW.md:" in until("the error is shown", lambda: stage.status()["holds"])[0]["reason"]
    stage.configure("New words", tracker={"required_labels": ["agent"]}, agent={"max_concurrent_agents": 2})
    assert stage.prompts(second) == ["New words"] and alive(pid)

    stage.linear.edit(blocker, state="Done")
    stage.linear.edit(first, labels=[])
    stage.wait("turn/start", blocked)
    assert not alive(pid) and (stage.workspaces / first).exists() and stage.started() == [first, second, blocked]


def test_tracker_calls_do_not_put_off_a_stop(stage):
    name = stage.linear.add()
    stage.plan(name, [["tool", "linear_graphql", {"query": "{ viewer { id } }"}], ["sleep", 0.5]] * 1000)
    stage.start()
    stage.wait("answer")
    stage.linear.edit(name, state="Backlog")
    assert stage.wait("turn_end")[0]["status"] == "interrupted"


def test_a_queued_issue_is_read_again_before_it_starts(stage):
    first, canceled, last = (stage.linear.add(priority=priority) for priority in (1, 2, 3))
    stage.configure(agent={"max_concurrent_agents": 1}, polling={"interval_ms": 600_000})
    stage.plan(first, [["hold", "go"], stage.move("Human Review")])
    stage.start()
    stage.wait("turn/start")
    stage.linear.edit(canceled, state="Canceled")
    stage.open_gate("go")
    stage.wait("turn/start", last)
    assert stage.started() == [first, last]


def test_a_chain_of_blockers_does_not_wait_for_polls(stage):
    names = []
    for _ in range(3):
        names.append(stage.linear.add(blocked_by=names[-1:]))
    stage.configure(polling={"interval_ms": 600_000})
    stage.plan("default", [stage.move("Done")])
    stage.start()
    stage.wait("turn/start", count=3)
    assert stage.started() == names


def test_every_kind_of_failure_is_retried_on_the_same_thread(stage):
    failures = {
        "failed": [["work"], ["fail", "no model"]],
        "stalled": [["work"], ["sleep", 300]],
        "timed_out": [["hold", "never"]],
    }
    names = {outcome: stage.linear.add() for outcome in failures}
    crashed = stage.linear.add()
    for outcome, steps in failures.items():
        stage.plan(names[outcome], steps, [stage.move("Human Review")])
    stage.plan(crashed, [["work"], ["stderr", "a panic"], ["exit", 3]], [stage.move("Human Review")])
    stage.configure(codex={"stall_timeout_ms": 2500, "turn_timeout_ms": 6000})
    stage.start()
    for outcome, name in [*names.items(), ("failed", crashed)]:
        second = stage.prompts(name, 2)[1]
        assert "Your last turn did not finish" in second and "(attempt 1)" in second and "Work on" not in second
        assert stage.record(name).earlier_runs[0].outcome == outcome
        assert len(stage.events("thread/start", name)) == 1
    assert "status 3. Its last words: a panic" in stage.record(crashed).earlier_runs[0].error


def test_a_retry_gets_an_edited_prompt_and_a_spoilt_thread_is_replaced(stage):
    name = stage.linear.add()
    stage.plan(name, [["work"], ["hold", "go"], ["fail", "no"]], [["work"], ["fail", "no"]], [["fail", "bad history"]])
    stage.start()
    stage.wait("turn/start")
    stage.configure("Better words.")
    stage.open_gate("go")
    prompts = stage.prompts(name, 6)
    assert ["Better words." in prompt for prompt in prompts[:6]] == [False, True, False, False, False, True]
    assert len({turn["params"]["threadId"] for turn in stage.events("turn/start")[:6]}) == 2


def test_failing_hooks_and_templates_start_no_agent_and_say_why(stage):
    hung, broken, misspelt = stage.linear.add(), stage.linear.add(), stage.linear.add()
    hooks = {
        "after_create": f'[ "$SYMPHONY_ISSUE_IDENTIFIER" != {broken} ] || {{ touch half; echo no access; exit 9; }}',
        "before_run": f"setsid env -i sleep 300 & echo $! >> {stage.folder}/pids; wait",
        "timeout_ms": 3000,
    }
    stage.configure(f"\n{{% if issue.identifier == '{misspelt}' %}}{{{{ issue.titel }}}}{{% endif %}}", hooks=hooks)
    stage.start()
    errors = {name: stage.row("retrying", name)["error"] for name in (misspelt, broken, hung)}
    assert "titel" in errors[misspelt] and "WORKFLOW.md:" in errors[misspelt]
    assert "after_create hook exited with 9: no access" in errors[broken] and "hooks.timeout_ms" in errors[hung]
    assert not alive(int((stage.folder / "pids").read_text().split()[0])) and not stage.events("launch")
    until("it has failed four times", lambda: stage.record(broken).run.number > 4)
    assert len(list((stage.workspaces / ".trash").iterdir())) <= 1


def test_noise_sub_agents_and_unknown_requests_do_not_end_a_turn(stage):
    def raw(method, **params):
        return ["raw", json.dumps({"method": method, "params": params}) + "\n"]

    name = stage.linear.add()
    steps = [
        ["raw", "not json\n"],
        ["stderr", "x", 1_000_000],
        ["say", "é", 2_000_000],
        raw("thread/tokenUsage/updated", threadId="sub", tokenUsage={"total": {"inputTokens": 40, "outputTokens": 2}}),
        raw("turn/completed", threadId="sub", turn={"id": "t", "status": "completed"}),
        raw("account/rateLimits/updated", rateLimits={"limitId": "codex"}),
        ["tool", "no_such_tool", {}],
        ["ask", "no/such/method", {}],
        ["ask", "item/commandExecution/requestApproval", {"command": "rm -r /"}],
    ]
    stage.plan(name, [*steps, ["hold"]])
    stage.start()
    tool, unknown, approval = (event["reply"] for event in stage.wait("answer", count=3))
    assert (tool["result"]["success"], unknown["error"]["code"]) == (False, -32601)
    assert approval["result"] == {"decision": "decline"}
    until("the sub-agent's tokens count", lambda: stage.row("running", name)["tokens"]["total_tokens"] == 42)
    until("the rate limits show", lambda: stage.status()["rate_limits"] == {"limitId": "codex"})
    assert len(stage.events("turn/start")) == 1


def test_a_closed_terminal_stops_nothing_and_sigusr1_leaves_the_workers(stage):
    name = stage.linear.add()
    stage.start()
    pid = stage.wait("turn/start")[0]["pid"]
    stage.daemon.send_signal(signal.SIGHUP)
    stage.let_polls_pass()
    stage.daemon.send_signal(signal.SIGUSR1)
    assert stage.daemon.wait() == 0 and alive(pid) and stage.row("running", name)
    stage.start()
    until("the worker is adopted", lambda: "worker adopted" in stage.output())
    stage.daemon.send_signal(signal.SIGINT)
    assert stage.daemon.wait() == 0 and not alive(pid)


@pytest.mark.parametrize("content, named", [(None, "missing_workflow_file"), (b"---\n- a\n---\n", "not_a_map")])
def test_a_workflow_that_cannot_load_fails_the_start(stage, content, named):
    stage.write_workflow(content) if content else stage.workflow.unlink()
    assert stage.start().wait() == 1 and named in stage.output()
    until("the fork server has gone too", lambda: not stage.processes())


def test_a_token_that_only_the_login_profile_exports_reaches_no_agent_under_any_name(stage):
    exports = f"my_copy={TOKEN} _HEADER='Bearer {TOKEN}' ALLOWED={TOKEN} OTHER=kept"
    (stage.folder / "home" / ".bash_profile").write_text(f"set -eu; IFS=,; declare -a empty=(); export {exports}\n")
    stage.linear.add()
    stage.configure(codex={"pass_env": ["ALLOWED"]})
    stage.start()
    stage.wait("turn/start")
    (launch,) = stage.events("launch")
    assert [name for name, value in launch["env"].items() if TOKEN in value] == ["ALLOWED"]
    assert launch["env"]["OTHER"] == "kept"
    assert psutil.Process(launch["pid"]).ppid() == stage.record(launch["workspace"]).run.pid
