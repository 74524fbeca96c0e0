"""The GitLab task workflow on the real Codex. Each scenario runs several tasks side by side."""

import contextlib
import itertools
import json
import os
import shlex
import signal
import subprocess
import threading

import pytest
from codex_cli_bin import bundled_codex_path

import symphony.tasks.entries  # noqa: F401 - so that records hold them
from symphony.demo.model import call, http_error, say, shell
from symphony.journal.locks import hold_lock
from symphony.status.detail import find_folder
from tests.support.sshd import Sshd
from tests.support.stage import PATIENCE_S, until
from tests.support.task_people import Cast, Task, code_item, configure, end_goal, let_polls_pass, report_item, work
from tests.support.task_world import DEVELOPMENT, MIXED, trailer
from tests.support.trackers.gitlab import BOT, OWNER, STRANGER, GitLab


@pytest.fixture
def gitlab():
    with contextlib.closing(GitLab()) as gitlab:
        yield gitlab
        assert not gitlab.unknown and not gitlab.quick_actions


@pytest.fixture
def cast(model):
    return Cast(model)


def entries(stage, task, kind):
    return [wire for item in stage.record(task.name).extension_entries if (wire := item.to_wire())["type"] == kind]


def failures(stage, task):
    return [item["failure"] for item in entries(stage, task, "task_stop") if "failure" in item]


def wait_until_shown(stage, task, words, section="tasks"):
    def rows():
        return [row for row in stage.status()[section] if row["issue_identifier"] == task.name]

    until(f"{section} shows {words!r} for {task.name}", lambda: words in json.dumps(rows()))


def threads(cast, task):
    return {request.thread_id for request in cast.requests(task)}


def goal_status(stage, task):
    """What another Codex says, without loading the thread."""
    calls = [("initialize", {"clientInfo": {"name": "test", "version": "1"}})]
    calls.append(("thread/goal/get", {"threadId": stage.record(task.name).thread}))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([bundled_codex_path(), "app-server"], env=stage.env, text=True, **pipes) as codex:
        for number, (method, params) in enumerate(calls):
            print(json.dumps({"id": number, "method": method, "params": params}), file=codex.stdin, flush=True)
            reply = next(message for message in map(json.loads, codex.stdout) if message.get("id") == number)
        codex.stdin.close()
        codex.stdout.read()
    return (reply["result"]["goal"] or {}).get("status")


def wait_at_gate(stage, name):
    return f"until [ -e {stage.folder}/gates/{name} ]; do sleep 0.1; done"


def deliver():
    yield call("task_handoff", {"items": [report_item((yield call("task_report", {"body": "The cache."})))]})


def open_merge_request(branch, description):
    body = {"source_branch": branch, "target_branch": "main", "title": "Fix it", "description": description}
    request = yield call("gitlab_api", {"method": "POST", "path": "/projects/42/merge_requests", "body": body})
    return json.loads(request.tool_output)["body"]["iid"]


