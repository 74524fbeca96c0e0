"""What the journals say of ended issues too, for a server that is asked again and again."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from symphony.errors import JournalError
from symphony.journal.layout import ENDED, LIVE, SECTIONS, TRASHED, IssueFolder, StateFolder
from symphony.journal.reader import JournalReader
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.landing import Landed
from symphony.model.record import Record
from symphony.model.usage import DAY_S
from symphony.status.issues import ended_row, recent_run
from symphony.status.review.rows import merged_row
from symphony.status.shapes.changes import MergedRow
from symphony.status.shapes.issues import RecentRun, WaitingRow
from symphony.times import clock_time

MERGED_DAYS = 7
ENDED_SEARCHED = 5000
_Written = tuple[float, int]  # a journal's time and size


class _Digest(NamedTuple):
    written: _Written
    as_ended: WaitingRow
    runs: list[RecentRun]  # of the day before it was read
    merge: MergedRow | None


class Catalogue:
    """Reads a journal when it is first needed, and again only once it has changed. Any thread may call it."""

    def __init__(self, folder: StateFolder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._digests: dict[str, _Digest] = {}
        self._listings: dict[str, tuple[float, list[tuple[_Written, IssueFolder]]]] = {}

    def runs_of_a_day(self) -> list[RecentRun]:
        """Oldest first."""
        since = time.time() - DAY_S
        first = clock_time(since)
        runs = (run for digest in self._read(SECTIONS, since) for run in digest.runs)
        return sorted((run for run in runs if (run["ended_at"] or "") >= first), key=lambda run: run["ended_at"] or "")

    def merged(self) -> list[MergedRow]:
        """Newest first."""
        since = time.time() - MERGED_DAYS * DAY_S
        first = clock_time(since)
        rows = [item.merge for item in self._read(SECTIONS, since) if item.merge and item.merge["merged_at"] >= first]
        return sorted(rows, key=lambda row: row["merged_at"], reverse=True)

    def ended(self, identifier: str) -> list[WaitingRow]:
        """The newest, and however old they are, those that have had this identifier."""
        digests = self._read((TRASHED, ENDED), most=ENDED_SEARCHED, also=self._folder.keys_of(identifier))
        return [digest.as_ended for digest in digests]

    def _read(
        self, sections: Sequence[str], since: float = 0, most: int | None = None, also: Sequence[str] = ()
    ) -> list[_Digest]:
        with self._lock:
            found = [pair for section in sections for pair in self._listing(section) if pair[0][0] >= since]
            found.sort(key=lambda pair: pair[0], reverse=True)
            if most:
                found[most:] = [pair for pair in found[most:] if pair[1].key in also]
            return [digest for written, files in found if (digest := self._digest(files, written))]

    def _listing(self, section: str) -> list[tuple[_Written, IssueFolder]]:
        """An ended issue runs no more, so its section is listed again only when an issue comes or goes."""
        path = self._folder.section(section)
        changed_at = os.stat(path).st_mtime if os.path.isdir(path) else 0
        if section in self._listings and self._listings[section][0] == changed_at:
            return self._listings[section][1]
        listing = []
        for key in self._folder.issue_keys(section):
            files = self._folder.issue(key, section)
            with contextlib.suppress(FileNotFoundError):
                about = os.stat(files.journal)
                listing.append(((about.st_mtime, about.st_size), files))
        if section != LIVE and time.time() - changed_at > 2:  # a second change could have had the same time
            self._listings[section] = changed_at, listing
        return listing

    def _digest(self, files: IssueFolder, written: _Written) -> _Digest | None:
        if (known := self._digests.get(files.key)) and known.written == written:
            return known
        try:
            entries = JournalReader(files.journal, IssueEntry).read()
        except JournalError:  # the status names the damage
            return None
        record, ended = Record(), {}
        for entry in entries:  # a record keeps only its last runs
            if record.fold([entry]).run.ended_at:
                ended[record.run.number] = record.run
        if not record.id:  # it has moved to another section meanwhile
            return None
        key, since = files.key, time.time() - DAY_S
        runs = [recent_run(key, record, run) for run in ended.values() if (run.ended_at or 0) > since]
        merges = (item for item in reversed(entries) if isinstance(item, Landed) and item.head)
        merge = next((merged_row(key, record, item.at) for item in merges), None)
        self._digests[key] = digest = _Digest(written, ended_row(key, record), runs, merge)
        return digest
