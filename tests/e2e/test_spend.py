"""Every way to spend has a bound, and every wait has a reason and a release."""

import signal

import pytest

from symphony.control import commands
from symphony.journal.layout import StateFolder
from symphony.trackers.base import ToolResult
from symphony.worker.run.filing import MOST_FILED, file_within_limit
from tests.support.stage import HOLD, PROGRAMS, alive, until

ASK = ["tool", "ask_human", {"question": "Which region?"}]


def test_limits_block_an_issue_across_a_restart_until_someone_acts(stage):
    idle, busy, costly = (stage.linear.add() for _ in range(3))
    stage.plan(idle, [["say", "I cannot."]])
    stage.plan(busy, [["work"], stage.move("In Progress"), ["fail", "again"]], [stage.move("Todo"), ["fail", "again"]])
    stage.plan(costly, [["tokens", 900, 200], ["hold"]])
    stage.configure(agent={"max_runs": 3, "max_tokens_per_issue": 1000, "max_concurrent_agents": 1})
    stage.start()
    settings = {idle: "max_idle_turns", busy: "max_runs", costly: "max_tokens_per_issue"}
    for name, setting in settings.items():
        assert setting in stage.row("blocked", name)["reason"]
    until("the comments so far are known", lambda: stage.record(busy).wait.has_read_comments)
    stage.end_processes()
    stage.start()
    stage.let_polls_pass(5)
    assert [len(stage.events("turn/start", name)) for name in settings] == [3, 3, 1]
    assert stage.events("turn_end", costly)[0]["status"] == "interrupted"

    stage.linear.edit(idle, description="The missing detail.")
    stage.linear.comment(busy, "Try the other way.")
    commands.resume(stage.state, costly)
    assert "Try the other way." in stage.prompts(busy, 4)[3]
    stage.wait("turn/start", idle, 4)
    until("as much again is spent", lambda: stage.record(costly).tokens == 2200 and stage.record(costly).wait)


def test_neither_an_outage_of_the_model_nor_an_edit_in_an_idle_turn_blocks_an_issue(stage):
    unserved, edited = stage.linear.add(), stage.linear.add()
    stage.plan(unserved, [["fail", "overloaded", "serverOverloaded"]])
    stage.plan(edited, [["hold", "go"]], HOLD)
    stage.configure(agent={"max_runs": 2, "max_idle_turns": 1})
    stage.start()
    stage.wait("turn/start", edited)
    stage.linear.edit(edited, description="The missing detail.")
    stage.open_gate("go")
    assert "The missing detail." in stage.prompts(edited, 2)[1]
    stage.wait("turn/start", unserved, 5)
    assert len(stage.events("thread/start", unserved)) == 1


def test_a_question_asked_while_no_daemon_runs_is_shown_and_can_be_answered(stage):
    name = stage.linear.add()
    stage.plan(name, [["hold", "go"], ASK], HOLD)
    stage.start()
    stage.wait("turn/start")
    stage.kill_daemon()
    stage.open_gate("go")
    assert "Which region?" in stage.row("blocked", name)["reason"]
    commands.say(stage.state, name, "Frankfurt.")
    stage.start()
    assert "Frankfurt." in stage.prompts(name, 2)[1] and not stage.linear.issues[name]["comments"]


def test_what_hooks_do_to_an_issue_releases_no_limit(stage):
    (board := stage.workflow.parent / "board").mkdir()
    (board / "TASK-1.md").write_text("---\nstate: Todo\n---\n")
    issue = f"{PROGRAMS}/symphonyctl --workflow {stage.workflow} issue"
    hooks = {
        "before_run": f"{issue} move TASK-1 'In Progress'",
        "after_run": f"{issue} move TASK-1 Todo",
        "on_attention": f"{issue} comment TASK-1 'Look at this.' && {issue} move TASK-1 'In Progress'",
    }
    stage.plan("TASK-1", [["say", "I cannot."]])
    stage.configure(tracker={"kind": "local"}, hooks=hooks, agent={"max_idle_turns": 1})
    stage.start()
    stage.row("blocked", "TASK-1")
    until("it listens for a person", lambda: (wait := stage.record("TASK-1").wait) and wait.has_read_comments)
    assert "Look at this." in (board / "TASK-1.md").read_text() and len(stage.events("turn/start")) == 1
    stage.ctl("issue", "comment", "TASK-1", "Try again.")
    second = stage.prompts("TASK-1", 2)[1]
    assert "Try again." in second and "Look at this." not in second


