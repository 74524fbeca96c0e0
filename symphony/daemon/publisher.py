"""Writes the files that `status` reads. The more they cost to make, the less often it does."""

from __future__ import annotations

import contextlib
import json
import math
import os
import time
from collections.abc import Callable

from symphony.errors import StorageError
from symphony.journal import durable
from symphony.journal.layout import StateFolder, read_json
from symphony.scheduler.state import Now, State
from symphony.status import rows

SHORTEST_PAUSE_S = 0.05
PAUSE_PER_COST = 25


class Publisher:
    def __init__(self, folder: StateFolder, state: State, about: Callable[[], rows.Row]) -> None:
        self._folder, self._state, self._about = folder, state, about
        self._waiting: list[rows.Row] = []
        # The journals of ended issues have these too, but reading those would cost as much as all history.
        self._recent: list[rows.Row] = (read_json(folder.snapshot) or {}).get("recent_runs", [])
        self._board_revision = -1
        self._published: object = None
        self._board_due = self._summary_due = 0.0

    def tick(self, now: Now) -> float:
        """Returns when there is next something to write."""
        state, about, due = self._state, self._about(), math.inf
        if self._board_revision != state.revision:
            if now.mono < self._board_due:
                due = self._board_due
            else:
                began = time.thread_time()
                self._waiting, self._board_revision = rows.waiting_rows(state, now), state.revision
                self._write(self._folder.board, self._waiting)
                self._board_due = _next_time(now, began)
        version = self._board_revision, state.revision, state.entries_applied, about, now.wall // 3600
        if version != self._published:
            if now.mono < self._summary_due:
                return min(due, self._summary_due)
            began = time.thread_time()
            self._published = version
            if state.ended_runs:
                self._recent = rows.recent_runs(self._recent, state.ended_runs)
                state.ended_runs.clear()
            summary = rows.summary(state, now, self._waiting)
            self._write(self._folder.snapshot, summary | about | {"recent_runs": self._recent})
            self._summary_due = _next_time(now, began)
        return due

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
