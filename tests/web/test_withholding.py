import time

from symphony.errors import JournalError
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry
from symphony.web.withholding import WITHHELD, without_text
from tests.support.entries import entry
from tests.web.issues import add_issue, error_of


def add_run(folder, identifier, *steps):
    start = ("dispatched", {"run": 1, "attempt": None, "host": "", "tag": "t", "probes": [], "prompt": ""})
    entries = [entry(kind, time.time(), **{"run": 1} | fields) for kind, fields in (start, *steps)]
    Journal(add_issue(folder, identifier, "private title").journal, IssueEntry).append(entries)


def test_no_open_route_shows_text_without_the_token(folder, stranger, operator):
    ended = ("ended", {"outcome": "failed", "error": "private output", "clean": True}), ("judged", {"attempt": 1})
    add_run(folder, "A-1", *ended, ("waiting", {"kind": "question", "reason": "private question"}))
    add_run(folder, "A-2", *ended, ("waiting", {"kind": "snooze", "reason": "private plan", "until": time.time() + 99}))
    add_run(folder, "A-3", ("approval", {"id": "1", "text": "private command"}))
    paths = ["/api/v1/state", "/metrics", "/healthz", "/api/v1/A-1", "/api/v1/A-2", "/api/v1/-/show?issue=A-3"]
    replies = [stranger.get(path) for path in paths]
    assert {reply.status_code for reply in replies} == {200}
    assert "private " not in "".join(reply.text for reply in replies)
    whole = "".join(operator.get(path).text for path in paths)
    assert all(f"private {word}" in whole for word in ("title", "output", "question", "plan", "command"))
    assert "text_withheld" not in whole and replies[0].json["text_withheld"]
    (blocked,) = replies[0].json["blocked"]
    assert (blocked["issue_identifier"], blocked["kind"], blocked["reason"]) == ("A-1", "question", WITHHELD)


def test_unknown_fields_and_a_title_in_a_link_are_withheld():
    row = {"new": ["text", {"deep": "text", "count": 2}], "issue_url": "https://linear.app/a/issue/A-1/the-title"}
    shown = {"new": [WITHHELD, {"deep": WITHHELD, "count": 2}], "issue_url": "https://linear.app/a/issue/A-1"}
    assert without_text({"running": [row]})["running"] == [shown]


def test_an_error_quotes_no_journal_without_the_token(stranger, operator, monkeypatch):
    def damaged(_):
        raise JournalError("private words")

    monkeypatch.setattr("symphony.web.reads.read_status", damaged)
    reply = stranger.get("/api/v1/state")
    assert error_of(reply) == (500, "journal_damaged") and "private" not in reply.text
    assert "private" in operator.get("/api/v1/state").text
