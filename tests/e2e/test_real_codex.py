"""The real Codex binary under the default policies. Only the model is scripted."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from symphony.control import commands
from symphony.demo.model import http_error, say, shell
from tests.support.scripted_responses import code
from tests.support.stage import PROGRAMS, until
from tests.support.trackers.linear import TOKEN

GIT = "git -c user.name=Test -c user.email=test@example.invalid"
MOVE = "mutation($id: String!, $state: String!) { issueUpdate(id: $id, input: {stateId: $state}) { success } }"


def in_order(*replies):
    def script(request):
        done = sum(item.get("type", "").endswith("_call_output") for item in request.items)
        return replies[done] if done < len(replies) else say("Finished.")

    return script


def hand_off(stage, name, state="Human Review"):
    arguments = {"query": MOVE, "variables": {"id": name, "state": stage.linear.states[state]["id"]}}
    return code(f"text(await tools.linear_graphql({json.dumps(arguments)}))")


def await_handoff(stage, name):
    until("the hand-off", lambda: stage.linear.issues[name]["state"]["name"] != "Todo")
    until("the run's end", lambda: stage.record(name).run.outcome)


@pytest.mark.parametrize("checkout", ["git clone -q {0} .", 'git -C {0} worktree add -q -b work "$PWD"'])
def test_an_agent_commits_and_can_do_nothing_else(stage, model, checkout):
    origin, sibling, name = stage.folder / "origin", stage.workspaces / "sibling", stage.linear.add()
    sibling.mkdir(parents=True)
    subprocess.run(
        f"git init -q {origin} && {GIT} -C {origin} commit -q --allow-empty -m start", shell=True, check=True
    )
    (stage.folder / "home" / ".bash_profile").write_text(f"export LINEAR_API_KEY={TOKEN}\n")
    forbidden = [
        sibling / "x",
        stage.workflow.parent / "x",
        origin / ".git" / "hooks" / "x",
        Path(stage.state.path, "x"),
    ]
    stage.configure(hooks={"after_create": checkout.format(origin)})
    connect = f"(exec 3<>/dev/tcp/127.0.0.1/{model.base_url.split(':')[2].split('/')[0]}) && touch online"
    model.script = in_order(
        shell(f"touch {' '.join(map(str, forbidden))}; env; {connect}; mktemp && touch has-temp"),
        shell(f"git add -A && {GIT} commit -qm work"),
        hand_off(stage, name),
    )
    stage.start()
    await_handoff(stage, name)
    log = subprocess.check_output(["git", "log", "--format=%s", "--name-only"], cwd=stage.workspaces / name, text=True)
    assert log.split() == ["work", "has-temp", "start"] and not any(path.exists() for path in forbidden)
    assert (origin / ".git" / "objects" / ".codex").is_dir() == ("worktree" in checkout)
    subprocess.run(f"git gc -q && git fsck --strict && git clone -q . {origin}-2", shell=True, cwd=origin, check=True)
    assert TOKEN not in json.dumps([request.body for request in model.requests])
    assert stage.record(name).tokens == 110 * len(model.requests)
    assert str(stage.workspaces) not in Path(stage.env["CODEX_HOME"], "config.toml").read_text()
    assert not any("goal" in tool for tool in model.requests[0].tool_names)


@pytest.mark.slow
def test_a_thread_resumes_after_a_power_cut_and_a_lost_one_starts_over(stage, model):
    name = stage.linear.add()
    model.script = in_order(shell("echo once >> runs"), *[shell("sleep 60", yield_time_ms=30_000)] * 9)
    for asked in (2, 3):
        stage.start()
        until("a command is running", lambda asked=asked: len(model.requests) >= asked and stage.record(name).tokens)
        stage.end_processes()
    assert len({request.thread_id for request in model.requests}) == 1
    resumed = json.dumps(model.requests[-1].items)
    assert "echo once" in resumed and resumed.count("Work on") == 1

    home = Path(stage.env["CODEX_HOME"])
    (history,) = (home / "sessions").rglob("*.jsonl")
    history.write_text(history.read_text().partition("Work on")[0])  # the end that had not reached the disk
    stage.start()
    until("the prompt is sent again", lambda: "Work on" in model.requests[-1].user_text)
    stage.end_processes()

    shutil.rmtree(home / "sessions")
    model.script = in_order(hand_off(stage, name, "Done"))
    stage.configure(workspace={"trash_days": 0})
    stage.start()
    await_handoff(stage, name)
    assert model.requests[-1].thread_id != model.requests[0].thread_id and "Work on" in model.requests[-1].user_text
    assert stage.record(name).tokens <= 110 * len(model.requests)
    until("the thread goes with its workspace", lambda: stage.state.issue_keys("ended"))
    assert not list((home / "sessions").rglob("*.jsonl"))


@pytest.mark.slow
def test_steering_approval_a_quiet_command_and_a_question(stage, model):
    name = stage.linear.add()
    quiet = shell("until [ -e go ]; do sleep 0.1; done; sleep 5", yield_time_ms=30_000)
    model.script = in_order(quiet, code('await tools.ask_human({question: "Which region?"})'))
    stage.configure(codex={"approval_policy": "untrusted", "stall_timeout_ms": 4000})
    stage.start()
    assert "sleep 5" in until("an approval is wanted", lambda: stage.status()["attention"])[0]["reason"]
    commands.settle(stage.state, name, approved=True)
    commands.say(stage.state, name, "Use staging.")
    stage.let_polls_pass()
    assert stage.record(name).notes, "Codex only queues it while the command runs"
    (stage.workspaces / name / "go").touch()
    stage.row("blocked", name)
    assert "Use staging." in json.dumps(model.requests[1].items) and not stage.record(name).notes
    assert [run.outcome for run in (*stage.record(name).earlier_runs, stage.record(name).run)] == ["asked"]
    model.script = lambda request: say("Thanks.") if request.tool_output else hand_off(stage, name)
    commands.say(stage.state, name, "Frankfurt.")
    until("the answer arrives", lambda: any("Frankfurt." in request.user_text for request in model.requests))
    assert len({request.thread_id for request in model.requests}) == 1


@pytest.mark.slow
def test_a_message_that_an_interrupt_drops_is_sent_again_and_one_bad_workspace_holds_no_other(stage, model):
    bad = stage.linear.add()
    model.script = lambda request: shell("touch running; sleep 60", yield_time_ms=30_000)
    stage.configure(
        hooks={"after_create": f"[ $SYMPHONY_ISSUE_IDENTIFIER != {bad} ] || {{ mkdir a; ln -s a .agents; }}"}
    )
    stage.start()
    assert "in this workspace" in stage.row("retrying", bad)["error"]
    commands.pause(stage.state, bad)
    name = stage.linear.add()  # only now, or its proof of the sandbox could serve for both
    until("a command runs", (stage.workspaces / name / "running").exists)
    commands.say(stage.state, name, "Use staging.")
    stage.let_polls_pass()
    commands.pause(stage.state, name)
    stage.row("blocked", name)
    commands.resume(stage.state, name)
    until("the model has the message", lambda: "Use staging." in json.dumps(model.requests[-1].items))


@pytest.mark.parametrize(
    "refusal, named",
    [(http_error(429, type="usage_limit_reached", resets_at=int(time.time()) + 3600), "usage limit"), (None, "login")],
    ids=["limit", "logged_out"],
)
@pytest.mark.slow
def test_a_usage_limit_or_no_login_holds_all_dispatch(stage, model, refusal, named):
    config = Path(stage.env["CODEX_HOME"], "config.toml")
    sound, first = config.read_text(), stage.linear.add()
    if not refusal:
        config.write_text(sound.replace('wire_api = "', 'requires_openai_auth = true\nwire_api = "'))
    model.script = lambda request: refusal
    stage.configure(agent={"max_retry_backoff_ms": 300_000})
    stage.start()
    assert named in until("dispatch is held", lambda: stage.status()["holds"])[0]["reason"]
    assert named in stage.row("queued", stage.linear.add())["reason"]
    assert len(model.requests) == bool(refusal) and stage.record(first).runs_counted == 0
    config.write_text(sound)
    model.script = in_order(hand_off(stage, first))
    commands.resume(stage.state)
    await_handoff(stage, first)


def test_a_sandbox_that_cannot_start_is_named_before_any_token_is_spent(stage, model):
    # Inside a user namespace that may have no children, as on a locked-down host.
    locked_down = "unshare --user --map-root-user sh -c 'echo 0 > /proc/sys/user/max_user_namespaces && exec {}'"
    if subprocess.run(locked_down.format("true"), shell=True, capture_output=True).returncode:
        pytest.skip("needs unshare and user namespaces")
    stage.linear.add()
    stage.configure(codex={"command": locked_down.format(stage.codex)})
    stage.start()
    assert "user namespaces" in until("dispatch is held", lambda: stage.status()["holds"])[0]["reason"]
    assert not model.requests


def test_the_demo_ends_with_its_commits(stage):
    done = subprocess.run([PROGRAMS / "symphony", "--demo"], env=stage.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "The model is scripted" in done.stdout and "retrying" in done.stderr
    assert "$ symphonyctl rework TASK-5" in done.stdout
    merged = done.stdout.partition("The main branch:")[2].strip().splitlines()
    # The last three are there only after a failed verify, a conflict and a rework.
    for subject in ("for pancakes", "with syrup", "Time the bread", "at 220 C", "for soup", "backup and swap files"):
        assert sum(subject in line for line in merged) == 1


def test_an_edit_is_approved_with_its_paths_and_diff_in_view(stage, model):
    name = stage.linear.add()
    patch = "*** Begin Patch\n*** Update File: old\n@@\n-before\n+after\n*** Add File: new\n+fresh\n*** End Patch"
    model.script = in_order(code(f"text(await tools.apply_patch({json.dumps(patch)}))"))
    stage.configure(codex={"approval_policy": "untrusted"}, hooks={"after_create": "echo before >old"})
    stage.start()
    (row,) = until("an approval is wanted", lambda: stage.status()["attention"])
    assert row["expires_at"] and row["request"] in stage.record(name).approvals
    shown = stage.ctl("show", name).stdout
    assert all(
        part in shown for part in (f"{name}/old", f"{name}/new", "-before", "+after", "+fresh", "is declined in")
    )