def test_merge_requests_mixed_tasks_and_dependencies_from_authorization_to_cleanup(stage, gitlab, cast):
    merged = Task(gitlab, **DEVELOPMENT, acceptance_mode="merge")
    mixed = Task(gitlab, **MIXED)
    dependent = Task(gitlab, dependencies=[{"id": "first", "kind": "issue", "number": merged.iid, "scope": ["fix"]}])
    numbers, refusals = {}, []

    def deliver_by_merge():
        numbers["merged"] = yield from open_merge_request("one", f"Closes #{merged.iid}")
        for method, path, body in (
            ("PUT", f"merge_requests/{numbers['merged']}/merge", {}),
            ("PUT", f"issues/{merged.iid}", {"add_labels": "symphony:accept"}),
            ("POST", f"issues/{merged.iid}/notes", {"body": trailer("workflow", {"action": "cancel"})}),
        ):
            request = yield call("gitlab_api", {"method": method, "path": f"/projects/42/{path}", "body": body})
            refusals.append(json.loads(request.tool_output)["error"]["reason"])
        yield call("task_handoff", {"merge_request": numbers["merged"], "items": [code_item()]})

    def deliver_in_steps():
        numbers["first"] = yield from open_merge_request("two", f"Related to #{mixed.iid}")
        request = yield call("task_publish", {"merge_request": numbers["first"], "continue_after": "merged"})
        while "has been merged" not in request.user_text:
            request = yield work()
        numbers["last"] = yield from open_merge_request("three", f"Related to #{mixed.iid}")
        for text in ("It was the cache.\n/close", "It was the cold cache."):
            items = [report_item((yield call("task_report", {"body": text}))), code_item()]
            request = yield call("task_handoff", {"merge_request": numbers["last"], "items": items})
            while "Rework is requested" not in request.user_text:
                request = yield work()

    def do_what_is_free():
        request = yield shell("true")
        yield end_goal(request)
        yield say("The rest is blocked.")

    for task, part in ((merged, deliver_by_merge), (mixed, deliver_in_steps), (dependent, do_what_is_free)):
        cast.give(task, part())
    configure(stage, gitlab, engine=OWNER, hooks={"before_remove": wait_at_gate(stage, "remove")})
    stage.start()

    merged.wait_for_notice("once you approve of it. The merge accepts the delivery")
    mixed.wait_for("review")
    dependent.wait_for("blocked")
    assert refusals == ["task_invalid"] * 3 and "leave fix alone" in cast.requests(dependent)[0].user_text
    wait_until_shown(stage, merged, '"who": "the acceptor, @owner", "what": "merge the approved merge request')
    wait_until_shown(stage, mixed, "published for review", "attention")

    merged.say("Please pause this task.")
    gitlab.merge(numbers["merged"], OWNER)
    gitlab.merge(numbers["first"], OWNER)
    merged.wait_until_closed()
    assert stage.ctl("task", "verify", merged.name).returncode == 0 and (stage.workspaces / merged.name).exists()
    stage.open_gate("remove")
    until("the workspace is in the trash", lambda: not (stage.workspaces / merged.name).exists())
    assert len(entries(stage, merged, "task_run")) == 1
    dependent.wait_for("running")

    mixed.wait_for_notice("Delivery submitted")
    mixed.wait_for("blocked")
    mixed.decide("rework", criteria=["cause"], changes=[])
    mixed.wait_for_notice("Delivery submitted", 2)
    gitlab.merge(numbers["last"], OWNER)
    mixed.wait_for("review")
    assert stage.ctl("task", "verify", mixed.name).returncode == 1
    mixed.label("symphony:accept")
    mixed.wait_until_closed()
    assert stage.ctl("task", "verify", mixed.name).returncode == 0
    assert len(threads(cast, mixed)) == len(threads(cast, dependent)) == 1

    until("the task is put away", lambda: all(row["issue_identifier"] != mixed.name for row in stage.status()["tasks"]))
    gitlab.set_state(mixed.iid, STRANGER, "opened")
    mixed.wait_for("blocked")
    assert mixed.issue["state"] == "opened" and stage.row("tasks", mixed.name)["budget"]["used_ms"] > 0


@pytest.mark.slow
def test_failures_become_incidents_and_limits_do_not(stage, gitlab, cast):
    failing, forgetful, hooked, idle, busy = (Task(gitlab) for _ in range(5))

    def fail():
        while True:
            yield http_error(400)

    def end_without_a_manifest():
        request = yield shell("true")
        while True:
            yield end_goal(request)
            yield say("Done.")

    def talk():
        while True:
            yield say("Thinking.")

    def take_turns():
        for _ in range(4):
            yield shell("true")
            yield say("One more step.")

    for task, part in ((failing, fail), (forgetful, end_without_a_manifest), (idle, talk), (busy, take_turns)):
        cast.give(task, part())
    hook = f'[ "$SYMPHONY_ISSUE_ID" != {hooked.iid} ] || [ -e {stage.folder}/gates/mended ]'
    agent = {"max_turns": 1, "max_runs": 1, "max_idle_turns": 2}
    configure(stage, gitlab, hooks={"before_run": hook}, agent=agent)
    stage.start()

    for task in (failing, forgetful, hooked):
        task.wait_for("failed")
        assert len(entries(stage, task, "task_run")) == 2 and len(task.notices("Incident")) == 1
    assert sum("no manifest has been submitted" in request.user_text for request in cast.requests(forgetful)) >= 2
    assert "without a manifest" in forgetful.notices("Incident")[0]["body"]
    idle.wait_for("blocked")
    wait_until_shown(stage, idle, "max_idle_turns")
    until("the Goal has started turns past max_turns", lambda: stage.record(busy.name).run.turns == 5)

    stage.open_gate("mended")
    idle.say("Try harder.", BOT)
    let_polls_pass(gitlab)
    assert not cast.requests(hooked) and len(entries(stage, idle, "task_run")) == 1
    failing.say("Please resume execution.")
    hooked.decide("resume", restrictions=["incident"])
    idle.say("Look at the cache.")
    failing.wait_for_notice("Failure 3 of this task")
    cast.wait_for(hooked, "Your task agreement")
    cast.wait_for(idle, "Look at the cache.")
    assert not failures(stage, idle) and not failures(stage, busy)

    # A model may refuse a history for good. The thread that replaces it is told everything, and resets no count.
    (spoilt,) = threads(cast, failing)
    failing.say("Please resume execution.")
    failing.wait_for_notice("Failure 4 of this task")
    first = next(request for request in cast.requests(failing) if request.thread_id != spoilt)
    assert f"Work on {failing.name}" in first.user_text and "Your task agreement" in first.user_text


