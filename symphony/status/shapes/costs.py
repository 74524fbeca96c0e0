"""What work has cost."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypedDict


class Spent(TypedDict):
    """What work has cost. What nobody reported is None."""

    total_tokens: int | None
    cached_input_tokens: int | None  # a part of the input
    cost_usd: float | None  # of all but the unpriced tokens
    unpriced_tokens: int
    uncounted_turns: int  # of agents that report no tokens


class TokenCounts(Spent):
    """The same, with the tokens by direction."""

    input_tokens: int | None
    output_tokens: int | None


class Cost(TokenCounts):
    """What some runs took, and how many ended in each way."""

    seconds_running: float
    runs: float
    outcomes: dict[str, float]


class DayCost(Cost):
    """The cost of one UTC day."""

    day: str


class IssueCost(Cost):
    """The cost of one issue."""

    issue_identifier: str


class ModelCost(Cost):
    """The cost of one model, or of all work for which none was named."""

    model: str | None


class HourCost(TypedDict):
    """The tokens of one UTC hour."""

    hour: str
    total_tokens: float


class DayMerges(Spent):
    """The changes that were merged on one UTC day, and all that their issues cost."""

    day: str
    merged: int


class ChangeCosts(TypedDict):
    """What became of the spending on a repository."""

    merged: int
    on_merged: Spent
    on_never_merged: Spent  # issues that ended without a merge
    on_open: Spent


class UsageReport(TypedDict):
    """The body of `usage`."""

    rows: list[DayCost] | list[IssueCost] | list[ModelCost]
    total: Cost
    changes: ChangeCosts


class Totals(TypedDict):
    """What all issues have cost."""

    codex_totals: Cost
    today: Cost
    days: list[DayCost]
    hours: list[HourCost]
    merges: list[DayMerges]
    rate_limits: Mapping[str, object] | None  # in the agent's own form
