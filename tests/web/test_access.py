import os
import stat
from pathlib import Path

import pytest

from symphony.journal import transcript
from symphony.web.access import TOKENS_KEPT, accepts, new_token
from symphony.web.app import create_app
from tests.web.issues import add_issue, error_of

READS = ("transcript?issue=A-1", "usage")
CONTROLS = ("merge", "rework", "say", "approve", "deny", "pause", "resume", "retry", "restore", "stop", "restart")
OPEN_READS = ("/api/v1/state", "/api/v1/A-1", "/api/v1/-/show?issue=A-1", "/metrics", "/healthz")


def test_only_a_hash_is_stored(folder):
    token = new_token(folder)
    assert accepts(folder, token) and not accepts(folder, token[:-1]) and not accepts(folder, "")
    (stored,) = Path(folder.path, "tokens").iterdir()
    assert token not in stored.name and stored.read_bytes() == b""
    assert not accepts(folder, stored.name)
    assert stat.S_IMODE(os.stat(folder.path).st_mode) == 0o700


def test_new_tokens_push_out_unused_ones_and_spare_one_in_use(folder):
    in_use, unused = new_token(folder), new_token(folder)
    for _ in range(TOKENS_KEPT):
        for path in Path(folder.path, "tokens").iterdir():
            os.utime(path, (0, path.stat().st_mtime - 60))
        assert accepts(folder, in_use)
        newest = new_token(folder)
    assert accepts(folder, in_use) and accepts(folder, newest) and not accepts(folder, unused)
    assert len(os.listdir(f"{folder.path}/tokens")) == TOKENS_KEPT


def test_controls_and_transcripts_need_the_token(folder, stranger):
    journal = Path(add_issue(folder, "A-1").journal)
    before = journal.read_bytes()
    replies = [stranger.get(f"/api/v1/-/{route}") for route in READS]
    replies += [stranger.post(f"/api/v1/-/{name}", json={"issue": "A-1"}) for name in CONTROLS]
    assert {error_of(reply) for reply in replies} == {(401, "token_required")}
    assert replies[0].headers["WWW-Authenticate"] == "Bearer"
    assert journal.read_bytes() == before
    assert {stranger.get(path).status_code for path in OPEN_READS} == {200}


@pytest.mark.parametrize("token", ["wrong", "", "é", "../tokens"])
def test_a_wrong_token_is_refused_even_where_none_is_needed(folder, stranger, token):
    new_token(folder)
    reply = stranger.get("/api/v1/state", headers={"Authorization": f"Bearer {token}"})
    assert error_of(reply) == (401, "token_unknown")


def test_an_issue_shows_no_transcript_without_the_token(folder, stranger, operator):
    transcript.append(add_issue(folder, "A-1").transcript, "output", "private output")
    operator.post("/api/v1/-/say", json={"issue": "A-1", "text": "private advice"})
    for path in ("/api/v1/A-1", "/api/v1/-/show?issue=A-1"):
        assert "private" not in stranger.get(path).text
        assert [event["event"] for event in stranger.get(path).json["recent_events"]] == ["output", "operator"]
    shown = operator.get("/api/v1/A-1").json
    assert shown["recent_events"][0]["message"] == "private output"
    assert shown["pending_messages"] == ["private advice"]


def test_beyond_loopback_only_the_empty_page_is_open(folder):
    add_issue(folder, "A-1")
    client = create_app(folder, "WORKFLOW.md", is_loopback=False).test_client()
    client.environ_base["HTTP_HOST"] = "devbox.example:8080"
    assert client.get("/").status_code == client.get("/static/main.js").status_code == 200
    assert {client.get(path).status_code for path in OPEN_READS} == {401}
    assert client.post("/api/v1/refresh").status_code == 401
    headers = {"Authorization": f"bearer {new_token(folder)}", "Host": "devbox.example:8080"}
    assert {client.get(path, headers=headers).status_code for path in OPEN_READS} == {200}
    assert client.get("/api/v1/state", headers=headers | {"Origin": "http://other.example"}).status_code == 403


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9000", "127.0.0.1:8080", "[::1]:8080"])
def test_loopback_names_are_served(stranger, host):
    assert stranger.get("/api/v1/state", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "127.0.0.1.other.example:80"])
def test_other_names_are_refused(operator, host):
    for path in ("/", "/api/v1/state"):
        assert error_of(operator.get(path, headers={"Host": host})) == (403, "host_refused")


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://localhost:3000", ""])
def test_other_origins_are_refused(operator, origin):
    assert error_of(operator.post("/api/v1/-/pause", headers={"Origin": origin})) == (403, "origin_refused")
    assert not operator.get("/api/v1/state").json["paused"]
