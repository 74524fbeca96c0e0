"""A worker's own view of its task. It needs no daemon, and a view that fails or grows old stops the run."""

from __future__ import annotations

import math
import time

from symphony.errors import TrackerError
from symphony.model.enums import Outcome
from symphony.tasks.handle import Addition, TaskHandle, TaskSetup
from symphony.tasks.reducer import Task
from symphony.worker.process.context import Context, Stopped

SHORTEST_PAUSE_S, LONGEST_PAUSE_S = 2.0, 60.0
EXPIRY_S = 60.0


def handle_of(context: Context) -> TaskHandle:
    return TaskHandle(TaskSetup(context.tracker, context.settings), int(context.record.id))


class TaskWatch:
    """Reads a task's facts again and again while its run lasts."""

    task: Task  # from the first `admit` on

    def __init__(self, context: Context) -> None:
        self._context, self.handle = context, handle_of(context)
        interval_s = context.settings.polling.interval_ms / 1000
        self._pause_s = min(max(2 * interval_s, SHORTEST_PAUSE_S), LONGEST_PAUSE_S)
        self._due = self._expires = math.inf
        self._error: Exception | None = None

    def admit(self, then: Addition = lambda _: []) -> None:
        """Reads the facts afresh, and raises unless they let the agent work."""
        self._take(self._context.call(lambda: self.handle.examine(self.handle.read(), then)))
        self.check()

    def check(self) -> None:
        """Never waits: a read that is due starts in a thread, and a later call finds its result."""
        now = time.monotonic()
        if self._error:
            raise self._error
        if objection := self.task.objection:
            raise Stopped(Outcome.STOPPED, objection)
        if now >= self._expires:
            raise TrackerError(f"GitLab did not show the task's facts within {EXPIRY_S:g} s.")
        if now >= self._due:
            self._due, self._expires = math.inf, now + EXPIRY_S
            self._context.loop.in_thread(lambda: self.handle.examine(self.handle.read()), self._take)

    def _take(self, read: Task | Exception) -> None:
        if isinstance(read, Exception):
            self._error = read
        else:
            self.task, self._due, self._expires = read, time.monotonic() + self._pause_s, math.inf
