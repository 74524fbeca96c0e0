"""What decisions about changes rest on. The journal's part lasts, and the rest is read again after a restart."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from symphony.issue import Issue, Rules
from symphony.model.change import Check, Protection, PullRequest
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.landing import HeadVerified
from symphony.model.entries.submissions import Submitted
from symphony.model.progress import Change, Size, Verification
from symphony.model.record import Record
from symphony.workflow.settings import RepositorySettings


@dataclass(frozen=True)
class Case:
    """One issue that has a change, with the settings that hold for it."""

    key: str
    record: Record
    change: Change
    policy: RepositorySettings
    rules: Rules
    issue: Issue | None  # None until the tracker has answered, and for one that is gone
    is_fresh: bool = True  # it has been read since Symphony or its agent could last have changed it
    is_gone: bool = False

    @property
    def submission(self) -> Submitted:
        assert self.change.submission
        return self.change.submission


@dataclass(frozen=True)
class Position:
    """How a change's head stands to the base, as git in the mirror has it."""

    head: str
    base: str
    tip: str | None  # of its branch on the remote
    has_landed: bool = False
    is_behind: bool = False
    conflicts: tuple[str, ...] = ()
    guarded: Mapping[str, str] | None = field(default_factory=dict)  # None if not looked for, as `merge` was not auto
    tip_only_merges_base: bool = False  # these two for a tip that is not the head
    tip_size: Size | None = None
    problem: str | None = None  # why git cannot tell


@dataclass(frozen=True)
class Trial:
    """These heads were put on the base in order, and `command` was run on the result. With none, on the base alone."""

    base: str
    heads: tuple[str, ...]
    commits: tuple[str, ...]  # for each head, the one that holds it and all before it
    command: str | None
    result: Verification
    is_inferred: bool = False  # from a larger batch that failed, whose first part has landed


@dataclass(frozen=True)
class StepResult:
    """What a step has done, and what it has seen on the way."""

    entries: Mapping[str, Sequence[IssueEntry]] = field(default_factory=dict)  # by issue key
    pull: PullRequest | None = None
    checks: Mapping[str, tuple[Check, ...]] = field(default_factory=dict)
    logs: Mapping[str, str] = field(default_factory=dict)
    reruns: Mapping[str, bool] = field(default_factory=dict)  # whether each has started, by the failed run's id
    trial: Trial | None = None
    base: str | None = None


class Interest(NamedTuple):
    """What one open change rested on when it was last examined."""

    pull_request: int | None
    head: str | None
    awaited: tuple[str, ...]  # the commits whose checks every poll must read


@dataclass
class Facts:
    """What has been seen of one repository, and for which changes some of that is news."""

    name: str
    forge: str | None = None  # its scope
    base_name: str = ""
    began_at: float = 0  # when this daemon began to watch it
    merge_lasts_s: float = 0  # as its forge has it
    base: str | None = None
    base_at: float = 0  # when it was first seen there
    positions: dict[str, Position] = field(default_factory=dict)  # by issue key
    protection: Protection | None = None
    pulls: dict[int, PullRequest] = field(default_factory=dict)
    checks: dict[str, tuple[Check, ...]] = field(default_factory=dict)  # by commit
    logs: dict[str, str] = field(default_factory=dict)  # by the check's id
    rerun_at: dict[str, float] = field(default_factory=dict)  # likewise. 0 where the forge would not
    unreadable: Mapping[int | str, str] = field(default_factory=dict)  # pull requests and commits, and why
    trials: list[Trial] = field(default_factory=list)
    problem: str | None = None  # why the remote or the forge has not been heard from
    interests: dict[str, Interest] = field(default_factory=dict)  # by issue key
    stale: set[str] = field(default_factory=set)  # the keys of the changes that have to be examined again

    @property
    def numbers(self) -> set[int]:
        return {interest.pull_request for interest in self.interests.values() if interest.pull_request}

    @property
    def awaited(self) -> set[str]:
        return {commit for interest in self.interests.values() for commit in interest.awaited}

    def outdate_all(self) -> None:
        self.stale.update(self.interests)

    def see_positions(self, positions: dict[str, Position]) -> None:
        self.stale.update(key for key, position in positions.items() if self.positions.get(key) != position)
        self.positions = positions

    def see_forge(self, pulls: Iterable[PullRequest], checks: Mapping[str, tuple[Check, ...]]) -> None:
        new_pulls = {pull.number: pull for pull in pulls if self.pulls.get(pull.number) != pull}
        new_checks = {commit: found for commit, found in checks.items() if self.checks.get(commit) != found}
        self.pulls |= new_pulls
        self.checks |= new_checks
        for key, (number, head, awaited) in self.interests.items() if new_pulls or new_checks else ():
            if number in new_pulls or not new_checks.keys().isdisjoint((head, *awaited)):
                self.stale.add(key)

    def move_base(self, base: str, now: float) -> None:
        """What was tried on another base proves nothing, unless that very trial is what has landed."""
        if base == self.base:
            return
        self.outdate_all()
        trials, self.trials, self.base, self.base_at = self.trials, [], base, now
        if landed := next((trial for trial in trials if trial.result.passed and trial.commits[-1:] == (base,)), None):
            count = len(landed.heads)
            self.trials = [
                replace(trial, base=base, heads=trial.heads[count:], commits=(), is_inferred=True)
                for trial in trials
                if trial.heads[:count] == landed.heads and trial.command == landed.command
                if not (trial.result.passed and trial.heads[count:])  # its commits are not on the new base
            ]

    def learn(self, outcome: StepResult, now: float) -> None:
        self.see_forge([outcome.pull] if outcome.pull else [], outcome.checks)
        self.logs |= outcome.logs
        self.rerun_at |= {name: now if has_started else 0 for name, has_started in outcome.reruns.items()}
        if outcome.trial and outcome.trial.base == self.base:
            self.trials.append(outcome.trial)
        if outcome.base:
            self.move_base(outcome.base, now)

    def note(self, entry: IssueEntry) -> None:
        """Once a head has been blamed, another try at it starts afresh."""
        if isinstance(entry, HeadVerified) and not entry.passed:
            self.trials = [trial for trial in self.trials if entry.head not in trial.heads]

    def follow(self, examined: Collection[str], interests: Mapping[str, Interest]) -> None:
        """After a decision. What no change rests on is no longer read, and so is forgotten."""
        self.stale.difference_update(examined)
        for key in examined:
            self.interests.pop(key, None)
        self.interests |= interests
        heads = {key: interest.head for key, interest in self.interests.items() if interest.head}
        numbers, commits = self.numbers, {*self.awaited, *heads.values()}
        self.positions = {key: position for key, position in self.positions.items() if key in heads}
        self.pulls = {number: pull for number, pull in self.pulls.items() if number in numbers}
        self.checks = {commit: checks for commit, checks in self.checks.items() if commit in commits}
        shown = {check.id for checks in self.checks.values() for check in checks}
        self.logs = {name: log for name, log in self.logs.items() if name in shown}
        self.rerun_at = {name: at for name, at in self.rerun_at.items() if name in shown}
