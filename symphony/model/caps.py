"""Caps on spending. Tokens and dollars are both whole numbers here, so one piece of logic serves both."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from symphony.model.enums import StrEnum


class Unit(StrEnum):
    """What a cap counts."""

    TOKENS = "tokens"
    USD = "usd"  # in billionths of a dollar, whose sums are exact

    @property
    def noun(self) -> str:
        return "tokens" if self is Unit.TOKENS else "dollars"

    @property
    def cap_name(self) -> str:
        return "token cap" if self is Unit.TOKENS else "cap in dollars"

    def setting(self, span: Span) -> str:
        return f"max_{self}_per_{span}"

    def worded(self, amount: int) -> str:
        return f"{amount:,} tokens" if self is Unit.TOKENS else in_dollars(amount / NANOS)


NANOS = 10**9  # to the dollar
Span = Literal["issue", "day"]
Amounts = dict[Unit, int]  # of caps, only those that are set


def in_dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def caps_of(settings: object, span: Span) -> Amounts:
    """Those that the `agent` section or the shared limits set."""
    scales = {Unit.TOKENS: 1, Unit.USD: NANOS}
    written = {unit: getattr(settings, unit.setting(span)) * scale for unit, scale in scales.items()}
    return {unit: max(round(cap), 1) for unit, cap in written.items() if cap}


def total(*parts: Mapping[Unit, int]) -> Amounts:
    return {unit: sum(part.get(unit, 0) for part in parts) for unit in Unit}


def ceilings(caps: Amounts, forgiven: Amounts) -> Amounts:
    """`resume` grants a cap again by forgiving what was spent until then."""
    return {unit: cap + forgiven.get(unit, 0) for unit, cap in caps.items()}


def reached(caps: Amounts, spent: Amounts) -> list[Unit]:
    return [unit for unit, cap in caps.items() if spent.get(unit, 0) >= cap]


def written(of_issue: Amounts, of_day: Amounts, shared: Amounts) -> dict[Unit, str]:
    """For each unit, the name of a cap that must be counted.

    A workflow's token caps have defaults, so only its loader can tell whether they were written.
    """
    names = {unit: f"{unit.setting('day')} in limits.yaml" for unit in shared}
    if Unit.USD in of_issue or Unit.USD in of_day:
        names[Unit.USD] = f"agent.{Unit.USD.setting('issue' if Unit.USD in of_issue else 'day')}"
    return names
