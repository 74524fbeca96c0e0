"""What the daemon does by the clock: watches the disk, catches up with lost rings, and starts the janitor."""

from __future__ import annotations

import contextlib
import logging
import os
import time

from symphony.daemon import logs
from symphony.daemon.configuration import Configuration
from symphony.daemon.logs import log
from symphony.daemon.store import Store
from symphony.daemon.workers import Workers
from symphony.hosts.local import LocalHost
from symphony.journal.layout import ENDED, TRASHED
from symphony.scheduler.state import Mode, State
from symphony.scheduler.state.conditions import Trouble, TroubleChecked

# Any other wake-up within this span serves, so that a daemon which polls each second needs none for these duties.
SOONEST_TICK_S, LATEST_TICK_S = 0.25, 1.25
REVIEW_JOBS_S = 10.0
REVIEW_JOURNALS_S = 120.0
JANITOR_S = 3600.0
HURRIED_JANITOR_S = 60.0
FIRST_JANITOR_S = 2.0
LOOK_FOR_TRASH_S = 5.0


class PeriodicDuties:
    """The daemon's periodic duties, and when each is next due."""

    def __init__(self, state: State, store: Store, workers: Workers) -> None:
        self._state, self._store, self._workers = state, store, workers
        self._host = LocalHost()
        now = time.monotonic()
        self._due = 0.0
        self._jobs_at, self._journals_at = now - REVIEW_JOBS_S, now
        self._janitor_from, self._janitor_at = now + FIRST_JANITOR_S, now - JANITOR_S

    def tick(self, now: float, configuration: Configuration) -> float:
        if now < self._due - LATEST_TICK_S + SOONEST_TICK_S:
            return self._due
        self._due = now + LATEST_TICK_S
        self._store.review()
        self._workers.share_balance()
        self._watch_disk(configuration)
        if now >= self._jobs_at + REVIEW_JOBS_S:
            self._jobs_at = now
            self._store.refresh_ledger()
            self._workers.review()
            self._relay_spool()
        if now >= self._journals_at + REVIEW_JOURNALS_S:
            self._journals_at = now
            self._store.load()
        is_hurried = Trouble.DISK in self._state.troubles or not configuration.settings.workspace.trash_days
        due = max(self._janitor_from, self._janitor_at + (HURRIED_JANITOR_S if is_hurried else JANITOR_S))
        if now >= due and self._state.mode is Mode.SERVING:
            self._janitor_from = now + LOOK_FOR_TRASH_S
            if self._has_work_for_janitor():
                self._janitor_at = now
                self._workers.start_janitor()
        return self._due

    def _has_work_for_janitor(self) -> bool:
        for section in (TRASHED, ENDED):
            with contextlib.suppress(OSError), os.scandir(self._store.folder.section(section)) as found:
                if any(found):
                    return True
        return bool(self._state.idle_with_trash())

    def _watch_disk(self, configuration: Configuration) -> None:
        settings, problem = configuration.settings, None
        floor_mb = settings.workspace.min_free_mb
        for path in {settings.state.root, *([] if settings.worker.ssh_hosts else [settings.workspace.root])}:
            with contextlib.suppress(OSError):
                if self._host.free_mb(path) < floor_mb:
                    problem = (
                        f"The disk of {path} has less than workspace.min_free_mb ({floor_mb} MB) free. "
                        "Free some, and work goes on by itself."
                    )
        if Trouble.DISK in self._state.troubles and not problem:
            log(logging.INFO, "hold lifted", hold=Trouble.DISK)
        self._state.apply(TroubleChecked(Trouble.DISK, problem))

    def _relay_spool(self) -> None:
        path = self._store.folder.spool
        with contextlib.suppress(OSError), open(path, "rb") as spool:
            os.unlink(path)
            for line in spool:
                logs.relay(line)
