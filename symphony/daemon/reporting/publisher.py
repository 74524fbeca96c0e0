"""Writes the files that `status` reads. The more they cost to make, the less often it does."""

from __future__ import annotations

import contextlib
import json
import math
import os
import time
from collections.abc import Callable
from typing import Literal

from symphony.daemon.store import Store
from symphony.errors import StorageError
from symphony.journal import durable
from symphony.scheduler.state import Mode, Now, State
from symphony.status import rows
from symphony.status.issues import recent_runs
from symphony.status.model import read_snapshot
from symphony.status.shapes.fleet import Snapshot
from symphony.status.shapes.issues import WaitingRow
from symphony.status.shapes.services import DaemonRow, Services
from symphony.status.waiting import waiting_rows

SHORTEST_PAUSE_S = 0.05
PAUSE_PER_COST = 25


class Publisher:
    """Keeps the summary and the rows of waiting issues on disk up with the state."""

    def __init__(self, store: Store, state: State, about: Callable[[], Services]) -> None:
        self._store, self._folder, self._state, self._about = store, store.folder, state, about
        self._waiting: list[WaitingRow] = []
        # The journals of ended issues have these too, but reading those would cost as much as all history.
        self._recent = last.get("recent_runs", []) if (last := read_snapshot(store.folder)) else []
        self._board_revision = -1
        self._published: object = None
        self._exit: Literal["drained", "stopped"] | None = None
        self._board_due = self._summary_due = 0.0

    def tick(self, now: Now) -> float:
        """Returns when there is next something to write."""
        state, about, due = self._state, self._about(), math.inf
        if self._board_revision != state.index.revision:
            if now.mono < self._board_due:
                due = self._board_due
            else:
                began = time.thread_time()
                self._waiting, self._board_revision = waiting_rows(state, now), state.index.revision
                self._write(self._folder.board, self._waiting)
                self._board_due = _next_time(now, began)
        version = self._board_revision, state.index.revision, self._store.entries_read, about, now.wall // 3600
        if version != self._published:
            if now.mono < self._summary_due:
                return min(due, self._summary_due)
            began = time.thread_time()
            self._published = version
            if self._store.ended_runs:
                self._recent = recent_runs(self._recent, self._store.ended_runs)
                self._store.ended_runs.clear()
            summary = rows.summary(state, now, self._waiting)
            daemon: DaemonRow = {**about["daemon"], "exit": self._exit}
            body: Snapshot = {**summary, **about, "daemon": daemon, "recent_runs": self._recent}
            self._write(self._folder.snapshot, body)
            self._summary_due = _next_time(now, began)
        return due

    def finish(self, now: Now) -> None:
        """Says that the daemon ends in order. A last snapshot that does not say so is a crash's."""
        self._exit = "drained" if self._state.mode is Mode.DRAINING else "stopped"
        self._published, self._board_due, self._summary_due = None, 0, 0
        self.tick(now)

    def _write(self, path: str, body: object) -> None:
        try:
            durable.replace_file(path, json.dumps(body).encode(), durable=False)
        except StorageError:
            self._published = None
            # Readers rebuild a missing file from the journals, and would believe a stale one.
            with contextlib.suppress(OSError):
                os.unlink(path)


def _next_time(now: Now, began: float) -> float:
    return now.mono + max(SHORTEST_PAUSE_S, (time.thread_time() - began) * PAUSE_PER_COST)
