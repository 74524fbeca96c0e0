"""The two entries by which an extension tells the scheduler and `status` where an issue stands."""

from __future__ import annotations

from msgspec import Struct

from symphony.model.entries.base import EXTENSION, ExtensionEntry
from symphony.model.record import Record


class StandingRestriction(Struct, frozen=True):
    """Something that holds an issue back, or only the parts of it in `scope`."""

    id: str
    kind: str
    reason: str
    scope: list[str]


class Need(Struct, frozen=True):
    """What a person has to do about an obstacle."""

    restriction: str  # the obstacle's id
    who: str
    what: str
    why: str


class Standing(ExtensionEntry, tag=f"{EXTENSION}_state", frozen=True):
    """What the last reconciliation made of the issue. From the first one on, the extension governs it."""

    state: str
    restrictions: list[StandingRestriction]
    needs: list[Need]
    limit_ms: int
    engine: str  # the tracker's account that the daemon uses

    def apply(self, record: Record) -> None:
        record.standing = self


class BudgetReading(ExtensionEntry, tag=f"{EXTENSION}_meter", frozen=True):
    """The time used so far, and whether more is being charged. It is a total, so no interval is settled twice."""

    used_ms: int = 0
    limit_ms: int = 0
    charging: bool = False

    def apply(self, record: Record) -> None:
        super().apply(record)
        record.budget_used_ms = self.used_ms

    def used_by(self, now: float) -> int:
        """Nothing runs past the limit, so an outage cannot eat into time that is granted afterwards."""
        running_ms = max(0, round((now - self.at) * 1000)) if self.charging else 0
        return max(self.used_ms, min(self.used_ms + running_ms, self.limit_ms))
