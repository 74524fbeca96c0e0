"""When each issue is next looked at."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass, field


@dataclass
class Timers:
    """One time for each issue. Finding those that are due costs the same however many issues wait."""

    _times: dict[str, float] = field(default_factory=dict)
    _heap: list[tuple[float, str]] = field(default_factory=list)  # below its top, also times that no longer stand

    def get(self, key: str) -> float:
        return self._times.get(key, math.inf)

    def set(self, key: str, at: float) -> None:
        """Infinity cancels."""
        self._times.pop(key, None)
        if at < math.inf:
            self._times[key] = at
            heapq.heappush(self._heap, (at, key))
        if len(self._heap) > 2 * len(self._times):
            self._heap = sorted((at, key) for key, at in self._times.items())
        while self._heap and self.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)

    def soonest(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def due(self, now: float) -> list[str]:
        keys, places = [], [0]
        while places:
            place = places.pop()
            if place < len(self._heap) and self._heap[place][0] <= now:
                keys.append(self._heap[place][1])
                places += 2 * place + 1, 2 * place + 2  # its children in the heap
        return [key for key in keys if self.get(key) <= now]
