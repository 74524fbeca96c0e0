"""What runs cost, by UTC day: tokens, seconds, runs, and a count for each outcome."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping

Counts = dict[str, int | float]  # or a stored count would be read back as a float
Usage = dict[str, Counts]
DAY_S = 86_400
HOURS_KEPT = 48
OUTCOME = "outcome:"


def day_of(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def hour_of(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H", time.gmtime(moment))


def add_hours(total: Counts, tokens_by_hour: Mapping[str, float]) -> None:
    add(total, tokens_by_hour)
    for hour in sorted(total)[:-HOURS_KEPT]:
        del total[hour]


def add(total: Counts, counts: Mapping[str, float]) -> None:
    for name, amount in counts.items():
        total[name] = total.get(name, 0) + amount


def merge(total: Usage, usage: Mapping[str, Mapping[str, float]]) -> None:
    for day, counts in usage.items():
        add(total.setdefault(day, {}), counts)


def summed(parts: Iterable[Mapping[str, float]]) -> Counts:
    total: Counts = {}
    for counts in parts:
        add(total, counts)
    return total


def tokens(counts: Mapping[str, float] | None) -> int:
    return int(counts.get("input", 0) + counts.get("output", 0)) if counts else 0


class Tally:
    """One day's sum over many issues, which counts again only those that have changed."""

    def __init__(self) -> None:
        self._day = ""
        self._shares: dict[str, int] = {}
        self._doubted: set[str] = set()
        self._total = 0

    def doubt(self, key: str) -> None:
        self._doubted.add(key)

    def total(self, day: str, keys: Iterable[str], share_of: Callable[[str], int]) -> int:
        if day != self._day:
            self._day = day
            self._doubted.update(keys)
        for key in self._doubted:
            self._total -= self._shares.pop(key, 0)
            if share := share_of(key):
                self._shares[key] = share
                self._total += share
        self._doubted.clear()
        return self._total
