"""Reading facts from the GitLab stand-in, and writing to it."""

from types import SimpleNamespace

import pytest

from symphony.cli.extension import choose_extension
from symphony.errors import Refused, TrackerError, WorkflowError
from symphony.model.entries.base import IssueEntry
from symphony.tasks.agreements import authority
from symphony.tasks.entries import (
    RunAdmitted,
)
from symphony.tasks.gitlab.effects import reconcile
from symphony.tasks.gitlab.reconciler import TaskReconciler
from symphony.tasks.handle import TaskHandle
from symphony.tasks.run import watch as task_watch
from symphony.tasks.run.chores import fence
from symphony.workflow.settings import Settings, TrackerSettings
from tests.support.task_people import Task, code_item
from tests.support.task_world import DEVELOPMENT, contract, digest, trailer
from tests.support.trackers.gitlab import BOT, OWNER, STRANGER, user


@pytest.fixture
def task(gitlab):
    return Task(gitlab)


@pytest.fixture
def handle(open_setup, task):
    return TaskHandle(open_setup(), task.iid)


def poll(handle):
    outcome, problem = reconcile(handle, None)
    assert problem is None
    return outcome


def reconciled(board, watch=()):
    return board.reconcile(board.tracker.poll(watch, full=True), is_poll=True)


def test_unsupported_settings_are_refused(open_setup):
    policy = {"principal": "7", "publisher": 8, "public_key": authority.public_key(authority.new_key())}
    assert open_setup(assignee="7", delegated_authority=policy).delegation.publisher == "8"
    for provider, complaint in (
        ({"task_workflow": False}, "task_workflow: true"),
        ({"assignee": "9", "delegated_authority": policy}, "principal must be the user"),
        ({"assignee": None, "delegated_authority": policy}, "principal must be the user"),
        ({"delegated_authority": policy | {"public_key": "x"}}, "public_key must be 32 bytes"),
        # The settings go to every worker.
        ({"delegated_authority": policy | {"private_key": authority.new_key()}}, "and no other"),
    ):
        with pytest.raises(WorkflowError, match=complaint):
            open_setup(**provider)
    with pytest.raises(WorkflowError, match=r"only with tracker\.kind gitlab"):
        choose_extension(Settings(TrackerSettings("local", {"task_workflow": True})))


def test_engine_repairs_its_own_labels_and_touches_no_other(gitlab, task, handle):
    task.label("symphony:running", actor=STRANGER)
    task.label("symphony:accept")
    task.say("Please pause this task.")
    poll(handle)
    assert set(task.issue["labels"]) == {"type:research", "symphony:ready", "symphony:accept", "symphony:blocked"}
    task.label("symphony:ready", "remove", STRANGER)
    poll(handle)
    ours = {event["label"]["name"] for event in gitlab.label_events[task.iid] if event["user"]["id"] == BOT}
    assert ours == {"symphony:running", "symphony:blocked"}


def test_write_is_trusted_only_after_its_readback(gitlab, task, handle):
    gitlab.members[BOT] = 10
    task.say("Please pause this task.")
    assert "did not change the labels" in reconcile(handle, None)[1]

    def stay_open(request, _):
        task.issue["state"] = "opened"

    gitlab.spoil = stay_open
    task.decide("cancel", reason="Obsolete.")
    outcome, problem = reconcile(handle, None)
    assert outcome.state == "waiting" and "did not close" in problem


def test_notice_whose_receipt_was_lost_is_found_on_a_later_page(gitlab, open_setup, task, handle):
    for number in range(120):
        task.say(f"Remark {number}.", STRANGER)
    task.say("Maybe pause?")
    gitlab.spoil = lambda request, _: (502, {}, {}) if request.method == "POST" else None
    assert "502" in reconcile(handle, None)[1]
    gitlab.spoil = lambda *_: None
    poll(TaskHandle(open_setup(), task.iid))
    poll(handle)
    assert len(task.notices()) == 1


def test_quiet_task_downloads_nothing_and_still_sees_every_change(gitlab, task, handle):
    old = [task.say(f"Remark {number}.") for number in range(250)]
    poll(handle)
    poll(handle)
    gitlab.requests.clear()
    assert poll(handle).entries == []
    assert [(request.status, request.size) for request in gitlab.requests] == [(304, 0)] * 3

    old[0].update(body="Please pause this task.", updated_at=gitlab.stamp())
    assert poll(handle).state == "waiting"
    task.say("Please resume execution.")
    assert poll(handle).state == "ready"
    del task.notes[0]
    task.issue["user_notes_count"] -= 1
    assert "is gone" in poll(handle).objection


def test_system_note_is_nobodys_request(gitlab, task, handle):
    gitlab.note(task.iid, OWNER, "pause", system=True)
    assert poll(handle).state == "ready"


def test_new_authorization_is_judged_against_the_description_that_came_with_it(gitlab, task, handle):
    poll(handle)
    stale = handle.setup.gitlab.issue_rows([str(task.iid)])[str(task.iid)]
    terms = contract(criteria=["more"])
    gitlab.edit(task.iid, description="More." + trailer("contract", terms))
    data = terms | {"issue_version": digest(task.issue["description"])}
    task.say(trailer("workflow", {"action": "authorize", "data": data}))
    assert reconcile(handle, stale)[0].available == ("more",)


