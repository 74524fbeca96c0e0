"""What the agent is doing right now, for `status`. None of it matters after a crash."""

from __future__ import annotations

import contextlib
import json
import math
import time

from symphony.errors import StorageError
from symphony.journal import durable
from symphony.scheduler.reasons import clock_time

INTERVAL_S = 0.5


class Live:
    def __init__(self, path: str, run: int) -> None:
        self._path = path
        self.fields: dict[str, object] = {"run": run}
        self._changed_at: float | None = None
        self._due = 0.0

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
        with contextlib.suppress(StorageError):
            durable.replace_file(self._path, content, durable=False)
        return math.inf
