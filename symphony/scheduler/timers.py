"""When each issue is next looked at. Finding the soonest costs the same however many issues wait."""

from __future__ import annotations

import heapq
import math


class Timers:
    def __init__(self) -> None:
        self._times: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []  # also holds times that no longer stand

    def set(self, key: str, at: float) -> None:
        """The sooner of two times for one issue stands."""
        if at < self._times.get(key, math.inf):
            self._times[key] = at
            heapq.heappush(self._heap, (at, key))
            if len(self._heap) > 2 * len(self._times):
                self._heap = sorted((at, key) for key, at in self._times.items())

    def cancel(self, key: str) -> None:
        self._times.pop(key, None)

    def soonest(self) -> float:
        while self._heap and self._times.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def take_due(self, now: float) -> list[str]:
        due = []
        while self.soonest() <= now:
            due.append(key := heapq.heappop(self._heap)[1])
            del self._times[key]
        return due
