"""An issue's journal, for the writers other than its worker."""

from __future__ import annotations

from collections.abc import Sequence

from symphony.errors import Refused
from symphony.journal import fifo
from symphony.journal.layout import IssueFolder
from symphony.journal.reader import read_record
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry, OptionalEntry


class IssueJournal(Journal[IssueEntry]):
    """An issue's journal. It refuses an optional entry while a worker of 0.1, which would stop at it, may live."""

    def __init__(self, files: IssueFolder) -> None:
        super().__init__(files.journal, IssueEntry)
        self._files = files

    def append(self, entries: Sequence[IssueEntry]) -> None:
        if any(isinstance(entry, OptionalEntry) for entry in entries) and fifo.is_held(self._files.alive):
            record = read_record(self._files)
            if record.run.pid is None or not record.run.skips_optional:  # only its start tells a worker's release
                raise Refused(
                    f"{record.identifier} may have a worker from before the upgrade. Try again once that has ended."
                )
        super().append(entries)
