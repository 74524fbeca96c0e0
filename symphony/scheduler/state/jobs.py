"""Which processes work for the issues."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from symphony.model.enums import JobKind
from symphony.scheduler.state.base import IssueEvent

if TYPE_CHECKING:
    from symphony.scheduler.state import State


@dataclass
class Jobs:
    """Each issue's worker or chore, its deadline, and the runs of hooks.on_attention."""

    live: dict[str, JobKind] = field(default_factory=dict)
    last: dict[str, tuple[JobKind, float]] = field(default_factory=dict)  # and when it ended
    kill_at: dict[str, tuple[str, float]] = field(default_factory=dict)  # unless the run gets past this point
    unswept_since: dict[str, float] = field(default_factory=dict)  # when such a run was first seen without a worker
    announcing: Counter[str] = field(default_factory=Counter)  # hooks.on_attention is running
    announced_on: set[str] = field(default_factory=set)  # it has run since the issue was last read
    announced_at: dict[str, float] = field(default_factory=dict)  # when it last ended


class JobStarted(IssueEvent, frozen=True):
    """A worker was started or adopted."""

    kind: JobKind

    def apply(self, state: State) -> None:
        state.jobs.live[self.key] = self.kind


class JobEnded(IssueEvent, frozen=True):
    """A worker is gone, and its journal has been read to its end."""

    at: float

    def apply(self, state: State) -> None:
        state.jobs.last[self.key] = state.jobs.live.pop(self.key), self.at
        state.jobs.kill_at.pop(self.key, None)


class DeadlineSet(IssueEvent, frozen=True):
    """The worker has until then to get past this point of its run."""

    point: str
    at: float

    def apply(self, state: State) -> None:
        state.jobs.kill_at[self.key] = self.point, self.at


class DeadlineWaived(IssueEvent, frozen=True):
    """The worker has had no chance to keep its deadline, which starts over."""

    def apply(self, state: State) -> None:
        state.jobs.kill_at.pop(self.key, None)


class SweepChecked(IssueEvent, frozen=True):
    """Processes of the last run may have outlived their worker since then, or with no time, are gone."""

    unswept_since: float | None

    def apply(self, state: State) -> None:
        if self.unswept_since is None:
            del state.jobs.unswept_since[self.key]
        else:
            state.jobs.unswept_since[self.key] = self.unswept_since


class AnnouncerStarted(IssueEvent, frozen=True):
    """hooks.on_attention runs for the issue."""

    def apply(self, state: State) -> None:
        state.jobs.announcing[self.key] += 1


class AnnouncerEnded(IssueEvent, frozen=True):
    """hooks.on_attention has ended, and may have changed the issue."""

    at: float

    def apply(self, state: State) -> None:
        key = self.key
        state.jobs.announcing -= Counter([key])
        if key in state.records and state.records[key].wait and not state.is_gone(key):
            state.jobs.announced_on.add(key)
            state.jobs.announced_at[key] = self.at
            state.board.outdate(key, self.at)


class AnnouncerAccountedFor(IssueEvent, frozen=True):
    """What hooks.on_attention did to the issue is recorded, so the next edit may be a person's."""

    def apply(self, state: State) -> None:
        state.jobs.announced_on.discard(self.key)
