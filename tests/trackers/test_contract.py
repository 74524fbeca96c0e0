"""What the daemon and the workers rely on, checked against all six adapters."""

import json
import random
import re
import uuid

import pytest

from symphony.errors import TrackerError, WorkflowError
from tests.trackers.polling import by_id, requests_during, started, tick

TEXT = "Fix the “naïve” 登录 page 🚀.\n\nKeep a < b && {{ c }}."


def test_an_issue_is_the_same_from_poll_fetch_and_find(board):
    id = board.add(TEXT, ["Bug", "UI"])
    tracker = board.open()
    (listed,) = tracker.poll([], full=True).issues
    assert (listed.id, listed.title, listed.description, listed.labels) == (id, "Task 1", TEXT, ("bug", "ui"))
    assert listed.state == board.active and tracker.rules.objection(listed) is None
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", listed.updated_at)
    assert list(tracker.fetch([id]).issues) == tracker.find([listed.identifier.lower(), "my-own-folder"]) == [listed]
    json.dumps(listed.native_ref)


def test_a_full_poll_lists_every_page_and_no_history(board):
    ids = [board.add(old=True) for _ in range(260)]
    board.finish(ids.pop(7))
    assert by_id(board.open().poll([], full=True)).keys() == set(ids)


def test_an_empty_board_is_empty_and_notices_its_first_issue(board):
    tracker = board.open()
    assert not tracker.poll([], full=True).issues and not tick(tracker).issues
    assert [board.add()] == list(by_id(tick(tracker)))


def test_changes_are_reported_once(board):
    edited, finished, _ = (board.add(old=True) for _ in range(3))
    tracker = started(board)
    assert not tick(tracker).issues
    board.describe(edited, "More detail.")
    board.finish(finished)
    added = board.add()
    news = by_id(tick(tracker))
    assert news.keys() == {edited, finished, added}
    assert news[edited].description == "More detail." and tracker.rules.is_terminal(news[finished].state)
    assert not tick(tracker).issues


def test_a_burst_of_changes_is_reported_whole(board):
    board.add(old=True)
    tracker = started(board)
    added = {board.add() for _ in range(130)}
    assert by_id(tick(tracker)).keys() == added
    assert not tick(tracker).issues


def test_a_reopened_issue_comes_back(board):
    board.finish(id := board.add(old=True))
    tracker = started(board)
    tick(tracker)
    board.move(id, board.active)
    assert by_id(tick(tracker))[id].state == board.active


@pytest.mark.parametrize("how", ["delete", "move_away"])
def test_an_issue_that_left_is_gone(board, how):
    watched, listed, kept = (board.add(old=True) for _ in range(3))
    tracker = started(board)
    getattr(board, how)(watched)
    assert tick(tracker, watched, kept).gone == [watched]
    getattr(board, how)(listed)
    assert tracker.poll([kept], full=True).gone == [listed]
    update = tracker.fetch([watched, kept, "../no such id"])
    assert list(by_id(update)) == [kept] and set(update.gone) == {watched, "../no such id"}


def test_a_full_poll_accounts_for_watched_and_earlier_listed_issues(board):
    history, listed = board.add(old=True), board.add(old=True)
    board.finish(history)
    tracker = started(board)
    board.finish(listed)
    update = tracker.poll([history], full=True)
    assert {id: issue.state for id, issue in by_id(update).items()} == {history: board.done, listed: board.done}


def test_a_lost_project_is_an_error_and_nothing_is_gone(board):
    id = board.add()
    tracker = started(board)
    board.hide_project()
    for call in (lambda: tick(tracker, id), lambda: tracker.poll([], full=True), lambda: tracker.fetch([id])):
        with pytest.raises(TrackerError):
            call()
    assert "error" in [finding.level for finding in tracker.check()]


def test_a_malformed_issue_is_named_and_blocks_no_other(board):
    broken, sound = board.add(old=True), board.add(old=True)
    tracker = started(board)
    board.spoil(broken)
    for update in (tick(tracker, broken), tick(tracker), tracker.poll([], full=True), tracker.fetch([broken, sound])):
        assert len(update.problems) == 1 and not update.gone and broken not in by_id(update)
    assert list(by_id(tracker.poll([], full=True))) == [sound]
    board.delete(broken)
    assert not tracker.poll([], full=True).problems


