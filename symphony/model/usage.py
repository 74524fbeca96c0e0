"""What runs cost, by UTC day: tokens, seconds, runs, merges, and a count for each outcome."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping

Counts = dict[str, int | float]  # or a stored count would be read back as a float
Usage = dict[str, Counts]
DAY_S = 86_400
HOURS_KEPT = 48
OUTCOME = "outcome:"
MERGES = "merges"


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
