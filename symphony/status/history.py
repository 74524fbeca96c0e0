"""What was spent, by day, issue or model."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from symphony.journal.layout import StateFolder
from symphony.journal.reader import JournalReader
from symphony.model import usage
from symphony.model.entries.base import LedgerEntry
from symphony.model.entries.ledger import CostTransferred
from symphony.model.record import Record
from symphony.scheduler.state.journals import Journals
from symphony.status.replay import read_state
from symphony.status.shapes.costs import ChangeCosts, DayCost, IssueCost, ModelCost, UsageReport
from symphony.status.totals import cost, spent


def usage_by_day(folder: StateFolder, since: str = "") -> UsageReport:
    """`since` is a UTC day, such as 2026-01-31."""
    journals = read_state(folder).journals
    by_day: usage.Usage = {}
    for account in journals.accounts():
        usage.merge(by_day, {day: counts for day, counts in account.usage.items() if day >= since})
    rows: list[DayCost] = [{"day": day, **cost(by_day[day])} for day in sorted(by_day)]
    return _report(rows, journals, since)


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
    rows.sort(key=_costliest_first)
    return _report(rows, journals, since)


def usage_by_model(folder: StateFolder, since: str = "") -> UsageReport:
    journals = read_state(folder).journals
    parts = usage.by_model(_since((account.usage for account in journals.accounts()), since))
    rows: list[ModelCost] = [{"model": model, **cost(counts)} for model, counts in parts.items()]
    rows.sort(key=_costliest_first)
    return _report(rows, journals, since)


USAGE_BY = {"day": usage_by_day, "issue": usage_by_issue, "model": usage_by_model}


def _costliest_first(row: IssueCost | ModelCost) -> tuple[float, int]:
    return -(row["cost_usd"] or 0), -(row["total_tokens"] or 0)


def _since(parts: Iterable[usage.Usage], since: str) -> usage.Counts:
    return usage.summed(counts for days in parts for day, counts in days.items() if day >= since)


def _report(rows: list[DayCost] | list[IssueCost] | list[ModelCost], journals: Journals, since: str) -> UsageReport:
    """A change that merged in the span counts with all that it cost, also before."""
    accounts = journals.accounts()
    total = _since((account.usage for account in accounts), since)
    under_way = (each.usage for each in accounts if isinstance(each, Record) and each.could_merge and not each.merged)
    changes: ChangeCosts = {
        "merged": int(total.get(usage.MERGES, 0)),
        "on_merged": spent(_since((account.merged for account in accounts), since)),
        "on_never_merged": spent(_since([journals.ledger.unmerged], since)),
        "on_open": spent(_since(under_way, since)),
    }
    return {"rows": rows, "total": cost(total), "changes": changes}


def _transfers(folder: StateFolder, segment: int) -> Iterator[CostTransferred]:
    names = os.listdir(folder.history) if os.path.isdir(folder.history) else []
    # A crash in the middle of starting a segment leaves the present one in the history too.
    earlier = sorted(set(map(folder.segment, range(segment))) & {f"{folder.history}/{name}" for name in names})
    for path in [*earlier, folder.journal]:
        yield from (item for item in JournalReader(path, LedgerEntry).read() if isinstance(item, CostTransferred))
