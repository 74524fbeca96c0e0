"""What one decision comes to: entries to record, and effects that follow once they are on disk."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.words import JobKind
from symphony.scheduler.state import Attention


class Launch(NamedTuple):
    """A crash before it leaves a run with no sign of life, which is then ended as not started."""

    key: str
    job: JobKind


class Wake(NamedTuple):
    """Has the worker read its journal. A worker also does so unasked, so a crash only delays it."""

    key: str
    stop: bool = False


class Kill(NamedTuple):
    key: str


class Read(NamedTuple):
    ids: dict[str, str]  # by key


class Listen(NamedTuple):
    """Reads the issue's new comments, and perhaps posts its question. The marker makes that safe to repeat."""

    key: str


class Archive(NamedTuple):
    """A crash before it leaves the folder where the next daemon finds it, and decides the same."""

    key: str


class Announce(NamedTuple):
    """Recorded first, so a crash can swallow an announcement but never repeat one."""

    attention: Attention


Effect = Launch | Wake | Kill | Read | Listen | Archive | Announce


@dataclass
class Plan:
    """The ledger's entries are written first, and an issue's only if they are on disk."""

    at: float
    ledger: list[LedgerEntry] = field(default_factory=list)
    entries: dict[str, list[IssueEntry]] = field(default_factory=dict)
    effects: list[Effect] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.ledger or self.entries or self.effects)

    def record(self, key: str, entry: IssueEntry) -> None:
        self.entries.setdefault(key, []).append(entry.stamped(self.at))

    def record_ledger(self, entry: LedgerEntry) -> None:
        self.ledger.append(entry.stamped(self.at))
