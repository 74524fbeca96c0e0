"""Keeps the scheduler's state equal to the journals: reads what others append, and appends what it decides."""

from __future__ import annotations

import logging
import os
import time
from collections import deque

from symphony.daemon.logs import log
from symphony.daemon.reporting import narration
from symphony.errors import JournalError, Refused, StorageError
from symphony.journal import durable
from symphony.journal.issue_journal import IssueJournal
from symphony.journal.layout import SECTIONS, TRASHED, StateFolder
from symphony.journal.reader import JournalGone
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.entries.ledger import Checkpoint, Opened
from symphony.model.entries.runs import Described, Ended
from symphony.model.record import Record, Run
from symphony.scheduler.plan import Plan
from symphony.scheduler.state import Now, State
from symphony.scheduler.state.board import IssuesSeen
from symphony.scheduler.state.conditions import Trouble, TroubleChecked
from symphony.scheduler.state.index import PutOff
from symphony.scheduler.state.journals import JournalDamaged, JournalRead, JournalRemoved, LedgerRead

SEGMENT_BYTES = 256 * 1024
RETRY_S = 1.0


def clock() -> Now:
    return Now(time.time(), time.monotonic())


class Store:
    """The daemon's one way to the journals."""

    def __init__(self, folder: StateFolder, state: State) -> None:
        self.folder, self._state = folder, state
        self._ledger = Journal(folder.journal, LedgerEntry)
        self._journals: dict[str, IssueJournal] = {}
        self._segment_start = 0  # past the checkpoint, whose own size must not call for the next
        self._failed_at = 0.0
        self.entries_read = 0
        self.ended_runs: deque[tuple[str, Record, Run]] = deque(maxlen=10_000)  # until they are published

    def load(self) -> None:
        """Writes nothing."""
        self.refresh_ledger()
        for key in self.folder.issue_keys():
            self.refresh(key)

    def prepare(self) -> None:
        for path in (
            *map(self.folder.section, SECTIONS),
            self.folder.names,
            self.folder.history,
            self.folder.janitor.path,
        ):
            durable.make_folder(path)
        if not self._ledger.offset:
            self._append_to_ledger([Opened()])  # the header tells later releases the format

    def refresh_ledger(self) -> None:
        if entries := self._ledger.read():
            self._state.apply(LedgerRead(entries))

    def refresh(self, key: str) -> None:
        if key in self._state.journals.damaged:
            return
        journal = self._journals.get(key) or IssueJournal(self.folder.issue(key))
        try:
            if entries := journal.read():
                self._journals[key] = journal
                self._take(key, entries)
        except JournalGone:
            pass  # the next append starts it again
        except JournalError as error:
            self._state.apply(JournalDamaged(key, str(error)))

    def _take(self, key: str, entries: list[IssueEntry]) -> None:
        self._state.apply(JournalRead(key, entries, time.monotonic()))
        self.entries_read += len(entries)
        if ended := {entry.run for entry in entries if isinstance(entry, Ended)}:
            record = self._state.records[key]
            runs = (*record.earlier_runs, record.run)
            self.ended_runs += [(key, record, run) for run in runs if run.outcome and run.number in ended]

    def unarchive(self, key: str) -> None:
        """Brings back the history of an issue that had ended."""
        if key not in self._journals and (found := self.folder.find(key)):
            try:
                if found != self.folder.issue(key):
                    durable.move(found.path, self.folder.issue(key).path)
            except StorageError as error:
                self._fail(error)
            self.refresh(key)

    def archive(self, key: str) -> None:
        journal = self._journals[key]
        try:
            with journal.locked():
                self.refresh(key)
                if key in self._state.index.stale:  # someone has just written to it
                    return
                durable.move(self.folder.issue(key).path, self.folder.issue(key, TRASHED).path)
        except StorageError as error:
            self._fail(error, key)
            return
        del self._journals[key]
        self._state.apply(JournalRemoved(key))

    def commit_ledger(self, plan: Plan) -> bool:
        """If that fails, the plan's issues are decided again later."""
        try:
            if plan.ledger:
                self._append_to_ledger(plan.ledger)
        except StorageError as error:
            self._fail(error, *plan.entries)
            return False
        return True

    def append(self, key: str, entries: list[IssueEntry]) -> bool:
        """False if they cannot be written now. The issue is then examined again."""
        files = self.folder.issue(key)
        if key in self._journals and not os.path.isdir(files.path):
            log(logging.WARNING, f"{files.path} was deleted, so its issue starts with no history")
            del self._journals[key]
            known = [self._state.board.issues[key]] if key in self._state.board.issues else []
            self._state.apply(JournalRemoved(key))
            self._state.apply(IssuesSeen(known, [], time.monotonic(), None))
            return False
        try:
            if key not in self._journals:
                if (found := self.folder.find(key)) and found != files:
                    self.unarchive(key)  # what was decided without its history is decided again
                    return False
                durable.make_folder(files.path)
                self._journals[key] = IssueJournal(files)
            for item in entries:
                if isinstance(item, Described):
                    self.folder.link_name(item.identifier, key)
            self._journals[key].append(entries)
        except JournalError as error:
            self._state.apply(JournalDamaged(key, str(error)))
            return False
        except Refused:
            self._state.apply(PutOff(key, time.monotonic() + RETRY_S))
            return False
        except StorageError as error:
            self.refresh(key)
            self._fail(error, key)
            return False
        self.refresh(key)
        narration.narrate_issue(self._state.records[key], entries)
        return True

    def _append_to_ledger(self, entries: list[LedgerEntry]) -> None:
        with self._ledger.locked():
            try:
                self._ledger.append(entries)
            finally:
                self.refresh_ledger()
            narration.narrate_ledger(entries)
            if self._ledger.offset > self._segment_start + SEGMENT_BYTES:
                self._start_segment()

    def _start_segment(self) -> None:
        """Keeps start-up from replaying every issue that has ever ended."""
        ledger = self._state.ledger
        try:
            self._ledger.start_over(Checkpoint.of(ledger, self._journals), self.folder.segment(ledger.segment))
        except StorageError as error:
            self._fail(error)
        self._state.apply(LedgerRead(self._ledger.read_again(), from_start=True))
        self._segment_start = self._ledger.offset

    def _fail(self, error: StorageError, *keys: str) -> None:
        self._failed_at = time.monotonic()
        for key in keys:
            self._state.apply(PutOff(key, self._failed_at + RETRY_S))
        if Trouble.STORAGE not in self._state.troubles:
            self._state.apply(TroubleChecked(Trouble.STORAGE, str(error)))

    def review(self) -> None:
        if not os.path.exists(self._ledger.path):
            raise JournalError(
                f"{self.folder.path} was deleted or moved while the daemon ran. "
                "If it was moved, set state.root to its new place. Then start again."
            )
        if time.monotonic() > self._failed_at + 3 * RETRY_S and Trouble.STORAGE in self._state.troubles:
            self._state.apply(TroubleChecked(Trouble.STORAGE, None))
            log(logging.INFO, "journal writes work again")
