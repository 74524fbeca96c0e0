"""What runs have cost."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from symphony.model import usage
from symphony.model.caps import NANOS
from symphony.model.ledger import newest
from symphony.status.shapes.costs import Cost, Spent, TokenCounts, Totals

if TYPE_CHECKING:
    from symphony.scheduler.state import Now, State

DAYS_SHOWN = 30


def spent(counts: Mapping[str, float]) -> Spent:
    """Each figure is the sum of what was reported, and None if there was work and nothing was."""
    tokens, uncounted = usage.tokens(counts), int(counts.get(usage.UNCOUNTED, 0))
    nothing = None if tokens or uncounted else 0
    return {
        "total_tokens": tokens or nothing,
        "cached_input_tokens": int(counts[usage.CACHED]) if usage.CACHED in counts else nothing,
        "cost_usd": counts[usage.USD] / NANOS if usage.USD in counts else nothing,
        "unpriced_tokens": usage.unpriced(counts),
        "uncounted_turns": uncounted,
    }


def token_counts(counts: Mapping[str, float]) -> TokenCounts:
    figures = spent(counts)
    if figures["total_tokens"] is None:
        return {"input_tokens": None, "output_tokens": None, **figures}
    return {"input_tokens": int(counts.get("input", 0)), "output_tokens": int(counts.get("output", 0)), **figures}


def cost(counts: Mapping[str, float]) -> Cost:
    return {
        **token_counts(counts),
        "seconds_running": round(counts.get("seconds", 0), 1),
        "runs": counts.get("runs", 0),
        "outcomes": usage.outcomes(counts),
    }


def merged_ever(state: State) -> int:
    return int(sum(day.get(usage.MERGES, 0) for account in state.journals.accounts() for day in account.usage.values()))


def totals(state: State, now: Now) -> Totals:
    by_day: usage.Usage = {}
    merged: usage.Usage = {}
    by_hour: usage.Counts = {}
    for account in state.journals.accounts():
        usage.merge(by_day, account.usage)
        usage.merge(merged, account.merged)
        usage.add(by_hour, account.hours)
    first_hour = usage.hour_of(now.wall - (usage.HOURS_KEPT - 1) * 3600)
    first_day = usage.day_of(now.wall - (DAYS_SHOWN - 1) * usage.DAY_S)
    limits = newest([state.ledger.rate_limits, *(record.rate_limits for record in state.records.values())])
    return {
        "codex_totals": cost(usage.summed(by_day.values())),
        "today": cost(by_day.get(usage.day_of(now.wall), {})),
        "days": [{"day": day, **cost(by_day[day])} for day in sorted(by_day)[-DAYS_SHOWN:]],
        "hours": [{"hour": hour, "total_tokens": by_hour[hour]} for hour in sorted(by_hour) if hour >= first_hour],
        "merges": [
            {"day": day, "merged": int(counts[usage.MERGES]), **spent(merged.get(day, {}))}
            for day, counts in sorted(by_day.items())
            if day >= first_day and counts.get(usage.MERGES)
        ],
        "rate_limits": limits.limits if limits else None,
    }
