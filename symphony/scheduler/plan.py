"""What one decision comes to: entries to record, and effects that follow once they are on disk.

An effect is an event too: its `apply` notes that it is under way. `Daemon._perform` carries it out.
"""

from __future__ import annotations

from msgspec import field
from msgspec.structs import replace

from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.enums import JobKind
from symphony.scheduler.state import Attention, State
from symphony.scheduler.state.base import Event, IssueEvent
from symphony.scheduler.state.index import Assessment


class Launch(IssueEvent, frozen=True):
    """Starts a worker. A crash before it leaves a run with no sign of life, which is then ended as not started."""

    job: JobKind

    def apply(self, state: State) -> None:
        record = state.records.get(self.key)
        if self.job is JobKind.RUN and not (record and record.comment_cursor):  # earlier comments need no read
            state.comments.activity[self.key] = state.board.issues[self.key].activity
        if self.job is JobKind.RUN and state.shared:
            state.shared = replace(state.shared, spare=state.shared.spare - 1)


class Wake(IssueEvent, frozen=True):
    """Has the worker read its journal. A worker also does so unasked, so a crash only delays it."""

    stop: bool = False


class Kill(IssueEvent, frozen=True):
    """Ends a worker that is frozen, or the fork server that has not started it."""


class Read(Event, frozen=True):
    """Asks the tracker for these issues."""

    ids: dict[str, str]  # by key

    def apply(self, state: State) -> None:
        state.board.reading.update(self.ids)
        state.board.reads_under_way += 1


class SyncComments(IssueEvent, frozen=True):
    """Reads the issue's new comments, and perhaps posts its question. The marker makes that safe to repeat."""

    def apply(self, state: State) -> None:
        state.comments.activity[self.key] = state.board.issues[self.key].activity
        state.comments.syncing.add(self.key)


class Archive(IssueEvent, frozen=True):
    """Moves an ended issue's journal away. After a crash before it, the next daemon decides the same."""


class Announce(Event, frozen=True):
    """Calls a person. It is recorded first, so a crash can swallow an announcement but never repeat one."""

    attention: Attention

    def apply(self, state: State) -> None:
        if self.attention.key:
            state.index.stale.add(self.attention.key)


Effect = Launch | Wake | Kill | Read | SyncComments | Archive | Announce


class Plan(Event, frozen=True):
    """One decision. Apply it to the state, write the ledger's entries, then the issues', and perform the effects."""

    at: float
    ledger: list[LedgerEntry] = field(default_factory=list)
    entries: dict[str, list[IssueEntry]] = field(default_factory=dict)
    effects: list[Effect] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)  # what the scheduler itself has to remember
    assessments: dict[str, Assessment] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.ledger or self.entries or self.effects or self.events or self.assessments)

    def apply(self, state: State) -> None:
        for event in (*self.events, *self.effects):
            state.apply(event)
        for key, assessment in self.assessments.items():
            state.index.update(key, assessment)

    def record(self, key: str, entry: IssueEntry) -> None:
        self.entries.setdefault(key, []).append(entry.stamped(self.at))

    def record_ledger(self, entry: LedgerEntry) -> None:
        self.ledger.append(entry.stamped(self.at))

    def look_again(self, key: str, at: float) -> None:
        """For the issue that is being examined. The soonest of its times stands."""
        self.assessments[key].due_at = min(self.assessments[key].due_at, at)
