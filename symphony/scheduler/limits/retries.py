"""How long an issue waits for its next run."""

from __future__ import annotations

from symphony.scheduler.state import State
from symphony.times import backoff_s

CONTINUATION_S = 1.0
# Retries that cost no token never end, so after days of them they slow down, for the journal's sake.
QUICK_RETRIES, SLOW_RETRY_S = 1000, 3600


def delay_s(attempt: int, state: State, first_s: float = 10) -> float:
    return backoff_s(attempt, first_s, state.config.settings.agent.max_retry_backoff_ms / 1000)


def after_failure_s(attempt: int, state: State) -> float:
    return max(delay_s(attempt, state), SLOW_RETRY_S if attempt > QUICK_RETRIES else 0)
