"""What one `resume` lifts."""

import pytest

from symphony.control import commands, obstacles
from symphony.journal import durable
from symphony.journal.issue_journal import IssueJournal
from symphony.journal.layout import StateFolder
from symphony.model.record import Record
from tests.support.entries import entry


def with_issue(path, *entries):
    folder = StateFolder(str(path))
    durable.make_folder(folder.issue("a").path)
    durable.make_folder(folder.names)
    folder.link_name("A-1", "a")
    described = entry("described", 1, id="a", identifier="A-1", title="Title", url=None, state="Todo")
    IssueJournal(folder.issue("a")).append([described, *entries])
    return folder


@pytest.mark.parametrize("kind", ["question", "tokens"])
def test_dismissing_a_failed_after_run_ends_no_wait(tmp_path, kind):
    failure = entry("hook_failed", 2, error="The after_run hook exited with 1.")
    folder = with_issue(tmp_path, failure, entry("waiting", 3, kind=kind, reason="Which?"))
    for still_waits in (True, False):
        assert ("again" in commands.resume(folder, "A-1")) == still_waits
        record = Record().fold(IssueJournal(folder.issue("a")).read())
        assert (record.failed_hook, bool(record.wait)) == (None, still_waits)


@pytest.mark.parametrize(
    "kind, only, of_issue, of_all",
    [
        ("shared_cap", None, "held: The cause.", "nothing that this lifts, but all dispatch is held: The cause."),
        ("disk", None, "held: The cause.", "nothing that this lifts, but all dispatch is held: The cause."),
        ("stale_limits", None, "A-1 is resumed.", "nothing to lift."),
        ("repository", None, "A-1 is resumed.", "nothing to lift."),
        ("shared_account", None, "without an ID lifts that).", "tried again."),
        ("shared_account", "codex", "without an ID lifts that).", "tried again."),
        ("shared_account", "claude", "A-1 is resumed.", "tried again."),
    ],
)
def test_a_reply_offers_resume_only_for_what_it_lifts(tmp_path, monkeypatch, kind, only, of_issue, of_all):
    routing = {"traits": {}, "agent": "codex", "setup": ""}
    run = entry("dispatched", 2, run=1, attempt=None, host="", tag="", probes=[], prompt="", routing=routing)
    folder = with_issue(tmp_path, run)
    hold = {"kind": kind, "host": None, "only": only, "reason": "The cause."}
    status = {"holds": [hold], "paused": False, "daemon": {"running": True, "mode": "serving"}}
    for module in (commands, obstacles):
        monkeypatch.setattr(module, "read_status", lambda _: status)
    assert commands.resume(folder, "A-1").endswith(of_issue) and commands.resume(folder).endswith(of_all)
