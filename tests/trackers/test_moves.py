"""The contract of `move_to` and `link_words`, on every tracker."""

from dataclasses import replace

import pytest

from symphony.errors import TrackerError
from symphony.issue import Rules
from symphony.model.location import Location
from symphony.model.progress import Destination
from symphony.trackers.base import MoveRefused, Tracker
from symphony.trackers.stages import Stages
from symphony.workflow.settings import TrackerSettings
from tests.trackers.polling import by_id, requests_during, started, tick

FORGES = ("github", "gitlab", "gitea")
REVIEW = {"local": "Human Review", "linear": "Human Review", "jira": "In Review", "asana": "In Review"}
ELSEWHERE = Location("github", "https://api.github.com", "team/app", "token")


def writes(board, action):
    if board.kind == "local":
        before = [path.stat().st_ino for path in board.path.glob("*.md")]
        action()
        return before != [path.stat().st_ino for path in board.path.glob("*.md")]
    reads = ("bulkfetch", "batch", "graphql")
    return any(
        b"mutation" in request.raw or (request.method != "GET" and request.parts[-1] not in reads)
        for request in requests_during(board, action)
    )


def test_an_issue_goes_to_review_back_and_to_done_and_a_repeat_writes_nothing(board):
    id = board.add(old=True)
    tracker = started(board)
    in_review, in_work = REVIEW.get(board.kind, board.active), "In Progress" if board.kind in REVIEW else board.active
    for stage, state in ((Destination.REVIEW, in_review), (Destination.WORK, in_work), (Destination.DONE, board.done)):
        moved = tracker.move_to(id, stage)
        assert moved.state == state and [moved] == list(board.open().fetch([id]).issues)
        assert not writes(board, lambda stage=stage: tracker.move_to(id, stage))
    assert by_id(tick(tracker, id))[id].state == board.done
    (finding,) = tracker.check_stages()
    assert finding.level == "ok" and board.done in finding.message


@pytest.mark.parametrize("stage", [Destination.WORK, Destination.REVIEW])
def test_an_issue_that_has_ended_stays_so_unless_it_is_to_be_reopened(board, stage):
    tracker, id = board.open(), board.add()
    tracker.move_to(id, Destination.DONE)
    assert tracker.move_to(id, stage).state == board.done
    reopened = tracker.move_to(id, stage, reopen=True)
    assert not tracker.rules.is_terminal(reopened.state) and not reopened.refusal


def test_an_issue_that_is_gone_is_not_moved(board):
    board.delete(id := board.add())
    with pytest.raises(MoveRefused):
        board.open().move_to(id, Destination.DONE)


@pytest.mark.parametrize("kind", REVIEW)
def test_the_workflow_chooses_the_states(make_board, kind):
    board = make_board(kind)
    settings = {"active_states": (board.active, "In Progress"), "terminal_states": ("Done", REVIEW[kind])}
    tracker, id = board.open(review_state="in progress", done_state=REVIEW[kind].upper(), **settings), board.add()
    stages = (Destination.REVIEW, Destination.WORK, Destination.DONE)
    assert [tracker.move_to(id, stage).state for stage in stages] == ["In Progress", board.active, REVIEW[kind]]


def test_a_state_that_the_tracker_lacks_is_named(hosted):
    tracker = hosted.open(review_state="Reveiw")
    with pytest.raises(MoveRefused, match=r"tracker\.review_state: the tracker has no state 'Reveiw'"):
        tracker.move_to(hosted.add(), Destination.REVIEW)
    assert [(finding.level, finding.subject) for finding in tracker.check_stages()] == [
        ("error", "tracker.review_state")
    ]


@pytest.mark.parametrize("key, state", [("review_state", "Done"), ("done_state", "Todo")])
def test_a_state_that_would_end_a_review_or_rerun_a_merged_issue_is_refused(make_board, key, state):
    (finding,) = make_board("local").open(**{key: state}).check_stages()
    assert (finding.level, finding.subject) == ("error", f"tracker.{key}") and "terminal_states" in finding.message


def test_the_defaults_are_for_people_and_for_finished_work():
    rules = Rules(frozenset({"todo", "self review"}), frozenset({"won't do", "canceled", "shipped"}))
    states = ["Todo", "Self Review", "Preview", "AI Review", "Review Passed", "Won't Do", "Canceled", "Shipped"]
    stages = Stages(TrackerSettings(), rules)
    assert [stages.state(stage, states) for stage in Destination] == ["Todo", None, "Shipped"]
    assert stages.destination(Destination.REVIEW, "Shipped", states, reopen=True) == "Todo"
    assert stages.destination(Destination.REVIEW, "QA Review", ["Code Review", "QA Review"], reopen=False) is None


def test_gitea_names_the_dependency_that_keeps_an_issue_open(make_board):
    board = make_board("gitea")
    board.block(id := board.add(), blocker := board.add())
    with pytest.raises(MoveRefused, match=f"depends on GT-{blocker}"):
        board.open().move_to(id, Destination.DONE)
    board.finish(blocker)
    assert board.open().move_to(id, Destination.DONE).state == "closed"


def test_jira_moves_only_along_a_transition(make_board):
    board = make_board("jira")
    board.server.translations, board.server.transitions = {"In Review": "In Prüfung"}, {"41": "In Review"}
    tracker, id = board.open(review_state="In Review"), board.add()
    assert tracker.move_to(id, Destination.REVIEW).state == "In Review"
    with pytest.raises(MoveRefused, match="no transition leads there from In Review"):
        tracker.move_to(id, Destination.DONE)
    board.server.transitions = {}
    assert board.open().move_to(board.add(), Destination.REVIEW).state == "To Do"


def test_a_move_that_is_taken_and_not_made_is_refused(make_board, monkeypatch):
    board = make_board("gitlab")
    monkeypatch.setattr(board.server, "set_state", lambda *arguments: None)
    with pytest.raises(MoveRefused, match="changed nothing"):
        board.open().move_to(board.add(), Destination.DONE)


def test_a_lost_project_is_no_refusal(hosted):
    id = hosted.add()
    hosted.hide_project()
    with pytest.raises(TrackerError) as raised:
        hosted.open().move_to(id, Destination.DONE)
    assert not isinstance(raised.value, MoveRefused)


def test_a_pull_request_closes_an_issue_only_on_its_own_forge(board):
    tracker = board.open()
    (issue,) = tracker.fetch([board.add()]).issues
    plain = tracker.link_words(issue, ELSEWHERE)
    assert plain == f"Issue: {issue.identifier}" + ("" if board.kind == "local" else f" <{issue.url}>")
    assert bool(tracker.location) == (board.kind in FORGES)
    if own := tracker.location:
        assert (own.kind, own.token, own.api_url) == (board.kind, board.token, board.provider["api_url"])
        assert tracker.link_words(issue, own) == f"Closes #{issue.id}"
        assert tracker.link_words(issue, replace(own, project="team/other")) == f"Closes {own.project}#{issue.id}"


def test_a_tracker_need_not_know_how_to_move():
    plain = type("Plain", (Tracker,), dict.fromkeys(Tracker.__abstractmethods__))()
    assert plain.move_to("1", Destination.DONE) is None and plain.refusal_of("tool", {}) is None
    assert [finding.level for finding in plain.check_stages()] == ["warning"]