def test_stopped_poll_recovers_a_handoff_whose_merge_request_is_already_merged(gitlab, open_setup):
    task = Task(gitlab, **DEVELOPMENT, acceptance_mode="merge")
    poll(TaskHandle(open_setup(), task.iid))
    number = gitlab.add_merge_request("fix", "abc", description=f"Closes #{task.iid}")["iid"]
    TaskHandle(open_setup(OWNER), task.iid).hand_off(
        {"contract": task.contract, "items": [code_item()]}, number, "/merge"
    )
    gitlab.merge(number, OWNER)
    assert poll(TaskHandle(open_setup(), task.iid)).state == "ended" and len(task.notices("`abc`")) == 1


@pytest.mark.parametrize(
    "news",
    [
        lambda task: task.decide("budget", add_ms=1),
        lambda task: task.label("symphony:rework"),
        lambda task: task.notes[1].update(body=task.notes[1]["body"].replace("Obsolete", "Moot")),
    ],
)
def test_new_or_edited_decision_fences_cleanup_until_a_poll_has_seen_it(task, handle, news):
    task.decide("cancel", reason="Obsolete.")
    assert poll(handle).state == "ended"
    fence(handle)
    news(task)
    for _ in range(2):
        with pytest.raises(Refused, match="reconciled"):
            fence(handle)
    poll(handle)
    fence(handle)


def test_board_follows_retained_tasks_and_spends_nothing_on_other_issues(gitlab, open_setup, task):
    board = TaskReconciler(open_setup())
    plain = gitlab.add("A bug.")
    foreign = Task(gitlab)
    gitlab.edit(foreign.iid, assignees=[user(STRANGER)])
    refusals = {issue.id: issue.refusal for issue in reconciled(board).issues}
    assert refusals["1"] is None and "not a task" in refusals[str(plain)] and "someone else" in refusals["3"]
    assert not any(request.parts[-2:] in (["2", "notes"], ["3", "notes"]) for request in gitlab.requests)

    task.label("symphony:ready", "remove")
    gitlab.set_state(task.iid, STRANGER, "closed")
    for restarted in (board, TaskReconciler(open_setup())):
        (issue,) = (issue for issue in reconciled(restarted, ["1"]).issues if issue.id == "1")
        assert issue.state == "opened" and "closed without an acceptance" in issue.refusal
    assert (task.issue["state"], task.labels) == ("closed", {"blocked"})


def test_run_that_the_core_has_given_up_on_another_host_is_over(task, handle):
    handle.add(poll(handle).facts, RunAdmitted(1, "", 1))
    assert poll(handle).state == "ready"


def test_worker_stops_when_its_read_of_the_facts_takes_too_long(gitlab, handle, monkeypatch):
    setup, never_finished = handle.setup, []
    context = SimpleNamespace(tracker=setup.gitlab.tracker, settings=setup.settings, record=SimpleNamespace(id="1"))
    context.call, context.loop = lambda work: work(), SimpleNamespace(in_thread=lambda *job: never_finished.append(job))
    monkeypatch.setattr(task_watch, "LONGEST_PAUSE_S", 0)
    monkeypatch.setattr(task_watch, "EXPIRY_S", 0)
    watch = task_watch.TaskWatch(context)
    watch.admit()
    with pytest.raises(TrackerError, match="did not show"):
        watch.check()
    assert len(never_finished) == 1


def test_unreadable_task_waits_and_holds_up_no_other(gitlab, open_setup, task):
    sound = Task(gitlab)
    gitlab.spoil = lambda request, _: (200, {}, [{"id": 1}]) if "/issues/1/notes" in request.target else None
    update = reconciled(TaskReconciler(open_setup()))
    refusals = {issue.identifier: issue.refusal for issue in update.issues}
    assert "cannot be established" in refusals[task.name] and refusals[sound.name] is None
    assert list(update.problems) == [task.name]


def test_each_closure_without_a_basis_and_a_second_assignee_are_announced_once(gitlab, task, handle):
    for count in (1, 2):
        gitlab.set_state(task.iid, STRANGER, "closed")
        poll(handle)
        gitlab.set_state(task.iid, OWNER, "opened")
        poll(handle)
        assert len(task.notices("closed without")) == len(task.notices("was reopened")) == count
    gitlab.edit(task.iid, assignees=[user(OWNER), user(STRANGER)])
    poll(handle)
    poll(handle)
    assert len(task.notices("only assignee")) == 1


def test_question_from_before_the_switch_holds_the_task_and_is_nobodys_request(open_setup, task):
    setup = open_setup(OWNER)
    handle = TaskHandle(setup, task.iid)
    handle.add(
        poll(handle).facts, IssueEntry.from_wire({"type": "waiting", "kind": "question", "reason": "Which region?"})
    )
    TaskReconciler(setup).post(str(task.iid), "Please pause this task.", "marker")
    assert [held.kind for held in poll(handle).restrictions] == ["held"] and task.labels == {"blocked"}


def test_handoff_asks_for_no_merge_that_has_happened(gitlab, open_setup):
    task = Task(gitlab, **DEVELOPMENT)
    handle, number = TaskHandle(open_setup(), task.iid), gitlab.add_merge_request("fix", "abc")["iid"]
    gitlab.merge(number, OWNER)
    poll(handle)
    TaskHandle(open_setup(), task.iid).hand_off({"contract": task.contract, "items": [code_item()]}, number, "")
    assert poll(handle).state == "review" and task.notices("which is merged") and not task.notices("Merge http")


def test_only_the_reconciling_step_writes(gitlab, open_setup, task):
    board = TaskReconciler(open_setup())
    task.say("Maybe pause?")
    update = board.tracker.poll((), full=True)
    board.tracker.fetch(["1"])
    board.comments("1", None)
    assert {request.method for request in gitlab.requests} == {"GET"} and not board.setup.state.issue_keys()
    board.reconcile(update, is_poll=True)
    assert task.labels == {"blocked"} and len(task.notices()) == 1
