"""What runs cost, by UTC day: tokens, dollars, seconds, runs, merges, and a count for each outcome.

A count that nobody reported is absent, which tells it from zero.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping

from symphony.model.caps import Amounts, Unit

Counts = dict[str, int | float]  # or a stored count would be read back as a float
Usage = dict[str, Counts]
DAY_S = 86_400
HOURS_KEPT = 48
OUTCOME = "outcome:"
MERGES = "merges"
CACHED = "cached"  # a part of the input
USD = "usd_nanos"
PRICED = "priced"  # the tokens that those dollars pay for
UNCOUNTED = "uncounted_turns"  # of an agent that reports no tokens
_OF_MODEL = "@"  # between a count's name and a model's, for that model's part of it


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


def amounts(counts: Mapping[str, float] | None) -> Amounts:
    return {Unit.TOKENS: tokens(counts), Unit.USD: int(counts.get(USD, 0)) if counts else 0}


def unpriced(counts: Mapping[str, float]) -> int:
    """The tokens whose cost is unknown."""
    return tokens(counts) - int(counts.get(PRICED, 0))


def outcomes(counts: Mapping[str, float]) -> Counts:
    names = (name for name in counts if name.startswith(OUTCOME) and _OF_MODEL not in name)
    return {name.removeprefix(OUTCOME): counts[name] for name in names}


def with_model(counts: Counts, model: str | None) -> Counts:
    return counts | {f"{name}{_OF_MODEL}{model}": amount for name, amount in counts.items() if model}


def by_model(counts: Mapping[str, float]) -> dict[str | None, Counts]:
    """What no model is named for comes under None."""
    parts: dict[str | None, Counts] = {}
    rest: Counts = {}
    for key, amount in counts.items():
        name, _, model = key.partition(_OF_MODEL)
        add(rest, {name: -amount if model else amount})
        if model:
            parts.setdefault(model, {})[name] = amount
    rest = {name: amount for name, amount in rest.items() if amount > 1e-3 and name != MERGES}  # seconds are floats
    return parts | {None: rest} if rest else parts