@pytest.mark.slow
def test_pause_stops_an_agent_that_keeps_calling_gitlab_and_comes_before_the_check_for_a_manifest(stage, gitlab, cast):
    chatty, finishing = Task(gitlab), Task(gitlab)

    def read_for_ever():
        for number in itertools.count():
            yield call("gitlab_api", {"method": "GET", "path": "/user"})
            if not number:
                chatty.say("Please pause this task.")

    def end_the_goal_twice():
        request = yield shell("true")
        while "no manifest has been submitted" not in request.user_text:
            yield end_goal(request)
            request = yield say("Done.")
        yield end_goal(request)
        finishing.say("Please pause this task.")
        yield say("Done.")

    cast.give(chatty, read_for_ever())
    cast.give(finishing, end_the_goal_twice())
    configure(stage, gitlab)
    stage.start()
    for task in (chatty, finishing):
        task.wait_for("blocked")
        assert not failures(stage, task)


def test_held_lock_blocks_recovery_and_a_crash_after_the_handoff_is_no_failure(stage, gitlab, cast):
    task = Task(gitlab)
    cast.give(task, deliver())
    configure(stage, gitlab, hooks={"after_run": f"touch after; {wait_at_gate(stage, 'after')}"})
    stage.start()
    until("the hook runs", (stage.workspaces / task.name / "after").exists)
    path = find_folder(stage.state, task.name).execution_lock
    stage.daemon.send_signal(signal.SIGSTOP)
    os.kill(stage.record(task.name).run.pid, signal.SIGKILL)
    lock = hold_lock(path, PATIENCE_S)
    stage.daemon.send_signal(signal.SIGCONT)
    stage.open_gate("after")
    until("the run is found lost", lambda: stage.record(task.name).unswept)
    let_polls_pass(gitlab, 5)
    assert not entries(stage, task, "task_stop") and task.labels == {"running"}
    assert os.path.samestat(os.fstat(lock), os.stat(path))
    os.close(lock)
    task.wait_for("review")
    assert not failures(stage, task) and len(entries(stage, task, "task_run")) == 1


@pytest.mark.slow
def test_goals_own_turn_can_time_out_while_a_lost_login_is_a_hold(stage, gitlab, model):
    task = Task(gitlab)

    def script(request):
        if failures(stage, task):
            return http_error(401)
        return say("One step is done.") if "Your task agreement" in request.user_text else work()

    model.script = script
    configure(stage, gitlab, codex={"turn_timeout_ms": 5000})
    stage.start()
    until("dispatch is held", lambda: "login" in str(stage.status()["holds"]))
    task.wait_for()
    (failure,) = failures(stage, task)
    assert "turn_timeout_ms" in failure and stage.record(task.name).earlier_runs[0].turns == 2


