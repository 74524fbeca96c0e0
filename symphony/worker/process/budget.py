"""What a worker may still spend. It needs no daemon, and a full disk lifts no cap."""

from __future__ import annotations

import time
from collections.abc import Sequence

from symphony.journal.meter import Balance, Meter
from symphony.model import caps, usage
from symphony.model.caps import Amounts, Unit
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.turns import Tokens
from symphony.model.record import Record


class Budget:
    """Charges an issue's spending to the day's meter, and knows which cap it has reached."""

    def __init__(self, state_path: str, record: Record) -> None:
        self._meter, self._record = Meter(state_path), record
        self._charged = usage.amounts(record.spent)
        self._balance: Balance | None = None
        self.reached_today: str | None = None  # the cap's name

    def charge(self, unwritten: Sequence[IssueEntry]) -> None:
        spent = self._spent(unwritten)
        more = {unit: spent[unit] - self._charged[unit] for unit in Unit if spent[unit] > self._charged[unit]}
        if more:
            day = usage.day_of(time.time())
            self._meter.charge(day, more)
            self._charged, self._balance = caps.total(self._charged, more), self._meter.read(day)
            self.reached_today = self._meter.reached_cap(self._balance)

    def reached_by_issue(self) -> list[Unit]:
        """As of the last charge."""
        return caps.reached(caps.ceilings(self._record.caps, self._record.forgiven), self._charged)

    def written_caps(self) -> dict[Unit, str]:
        balance = self._balance = self._balance or self._meter.read(usage.day_of(time.time()))
        return caps.written(self._record.caps, balance.caps, balance.shared_caps)

    def _spent(self, unwritten: Sequence[IssueEntry]) -> Amounts:
        spent, counts = usage.amounts(self._record.spent), [item for item in unwritten if isinstance(item, Tokens)]
        if not counts:
            return spent
        return caps.total(spent, usage.amounts(Record(baselines=dict(self._record.baselines)).fold(counts).spent))
