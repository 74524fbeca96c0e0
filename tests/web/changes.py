"""Changes in a state directory, with real commits in a real mirror, for tests that need no daemon."""

from symphony.journal.reader import read_record
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.landing import Published
from symphony.model.entries.runs import Dispatched, Ended, Judged
from symphony.model.entries.submissions import Submitted
from symphony.model.entries.turns import Tokens, Told
from symphony.model.enums import Outcome


def write(files, *entries):
    Journal(files.journal, IssueEntry).append(entries)


def run(files, *entries, outcome=Outcome.HANDED_OFF, at=0, routing=None):
    """A whole run that spends 100 tokens."""
    record = read_record(files)
    number, entries = record.run.number + 1, (Told(list(record.notes), at=at), *entries)
    start = Dispatched(None, "", "t", (), "", routing=routing, run=number, at=at)
    spent = Tokens(f"thread-{number}", 90, 10, at=at)
    write(files, start, spent, *entries, Ended(outcome, True, run=number, at=at), Judged(None, run=number, at=at))


def hand_in(files, head, summary="Adds it.", routing=None, **details):
    run(files, Submitted("Add it", summary, "symphony/A-1", head, **details), routing=routing)
    write(files, Published(read_record(files).submissions, head))
