"""What the routes chose for a run. The journal keeps it, and it holds no script and no secret."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from symphony.issue import Issue, normalized


class Traits(Struct, frozen=True, omit_defaults=True):
    """All that a route can ask of an issue."""

    labels: tuple[str, ...] = ()
    state: str = ""
    priority: int | None = None
    attempt: int = 0  # the failed runs so far

    @classmethod
    def of(cls, issue: Issue, attempt: int = 0) -> Traits:
        return cls(issue.labels, normalized(issue.state), issue.priority, attempt)


class Target(Struct, frozen=True, omit_defaults=True):
    """A repository and its base, as written. With no `url`, Symphony has no repository for the issue."""

    url: str | None = None
    base: str | None = None

    def __str__(self) -> str:
        return (self.url or "no repository") + (f" ({self.base})" if self.url and self.base else "")


class Needs(NamedTuple):
    """What must serve for a run to start. A hold binds the runs that need what it names."""

    agent: str
    setup: str
    repository: str


class Routing(Struct, frozen=True, omit_defaults=True):
    """Routes are edited and reordered, so this has what they were asked and what they answered, not their places."""

    traits: Traits
    agent: str  # its kind
    setup: str  # a hash of its model, effort and sandbox, and of which caps must be counted
    target: Target = Target()
    chosen_by: str = ""  # a hash of the conditions of the routes that set the target, if any did
    routes: tuple[str, ...] = ()  # in words

    @property
    def needs(self) -> Needs:
        return Needs(self.agent, f"{self.agent} {self.setup}", str(self.target))
