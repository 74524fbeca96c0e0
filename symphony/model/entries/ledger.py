"""The entries of the daemon's own journal."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import fields
from typing import Any

import msgspec

from symphony.model import usage
from symphony.model.entries.base import LedgerEntry
from symphony.model.entries.turns import RateLimits
from symphony.model.enums import Resumable
from symphony.model.ledger import DAY_CAPS, Ledger, grant_name, newest
from symphony.model.usage import Counts, Usage


class Opened(LedgerEntry, tag="opened", frozen=True):
    """Gives a new journal its header, which tells later releases the format."""


class DispatchPaused(LedgerEntry, tag="paused", frozen=True):
    """`symphonyctl pause`."""

    def apply(self, ledger: Ledger) -> None:
        ledger.paused = True


class DispatchResumed(LedgerEntry, tag="resumed", frozen=True):
    """`symphonyctl resume`. Without `only`, it lifts all."""

    only: Resumable | None = None

    def apply(self, ledger: Ledger) -> None:
        lifted = [self.only] if self.only else list(Resumable)
        ledger.paused &= Resumable.PAUSE not in lifted
        for name, unit in DAY_CAPS.items():
            if Resumable.CAP in lifted and (cap := ledger.holds.pop(name, None)):
                that_day = {grant: spent for grant, spent in ledger.forgiven.items() if grant.startswith(cap.day)}
                ledger.forgiven = that_day | {grant_name(cap.day, unit): cap.spent}
        if Resumable.HOLDS in lifted:
            ledger.holds = {name: hold for name, hold in ledger.holds.items() if name in DAY_CAPS}
            ledger.holds_lifted_at = self.at


class Held(LedgerEntry, tag="held", frozen=True):
    """Dispatch stops, everywhere or on one host, for a cause that is no issue's fault."""

    id: str
    kind: str
    host: str | None
    reason: str
    until: float
    count: int = 0  # of tries in a row
    day: str = ""  # these two for the day's cap
    spent: int = 0
    only: str | None = None  # it binds only the runs that have this among their `Needs`

    def binds(self, needs: Collection[str]) -> bool:
        return self.only is None or self.only in needs

    def apply(self, ledger: Ledger) -> None:
        ledger.holds[self.id] = self


class Lifted(LedgerEntry, tag="lifted", frozen=True):
    """A hold is over."""

    id: str

    def apply(self, ledger: Ledger) -> None:
        ledger.holds.pop(self.id, None)


class Announced(LedgerEntry, tag="announced", frozen=True):
    """What has begun to need a person, and what no longer does."""

    new: list[str]
    settled: list[str]

    def apply(self, ledger: Ledger) -> None:
        ledger.announced = [*(name for name in ledger.announced if name not in self.settled), *self.new]


class CostTransferred(LedgerEntry, tag="booked", frozen=True):
    """An ended issue's cost, so that totals need no journal of an ended issue."""

    key: str
    number: int
    identifier: str
    usage: Usage
    hours: Counts
    rate_limits: RateLimits | None
    merged_on: str | None = None  # the day on which its work merged, if it did
    could_merge: bool = False  # Symphony would have known of a merge

    def apply(self, ledger: Ledger) -> None:
        usage.merge(ledger.usage, self.usage)
        if self.merged_on:
            usage.merge(ledger.merged, {self.merged_on: usage.summed(self.usage.values())})
        elif self.could_merge:
            usage.merge(ledger.unmerged, self.usage)
        usage.add_hours(ledger.hours, self.hours)
        ledger.receipts[self.key] = self.number
        ledger.rate_limits = newest([ledger.rate_limits, self.rate_limits])


class Checkpoint(LedgerEntry, tag="checkpoint", frozen=True):
    """The whole ledger, as the first entry of a new segment."""

    segment: int
    paused: bool
    holds: dict[str, Held]
    forgiven: dict[str, int]
    announced: list[str]
    usage: Usage
    hours: Counts
    receipts: dict[str, int]
    rate_limits: RateLimits | None
    merged: Usage = msgspec.field(default_factory=dict)
    unmerged: Usage = msgspec.field(default_factory=dict)
    holds_lifted_at: float = 0

    @classmethod
    def of(cls, ledger: Ledger, live_keys: Collection[str]) -> Checkpoint:
        receipts = {key: number for key, number in ledger.receipts.items() if key in live_keys}
        values: dict[str, Any] = {field.name: getattr(ledger, field.name) for field in fields(ledger)}
        return msgspec.structs.replace(cls(**values), segment=ledger.segment + 1, receipts=receipts)

    def apply(self, ledger: Ledger) -> None:
        for field in fields(ledger):
            setattr(ledger, field.name, getattr(self, field.name))
