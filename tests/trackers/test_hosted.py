"""What the five hosted adapters share: cost, failures, limits and secrets."""

import json
import time
import uuid

import pytest

from symphony.errors import RateLimited, TokenRefused, TrackerError
from symphony.model.signature import HOOK_LINE
from symphony.trackers import tools
from tests.trackers.polling import by_id, requests_during, started, tick

BAD_GATEWAY = 502, {"Content-Type": "text/html"}, b"<html>Bad gateway</html>"


def calls(tracker, id):
    return [
        lambda: tracker.poll([id], full=True),
        lambda: tick(tracker, id),
        lambda: tracker.fetch([id]),
        lambda: tracker.comments(id),
        lambda: tracker.post(id, "Hello", str(uuid.uuid4())),
    ]


@pytest.mark.parametrize("old", [True, False], ids=["weeks_old", "just_filed"])
def test_a_quiet_tick_is_small(hosted, old):
    watch = [hosted.add("Details. " * 100, old=old) for _ in range(210)][:10]
    tracker = started(hosted, watch)
    if hosted.kind != "linear":
        tick(tracker, *watch)  # the first has no ETag to send
    updates = []
    requests = requests_during(hosted, lambda: updates.append(tick(tracker, *watch)))
    assert not updates[0].issues and not updates[0].gone
    assert len(requests) <= (1 if hosted.kind == "linear" else 4 if hosted.kind == "asana" and not old else 2)
    assert sum(request.size for request in requests) < (20 if hosted.kind == "asana" else 8) * 1024


def test_nothing_is_asked_for_nothing(hosted):
    def act():
        tracker = hosted.open(active_states=())
        assert not tracker.poll([], full=True).issues and not tracker.fetch([]).issues
        assert tracker.find(["my-own-folder", ".trash", "GH-x", "GL-", "ASANA-", "PROJ-١"]) == []

    assert requests_during(hosted, act) == []


@pytest.mark.parametrize("skew_s", [-7200, 7200])
def test_changes_are_found_on_the_trackers_clock(hosted, skew_s):
    hosted.server.skew_s = skew_s
    id = hosted.add(old=True)
    tracker = started(hosted)
    hosted.server.skew_s += 30
    hosted.describe(id, "New.")
    added = hosted.add()
    assert by_id(tick(tracker)).keys() == {id, added}


def test_a_change_that_becomes_visible_late_is_found(hosted):
    hosted.add()
    tracker = started(hosted)
    hosted.server.skew_s = 10
    late = hosted.add()
    records = hosted.server.tasks if hosted.kind == "asana" else hosted.server.issues
    key, record = records.popitem()
    hosted.server.skew_s = 15
    hosted.add()
    tick(tracker)
    records[key] = record
    assert list(by_id(tick(tracker))) == [late]


def test_a_blocker_outside_the_project_is_followed(hosted):
    finish = hosted.block_from_outside(id := hosted.add(old=True))
    tracker = started(hosted)
    assert tracker.fetch([id]).issues[0].open_blockers
    tick(tracker)
    assert not tick(tracker).issues
    finish()
    update = tick(tracker)
    assert list(by_id(update)) == [id] and not update.issues[0].open_blockers and not update.gone


def test_only_the_assignees_issues_run(hosted):
    mine, other = hosted.add(), hosted.add()
    hosted.assign_to_me(mine)
    issues = by_id(hosted.open({"assignee": "me"}).poll([], full=True))
    assert issues[mine].refusal is None and "assigned to me" in issues[other].refusal
    assert hosted.open({"assignee": issues[mine].assignee_id}).fetch([mine]).issues[0].refusal is None


def test_a_refused_token_is_no_empty_board_and_is_not_retried(hosted):
    id, tracker = hosted.add(), hosted.open({hosted.secret_key: "wrong-token"})
    for call in calls(tracker, id):
        hosted.server.requests.clear()
        with pytest.raises(TokenRefused, match=hosted.secret_key):
            call()
        assert len(hosted.server.requests) == 1
    assert "refused the token" in tracker.check()[-1].message


@pytest.mark.parametrize("body", [b"", b"{", b"null", b"{}", b'{"data": null}', b"<html>Log in</html>", b"[" * 10**5])
def test_nonsense_is_an_error_and_the_next_poll_covers_its_time(hosted, body):
    id = hosted.add(old=True)
    tracker = started(hosted)
    added = hosted.add()
    hosted.server.fault = lambda: (200, {}, body)
    for call in calls(tracker, id):
        with pytest.raises(TrackerError):
            call()
    hosted.server.fault, hosted.server.skew_s = lambda: None, 3600
    assert list(by_id(tick(tracker))) == [added]


def test_a_poll_that_fails_at_any_request_loses_nothing(hosted):
    ids = [hosted.add(old=True) for _ in range(3)]
    tracker = started(hosted)
    hosted.delete(ids[0])
    added = {hosted.add() for _ in range(60)}
    for allowed in range(100):
        hosted.server.requests.clear()
        hosted.server.fault = lambda allowed=allowed: BAD_GATEWAY if len(hosted.server.requests) >= allowed else None
        try:
            update = tick(tracker, *ids)
        except TrackerError:
            continue
        break
    assert allowed > 1 and by_id(update).keys() == added and update.gone == ids[:1]


