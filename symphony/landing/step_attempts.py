"""The steps that are under way, and those that have failed. A restart forgets both, and simply tries again."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from symphony.landing.steps import Step
from symphony.times import backoff_s

LONGEST_RETRY_S = 60


@dataclass(frozen=True)
class Failure:
    """Why a step did not work."""

    step: Step
    code: str
    message: str
    patience: float = 0  # how many tries may fail before a person is told
    is_shared: bool = False  # it is the repository's, not one change's
    least_wait_s: float = 0
    is_routine: bool = False
    count: int = 1
    retry_at: float = 0

    @property
    def needs_person(self) -> bool:
        return self.count > self.patience


@dataclass
class StepAttempts:
    """The steps that are under way or have failed.

    A failure holds back only the very step that failed, so any news about a change has it tried at once.
    """

    under_way: dict[tuple[str, str], Step] = field(default_factory=dict)  # by lane
    failures: dict[tuple[str, type[Step]], Failure] = field(default_factory=dict)

    def failure(self, step: Step) -> Failure | None:
        found = self.failures.get((step.key, type(step)))
        return found if found and found.step == step else None

    def is_put_off(self, step: Step, now: float) -> bool:
        failure = self.failure(step)
        # After the clock has gone back, trying early is better than waiting for days.
        return failure is not None and 0 < failure.retry_at - now <= max(LONGEST_RETRY_S, failure.least_wait_s) + 1

    def next_retry(self, now: float) -> float:
        return min((each.retry_at for each in self.failures.values() if each.retry_at > now), default=math.inf)

    def fail(self, failure: Failure, now: float) -> Failure:
        """A cause keeps its first words, so that it makes one row and one call for a person."""
        step, last = failure.step, self.failure(failure.step)
        count = last.count + 1 if last else 1
        peers = (each for each in self.failures.values() if each.is_shared and failure.is_shared)
        same = next((each for each in (last, *peers) if each and each.code == failure.code), failure)
        first_s = 0.5 if failure.is_routine else 1
        wait_s = max(backoff_s(count, first_s, LONGEST_RETRY_S), failure.least_wait_s)
        found = self.failures[step.key, type(step)] = replace(
            failure, message=same.message, count=count, retry_at=now + wait_s
        )
        return found

    def succeed(self, step: Step) -> None:
        self.failures.pop((step.key, type(step)), None)

    def keep(self, keys: Collection[str]) -> None:
        self.failures = {name: failure for name, failure in self.failures.items() if name[0] in keys}