@pytest.mark.slow
def test_run_limit_starts_another_attempt_until_the_budget_is_spent(stage, gitlab, cast):
    task = Task(gitlab, budget_ms=10**6)
    configure(stage, gitlab, agent={"max_run_ms": 1000, "max_runs": 1})
    stage.start()
    until("it runs", lambda: "dispatched" in stage.output())
    thread = until("it has a thread", lambda: stage.record(task.name).thread)
    until("a fourth run begins", lambda: stage.record(task.name).run.number > 3)
    assert stage.record(task.name).thread == thread and not failures(stage, task)

    task.decide("cancel", reason="Enough.")
    brief = Task(gitlab, budget_ms=500)
    task.wait_until_closed()
    until("a workspace that nobody accepted is in the trash", lambda: not (stage.workspaces / task.name).exists())
    brief.wait_for_notice("used up")
    wait_until_shown(stage, brief, '"budget": {"used_ms": 500, "limit_ms": 500}')


@pytest.mark.slow
def test_goals_own_turn_can_stall_while_missing_goals_and_a_usage_limit_are_holds(stage, gitlab, model):
    task, given_up = Task(gitlab), threading.Event()

    def script(request):
        if "Your task agreement" in request.user_text:
            return say("One step is done.")
        if failures(stage, task):
            return http_error(429, type="usage_limit_reached")
        given_up.wait(60)
        return say("Too late.")

    model.script = script
    configure(stage, gitlab, codex={"command": f"{stage.codex} -c features.goals=false"})
    stage.start()
    until("Codex is found to lack Goals", lambda: "features.goals=true" in str(stage.status()["holds"]))
    assert not model.requests
    configure(stage, gitlab, codex={"stall_timeout_ms": 4000})
    until("the settings are in force", lambda: "workflow reloaded" in stage.output())
    stage.ctl("resume")
    until("dispatch is held again", lambda: "usage limit" in str(stage.status()["holds"]))
    given_up.set()
    (failure,) = failures(stage, task)
    assert "stall_timeout_ms" in failure
    task.wait_for()


@pytest.mark.slow
def test_lost_run_is_halted_and_resumed_on_its_own_host(stage, gitlab, cast):
    task, launches = Task(gitlab), stage.folder / "launches"
    with contextlib.ExitStack() as cleanup:
        passed = {key: stage.env[key] for key in ("TEST_STAGE", "CODEX_HOME")}
        servers = [cleanup.enter_context(contextlib.closing(Sshd(stage.folder, name, passed))) for name in "ab"]
        cleanup.callback(stage.end_processes)
        stage.env["SYMPHONY_SSH_CONFIG"] = str(servers[-1].config)
        stage.codex = f"echo $TEST_HOST >> {launches}; {stage.codex}"
        hosts = [server.address for server in servers]
        configure(stage, gitlab, worker={"ssh_hosts": hosts[1:]})
        stage.start()
        cast.wait_for(task, "Your task agreement")
        configure(stage, gitlab, worker={"ssh_hosts": hosts})
        until("the settings are in force", lambda: "workflow reloaded" in stage.output())
        os.kill(stage.record(task.name).run.pid, signal.SIGKILL)
        cast.wait_for(task, "its worker died")
    assert launches.read_text().split() == ["b"] * 3 and len(threads(cast, task)) == 1


def test_switching_on_infers_no_agreement_and_needs_no_slot_to_reconcile(stage, gitlab, cast):
    old = Task(gitlab, authorized=False)
    cast.give(old, (reply for reply in [say("One step is done.")]))
    configure(stage, gitlab, provider={"task_workflow": False})
    stage.start()
    cast.wait_for(old, "One step is done.")
    configure(stage, gitlab, agent={"max_concurrent_agents": 1})
    until("its run has ended", lambda: not stage.record(old.name).is_live)
    wait_until_shown(stage, old, "nobody has authorized it")
    assert (stage.workspaces / old.name).is_dir()

    old.authorize()
    cast.wait_for(old, "task_handoff")
    assert len(threads(cast, old)) == 2
    other = Task(gitlab)
    other.decide("cancel", reason="Obsolete.")
    other.wait_until_closed()
    assert old.labels == {"running"}

    until("tokens are counted", lambda: stage.record(old.name).tokens)
    configure(stage, gitlab, agent={"max_tokens_per_issue": 1})
    old.wait_for("blocked")
    wait_until_shown(stage, old, "max_tokens_per_issue")


