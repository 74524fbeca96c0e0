"""What one decision comes to: entries to record, and effects that follow once they are on disk."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from symphony.issue import Issue
from symphony.journal.reader import Entry, entry
from symphony.scheduler.state import Attention

RUN, SWEEP, REMOVE = "run", "sweep", "remove"


class Launch(NamedTuple):
    """A crash before it leaves a run with no sign of life, which is then ended as not started."""

    key: str
    job: str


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
    ledger: list[Entry] = field(default_factory=list)
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    effects: list[Effect] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.ledger or self.entries or self.effects)

    def record(self, key: str, type: str, /, **fields: object) -> None:
        self.entries.setdefault(key, []).append(entry(type, self.at, **fields))

    def record_ledger(self, type: str, /, **fields: object) -> None:
        self.ledger.append(entry(type, self.at, **fields))


def description(issue: Issue) -> dict[str, object]:
    """The fields of a `described` entry: enough to name the issue while the tracker is away."""
    return {
        "id": issue.id,
        "identifier": issue.identifier,
        "title": issue.title[:300],
        "url": issue.url,
        "state": issue.state,
    }
