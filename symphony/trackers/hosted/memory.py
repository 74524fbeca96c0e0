"""What polling has reported so far, so that a poll can report only news and what follows from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from symphony.issue import Blocker, Issue, Rules
from symphony.trackers.base import Update, same


@dataclass
class Reading:
    """What some requests have shown. Every key is an issue's id."""

    issues: dict[str, Issue] = field(default_factory=dict)
    gone: set[str] = field(default_factory=set)
    problems: dict[str, tuple[str, str]] = field(default_factory=dict)  # the issue's name, and what is wrong
    blockers: dict[str, Blocker] = field(default_factory=dict)  # how issues now look to those that they block
    stamps: dict[str, str] = field(default_factory=dict)  # the update times of rows that were seen but not kept
    shallow: set[str] = field(default_factory=set)  # issues whose blockers were remembered, not read
    server_time: float | None = None  # when the first request was answered
    cursor: str = ""  # the adapter's own place among the changes

    def unaccounted(self, ids: Collection[str]) -> list[str]:
        return sorted(id for id in ids if id not in self.issues and id not in self.gone and id not in self.problems)

    def unread(self, ids: Collection[str]) -> list[str]:
        """Those that are unaccounted for, or whose blockers were not read."""
        return sorted(self.shallow.intersection(ids).union(self.unaccounted(ids)))

    def with_rest_gone(self, ids: Collection[str]) -> Reading:
        """For a read by id, in which an id that was left out is gone. A record without an id could be any of them."""
        if "" not in self.problems:
            self.gone.update(self.unaccounted(ids))
        return self

    def merge(self, later: Reading) -> None:
        for id in (*later.gone, *later.problems):
            self.issues.pop(id, None)
        self.shallow = self.shallow.difference(later.issues, later.gone, later.problems) | later.shallow
        self.issues |= later.issues
        self.gone |= later.gone
        self.problems |= later.problems
        self.blockers |= later.blockers
        self.stamps |= later.stamps

    def update(self) -> Update:
        return Update(list(self.issues.values()), sorted(self.gone), dict(self.problems.values()))


class Memory:
    """What polling knows. Only `absorb` changes it, at the end of a poll, so a poll that fails leaves no trace."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self.issues: dict[str, Issue] = {}  # all that were reported since the last full poll
        self.problems: dict[str, tuple[str, str]] = {}
        self.server_time: float | None = None  # of the last poll that succeeded
        self.cursor = ""
        self._stamps: dict[str, str] = {}
        self._dependents: defaultdict[str, set[str]] = defaultdict(set)  # a blocker's id → active issues

    def is_active(self, id: str) -> bool:
        return id in self.issues and self._rules.is_active(self.issues[id].state)

    def is_new(self, id: str, updated_at: str | None) -> bool:
        return updated_at is None or updated_at > self._stamps.get(id, "")

    def differs(self, id: str, issue: Issue | None) -> bool:
        return not same(self.issues.get(id), issue)

    def dependents(self, ids: Collection[str]) -> set[str]:
        return {dependent for id in ids for dependent in self._dependents.get(id, ())}

    def awaited(self) -> dict[str, Blocker]:
        """The open blockers of active issues, by id."""
        waiting = (self.issues[id] for id in sorted(self.dependents(self._dependents)))
        return {one.id: one for issue in waiting for one in issue.blocked_by if one.id and not one.done}

    def blocked(self) -> set[str]:
        """The active issues that blockers hold back."""
        return {id for id in self.dependents(self._dependents) if self.issues[id].open_blockers}

    def freed(self, blockers: Mapping[str, Blocker]) -> set[str]:
        """The active issues whose last open blockers are done, going by these."""
        waiting = {id: self.issues[id].open_blockers for id in self.dependents(blockers)}
        return {
            id for id, held in waiting.items() if held and all(blockers.get(one.id or "", one).done for one in held)
        }

    def absorb(self, reading: Reading, *, full: bool, repeat: Collection[str] = ()) -> Update:
        """Takes in a poll, and returns its news. Issues in `repeat` count as news even if they are unchanged."""
        if full:
            self.issues, self.problems, self._stamps = {}, {}, {}
            self._dependents.clear()
        seen = dict(reading.issues)
        for id in self.dependents(reading.blockers).difference(seen, reading.gone) | reading.shallow:
            issue = seen.get(id) or self.issues[id]
            if issue.blocked_by:
                blockers = tuple(reading.blockers.get(blocker.id or "", blocker) for blocker in issue.blocked_by)
                seen[id] = replace(issue, blocked_by=blockers)
        news = {id: issue for id, issue in seen.items() if id in repeat or self.differs(id, issue)}
        for id in (*reading.gone, *news):
            self._forget(id)
        for id, issue in news.items():
            self.issues[id], self._stamps[id] = issue, issue.updated_at or ""
            for blocker in issue.blocked_by if self._rules.is_active(issue.state) else ():
                self._dependents[blocker.id or ""].add(id)
        for id, stamp in reading.stamps.items():
            self._stamps[id] = max(stamp, self._stamps.get(id, ""))
        for id in (*reading.gone, *reading.issues):
            self.problems.pop(id, None)
        self.problems |= reading.problems
        self.server_time, self.cursor = reading.server_time, reading.cursor
        return Update(list(news.values()), sorted(reading.gone), dict(self.problems.values()))

    def _forget(self, id: str) -> None:
        if issue := self.issues.pop(id, None):
            for key in {blocker.id or "" for blocker in issue.blocked_by}:
                self._dependents[key].discard(id)
                if not self._dependents[key]:
                    del self._dependents[key]