def test_a_comment_made_while_no_daemon_runs_ends_a_snooze(stage):
    name = stage.linear.add()
    stage.plan(name, [["hold", "go"], ["tool", "snooze", {"minutes": 60, "reason": "CI"}]], HOLD)
    stage.start()
    stage.wait("turn/start")
    stage.kill_daemon()
    stage.open_gate("go")
    stage.row("retrying", name)
    stage.linear.comment(name, "CI is green.")
    stage.start()
    assert "CI is green." in stage.prompts(name, 2)[1]


def test_the_daily_cap_binds_a_worker_that_has_no_daemon(stage):
    name = stage.linear.add()
    stage.plan(name, [["hold", "go"], ["tokens", 600, 0], ["hold"]], HOLD)
    stage.configure(agent={"max_tokens_per_day": 500})
    stage.start()
    pid = stage.wait("turn/start")[0]["pid"]
    stage.kill_daemon()
    stage.open_gate("go")
    until("the agent stops", lambda: not alive(pid))
    stage.start()
    until("the cap is shown", lambda: "max_tokens_per_day" in stage.row("queued", name)["reason"])
    commands.resume(stage.state)
    stage.wait("turn/start", count=2)


def test_a_question_is_posted_once_and_its_reply_resumes_the_thread(stage):
    name = stage.linear.add()
    stage.linear.comment(name, "An older remark.", createdAt="2020-01-01T00:00:00.000Z")
    comments = stage.linear.issues[name]["comments"]
    stage.plan(name, [ASK, ["hold"]], HOLD)
    stage.configure(hooks={"on_attention": f'echo "$SYMPHONY_ATTENTION: $SYMPHONY_REASON" >> {stage.folder}/told'})
    stage.start()
    assert "Which region?" in stage.row("blocked", name)["reason"]
    until("the question is posted and announced", lambda: len(comments) == 2 and (stage.folder / "told").exists())
    stage.kill_daemon()
    stage.start()
    stage.let_polls_pass(6)
    assert len(comments) == 2 and len(stage.events("turn/start")) == 1
    stage.linear.comment(name, "Frankfurt.")
    answer = stage.prompts(name, 2)[1]
    assert "Frankfurt." in answer and "older" not in answer and len(stage.events("thread/start")) == 1
    assert (stage.folder / "told").read_text() == "question: Which region?\n"


def test_the_local_board_takes_questions_and_splits_work(stage):
    board = stage.workflow.parent / "board"
    board.mkdir()
    (board / "TASK-1.md").write_text("---\ntitle: Plan\nstate: Todo\n---\n")
    split = ["tool", "board", {"action": "file", "title": "Part", "blocks": ["TASK-1"]}]
    done = ["tool", "board", {"action": "move", "state": "Done"}]
    question = {"questions": [{"id": "q", "question": "Split it?", "options": [{"label": "yes"}]}]}
    stage.plan("TASK-1", [["ask", "item/tool/requestUserInput", question]], [split], [done])
    stage.plan("TASK-2", [done])
    stage.configure(tracker={"kind": "local"})
    stage.start()
    until("the question is posted", lambda: "Split it? (yes)" in (board / "TASK-1.md").read_text())
    with open(board / "TASK-1.md", "a") as file:
        file.write("\nYes, please.\n")
    assert "Yes, please." in stage.prompts("TASK-1", 3)[1]
    assert [event["workspace"] for event in stage.events("turn/start")] == ["TASK-1", "TASK-1", "TASK-2", "TASK-1"]


