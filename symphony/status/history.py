"""What was spent, by issue or by day."""

from __future__ import annotations

import os
from collections.abc import Iterator

from symphony.journal.layout import StateFolder
from symphony.journal.reader import JournalReader
from symphony.model import usage
from symphony.model.entries.base import LedgerEntry
from symphony.model.entries.ledger import CostTransferred
from symphony.status.replay import read_state
from symphony.status.shapes import DayCost, IssueCost, UsageReport
from symphony.status.totals import cost


def usage_by_day(folder: StateFolder, since: str = "") -> UsageReport:
    """`since` is a UTC day, such as 2026-01-31."""
    by_day: usage.Usage = {}
    for account in read_state(folder).journals.accounts():
        usage.merge(by_day, {day: counts for day, counts in account.usage.items() if day >= since})
    rows: list[DayCost] = [{"day": day, **cost(by_day[day])} for day in sorted(by_day)]
    return _report(rows, by_day)


def usage_by_issue(folder: StateFolder, since: str = "") -> UsageReport:
    """The costliest first."""
    journals = read_state(folder).journals
    parts = [(item.identifier, item.usage) for item in _transfers(folder, journals.ledger.segment)]
    parts += [(item.identifier, item.usage) for key, item in journals.records.items() if not journals.is_in_ledger(key)]
    by_issue: dict[str, usage.Counts] = {}
    for identifier, days in parts:
        for day, counts in days.items():
            if day >= since:
                usage.add(by_issue.setdefault(identifier, {}), counts)
    rows: list[IssueCost] = [
        {"issue_identifier": identifier, **cost(counts)} for identifier, counts in by_issue.items()
    ]
    rows.sort(key=lambda row: -row["total_tokens"])
    return _report(rows, by_issue)


def _report(rows: list[DayCost] | list[IssueCost], parts: dict[str, usage.Counts]) -> UsageReport:
    return {"rows": rows, "total": cost(usage.summed(parts.values()))}


def _transfers(folder: StateFolder, segment: int) -> Iterator[CostTransferred]:
    names = os.listdir(folder.history) if os.path.isdir(folder.history) else []
    # A crash in the middle of starting a segment leaves the present one in the history too.
    earlier = sorted(set(map(folder.segment, range(segment))) & {f"{folder.history}/{name}" for name in names})
    for path in [*earlier, folder.journal]:
        yield from (item for item in JournalReader(path, LedgerEntry).read() if isinstance(item, CostTransferred))
