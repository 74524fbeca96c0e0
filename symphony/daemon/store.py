"""Keeps the scheduler's state equal to the journals: reads what others append, and appends what it decides."""

from __future__ import annotations

import logging
import os
import time

from symphony.daemon import narration
from symphony.daemon.logs import log
from symphony.errors import JournalError, StorageError
from symphony.journal import durable
from symphony.journal.layout import SECTIONS, TRASHED, StateFolder
from symphony.journal.reader import JournalGone
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.entries.ledger import Checkpoint, Opened
from symphony.model.entries.runs import Described
from symphony.model.ledger import Ledger
from symphony.scheduler.plan import Plan
from symphony.scheduler.state import STORAGE, Now, State

SEGMENT_BYTES = 256 * 1024
RETRY_S = 1.0


def clock() -> Now:
    return Now(time.time(), time.monotonic())


class Store:
    def __init__(self, folder: StateFolder, state: State) -> None:
        self.folder, self._state = folder, state
        self._ledger = Journal(folder.journal, LedgerEntry)
        self._journals: dict[str, Journal[IssueEntry]] = {}
        self._segment_start = 0  # past the checkpoint, whose own size must not call for the next
        self._failed_at = 0.0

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
            self._state.apply_ledger(entries)

    def refresh(self, key: str) -> None:
        if key in self._state.damaged:
            return
        journal = self._journals.get(key) or Journal(self.folder.issue(key).journal, IssueEntry)
        try:
            if entries := journal.read():
                self._journals[key] = journal
                self._state.apply(key, entries, clock())
        except JournalGone:
            pass  # the next append starts it again
        except JournalError as error:
            self._state.damage(key, str(error))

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
                if key in self._state.touched:  # someone has just written to it
                    return
                durable.move(self.folder.issue(key).path, self.folder.issue(key, TRASHED).path)
        except StorageError as error:
            self._fail(error, key)
            return
        del self._journals[key]
        self._state.forget(key)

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
        files = self.folder.issue(key)
        if key in self._journals and not os.path.isdir(files.path):
            log(logging.WARNING, f"{files.path} was deleted, so its issue starts with no history")
            del self._journals[key]
            known = [self._state.board[key]] if key in self._state.board else []
            self._state.forget(key)
            self._state.observe(known, [], time.monotonic(), None)
            return False
        try:
            if key not in self._journals:
                if (found := self.folder.find(key)) and found != files:
                    self.unarchive(key)  # what was decided without its history is decided again
                    return False
                durable.make_folder(files.path)
                self._journals[key] = Journal(files.journal, IssueEntry)
            for item in entries:
                if isinstance(item, Described):
                    with durable.writing(self.folder.names):
                        self.folder.link_name(item.identifier, key)
            self._journals[key].append(entries)
        except JournalError as error:
            self._state.damage(key, str(error))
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
        self._state.ledger = Ledger().fold(self._ledger.read_again())
        self._segment_start = self._ledger.offset

    def _fail(self, error: StorageError, *keys: str) -> None:
        self._failed_at = time.monotonic()
        for key in keys:
            self._state.put_off(key, self._failed_at + RETRY_S)
        if STORAGE not in self._state.troubles:
            self._state.set_trouble(STORAGE, str(error))

    def review(self) -> None:
        if not os.path.exists(self._ledger.path):
            raise JournalError(
                f"{self.folder.path} was deleted or moved while the daemon ran. "
                "If it was moved, set state.root to its new place. Then start again."
            )
        if time.monotonic() > self._failed_at + 3 * RETRY_S and self._state.set_trouble(STORAGE, None):
            log(logging.INFO, "journal writes work again")