def test_reads_are_tried_three_times(hosted):
    id, faults = hosted.add(), [BAD_GATEWAY] * 2
    hosted.server.fault = lambda: faults.pop() if faults else None
    assert hosted.open().fetch([id]).issues
    faults += [BAD_GATEWAY] * 4
    with pytest.raises(TrackerError, match="HTTP 502") as raised:
        hosted.open().fetch([id])
    assert len(faults) == 1 and raised.value.code == f"{hosted.kind}_api_status"


def is_write(request):
    return b"Posted by Symphony" in request.raw


@pytest.mark.parametrize("reply", [BAD_GATEWAY, (200, {}, b"{")], ids=["gateway", "torn"])
def test_a_comment_whose_reply_is_lost_is_not_posted_twice(hosted, reply):
    id, tracker = hosted.add(), hosted.open()
    hosted.server.spoil = lambda request, _: reply if is_write(request) else None
    assert [tracker.post(id, "Which region?", str(uuid.uuid4()))] == tracker.comments(id)
    assert sum(map(is_write, hosted.server.requests)) == 1


def test_a_comment_that_fails_is_not_sent_again(hosted):
    id, route = hosted.add(), hosted.server.route
    hosted.server.route = lambda request: BAD_GATEWAY if is_write(request) else route(request)
    with pytest.raises(TrackerError):
        hosted.open().post(id, "Which region?", str(uuid.uuid4()))
    assert sum(map(is_write, hosted.server.requests)) == 1


def test_a_comment_that_a_hook_has_signed_is_no_persons(hosted):
    id = hosted.add()
    hosted.reply(id, f"The run has ended.\n\n{HOOK_LINE}")
    (comment,) = hosted.open().comments(id)
    assert comment.is_signed and not comment.trusted


def test_a_reply_that_quotes_the_question_counts(hosted):
    id = hosted.add()
    hosted.reply(id, "Frankfurt.\n\n> Which region?\n\n> Posted by Symphony, ref 0123456789ab")
    assert hosted.open().comments(id)[0].trusted


def test_after_a_rate_limit_nothing_is_sent_until_it_lifts(hosted, monkeypatch):
    id = hosted.add()
    tracker = started(hosted)
    (issue,) = tracker.fetch([id]).issues
    hosted.server.requests.clear()
    hosted.server.fault = lambda: (429, {"Retry-After": "120"}, b"Slow down")
    for call in calls(tracker, id):
        with pytest.raises(RateLimited) as raised:
            call()
        assert 60 < raised.value.wait_s <= 120
    result = tracker.call_tool(tracker.tools[0].name, hosted.closing_call(issue), issue)
    assert not result.success and "rate limit" in result.text
    assert len(hosted.server.requests) == 1 and tracker.pause_s() > 60
    hosted.server.fault, monotonic = lambda: None, time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 121)
    assert tracker.fetch([id]).issues and tracker.pause_s() == 0


def test_a_list_that_never_ends_is_an_error(hosted):
    for _ in range(251):
        hosted.add(old=True)
    pages = []
    hosted.server.spoil = lambda request, reply: (
        None if "statuses" in request.parts else pages.append(reply) or pages[0]
    )
    with pytest.raises(TrackerError, match="does not end"):
        hosted.open().poll([], full=True)
    assert len(pages) == 2


def test_the_token_reaches_no_message_result_or_comment(hosted):
    id, tracker = hosted.add(), hosted.open()
    (issue,) = tracker.fetch([id]).issues
    shown = [tracker.scope, tracker.post(id, f"Is {hosted.token} right?", str(uuid.uuid4())).body]
    echo = f"\x1b[2J{hosted.token} is wrong"
    hosted.server.fault = lambda: (400, {}, {"message": echo, "errorMessages": [echo], **hosted.server.error(echo)})
    if hosted.kind == "linear":
        hosted.server.fault = lambda: (400, {}, {"errors": [{"message": echo}]})
    shown += [
        tracker.check()[-1].message,
        tracker.call_tool(tracker.tools[0].name, hosted.closing_call(issue), issue).text,
    ]
    assert all("is wrong" in text for text in shown[2:])
    assert not any(hosted.token in text or "\x1b" in text for text in shown)


def test_a_tool_call_is_not_retried_and_its_result_is_bounded(hosted):
    id, tracker = hosted.add(), hosted.open()
    (issue,) = tracker.fetch([id]).issues
    for status in (502, 200):
        hosted.server.requests.clear()
        hosted.server.fault = lambda status=status: (status, {}, {"data": '"\\' * 10**6})
        result = tracker.call_tool(tracker.tools[0].name, hosted.closing_call(issue), issue)
        assert result.success == (status == 200) and len(hosted.server.requests) == 1
        assert len(result.text) <= tools.MAX_RESULT_CHARS and json.loads(result.text)["truncated"]


def test_half_a_surrogate_pair_is_made_writable(hosted):
    hosted.add("Cut \ud83d off")
    assert hosted.open().poll([], full=True).issues[0].description.encode() == b"Cut ? off"
