"""A reply says what will happen, an answer goes to its own question, and no active issue drops out of the lists."""

import time

import pytest

from symphony.daemon.reporting.publisher import Publisher
from symphony.daemon.store import Store, clock
from symphony.issue import Blocker, Issue, Rules
from symphony.journal.reader import read_record
from symphony.model.entries.people import ApprovalRequested, ApprovalSettled, Paused
from symphony.model.entries.waits import WaitBegan
from symphony.model.enums import Outcome, WaitKind
from symphony.scheduler.state import Config, Mode
from symphony.status import model
from symphony.status.replay import read_state
from symphony.workflow.settings import Settings
from tests.web.changes import hand_in, run, write
from tests.web.issues import add_issue, error_of

QUESTION = WaitBegan(WaitKind.QUESTION, "Which?")


@pytest.fixture
def files(folder):
    files = add_issue(folder, "A-1")
    run(files, outcome=Outcome.COMPLETED)
    return files


@pytest.fixture
def publish(folder, files, monkeypatch):
    """Publishes as a daemon does that has seen the issue so on its tracker, or has not."""

    def publish(seen="Todo", mode=Mode.SERVING, blocked_by=(), restart=None):
        state = read_state(folder)
        state.config = Config(Settings(), Rules(frozenset({"todo"}), frozenset({"done"})), prefix="")
        state.mode = mode
        if seen:
            state.board.issues[files.key] = Issue("A-1", "A-1", "A task", seen, blocked_by=blocked_by)
        about = {"daemon": {"pid": 1, "mode": mode.value, "restart": restart}, "tracker": None}
        publisher = Publisher(Store(folder, state), state, lambda: about)
        publisher.tick(clock())
        monkeypatch.setattr(type(folder), "daemon_pid", lambda _: 1)
        monkeypatch.setattr(type(folder), "has_daemon", lambda _: True)
        return publisher

    return publish


def say(client, **fields):
    return client.post("/api/v1/-/say", json={"issue": "A-1", "text": "This.", **fields})


@pytest.mark.parametrize(
    ("entries", "board", "obstacle"),
    [
        ((), {}, None),
        ((Paused(),), {}, "it is paused"),
        ((), {"seen": "Backlog"}, "its state, Backlog, is not active"),
        ((), {"blocked_by": (Blocker("2", "A-2", "Todo"),)}, "it is blocked by A-2"),
        ((), {"mode": Mode.DRAINING}, "the daemon is draining"),
        ((), None, "no daemon is running"),
    ],
)
def test_an_answer_promises_a_run_only_if_one_follows(operator, files, publish, entries, board, obstacle):
    write(files, QUESTION, *entries)
    if board is not None:
        publish(**board)
    expected = f"The answer is kept for A-1, but {obstacle}" if obstacle else "Answered. A-1 resumes its thread."
    assert say(operator).json["message"].startswith(expected)


def test_a_draining_daemon_promises_no_merge(operator, files, publish):
    hand_in(files, head := "a" * 40)
    publish(mode=Mode.DRAINING)
    reply = operator.post("/api/v1/-/merge", json={"issue": "A-1", "head": head})
    assert reply.json["message"].endswith(", but the daemon is draining.")


def test_an_answer_is_refused_once_its_question_has_gone(operator, files):
    write(files, QUESTION)
    first = operator.get("/api/v1/state").json["attention"][0]["question"]
    assert first == operator.get("/api/v1/A-1").json["question"]
    assert say(operator, question=first).status_code == 200
    assert error_of(say(operator, question=first)) == (409, "question_changed")
    write(files, QUESTION)
    assert error_of(say(operator, question=first)) == (409, "question_changed")
    assert len(read_record(files).notes) == 1 and read_record(files).wait


def test_a_lapsed_approval_says_so(operator, files):
    write(files, ApprovalRequested("1.1", "May I?", until=60))
    request = {"id": "1.1", "text": "May I?", "expires_at": "1970-01-01T00:01:00Z"}
    assert operator.get("/api/v1/A-1").json["approvals"] == [request]
    write(files, ApprovalSettled("1.1", approved=False, lapsed=True))
    assert operator.get("/api/v1/A-1").json["lapsed_approvals"] == [request]
    reply = operator.post("/api/v1/-/approve", json={"issue": "A-1", "request": "1.1"})
    assert error_of(reply) == (409, "approval_lapsed")


def test_a_snooze_is_no_retry_and_its_time_is_told_from_the_agents(operator, files, publish):
    write(files, WaitBegan(WaitKind.SNOOZE, "until 2001-01-01T00:00:00Z", time.time() + 999))
    publish()
    status = operator.get("/api/v1/state").json
    (row,) = status["retrying"]
    assert (row["kind"], status["waiting_kinds"]) == ("snooze", {"snoozed": 1, "blockers": 0})
    assert row["reason_time"] == row["due_at"] and row["reason"].index(row["reason_time"]) < row["reason"].index("2001")


@pytest.mark.parametrize("mode", [Mode.SERVING, Mode.DRAINING, None])
def test_an_issue_that_the_tracker_has_not_confirmed_is_listed(operator, files, publish, mode):
    if mode:
        publish(seen=None, mode=mode)
    assert [row["kind"] for row in operator.get("/api/v1/state").json["queued"]] == ["unread"]


def test_a_parked_issue_stays_out_of_the_queue_when_the_daemon_has_gone(operator, publish, monkeypatch):
    publish(seen="Backlog")
    monkeypatch.undo()
    assert operator.get("/api/v1/state").json["queued"] == []
    assert operator.get("/api/v1/-/search?search=backlog").json["total"] == 1


@pytest.mark.parametrize(("mode", "exit"), [(Mode.DRAINING, "drained"), (Mode.STOPPING, "stopped")])
def test_an_orderly_end_is_told_from_a_crash(folder, publish, monkeypatch, mode, exit):
    publisher = publish(mode=mode)
    monkeypatch.undo()
    assert model.read_status(folder)["daemon"]["exit"] == "crashed"
    publisher.finish(clock())
    assert model.read_status(folder)["daemon"]["exit"] == exit


@pytest.mark.parametrize(("age_s", "is_shown"), [(0, True), (model.RESTART_SHOWN_S + 1, False)])
def test_a_failed_restart_is_reported_for_a_while(folder, publish, age_s, is_shown):
    publish(restart={"request": "r", "error": "It broke.", "at": time.time() - age_s})
    assert bool(model.read_status(folder)["daemon"]["restart"]) == is_shown
