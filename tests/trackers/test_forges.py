"""GitHub and GitLab."""

import time
import uuid
from datetime import timedelta, timezone

import pytest

from symphony.errors import RateLimited, TokenRefused, TrackerError
from symphony.http.services import neutralised
from tests.support.trackers.gitlab import BOT, GUEST, OWNER, STRANGER
from tests.trackers.polling import by_id, requests_during, started, tick


@pytest.fixture
def github(make_board):
    return make_board("github")


@pytest.fixture
def gitlab(make_board):
    return make_board("gitlab")


def test_many_authors_cost_one_list_of_members(github):
    for author in ("private", *(f"stranger{number}" for number in range(30))):
        github.add(author=author)
    github.add(user=None, author_association="NONE")
    issues = github.open().poll([], full=True).issues
    assert [issue.id for issue in issues if not issue.refusal] == ["1"] and len(github.server.requests) == 3


def test_github_trusts_private_members_and_no_bot(github):
    key = github.server.add()
    for author in ("private", "ci[bot]", "stranger"):
        github.server.comment(key, author, "Go.")
    assert [comment.trusted for comment in github.open().comments("1")] == [True, False, False]


def test_pull_requests_are_no_issues_and_cost_no_paging(github):
    tracker = started(github)
    pulls = [github.add(pull_request={}) for _ in range(120)]
    assert not tick(tracker).issues and not tracker.fetch(pulls[:1]).issues and not tracker.find(["GH-1"])
    assert [request.status for request in requests_during(github, lambda: tick(tracker))] == [304]
    assert not tracker.poll([], full=True).issues


def test_a_deleted_issue_far_down_the_list_is_found_in_its_turn(github):
    watch = [github.add(old=True) for _ in range(70)][:3]
    tracker = started(github)
    github.delete(watch[2])
    assert [id for _ in watch for id in tick(tracker, *watch).gone] == [watch[2]]


def test_a_renamed_repository_keeps_its_issues(github):
    id = github.add()
    github.server.repo = "team/renamed"
    tracker = github.open()
    assert tracker.fetch([id]).issues and tracker.post(id, "Hello", str(uuid.uuid4())).body == "Hello"


def test_a_comment_after_a_full_page_is_not_hidden_by_its_etag(github):
    id, tracker = github.add(), github.open()
    for number in range(101):
        assert number < 100 or len(tracker.comments(id)) == 100
        github.reply(id, str(number))
    assert len(tracker.comments(id)) == 101


def test_a_blocker_that_the_token_cannot_see_still_blocks(github):
    id = github.add(issue_dependencies_summary={"blocked_by": 1, "total_blocked_by": 1})
    assert github.open().fetch([id]).issues[0].open_blockers


def test_unchanged_ticks_are_free_on_github(github):
    id, github.server.allowance = github.add(), 102
    tracker = started(github)
    tick(tracker, id)
    assert 60 < tracker.pause_s() < 80
    tick(tracker, id)
    assert tracker.pause_s() == 0 and github.server.allowance == 100
    github.server.allowance = 0
    with pytest.raises(RateLimited) as raised:
        tick(tracker, id)
    assert raised.value.wait_s > 3500


def test_the_wait_after_a_limit_that_names_no_end_doubles_from_call_to_call(github, monkeypatch):
    waits, monotonic, id, tracker = [], time.monotonic, github.add(), github.open()
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(waits) * 2)
    github.server.fault = lambda: (403, {}, {"message": "You have exceeded a secondary rate limit."})
    for _ in range(6):
        with pytest.raises(RateLimited) as raised:
            tracker.fetch([id])
        waits.append(raised.value.wait_s)
    assert [round(wait_s / 60) for wait_s in waits] == [1, 2, 4, 8, 15, 15]


def test_a_secondary_limit_is_told_from_a_lack_of_permission(github):
    github.server.fault = lambda: (403, {}, {"message": "You have exceeded a secondary rate limit."})
    with pytest.raises(RateLimited) as raised:
        started(github)
    assert round(raised.value.wait_s) == 60
    github.server.fault = lambda: (403, {}, {"message": "Resource not accessible by personal access token"})
    with pytest.raises(TrackerError, match="not accessible") as raised:
        started(github)
    assert raised.value.code == "github_api_status"


def test_gitlab_errors(gitlab):
    gitlab.server.fault = lambda: (403, {}, {"error": "insufficient_scope"})
    with pytest.raises(TokenRefused):
        started(gitlab)
    gitlab.server.fault = lambda: (429, {"RateLimit-Reset": "50", "Date": "Thu, 01 Jan 1970 00:00:10 GMT"}, b"Retry")
    with pytest.raises(RateLimited) as raised:
        started(gitlab)
    assert round(raised.value.wait_s) == 40


def test_a_label_that_moves_no_timestamp_is_seen(gitlab):
    gitlab.server.zone = timezone(timedelta(hours=9))
    watched, *_, recent = [gitlab.add(old=True) for _ in range(70)]
    tracker = started(gitlab)
    for id in (watched, recent):
        gitlab.server.label(int(id), OWNER, "agent")
    assert {id: issue.labels for id, issue in by_id(tick(tracker, watched)).items()} == dict.fromkeys(
        (watched, recent), ("agent",)
    )


