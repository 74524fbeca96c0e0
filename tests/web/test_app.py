import gzip
import json
import logging
from urllib.parse import quote

import pytest

from symphony.control.journaling import MESSAGE_CHARACTERS
from symphony.journal import transcript
from symphony.web import app, reads
from tests.web.issues import add_issue, error_of


@pytest.mark.parametrize("identifier", ["group/app#12", "fix the login", "a//b", "50%?", "größe-1", "queue", "a/say"])
def test_any_identifier_names_its_issue(folder, operator, identifier):
    add_issue(folder, identifier)
    for path in (quote(identifier), quote(identifier.upper(), safe=""), f"-/show?issue={quote(identifier)}"):
        assert operator.get(f"/api/v1/{path}").json["issue_identifier"] == identifier
    assert operator.post("/api/v1/-/pause", json={"issue": identifier}).status_code == 200
    assert [row["issue_identifier"] for row in operator.get("/api/v1/state").json["blocked"]] == [identifier]


@pytest.mark.parametrize(
    ("method", "path", "expected"),
    [
        ("GET", "/api/v1/A-404", (404, "issue_not_found")),
        ("GET", "/api/v1/%00%ff", (404, "issue_not_found")),
        ("GET", "/api/v1/-/transcript?issue=A-404", (404, "issue_not_found")),
        ("GET", "/nothing", (404, "not_found")),
        ("GET", "/api/v1/-/nothing", (404, "not_found")),
        ("GET", "/static/app.py", (404, "not_found")),
        ("POST", "/", (405, "method_not_allowed")),
        ("POST", "/api/v1/state", (405, "method_not_allowed")),
        ("DELETE", "/api/v1/A-1", (405, "method_not_allowed")),
        ("GET", "/api/v1/refresh", (405, "method_not_allowed")),
        ("GET", "/api/v1/-/pause", (405, "method_not_allowed")),
        ("POST", "/api/v1/refresh", (503, "orchestrator_unavailable")),
        ("GET", "/api/v1/-/transcript", (400, "bad_request")),
        ("GET", "/api/v1/-/queue?limit=-1", (400, "bad_request")),
        ("GET", "/api/v1/-/usage?by=week", (400, "bad_request")),
        ("GET", "/api/v1/-/usage?since=yesterday", (400, "bad_request")),
    ],
)
def test_errors_have_one_shape(operator, method, path, expected):
    reply = operator.open(path, method=method)
    assert error_of(reply) == expected
    assert ("Allow" in reply.headers) == (reply.status_code == 405)


@pytest.mark.parametrize(
    "body", ['{"isue": "A-1"}', '{"issue": null}', '{"issue": 1}', '"A-1"', "issue=A-1", b"\xff", "[" * 100_000]
)
def test_a_mistyped_pause_pauses_nothing(folder, operator, body):
    add_issue(folder, "A-1")
    assert error_of(operator.post("/api/v1/-/pause", data=body)) == (400, "bad_request")
    status = operator.get("/api/v1/state").json
    assert not status["paused"] and not status["blocked"]


def test_an_issue_in_the_query_or_an_empty_one_does_not_pause_everything(operator):
    assert error_of(operator.post("/api/v1/-/pause?issue=A-1")) == (400, "bad_request")
    for identifier in ("", "\ud800"):
        assert error_of(operator.post("/api/v1/-/pause", json={"issue": identifier})) == (404, "issue_not_found")
    assert not operator.get("/api/v1/state").json["paused"]


def test_the_longest_message_fits_and_a_larger_body_does_not(folder, operator):
    add_issue(folder, "A-1")

    def say(text):
        return operator.post("/api/v1/-/say", json={"issue": "A-1", "text": text})

    assert say("🎻" * MESSAGE_CHARACTERS).status_code == 200
    assert error_of(say(" ")) == (409, "refused")
    assert error_of(say("x" * app.BODY_BYTES)) == (413, "body_too_large")
    assert error_of(operator.post("/api/v1/-/say", json={"issue": "A-1"})) == (400, "bad_request")


def test_a_transcript_is_read_in_parts(folder, operator):
    path = add_issue(folder, "A-1").transcript

    def read(**query):
        body = operator.get("/api/v1/-/transcript", query_string={"issue": "a-1", **query}).json
        return [event["text"] for event in body["events"]], body["cursor"]

    assert read() == ([], "")
    for text in "abc":
        transcript.append(path, "message", text)
    texts, cursor = read(last=2)
    assert texts == ["b", "c"] and read(cursor=cursor) == ([], cursor)
    transcript.append(path, "message", "d")
    assert read(cursor=cursor)[0] == ["d"]
    assert read(cursor="nonsense")[0] == list("abcd")


def test_the_queue_is_searched_and_paged(folder, operator):
    for number in range(1, 7):
        add_issue(folder, f"A-{number}", "Fix the Login" if number % 2 else "Other")
    body = operator.get("/api/v1/-/queue?search=login+FIX&offset=1&limit=1").json
    assert (body["total"], [row["issue_identifier"] for row in body["rows"]]) == (3, ["A-3"])
    assert len(operator.get("/api/v1/-/queue").json["rows"]) == 6


def test_every_reply_has_the_safe_headers(stranger):
    for path in ("/", "/static/main.js", "/api/v1/state", "/api/v1/-/queue", "/nothing"):
        headers = stranger.get(path).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert headers["X-Content-Type-Options"] == "nosniff"
    assert stranger.get("/api/v1/state").headers["Cache-Control"] == "no-store"
    assert stranger.get("/", headers={"If-None-Match": stranger.get("/").headers["ETag"]}).status_code == 304


def test_a_large_reply_is_compressed_on_request(folder, operator):
    path = add_issue(folder, "A-1").transcript
    for _ in range(5):
        transcript.append(path, "output", "x" * 10_000)
    plain = operator.get("/api/v1/-/transcript?issue=A-1")
    packed = operator.get("/api/v1/-/transcript?issue=A-1", headers={"Accept-Encoding": "gzip"})
    assert json.loads(gzip.decompress(packed.data)) == plain.json
    assert packed.content_length == len(packed.data) < len(plain.data) / 10


def test_a_bug_is_logged_and_not_shown(stranger, monkeypatch):
    logged = []
    monkeypatch.setattr(reads, "read_status", lambda folder: {}["inner detail"])
    monkeypatch.setattr(app, "log", lambda level, message: logged.append((level, message)))
    reply = stranger.get("/api/v1/state")
    assert error_of(reply) == (500, "internal_error") and "inner detail" not in reply.text
    assert logged[0][0] == logging.ERROR and "inner detail" in logged[0][1]
