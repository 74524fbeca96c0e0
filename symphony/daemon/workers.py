"""Starts workers, adopts those of an earlier daemon, and notices when they end."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import time

from symphony.daemon.configuration import Configuration
from symphony.daemon.logs import log
from symphony.daemon.sharing import membership
from symphony.daemon.spawner import Spawner
from symphony.daemon.store import Store, clock
from symphony.errors import StorageError
from symphony.issue import Issue
from symphony.journal import fifo
from symphony.journal.layout import STOP_BYTE
from symphony.journal.meter import Balance, Meter
from symphony.loop import Loop
from symphony.model.enums import JobKind
from symphony.model.record import Record
from symphony.scheduler.state import Attention, State
from symphony.scheduler.state.index import AttentionKind
from symphony.scheduler.state.jobs import AnnouncerEnded, AnnouncerStarted, JobEnded, JobStarted
from symphony.worker.process.job import Job, PromptCheck
from symphony.worker.process.log import fields_of


class Workers:
    """The daemon's hold on its worker processes, each through its sign of life."""

    def __init__(self, state: State, store: Store, loop: Loop, spawner: Spawner) -> None:
        self._state, self._store, self._loop, self._spawner = state, store, loop, spawner
        self._folder = store.folder
        self._watched: dict[str, int] = {}
        self._balance: Balance | None = None

    def adopt(self) -> None:
        for key in self._folder.issue_keys():
            record = self._state.records.get(key)
            is_run = bool(record and record.is_live)
            if self._watch(key, JobKind.RUN if is_run else JobKind.SWEEP) and record and is_run:
                log(logging.INFO, "worker adopted", **fields_of(record))
            self._store.refresh(key)  # it may have ended since the journal was read

    def launch(self, key: str, kind: JobKind) -> None:
        files, issue = self._folder.issue(key), self._issue(key)
        job = Job(kind, files, issue)
        if kind == JobKind.RUN:
            self.share_balance()
        with contextlib.ExitStack() as cleanup:
            try:
                alive = fifo.hold(files.alive)
                cleanup.callback(os.close, alive)
                self._watch(key, kind)
            except OSError as problem:
                log(logging.ERROR, f"{kind} failed to start: {problem}", **fields_of(issue))
                self._state.apply(JobStarted(key, kind))
                self._state.apply(JobEnded(key, time.monotonic()))
                return
            cleanup.pop_all()
        self._spawner.start(job, alive)

    def check_prompt(self) -> None:
        """A worker renders sample issues and logs any fault, since a template can take long."""
        with contextlib.suppress(OSError):
            self._spawner.start(PromptCheck(), os.open(os.devnull, os.O_RDONLY))

    def share_balance(self) -> None:
        balance = membership.balance(self._state, clock())
        if balance != self._balance:
            with contextlib.suppress(StorageError):
                Meter(self._folder.path).set(balance)
                self._balance = balance

    def announce(self, attention: Attention, configuration: Configuration) -> None:
        issue = self._issue(attention.key) if attention.key in self._state.records else None
        level = logging.INFO if attention.kind is AttentionKind.REVIEW else logging.WARNING
        log(level, f"needs you: {attention.reason}", **fields_of(issue), kind=attention.kind)
        record = self._state.records.get(attention.key or "") or Record()
        if configuration.settings_of(record).hooks.on_attention:
            job = Job(
                JobKind.ANNOUNCE, self._folder.janitor, issue, attention, record.workspace, routing=record.routing
            )
            watched, alive = os.pipe()
            if attention.key:
                self._state.apply(AnnouncerStarted(attention.key))
            self._loop.on_readable(watched, lambda: self._finish_announcing(attention.key, watched))
            self._spawner.start(job, alive)

    def _finish_announcing(self, key: str | None, watched: int) -> None:
        self._loop.forget(watched)
        os.close(watched)
        if key:
            self._state.apply(AnnouncerEnded(key, time.monotonic()))

    def start_janitor(self) -> None:
        files = self._folder.janitor
        with contextlib.suppress(OSError):
            if not fifo.is_held(files.alive):
                job = Job(JobKind.PURGE, files, live_with_trash=self._state.idle_with_trash())
                self._spawner.start(job, fifo.hold(files.alive))

    def stop_janitor(self) -> None:
        fifo.ring(self._folder.janitor.doorbell, STOP_BYTE)

    def wake(self, key: str, *, stop: bool) -> None:
        fifo.ring(self._folder.issue(key).doorbell, STOP_BYTE if stop else b"\n")

    def kill(self, key: str) -> None:
        """Only the worker holds its sign of life, so while that lasts its pid is nobody else's."""
        record = self._state.records[key]
        if key not in self._watched or fifo.has_ended(self._watched[key]):
            return
        frozen = "worker" if record.run.pid else "fork server"
        log(logging.WARNING, f"the {frozen} is frozen, killing it", **fields_of(record))
        if record.run.pid:
            with contextlib.suppress(OSError):
                os.kill(record.run.pid, signal.SIGKILL)
        else:
            self._spawner.kill_server()

    def review(self) -> None:
        """Catches up with any ring that was lost, and any end that the platform's selector does not report."""
        for key in list(self._watched):
            self._check(key)

    def _issue(self, key: str | None) -> Issue:
        assert key
        return self._state.board.issues.get(key) or self._state.records[key].as_issue()

    def _watch(self, key: str, kind: JobKind) -> bool:
        descriptor = fifo.watch(self._folder.issue(key).alive)
        if descriptor is not None:
            self._watched[key] = descriptor
            self._loop.on_readable(descriptor, lambda: self._check(key))
            self._state.apply(JobStarted(key, kind))
        return descriptor is not None

    def _check(self, key: str) -> None:
        has_ended = fifo.has_ended(self._watched[key])
        self._store.refresh(key)
        if has_ended:
            descriptor = self._watched.pop(key)
            self._loop.forget(descriptor)
            os.close(descriptor)
            self._state.apply(JobEnded(key, time.monotonic()))