def test_an_issue_is_reported_again_when_its_blocker_ends(board):
    first, second, waiting = (board.add(old=True) for _ in range(3))
    for blocker in (first, second):
        board.block(waiting, blocker)
    tracker = started(board)
    assert {blocker.id for blocker in tracker.fetch([waiting]).issues[0].open_blockers} == {first, second}
    tick(tracker)
    board.finish(first)
    assert [blocker.id for blocker in by_id(tick(tracker))[waiting].open_blockers] == [second]
    assert by_id(tracker.poll([], full=True))[waiting].open_blockers
    board.finish(second)
    assert not by_id(tick(tracker))[waiting].open_blockers


def test_an_issue_is_not_reported_free_when_another_blocker_came(board):
    first, second, waiting = (board.add(old=True) for _ in range(3))
    board.block(waiting, first)
    tracker = started(board)
    board.block(waiting, second)
    board.finish(first)
    update = tracker.fetch([waiting]) if tracker.listings_lag else tick(tracker)
    assert [blocker.id for blocker in by_id(update)[waiting].open_blockers] == [second]


def test_a_blocker_that_only_a_fetch_has_seen_is_followed(board):
    blocker, waiting = board.add(old=True), board.add(old=True)
    tracker = started(board)
    board.block(waiting, blocker)
    assert tracker.fetch([waiting]).issues[0].open_blockers
    board.finish(blocker)
    assert not by_id(tick(tracker))[waiting].open_blockers


def test_a_comment_changes_activity_but_not_the_fingerprint(board):
    id = board.add("Details.", old=True)
    tracker = board.open()
    before = by_id(tracker.poll([id], full=True))[id]
    for text in ("One.", "Two."):
        board.reply(id, text)
        after = by_id(tick(tracker, id))[id]
        assert after.activity not in (None, before.activity) and after.fingerprint == before.fingerprint
        assert tracker.fetch([id]).issues[0].activity == after.activity
        before = after


def test_a_question_is_posted_once_and_only_a_member_answers(board):
    id, marker = board.add(), str(uuid.uuid4())
    question = board.open().post(id, TEXT, marker)
    assert board.open().post(id, TEXT, marker) == question
    board.reply_as_outsider(id, "Atlantis.")
    board.reply(id, "Frankfurt.")
    comments = board.open().comments(id, question.created_at)
    assert comments[0] == question
    assert [(one.body, one.trusted) for one in comments] == [(TEXT, False), ("Atlantis.", False), ("Frankfurt.", True)]
    assert board.open().post(id, TEXT, str(uuid.uuid4())).id != question.id
    assert board.open().comments(id, "2999-01-01T00:00:00.000Z") == []


def test_comments_come_oldest_first_across_pages(hosted):
    id, texts = hosted.add(), [f"Reply {number}" for number in range(130)]
    for text in texts:
        hosted.reply(id, text)
    assert [comment.body for comment in hosted.open().comments(id)] == texts


def test_required_labels_are_compared_in_any_case(board):
    labelled, plain = board.add(labels=["Agent"]), board.add()
    tracker = board.open(required_labels=(" AGENT ",))
    issues = by_id(tracker.poll([], full=True))
    assert tracker.rules.objection(issues[labelled]) is None
    assert "agent" in tracker.rules.objection(issues[plain])


def test_an_excluded_label_rules_an_issue_out(board):
    ids = board.add(labels=["Agent"]), board.add(labels=["Agent", "On Hold"])
    tracker = board.open(required_labels=("agent",), exclude_labels=("ON  hold", "other"))
    issues = by_id(tracker.poll([], full=True))
    assert [tracker.rules.objection(issues[id]) for id in ids] == [None, "it has the excluded label on hold"]
    with pytest.raises(WorkflowError, match="no issue could run"):
        board.open(required_labels=("agent",), exclude_labels=("Agent",))


