"""A task's journal entries, folded."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from symphony.model.entries.base import ExtensionEntry
from symphony.model.entries.extension import BudgetReading
from symphony.tasks.agreements.restrictions import Restriction
from symphony.tasks.agreements.sources import Source
from symphony.tasks.entries import (
    AuthorizerProved,
    ClockWentBack,
    Requested,
    RunAdmitted,
    SourceConsumed,
    StopConfirmed,
    StopUnconfirmed,
    WorkEnded,
)


@dataclass
class TaskHistory:
    """What the journal says of a task: its sources, the agent's requests, its runs and its budget."""

    sources: list[Source] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)  # of each source in the journal
    requests: dict[str, Requested] = field(default_factory=dict)
    alarms: list[tuple[float, Restriction]] = field(default_factory=list)  # what the engine raised itself, and when
    authorizer: str | None = None
    run: RunAdmitted | None = None  # the latest
    stop: StopConfirmed | None = None  # of that run
    ending: WorkEnded | None = None
    unconfirmed: str | None = None
    failures: int = 0
    default_budget_ms: int | None = None
    meter: BudgetReading = field(default_factory=BudgetReading)
    unmetered_stop_at: float | None = None  # a worker stops also while no daemon is there to read the meter
    length: int = 0

    @classmethod
    def of(cls, entries: Iterable[ExtensionEntry]) -> TaskHistory:
        history = cls()
        for entry in entries:
            history.add(entry)
        return history

    @property
    def live(self) -> bool:
        return self.run is not None and self.stop is None

    def add(self, entry: ExtensionEntry) -> None:
        self.length += 1
        match entry:
            case SourceConsumed():
                self.sources.append(entry.source)
                self.positions.append(self.length)
            case AuthorizerProved():
                self.authorizer = self.authorizer or entry.user
            case Requested():
                self.requests[entry.key] = entry
            case RunAdmitted():
                self.run, self.stop, self.ending, self.unconfirmed = entry, None, None, None
                self.default_budget_ms = self.default_budget_ms or entry.default_budget_ms
            case WorkEnded() if self.is_running(entry.run):
                self.ending = entry
            case StopConfirmed() if self.is_running(entry.run):
                self.stop, self.unconfirmed, self.unmetered_stop_at = entry, None, entry.at
                self.failures += bool(entry.failure)
                if entry.failure and self.failures > 1:
                    self._raise("incident", f"failure {self.failures} of this task: {entry.failure}", entry.at)
            case StopUnconfirmed() if self.is_running(entry.run):
                self.unconfirmed = entry.error
            case BudgetReading():
                self.meter, self.unmetered_stop_at = entry, None
            case ClockWentBack():
                self._raise("clock", "the wall clock went backwards, so the time used cannot be told", entry.at)

    def is_running(self, run: int) -> bool:
        """Late news of another run finalizes nothing."""
        return self.run is not None and self.stop is None and run == self.run.run

    def _raise(self, kind: str, reason: str, at: float) -> None:
        self.alarms.append((at, Restriction(kind, kind, reason, str(at), position=self.length)))
