"""What follows from the facts. An event only marks issues as stale; `decide` says where each then stands."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from symphony.model.entries.base import EXTENSION
from symphony.model.enums import JobKind, StrEnum
from symphony.scheduler.state.base import Event, IssueEvent
from symphony.scheduler.state.timers import Timers

if TYPE_CHECKING:
    from symphony.scheduler.state import State

Rank = tuple[int, str, str]


class AttentionKind(StrEnum):
    """Why a person is needed."""

    QUESTION = "question"
    APPROVAL = "approval"
    CAP = "cap"
    FAILING = "failing"
    HOLD = "hold"
    TOKEN_REFUSED = "token_refused"
    DAMAGED = "damaged"
    LANDING = "landing"
    REVIEW = "review"  # is announced, but is no fault
    EXTENDED = EXTENSION


class Attention(NamedTuple):
    """Something that needs a person. It is announced once for each `id`."""

    id: str
    kind: AttentionKind
    reason: str
    key: str | None = None


@dataclass(slots=True)
class Assessment:
    """Where one issue stands. Each examination makes a new one, so nothing here is ever taken back by hand."""

    is_live: bool = False
    has_slot: bool = False
    rank: Rank | None = None  # if it is ready to run
    awaits_reply: bool = False
    is_landing: bool = False
    chore: JobKind | None = None
    attention: Sequence[Attention] = ()
    due_at: float = math.inf  # when to examine it again, if nothing happens


@dataclass
class Index:
    """The issues by where they stand, so that a step costs what changed."""

    stale: set[str] = field(default_factory=set)
    revision: int = 0  # grows whenever the reason why some issue waits may have changed
    no_slot_at: int | None = None  # the revision at which no issue in the queue could have a slot
    running: set[str] = field(default_factory=set)
    ready: dict[str, Rank] = field(default_factory=dict)
    awaiting_reply: set[str] = field(default_factory=set)
    landing: set[str] = field(default_factory=set)
    chores: dict[str, JobKind] = field(default_factory=dict)
    attention: dict[str, Sequence[Attention]] = field(default_factory=dict)
    timers: Timers = field(default_factory=Timers)
    _queue: list[tuple[Rank, str]] = field(default_factory=list)

    def queue(self) -> Iterator[str]:
        """The ready issues, in the order of dispatch."""
        return (key for _, key in self._queue)

    def update(self, key: str, assessment: Assessment) -> None:
        self.stale.discard(key)
        if not (assessment.is_live and assessment.has_slot and key in self.running):
            self.revision += 1
        (self.running.add if assessment.has_slot else self.running.discard)(key)
        (self.awaiting_reply.add if assessment.awaits_reply else self.awaiting_reply.discard)(key)
        (self.landing.add if assessment.is_landing else self.landing.discard)(key)
        self._enqueue(key, assessment.rank)
        self.timers.set(key, assessment.due_at)
        self.chores.pop(key, None)
        if assessment.chore:
            self.chores[key] = assessment.chore
        if assessment.attention:
            self.attention[key] = assessment.attention
        else:
            self.attention.pop(key, None)

    def _enqueue(self, key: str, rank: Rank | None) -> None:
        if before := self.ready.pop(key, None):
            del self._queue[bisect.bisect_left(self._queue, (before, key))]
        if rank:
            self.ready[key] = rank
            bisect.insort(self._queue, (rank, key))


class QueueTried(Event, frozen=True):
    """Dispatch has been through the queue, and has read ahead."""

    no_slot_at: int | None

    def apply(self, state: State) -> None:
        state.index.no_slot_at, state.board.read_ahead = self.no_slot_at, 0


class PutOff(IssueEvent, frozen=True):
    """What was decided for the issue could not be done, and is decided again then."""

    until: float

    def apply(self, state: State) -> None:
        index = state.index
        index.stale.discard(self.key)
        index._enqueue(self.key, None)
        index.timers.set(self.key, min(self.until, index.timers.get(self.key)))
