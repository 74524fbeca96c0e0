"""All that the daemon's own journal says."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from symphony.model.caps import Amounts, Unit
from symphony.model.enums import Resumable
from symphony.model.usage import Counts, Usage

if TYPE_CHECKING:
    from symphony.model.entries.base import LedgerEntry
    from symphony.model.entries.ledger import Held
    from symphony.model.entries.turns import RateLimits

DAY_CAPS = {"day_tokens": Unit.TOKENS, "day_usd": Unit.USD}  # by the id and kind of the hold for each


@dataclass(slots=True)
class Ledger:
    """What belongs to no live issue: holds, the pause, what was announced, and the cost of ended issues."""

    segment: int = 0
    paused: bool = False
    holds: dict[str, Held] = field(default_factory=dict)
    holds_lifted_at: float = 0  # by `resume`, which also sets aside those of other workflows
    forgiven: dict[str, int] = field(default_factory=dict)  # what a day's cap no longer counts, by `grant_name`
    announced: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=dict)
    hours: Counts = field(default_factory=dict)
    merged: Usage = field(default_factory=dict)  # the part of `usage` that went on merged work, by the merge's day
    unmerged: Usage = field(default_factory=dict)  # and the part of issues that ended with their work not merged
    # The last transfer of each issue's cost. With it, a crash before the journal confirms cannot double it.
    receipts: dict[str, int] = field(default_factory=dict)
    rate_limits: RateLimits | None = None

    def fold(self, entries: Iterable[LedgerEntry]) -> Ledger:
        for entry in entries:
            entry.apply(self)
        return self

    def reached_caps(self) -> list[Unit]:
        return [unit for name, unit in DAY_CAPS.items() if name in self.holds]

    def forgiven_on(self, day: str) -> Amounts:
        return {unit: self.forgiven.get(grant_name(day, unit), 0) for unit in Unit}

    def standing(self, *, is_held_by_others: bool = False) -> list[Resumable]:
        """What stops dispatch now."""
        stands = self.paused, self.holds.keys() - DAY_CAPS.keys() or is_held_by_others, self.reached_caps()
        return [name for name, is_standing in zip(Resumable, stands, strict=True) if is_standing]


def grant_name(day: str, unit: Unit) -> str:
    return day if unit is Unit.TOKENS else f"{day} {unit}"


def newest(limits: Iterable[RateLimits | None]) -> RateLimits | None:
    return max(filter(None, limits), key=lambda item: item.at, default=None)
