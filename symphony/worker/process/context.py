"""What every part of a worker shares: the issue's journal and record, the loop, and the ways to tell people."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from symphony.errors import JournalError, StorageError, Unsynced
from symphony.journal import fifo, transcript
from symphony.journal.layout import STOP_BYTE
from symphony.journal.writer import Journal
from symphony.loop import Loop
from symphony.model.caps import Unit
from symphony.model.entries.base import IssueEntry
from symphony.model.enums import JobKind, Outcome
from symphony.model.record import Record
from symphony.text import redacted
from symphony.worker.process import log
from symphony.worker.process.budget import Budget
from symphony.worker.process.job import Job
from symphony.worker.process.live import Live
from symphony.worker.process.setup import Setup
from symphony.workflow import routes

T = TypeVar("T")
# A ring can be lost with the process that owed it. Any other wake-up near that time serves for the check.
JOURNAL_CHECK_S, CHECK_EARLY_S = 5.0, 2.0
STORAGE_RETRY_S = 0.5


class Stopped(Exception):
    """The job is to end early, with this outcome."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome


class Context:
    """One job's hold on its issue: it reads and writes the journal, waits, and knows when to stop."""

    def __init__(self, setup: Setup, job: Job, loop: Loop) -> None:
        self.job, self.loop = job, loop
        self._journal = Journal(job.files.journal, IssueEntry)
        self._unwritten: list[IssueEntry] = []
        self._told_to_stop = self._is_signalled = self._outlasts_tracker = self._is_behind = False
        self._damage: JournalError | None = None
        self.record = Record()
        self.refresh()
        self.use(setup.routed(job.routing or self.record.routing))
        self._budget = Budget(setup.state.path, self.record)
        self.live = Live(job.files.live, self.record.run.number)

    def use(self, setup: Setup) -> None:
        self.setup, self.settings = setup, setup.settings
        self.tracker, self._secrets = setup.access.tracker, setup.access.secrets
        if text_hash := self.record.run.text_hash:
            self.tracker.trust(self.record.id, text_hash)

    def listen(self) -> None:
        """Takes signals and rings. A process that is not a worker has no need of this."""
        doorbell = fifo.hold(self.job.files.doorbell)
        self.loop.on_readable(doorbell, lambda: self._on_ring(fifo.drain(doorbell)))
        for number in (signal.SIGTERM, signal.SIGINT):
            self.loop.on_signal(number, self._on_signal)
        self.refresh()

    def _on_signal(self) -> None:
        self._is_signalled = True
        self._on_ring(STOP_BYTE)

    def _on_ring(self, message: bytes) -> None:
        self._told_to_stop |= STOP_BYTE in message
        self.refresh()

    def refresh(self) -> None:
        self._refresh_due = time.monotonic() + JOURNAL_CHECK_S
        try:
            self.record.fold(self._journal.read())
        except JournalError as damage:
            self._damage = damage

    def note(self, entry: IssueEntry) -> None:
        """Keeps an entry for the next write. On a full disk it waits in memory, and the turn goes on."""
        self._unwritten.append(entry.stamped(time.time()))

    def flush(self) -> bool:
        if not (self._unwritten or self._is_behind):
            return True
        self._budget.charge(self._unwritten)
        try:
            self._journal.append(self._unwritten)
        except StorageError as error:
            if isinstance(error, Unsynced):
                self._unwritten = []
                self.refresh()
            if not os.path.isdir(self.job.files.path):
                self._damage = JournalError(f"{self.job.files.path} has gone")
                return False
            self.setup.state.ask_daemon(f"wait-for {self.job.files.key}")  # its journal makes this worker look frozen
            if not self._is_behind:
                self.log(logging.WARNING, f"journal write failed, retrying: {error}")
            self._is_behind = True
            return False
        except JournalError as damage:
            self._damage = damage
            return False
        self._unwritten, self._is_behind = [], False
        self.refresh()
        self.setup.state.wake_daemon(self.job.files.key)
        return True

    def write(self, entry: IssueEntry) -> None:
        """Returns once the entry is on disk, however long the disk is full. Only a stop ends the wait."""
        self.note(entry)
        self.await_disk()

    def await_disk(self) -> None:
        while not self.flush():
            if self._told_to_stop or self._damage:
                raise Stopped(Outcome.SUSPENDED, "its journal cannot be written")
            self.loop.spin(STORAGE_RETRY_S)

    def spent_cap(self) -> Stopped | None:
        """The stop that a cap calls for."""
        self._budget.charge(self._unwritten)
        if units := self._budget.reached_by_issue():
            return Stopped(Outcome.STOPPED, f"its {units[0].cap_name} was reached")
        if cap := self._budget.reached_today:
            return Stopped(Outcome.SUSPENDED, f"today's {cap} was reached")
        return None

    def written_caps(self) -> dict[Unit, str]:
        routing = self.record.routing
        name = routing and routes.written_token_cap(self.settings, routes.matching(self.settings, routing.traits))
        return self._budget.written_caps() | ({Unit.TOKENS: name} if name else {})

    @property
    def stop(self) -> Stopped | None:
        if self._damage:
            return Stopped(Outcome.STOPPED, str(self._damage))
        run = self.record.run
        if self._outlasts_tracker and self.record.is_stopped_by_tracker:
            return Stopped(Outcome.SUSPENDED, "its worker was told to stop") if self._is_signalled else None
        if self.job.kind == JobKind.RUN and run.stop:
            return Stopped(run.stop_outcome, run.stop)
        if self.job.kind == JobKind.RUN and self.record.paused:
            return Stopped(Outcome.STOPPED, "it was paused")
        return Stopped(Outcome.SUSPENDED, "its worker was told to stop") if self._told_to_stop else None

    @contextlib.contextmanager
    def despite_tracker(self) -> Iterator[None]:
        """For what follows from an agent's move of its own issue, which the daemon answers with a stop."""
        self._outlasts_tracker = True
        try:
            yield
        finally:
            self._outlasts_tracker = False

    def raise_if_stopped(self) -> None:
        if stop := self.stop:
            raise stop

    def wait(self, done: Callable[[], object], timeout_s: float | None = None) -> bool:
        """Whether `done` came true in time. Raises Stopped if the job is to stop first."""
        deadline = float("inf") if timeout_s is None else self.loop.now() + timeout_s
        while not done():
            self.raise_if_stopped()
            if (left_s := deadline - self.loop.now()) <= 0:
                return False
            self.spin(left_s)
        return True

    def spin(self, timeout_s: float) -> None:
        pause_s = STORAGE_RETRY_S if self._is_behind else self._refresh_due - time.monotonic()
        has_news = self.loop.spin(min(timeout_s, pause_s, self.live.publish()))
        if not has_news or time.monotonic() >= self._refresh_due - CHECK_EARLY_S:
            self.refresh()
        self.flush()

    def call(self, work: Callable[[], T]) -> T:
        """Waits for the tracker in such a way that a stop need not."""
        results: list[T | Exception] = []
        self.loop.in_thread(work, results.append)
        self.wait(lambda: results)
        if isinstance(results[0], Exception):
            raise results[0]
        return results[0]

    def redact(self, text: str) -> str:
        return redacted(text, self._secrets)

    def tell(self, kind: str, text: str) -> None:
        """Adds to the transcript."""
        text = self.redact(text)
        transcript.append(self.job.files.transcript, kind, text)
        if kind != "output":
            self.live.show(last_event=kind, last_message=text[:300])

    def log(self, level: int, message: str, **fields: object) -> None:
        about = log.fields_of(self.record)
        if session := self.live.fields.get("session_id"):
            about["session_id"] = session
        log.send(self.setup.state, level, self.redact(message), about | fields)
