"""Puts an operator's command into an issue's journal, and wakes those who act on it."""

from __future__ import annotations

from collections.abc import Callable

from symphony.errors import Refused
from symphony.journal import durable, fifo
from symphony.journal.issue_journal import IssueJournal
from symphony.journal.layout import IssueFolder, StateFolder
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.runs import Described
from symphony.model.record import Record
from symphony.status.detail import find_folder
from symphony.status.model import read_board

MESSAGE_CHARACTERS = 100_000


class IssueEnded(Refused):
    """The issue's journal is shelved, and takes no command."""


def check_message(text: str) -> None:
    if not text.strip() or len(text) > MESSAGE_CHARACTERS:
        raise Refused(f"A message needs between 1 and {MESSAGE_CHARACTERS:,} characters.")


def live_folder(folder: StateFolder, identifier: str) -> IssueFolder:
    files = find_folder(folder, identifier)
    if files != folder.issue(files.key):
        raise IssueEnded(f"{identifier} has ended. To work on it again, reopen it on the tracker.")
    return files


def tell_issue(folder: StateFolder, identifier: str, entry_for: Callable[[Record], IssueEntry]) -> Record:
    """Returns the record as it was before. `entry_for` may refuse; nothing is written in between."""
    files = live_folder(folder, identifier)
    durable.make_folder(files.path)
    journal = IssueJournal(files)
    with journal.locked():
        record = Record().fold(journal.read())
        entries: list[IssueEntry] = []
        if not record.id and (row := next((row for row in read_board(folder) or () if row["key"] == files.key), None)):
            entries.append(
                Described(row["issue_id"], row["issue_identifier"], row["title"], row["issue_url"], row["state"])
            )
            record.fold(entries)
            folder.link_name(record.identifier, files.key)
        journal.append([*entries, entry_for(record)])
    fifo.ring(files.doorbell, b"\n")
    folder.wake_daemon(files.key)
    return record
