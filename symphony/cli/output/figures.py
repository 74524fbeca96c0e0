"""Numbers and times in few characters."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from symphony.model.caps import in_dollars
from symphony.times import moment_of

if TYPE_CHECKING:
    from symphony.status.shapes.costs import Spent

UNKNOWN = "unknown"


def amount(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size * 0.9995:
            return f"{number / size:.{1 if number < size * 99.95 else 0}f}".removesuffix(".0") + unit
    return f"{number:.0f}"


def exact(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def dollars(spent: Spent, shared_by: int = 1) -> str:
    if (usd := spent["cost_usd"]) is None:
        return UNKNOWN
    return ("at least " if spent["unpriced_tokens"] or spent["uncounted_turns"] else "") + in_dollars(usd / shared_by)


def known_dollars(spent: Spent) -> str | None:
    """For a column that is left out where nobody has a cost."""
    return dollars(spent) if spent["cost_usd"] else None


def cost(spent: Spent, shared_by: int = 1) -> str:
    """As in "1.2M tokens, $0.85"."""
    tokens = spent["total_tokens"]
    text = f"{amount(tokens and tokens / shared_by)} tokens"
    return f"{text}, {dollars(spent, shared_by)}" if spent["cost_usd"] else text


def duration(seconds: float) -> str:
    minutes, left_s = divmod(int(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 24:
        return f"{hours // 24}d{hours % 24:02}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{left_s:02}s" if minutes else f"{left_s}s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def since(utc: str) -> str:
    return duration(time.time() - moment_of(utc))


def due(at: float) -> str:
    return f"in {duration(left_s)}" if (left_s := at - time.time()) >= 1 else "now"


def local_time(at: float) -> str:
    return time.strftime("%m-%d %H:%M:%S", time.localtime(at))