@pytest.mark.slow
def test_every_state_outlasts_a_power_cut(stage, gitlab, cast):
    running, paused, asking, reviewed, failed, ready, ended = tasks = [Task(gitlab, n != 5) for n in range(7)]

    def ask():
        yield call("ask_human", {"question": "Which region?\n/close"})

    def fail():
        for _ in range(2):
            yield http_error(400)

    for task, part in ((asking, ask), (reviewed, deliver), (failed, fail)):
        cast.give(task, part())
    ended.decide("cancel", reason="Obsolete.")
    # GitLab stores the question, and its receipt is lost.
    gitlab.spoil = lambda request, _: (502, {}, {}) if b"has a question" in request.raw else None
    configure(stage, gitlab)
    stage.start()
    for task, label in ((asking, "blocked"), (reviewed, "review"), (failed, "failed")):
        task.wait_for(label)
    for task in (running, paused):
        cast.wait_for(task, "Your task agreement")
    until("the Goal is active", lambda: goal_status(stage, paused) == "active")
    ended.wait_until_closed()
    wait_until_shown(stage, failed, "incident")
    stage.end_processes()

    paused.say("请暂停这个任务。")
    ready.authorize()
    reviewed.label("symphony:review", "remove", STRANGER)
    asked, notices = {task: len(cast.requests(task)) for task in tasks}, [len(task.notices()) for task in tasks]
    assert [row["state"] for row in stage.status()["tasks"]][2:5] == ["waiting", "review", "waiting"]
    # While Codex cannot start, no stop can be confirmed.
    stage.codex = f"test -e {shlex.quote(str(stage.folder))}/gates/codex && {stage.codex}"
    ready.decide("pause", restriction="later")
    configure(stage, gitlab)
    stage.start()
    paused.wait_for("running", "failed")
    wait_until_shown(stage, paused, "not proved stopped", "attention")
    stage.open_gate("codex")
    ready.decide("resume", restrictions=["later"])

    paused.wait_for("blocked")
    cast.wait_for(running, "did not finish (its worker died)", asked[running])
    cast.wait_for(ready, "Your task agreement")
    for task, label in ((running, "running"), (asking, "blocked"), (reviewed, "review"), (failed, "failed")):
        task.wait_for(label)
    assert [len(task.notices()) for task in tasks] == notices and len(asking.notices("Which region?")) == 1
    assert all(len(cast.requests(task)) == asked[task] for task in (paused, asking, reviewed, failed, ended))
    assert entries(stage, paused, "task_stop")[0]["turn"]
    assert goal_status(stage, paused) == goal_status(stage, failed) == "paused"

    asking.say("Frankfurt.")
    paused.say("请恢复执行。")
    reviewed.label("symphony:accept")
    cast.wait_for(asking, "Frankfurt.")
    cast.wait_for(paused, "Your task agreement", asked[paused])
    reviewed.wait_until_closed()
    assert all(len(threads(cast, task)) == 1 for task in (running, paused, asking))


@pytest.mark.slow
def test_worker_rereads_after_hooks_and_stops_by_itself_without_a_daemon_or_without_gitlab(stage, gitlab, cast):
    late, orphan, revoked, blind = tasks = [Task(gitlab) for _ in range(4)]

    def finish_the_turn():
        yield shell(wait_at_gate(stage, "turn"), yield_time_ms=30_000)
        yield say("One step is done.")

    cast.give(orphan, finish_the_turn())
    hook = f'[ "$SYMPHONY_ISSUE_ID" != {late.iid} ] || {wait_at_gate(stage, "hook")}'
    configure(stage, gitlab, hooks={"before_run": hook})
    stage.start()
    late.wait_for("running")
    for task in (orphan, revoked, blind):
        cast.wait_for(task, "Your task agreement")
    os.kill(stage.daemon.pid, signal.SIGKILL)
    stage.daemon.wait()

    late.say("Please pause this task.")
    revoked.label("symphony:ready", "remove", STRANGER)
    gitlab.spoil = lambda request, _: (403, {}, {}) if f"/issues/{blind.iid}/notes" in request.target else None
    stage.open_gate("hook")
    until("the orphan's worker has had time to look", lambda: entries(stage, revoked, "task_stop"))
    stage.open_gate("turn")
    until("every worker has gone", lambda: not stage.processes())
    assert not cast.requests(late) and stage.record(orphan.name).run.turns == 1
    assert [[item.get("failure") for item in entries(stage, task, "task_stop")] for task in tasks] == [[None]] * 4
