"""What the agent is doing right now, for `status`. None of it matters after a crash."""

from __future__ import annotations

import contextlib
import json
import math
import os
import time

from symphony.times import clock_time

INTERVAL_S = 0.5


class Live:
    """Keeps the run's live file current, with at most two writes a second."""

    def __init__(self, path: str, run: int) -> None:
        self._path = path
        self.fields: dict[str, object] = {"run": run}
        self._changed_at: float | None = None
        self._due = 0.0
        self._descriptor: int | None = None
        self._size = 0

    def show(self, *, at_once: bool = False, **fields: object) -> None:
        self.fields.update(fields)
        self._changed_at = time.time()
        if at_once:
            self._due = 0

    def publish(self) -> float:
        """Writes the file if that is due, and returns the seconds until it next is."""
        now = time.monotonic()
        if self._changed_at is None:
            return math.inf
        if now < self._due:
            return self._due - now
        content = json.dumps({**self.fields, "last_event_at": clock_time(self._changed_at)}).encode()
        self._changed_at, self._due = None, now + INTERVAL_S
        # In place, since replacing a file costs the filesystem several times as much. Readers allow for a torn read.
        with contextlib.suppress(OSError):
            if self._descriptor is None:
                self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            self._size = max(self._size, len(content))
            os.pwrite(self._descriptor, content.ljust(self._size), 0)
        return math.inf
