"""What a tracker has said about how much may be asked of it."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

from symphony.errors import RateLimited

POLLING_SHARE = 0.5  # the rest is left to the agents' tools
BURST_S = 30  # how far polling may run ahead of a steady pace
LONGEST_WAIT_S = 24 * 3600  # a longer one is taken for a mistake in a header


@dataclass
class _Budget:
    remaining: float = 0
    refill_at: float = 0
    spent: float = 0
    spent_before_poll: float = 0
    poll_cost: float = 0


class RequestAllowance:
    """A service's rate limits: whether it may be asked now, and how fast polling may go."""

    def __init__(self, service: str) -> None:
        self._service = service
        self._closed_until = 0.0
        self.refusals = 0  # rate limits in a row that named no end
        self._paced_until = 0.0
        self._budgets: dict[str, _Budget] = {}

    def close_for(self, wait_s: float) -> None:
        self._closed_until = max(self._closed_until, time.monotonic() + min(max(wait_s, 1), LONGEST_WAIT_S))

    def require_open(self) -> None:
        if (wait_s := self._closed_until - time.monotonic()) > 0:
            raise RateLimited(f"{self._service}'s rate limit is reached. It lifts in {math.ceil(wait_s)} s.", wait_s)

    def note(self, name: str, cost: float, remaining: float | None, refill_s: float | None) -> None:
        """Records a request that cost this much of a budget, if the tracker said how that budget stands."""
        if remaining is not None and refill_s is not None:
            budget = self._budgets.setdefault(name, _Budget())
            budget.remaining, budget.refill_at = remaining, time.monotonic() + min(refill_s, LONGEST_WAIT_S)
            budget.spent += cost

    def count(self, requests: int, per_minute: int) -> None:
        """Records requests to a tracker that has a limit and no header for it."""
        self._paced_until = max(self._paced_until, time.monotonic()) + requests * 60 / (per_minute * POLLING_SHARE)

    def begin_poll(self) -> None:
        for budget in list(self._budgets.values()):
            budget.spent_before_poll = budget.spent

    def end_poll(self, *, full: bool) -> None:
        """A full listing is rare, so it slows polling only through what it leaves of the budget."""
        for budget in [] if full else list(self._budgets.values()):
            budget.poll_cost = budget.spent - budget.spent_before_poll

    def pause_s(self) -> float:
        now = time.monotonic()
        pauses = [0.0, self._closed_until - now, self._paced_until - BURST_S - now]
        for budget in list(self._budgets.values()):
            share = budget.remaining * POLLING_SHARE
            pauses.append((budget.refill_at - now) * (budget.poll_cost / share if share > budget.poll_cost else 1))
        return max(pauses)