def test_a_snooze_frees_the_slot_and_ends_on_time_or_on_a_change(stage):
    long, short = stage.linear.add(priority=1), stage.linear.add(priority=2)
    for name, minutes in ((long, 60), (short, 0.005)):
        snooze = ["tool", "snooze", {"minutes": minutes, "reason": "CI runs"}]
        stage.plan(name, [["tool", "snooze", {"minutes": -1}], snooze, ["hold"]], [stage.move("Human Review")])
    stage.configure(agent={"max_concurrent_agents": 1})
    stage.start()
    assert "Your snooze is over" in stage.prompts(short, 2)[1]
    assert "CI runs" in stage.row("retrying", long)["reason"] and len(stage.events("turn/start", long)) == 1
    assert stage.events("answer", long)[0]["reply"]["result"]["success"] is False
    stage.linear.edit(long, title="CI is green")
    assert "CI is green" in stage.prompts(long, 2)[1] and len(stage.events("thread/start")) == 2


@pytest.mark.parametrize(
    "fault, named",
    [
        ({"codex": {"command": "no-such-codex app-server"}}, "Install Codex"),
        ({"workspace": {"min_free_mb": 2**40}}, "workspace.min_free_mb"),
        ("old", "0.100.0 is too old"),
    ],
    ids=["missing", "disk", "old"],
)
def test_a_hold_names_its_fix_and_lifts_by_itself(stage, fault, named):
    name = stage.linear.add()
    stage.configure(**{"codex": {"command": f"AGENT_VERSION=codex/0.100.0 {stage.codex}"}} if fault == "old" else fault)
    stage.start()
    assert named in until("dispatch is held", lambda: stage.status()["attention"])[0]["reason"]
    assert not stage.events("turn/start")
    stage.configure()
    assert "attempt" not in stage.prompts(name)[0]
    until("the hold lifts", lambda: not stage.status()["holds"])
    assert stage.record(name).runs_counted == 0


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "suspended"])
def test_agents_share_the_daily_cap_without_a_daemon(stage, fate):
    names = [stage.linear.add() for _ in range(3)]
    stage.plan("default", [["hold", "go"], *[["tokens", 1000, 0], ["sleep", 0.2]] * 60])
    stage.configure(agent={"max_tokens_per_day": 12_000})
    stage.start()
    pids = [turn["pid"] for turn in stage.wait("turn/start", count=3)]
    stage.daemon.send_signal(fate)
    stage.open_gate("go")
    until("all stop", lambda: not any(map(alive, pids)))
    spent = [stage.record(name).tokens for name in names]
    assert sum(spent) >= 12_000 and max(spent) < 12_000


def test_a_comment_steers_a_running_agent_and_another_agents_answers_nothing(stage):
    asker, other = stage.linear.add(), stage.linear.add()
    query = "mutation($id: String!, $body: String!) { commentCreate(input: {issueId: $id, body: $body}) { success } }"
    remark = ["tool", "linear_graphql", {"query": query, "variables": {"id": asker, "body": "Take Atlantis."}}]
    stage.plan(asker, [ASK], HOLD)
    stage.plan(other, [["hold", "go"], remark, ["hold"]])
    stage.start()
    until("the question is posted", lambda: stage.linear.issues[asker]["comments"])
    stage.open_gate("go")
    stage.wait("answer", other)
    stage.linear.comment(other, "Use port 8080.")
    assert "Use port 8080." in str(stage.wait("turn/steer", other)[0]["params"]["input"])
    stage.linear.comment(asker, "Frankfurt.")
    answer = stage.prompts(asker, 2)[1]
    assert "Frankfurt." in answer and "Atlantis" not in answer


def test_a_whole_tree_of_issues_shares_one_limit_on_filing(tmp_path):
    state = StateFolder(str(tmp_path))

    def file(parent, *children, success=True):
        return file_within_limit(state, parent, len(children) or 1, lambda: ToolResult(success, "", children))

    assert file("root", "child").success and not file("child", success=False).success
    assert file("child", *(f"part-{number}" for number in range(MOST_FILED - 2))).success
    assert [file(parent, "more").success for parent in ("root", "part-3", "unrelated")] == [False, False, True]