def test_system_notes_and_guests_answer_nothing(gitlab):
    iid = gitlab.server.add()
    gitlab.server.note(iid, OWNER, "Frankfurt.")
    for _ in range(110):
        gitlab.server.note(iid, OWNER, "changed the description", system=True)
    gitlab.server.note(iid, GUEST, "Atlantis.")
    comments = gitlab.open().comments(str(iid))
    assert [(comment.body, comment.trusted) for comment in comments] == [("Frankfurt.", True), ("Atlantis.", False)]


@pytest.mark.parametrize("text", ["/close", "a\n/Close", "a\n\r/close", "```\n```\n/label ~x", "<!-- -->\r\n/merge"])
def test_quick_actions_stay_text(gitlab, text):
    id, tracker = gitlab.add(), gitlab.open()
    tracker.post(id, text, str(uuid.uuid4()))
    path, encoded = f"/projects/42/issues/{id}", "".join(f"%{byte:02x}" for byte in text.encode())
    for call in (
        {"method": "POST", "path": f"{path}/notes", "body": {"body": text}},
        {"method": "POST", "path": f"{path}/notes", "query": {"body": text}},
        {"method": "POST", "path": f"{path}/notes?body={encoded}"},
        {"method": "PUT", "path": path, "body": {"description": text}},
    ):
        assert tracker.call_tool("gitlab_api", call, None).success
    assert gitlab.server.quick_actions == [] and len(gitlab.server.notes[int(id)]) == 4
    gitlab.server.note(int(id), BOT, text)
    assert gitlab.server.quick_actions


def test_neutralising_touches_only_the_start_of_lines():
    assert (
        neutralised(" \n /a b/c\n/d\n  /e")
        == " \n \\/a b/c\n\\/d\n  /e"
        == neutralised(neutralised(" \n /a b/c\n/d\n  /e"))
    )


def test_raw_requests_survive_a_rename_and_reuse_unchanged_pages(gitlab):
    iid, tracker = gitlab.server.add(), gitlab.open()
    gitlab.server.path = "team/renamed"
    for number in range(150):
        gitlab.server.note(iid, OWNER, str(number))
    tracker.request("PUT", f"/issues/{iid}", body={"add_labels": "a"})
    assert tracker.get(f"/issues/{iid}")["labels"] == ["a"] and tracker.get("/issues/9") is None
    notes = tracker.rows(f"/issues/{iid}/notes", {"sort": "asc"})
    gitlab.server.requests.clear()
    assert len(notes) == 150 and tracker.rows(f"/issues/{iid}/notes", {"sort": "asc"})[149] is notes[149]
    assert [request.status for request in gitlab.server.requests] == [304, 304]
    assert (tracker.access_level(OWNER), tracker.access_level(STRANGER), tracker.me()["id"]) == (40, 0, BOT)
    gitlab.hide_project()
    with pytest.raises(TrackerError, match="no project"):
        tracker.get(f"/issues/{iid}")


def test_a_required_label_on_an_old_issue_is_seen_within_two_requests(gitlab):
    running = gitlab.add(labels=["Agent"], old=True)
    old, *_ = [gitlab.add(old=True) for _ in range(70)]
    tracker = started(gitlab, required_labels=("Agent",))
    gitlab.server.label(int(old), OWNER, "Agent")
    assert list(by_id(tick(tracker, running))) == [old]
    assert len(requests_during(gitlab, lambda: tick(tracker, running))) == 2
    gitlab.server.label(int(running), OWNER, "Agent", "remove")
    assert by_id(tick(tracker, running))[running].labels == ()


def test_a_link_that_is_removed_frees_its_issue(gitlab):
    gitlab.block(id := gitlab.add(old=True), gitlab.add(old=True))
    tracker = started(gitlab)
    tracker.fetch([id])
    assert by_id(tick(tracker))[id].open_blockers
    gitlab.server.links[int(id)].clear()
    gitlab.server.edit(int(id))
    assert not by_id(tick(tracker))[id].open_blockers


def test_blockers_hold_where_github_gives_no_count_of_them(github):
    id, blocker = (github.add(old=True, issue_dependencies_summary=None) for _ in range(2))
    github.block(id, blocker)
    tracker = started(github)
    assert tracker.listings_lag and tracker.fetch([id]).issues[0].open_blockers
    assert by_id(tick(tracker))[id].open_blockers
    assert [request.status for request in requests_during(github, lambda: tick(tracker))] == [304, 304]
    github.finish(blocker)
    assert not by_id(tick(tracker))[id].open_blockers


def test_a_server_without_dependencies_has_no_blockers(github):
    id, server = github.add(issue_dependencies_summary=None), github.server
    server.fault = lambda: (404, {}, {"message": "Not Found"}) if len(server.requests) > 1 else None
    assert github.open().fetch([id]).issues[0].blocked_by == ()


def test_many_blocked_issues_are_gone_through_by_the_page(github):
    blocker, *waiting = [github.add(old=True) for _ in range(190)][:130]
    for id in waiting:
        github.block(id, blocker)
    tracker = started(github)
    github.unblock_silently(waiting[-1])
    assert [issue.id for _ in range(2) for issue in tick(tracker).issues] == waiting[-1:]
    assert [request.status for request in requests_during(github, lambda: tick(tracker))] == [304, 304]


def test_gitlabs_own_spelling_of_a_required_label_is_learnt(gitlab):
    gitlab.add(labels=["For\u00a0agents"], old=True)
    old, *_ = [gitlab.add(old=True) for _ in range(70)]
    tracker = started(gitlab, required_labels=("for agents",))
    gitlab.server.label(int(old), OWNER, "For\u00a0agents")
    assert list(by_id(tick(tracker))) == [old]
