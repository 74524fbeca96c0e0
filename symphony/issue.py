"""An issue as every package sees it, whichever tracker it came from."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

# The parts of an issue whose change is an edit. Its text is its title and its description.
PARTS = TEXT, STATE, LABELS, PRIORITY, ASSIGNEE = "text", "state", "labels", "priority", "assignee"


def normalized(name: str) -> str:
    """The form in which states and labels are compared. Any run of white space, no-break included, is one space."""
    return " ".join(name.split()).lower()


def short_hash(*parts: object, length: int = 8) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:length]


@dataclass(frozen=True, slots=True)
class Blocker:
    """An issue that another has to wait for."""

    id: str | None
    identifier: str | None
    state: str | None
    done: bool = False  # a blocker of unknown state is not done


@dataclass(frozen=True, slots=True)
class Issue:
    """Times are UTC in the form 2026-01-31T12:00:00.000Z, so that they sort as text."""

    id: str
    identifier: str
    title: str
    state: str
    description: str | None = None
    priority: int | None = None
    branch_name: str | None = None
    url: str | None = None
    labels: tuple[str, ...] = ()  # normalized
    blocked_by: tuple[Blocker, ...] = ()
    created_at: str | None = None
    updated_at: str | None = None
    assignee_id: str | None = None
    native_ref: Mapping[str, Any] | None = None
    # Why the tracker rules the issue out (a stranger wrote it, it is someone else's), with what would change that.
    refusal: str | None = None
    # Whether open blockers hold the issue back in its present state.
    gated: bool = True
    # Changes whenever a comment is added. None means that the comments must be read to know.
    activity: str | None = field(default=None, compare=False)

    @property
    def open_blockers(self) -> list[Blocker]:
        return [blocker for blocker in self.blocked_by if not blocker.done] if self.gated else []

    @property
    def fingerprint(self) -> str:
        """Differs after an edit that matters to the work. Timestamps move for too many other reasons."""
        edited = self.title, self.description, self.state, sorted(self.labels), self.priority, self.assignee_id
        return short_hash(*edited, length=16)

    @property
    def part_hashes(self) -> dict[str, str]:
        values = (self.title, self.description), self.state, sorted(self.labels), self.priority, self.assignee_id
        return {part: short_hash(value) for part, value in zip(PARTS, values, strict=True)}

    @property
    def rank(self) -> tuple[int, str, str]:
        """The dispatch order: priorities 1 to 4, then the oldest, then the identifier."""
        priority = self.priority if self.priority is not None and 1 <= self.priority <= 4 else 5
        return priority, self.created_at or "~", self.identifier


@dataclass(frozen=True, slots=True)
class Comment:
    """A comment on an issue."""

    id: str
    body: str
    author: str | None
    created_at: str
    trusted: bool  # written by a person who may direct an agent: no stranger, integration or notice of ours
    is_signed: bool = field(default=False, compare=False)  # by Symphony or its agent, on a hosted tracker


@dataclass(frozen=True, slots=True)
class Rules:
    """Which issues a workflow wants worked on. All names are normalized."""

    active_states: frozenset[str]
    terminal_states: frozenset[str]
    required_labels: frozenset[str] = frozenset()
    exclude_labels: frozenset[str] = frozenset()

    def is_terminal(self, state: str | None) -> bool:
        return state is not None and normalized(state) in self.terminal_states

    def is_active(self, state: str) -> bool:
        name = normalized(state)
        return name in self.active_states and name not in self.terminal_states

    def objection(self, issue: Issue) -> str | None:
        """Why no agent may start or go on with the issue. Blockers only delay a start, so they are not here."""
        if not self.is_active(issue.state):
            return f"its state, {issue.state}, is {'terminal' if self.is_terminal(issue.state) else 'not active'}"
        return self.label_objection(issue.labels) or issue.refusal

    def label_objection(self, labels: Collection[str]) -> str | None:
        if self.required_labels and (missing := self.required_labels.difference(labels)):
            return f"it lacks the required label {', '.join(sorted(missing))}"
        if self.exclude_labels and (barred := self.exclude_labels.intersection(labels)):
            return f"it has the excluded label {', '.join(sorted(barred))}"
        return None
