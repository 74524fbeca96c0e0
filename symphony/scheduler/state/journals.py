"""What the journals say."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from symphony.model import usage
from symphony.model.caps import Amounts, Unit
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.entries.landing import IssueMoved
from symphony.model.entries.ledger import CostTransferred, DispatchPaused, DispatchResumed, Held
from symphony.model.entries.runs import StopRequested
from symphony.model.entries.turns import Progressed, TrackerWrite, TurnEnded
from symphony.model.enums import Phase
from symphony.model.ledger import Ledger
from symphony.model.record import Record
from symphony.scheduler.state.base import Event, IssueEvent
from symphony.scheduler.state.writes import AgentWrites

if TYPE_CHECKING:
    from symphony.scheduler.state import State


@dataclass
class Journals:
    """The daemon's own journal and those of the live issues, folded."""

    ledger: Ledger = field(default_factory=Ledger)
    records: dict[str, Record] = field(default_factory=dict)
    damaged: dict[str, str] = field(default_factory=dict)
    answered_at: float = 0  # when the model last began to answer a run
    writes: AgentWrites = field(default_factory=AgentWrites)
    # The spending that records have and the ledger lacks, by day and unit: of all issues, and of each.
    _untransferred: Counter[tuple[str, Unit]] = field(default_factory=Counter)
    _shares: dict[str, dict[tuple[str, Unit], int]] = field(default_factory=dict)

    def is_in_ledger(self, key: str) -> bool:
        """Whether the ledger already has the usage that the issue's record still shows."""
        return self.ledger.receipts.get(key) == self.records[key].transfers + 1

    def accounts(self) -> list[Ledger | Record]:
        """Between them, they have all usage once."""
        return [self.ledger, *(item for key, item in self.records.items() if item.usage and not self.is_in_ledger(key))]

    def spent_on(self, day: str) -> Amounts:
        transferred = usage.amounts(self.ledger.usage.get(day))
        return {unit: amount + self._untransferred[day, unit] for unit, amount in transferred.items()}

    def _recount(self, key: str) -> None:
        self._untransferred.subtract(self._shares.pop(key, None))
        if key in self.records and not self.is_in_ledger(key):
            days = self.records[key].usage.items()
            self._shares[key] = {(day, unit): n for day, counts in days for unit, n in usage.amounts(counts).items()}
            self._untransferred.update(self._shares[key])


class JournalRead(IssueEvent, frozen=True):
    """An issue's journal has these new entries, whoever wrote them."""

    entries: Sequence[IssueEntry]
    at: float

    def apply(self, state: State) -> None:
        journals, key = state.journals, self.key
        record = journals.records.setdefault(key, Record())
        was_live, had_work = record.is_live, record.may_have_unmerged_work
        record.fold(self.entries)
        journals._recount(key)
        for entry in self.entries:
            if isinstance(entry, TrackerWrite):
                journals.writes.add(key, entry)
            elif isinstance(entry, Progressed):
                journals.answered_at = max(journals.answered_at, entry.at)
        if state.config.has_repository and had_work != record.may_have_unmerged_work:
            state.index.stale.update(state.board.blocked_by(record.id))
        has_ended = record.phase is Phase.ENDED or (was_live and not record.is_live)
        was_moved = state.board.polled and any(isinstance(entry, IssueMoved) for entry in self.entries)
        if (has_ended or was_moved) and key.startswith(state.config.prefix):
            state.board.outdate(key, self.at)
        elif key in state.index.running and any(isinstance(entry, TurnEnded | StopRequested) for entry in self.entries):
            state.board.read_ahead += 1


class LedgerRead(Event, frozen=True):
    """The daemon's own journal has these new entries, or with `from_start`, these alone."""

    entries: Sequence[LedgerEntry]
    from_start: bool = False

    def apply(self, state: State) -> None:
        state.journals.ledger = (Ledger() if self.from_start else state.ledger).fold(self.entries)
        for entry in self.entries:
            if isinstance(entry, CostTransferred):
                state.journals._recount(entry.key)
        state.index.revision += 1
        if any(isinstance(entry, DispatchPaused | DispatchResumed | Held) for entry in self.entries):
            state.index.stale |= state.index.running


class JournalDamaged(IssueEvent, frozen=True):
    """An issue's journal cannot be read."""

    problem: str

    def apply(self, state: State) -> None:
        state.journals.damaged[self.key] = self.problem


class JournalRemoved(IssueEvent, frozen=True):
    """An issue's journal was archived or deleted, so all about the issue is forgotten."""

    def apply(self, state: State) -> None:
        comments = state.comments
        for table in (state.records, state.jobs.last, comments.activity, comments.read_after, comments.post_after):
            table.pop(self.key, None)
        state.jobs.announced_at.pop(self.key, None)
        state.journals._recount(self.key)
        state.index.landing.discard(self.key)
        state.board.gone.discard(self.key)
        state.board.drop(self.key)
