"""What one `resume ID` lifts."""

import pytest

from symphony.control import commands
from symphony.journal import durable
from symphony.journal.issue_journal import IssueJournal
from symphony.journal.layout import StateFolder
from symphony.model.record import Record
from tests.support.entries import entry


@pytest.mark.parametrize("kind", ["question", "tokens"])
def test_dismissing_a_failed_after_run_ends_no_wait(tmp_path, kind):
    folder = StateFolder(str(tmp_path))
    files = folder.issue("a")
    durable.make_folder(files.path)
    durable.make_folder(folder.names)
    folder.link_name("A-1", "a")
    IssueJournal(files).append(
        [
            entry("described", 1, id="a", identifier="A-1", title="Title", url=None, state="Todo"),
            entry("hook_failed", 2, error="The after_run hook exited with 1."),
            entry("waiting", 3, kind=kind, reason="Which?"),
        ]
    )
    for still_waits in (True, False):
        assert ("again" in commands.resume(folder, "A-1")) == still_waits
        record = Record().fold(IssueJournal(files).read())
        assert (record.failed_hook, bool(record.wait)) == (None, still_waits)