def test_the_agent_finishes_its_issue_with_the_tool(board):
    id, tracker = board.add(), board.open()
    (issue,), (tool,) = tracker.fetch([id]).issues, tracker.tools
    assert tracker.call_tool(tool.name, board.closing_call(issue), issue).success
    assert tracker.rules.is_terminal(tracker.fetch([id]).issues[0].state)


@pytest.mark.parametrize("arguments", [None, 7, [], {}, " ", {"query": 1, "method": "GET", "action": "move"}])
def test_bad_tool_arguments_are_a_result(board, arguments):
    id, tracker = board.add(), board.open()
    (issue,), (tool,) = tracker.fetch([id]).issues, tracker.tools
    result = tracker.call_tool(tool.name, arguments, issue)
    assert not result.success and json.loads(result.text)["error"]["message"]
    assert json.loads(tracker.call_tool("nope", arguments, issue).text)["error"]["supportedTools"] == [tool.name]


def test_check_passes_and_names_an_unknown_key(board):
    board.add()
    findings = board.open({"prefx" if board.kind == "local" else "asignee": "me"}).check()
    assert "error" not in [finding.level for finding in findings] and findings[-1].level == "ok"
    assert re.search("Did you mean (prefix|assignee)", findings[0].message)


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_polls_keep_a_copy_of_the_board_true(board, seed):
    """What a daemon builds from updates alone equals a fresh reading, whatever people do between polls."""
    chance, tracker = random.Random(seed), board.open()
    ids, copy = [board.add(old=True) for _ in range(4)], {}
    for step in range(25):
        id, other = chance.sample(ids, 2)
        match chance.randrange(6):
            case 0:
                ids.append(board.add())
            case 1 | 2:
                board.move(id, chance.choice([board.active, board.done]))
            case 3:
                board.describe(id, f"Step {step}.")
            case 4 if ids.index(other) < ids.index(id):
                board.block(id, other)
                copy |= by_id(tracker.fetch([id]))
        copy |= by_id(tracker.poll(chance.sample(ids, 1), full=step % 10 == 0))
        for issue in board.open().fetch(ids).issues:
            if tracker.rules.is_active(issue.state):
                assert copy[issue.id].fingerprint == issue.fingerprint, step
                # An issue is read afresh before it starts, so the copy may only err towards starting.
                assert issue.open_blockers or not copy[issue.id].open_blockers, step
            else:
                assert issue.id not in copy or copy[issue.id].state == issue.state, step


def test_a_comment_on_a_watched_issue_far_down_the_board_shows_at_once(hosted):
    watch = [hosted.add(old=True) for _ in range(120)][:5]
    tracker = hosted.open()
    before = by_id(tracker.poll(watch, full=True))
    for id in watch[::2]:
        hosted.reply(id, "Mind the cache.")
        assert by_id(tick(tracker, *watch))[id].activity != before[id].activity


def test_a_blocker_that_is_removed_with_no_timestamp_is_seen_within_a_few_ticks(hosted):
    running, blocker, *waiting = [hosted.add(old=True) for _ in range(120)][:4]
    for id in waiting:
        hosted.block(id, blocker)
    tracker = started(hosted)
    assert all(issue.open_blockers for issue in tracker.fetch(waiting).issues)
    for _ in range(2):
        tick(tracker, running)
    assert len(requests_during(hosted, lambda: tick(tracker, running))) <= 3
    hosted.unblock_silently(waiting[1])
    news = [issue for _ in range(4) for issue in tick(tracker, running).issues]
    assert [(issue.id, issue.blocked_by) for issue in news] == [(waiting[1], ())]


def test_a_no_break_space_in_a_setting_is_a_space(hosted):
    id = hosted.add(labels=["for agents"])
    state = {"linear": "In Progress"}.get(hosted.kind, hosted.active)
    hosted.move(id, state)
    tracker = hosted.open(active_states=(state.replace(" ", "\u00a0"),), required_labels=("for\u00a0agents",))
    assert tracker.rules.objection(by_id(tracker.poll([], full=True))[id]) is None
