"""Keeps the facts about one repository up to date: from its remote, and from its forge."""

from __future__ import annotations

import functools
import logging
import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from symphony.daemon import logs
from symphony.daemon.landing.failures import PASSING_TRIES
from symphony.daemon.landing.performer import Performer
from symphony.daemon.landing.positions import Subject, survey
from symphony.daemon.landing.verifier import Verifier
from symphony.daemon.logs import log
from symphony.daemon.poller import describe
from symphony.errors import RateLimited
from symphony.forges.base import Forge, News
from symphony.forges.registry import open_forge
from symphony.forges.repository import Repository
from symphony.landing.changes import position_of
from symphony.landing.facts import Case, Facts, Interest, Position
from symphony.loop import Loop
from symphony.model.change import Protection
from symphony.times import backoff_s
from symphony.trackers.base import Tracker
from symphony.workspaces.git.mirror import Tips

PROTECTION_S = 120.0
TIDY_S = 600.0
NEW_PULLS_AT_ONCE = 4  # so that after a start the most urgent change need not wait until all have been read
LONGEST_RETRY_S = 60.0


@dataclass
class Pace:
    """When a recurring piece of work is due. One thread does it at a time."""

    began_at: float = -math.inf
    not_before: float = -math.inf
    is_wanted: bool = True
    is_under_way: bool = False
    failures: int = 0
    problem: str | None = None

    def due(self, interval_s: float) -> float:
        regular = -math.inf if self.is_wanted else self.began_at + interval_s
        return math.inf if self.is_under_way else max(regular, self.not_before)

    def begin(self, now: float) -> None:
        self.began_at, self.is_wanted, self.is_under_way = now, False, True

    def end(self, what: str, error: Exception | None) -> None:
        self.is_under_way = False
        if error is None:
            self.failures, self.problem = 0, None
            return
        self.failures, self.is_wanted, text = self.failures + 1, True, logs.without_secrets(describe(error))
        wait_s = error.wait_s if isinstance(error, RateLimited) else backoff_s(self.failures, 1, LONGEST_RETRY_S)
        self.not_before = time.monotonic() + wait_s
        if self.failures == 1:
            log(logging.WARNING, f"{what} failed, retrying: {text}")
        if self.failures > PASSING_TRIES:
            self.problem = self.problem or text


class Watcher:
    """Polls one repository's remote and forge. With no change waiting, it asks the remote once and the forge never."""

    def __init__(self, name: str, verifier: Verifier, loop: Loop) -> None:
        self.facts, self.verifier, self._loop = Facts(name, began_at=time.time()), verifier, loop
        self.forge: Forge | None = None
        self._forge_settings: object = None
        self._remote, self._forge, self._chores = Pace(), Pace(), Pace()
        self._cases: dict[str, tuple[Case, Repository]] = {}  # the open changes that have a head or a pull request
        self._numbers: set[int] = set()
        self._polled: set[int] = set()
        self._awaited: set[str] = set()
        self._failed: Collection[int | str] = ()
        self._protection_at = self._tidied_at = -math.inf

    @property
    def has_changes(self) -> bool:
        return bool(self._cases)

    def use(self, repository: Repository, workflow_path: str) -> None:
        self._repository, self._workflow_path = repository, workflow_path
        location, reviewers = settings = repository.location, repository.settings.reviewers
        if settings != self._forge_settings:  # a new adapter reads every pull request again
            self._forge_settings = settings
            self.forge = open_forge(location, reviewers) if location else None
            self.facts.forge = self.forge.scope if self.forge else None
            self.facts.merge_lasts_s = self.forge.merge_lasts_s if self.forge else 0
            self.facts.pulls, self.facts.protection, self._polled = {}, None, set()
        self.facts.positions = {}  # what is guarded depends on the settings
        self._remote.not_before = self._forge.not_before = self._protection_at = -math.inf
        self.refresh()

    def performer(self, tracker: Tracker) -> Performer:
        return Performer(self._repository, self.forge, tracker, self.verifier)

    def refresh(self) -> None:
        self._remote.is_wanted = self._forge.is_wanted = True

    def follow(
        self, examined: Collection[str], cases: Sequence[tuple[Case, Repository]], interests: Mapping[str, Interest]
    ) -> None:
        """`cases` are those of the examined changes that are this repository's. What is new is read at once."""
        facts = self.facts
        facts.follow(examined, interests)
        for key in examined:
            self._cases.pop(key, None)
        for case, repository in cases:
            if case.key in interests and (case.change.head or interests[case.key].pull_request):
                self._cases[case.key] = case, repository
                self._remote.is_wanted |= self._lacks_position(case)
        numbers, awaited = facts.numbers, facts.awaited
        self._forge.is_wanted |= bool(numbers - self._polled or awaited - self._awaited - facts.checks.keys())
        self._numbers, self._awaited = numbers, awaited

    def tick(self, now: float, interval_s: float) -> float:
        """Starts what is due, and returns when the next thing is."""
        duties: list[tuple[Pace, float, Callable[[], None]]] = []
        if self._cases or self.facts.base is None:
            duties.append((self._remote, interval_s, self._look))
        if self.forge and self._numbers:
            duties.append((self._forge, max(interval_s, self.forge.allowance.pause_s()), self._poll))
        if self.facts.base:
            duties.append((self._chores, interval_s, self._tend))
        for pace, every_s, start in duties:
            if now >= pace.due(every_s):
                pace.begin(now)
                start()
        return min((pace.due(every_s) for pace, every_s, _ in duties), default=math.inf)

    def _look(self) -> None:
        facts, repository, base = self.facts, self._repository, self.facts.base
        subjects = {
            key: self._subject(*self._cases[key]) for key in self._by_urgency() if self._cases[key][0].change.head
        }

        def finish(found: tuple[Tips, dict[str, Position]] | Exception) -> None:
            self._end(self._remote, "fetch", found)
            if isinstance(found, Exception):
                return
            tips, positions = found
            if facts.base != base or repository is not self._repository:  # a step has brought something newer
                self._remote.is_wanted = True
            elif (tips.base, tips.base_name, positions) != (base, facts.base_name, facts.positions):
                if tips.base_name != facts.base_name:
                    facts.outdate_all()
                facts.base_name = tips.base_name
                facts.see_positions(positions)
                facts.move_base(tips.base, time.time())
                self._remote.is_wanted = any(self._lacks_position(case) for case, _ in self._cases.values())

        self._loop.in_thread(lambda: survey(repository.mirror, subjects), finish)

    def _lacks_position(self, case: Case) -> bool:
        return bool(case.change.head) and position_of(case, self.facts) is None

    def _subject(self, case: Case, repository: Repository) -> Subject:
        guarded = functools.partial(repository.guarded, workflow_path=self._workflow_path)
        known, is_auto = self.facts.positions.get(case.key), case.policy.merge == "auto"
        return Subject(case.submission.branch, case.change.head or "", known, guarded if is_auto else None)

    def _by_urgency(self) -> list[str]:
        return sorted(self._cases, key=lambda key: _urgency(self._cases[key][0]))

    def _poll(self) -> None:
        forge, repository, unpolled = self.forge, self._repository, self._numbers - self._polled
        ordered = (self.facts.interests[key].pull_request for key in self._by_urgency()) if unpolled else ()
        new = [number for number in ordered if number in unpolled]
        self._polled = numbers = self._numbers.difference(new[NEW_PULLS_AT_ONCE:])
        self._forge.is_wanted = is_partial = len(new) > NEW_PULLS_AT_ONCE
        awaited = self._awaited - self.facts.checks.keys() if is_partial else self._awaited
        began, assumed = time.monotonic(), self.facts.protection
        assert forge

        def ask() -> tuple[News, Protection]:
            known = assumed if began < self._protection_at + PROTECTION_S else None
            protection = known or forge.protection(repository.mirror.base_name)
            return forge.poll(numbers, awaited), protection  # the poll comes last, since it tells its news once

        def finish(found: tuple[News, Protection] | Exception) -> None:
            self._end(self._forge, "forge poll", found)
            if not isinstance(found, Exception) and forge is self.forge:
                self._protection_at = self._protection_at if found[1] is assumed else began
                self._take(*found)

        self._loop.in_thread(ask, finish)

    def _take(self, news: News, protection: Protection) -> None:
        facts = self.facts
        facts.see_forge(news.pull_requests, news.checks)
        # One failure is no news. The words of the first stay, since those of the next may differ.
        unreadable = {
            name: facts.unreadable.get(name, why) for name, why in news.problems.items() if name in self._failed
        }
        self._failed = news.problems.keys()
        if (unreadable, protection) != (facts.unreadable, facts.protection):
            facts.unreadable, facts.protection = unreadable, protection
            facts.outdate_all()

    def _end(self, pace: Pace, what: str, result: object) -> None:
        pace.end(what, result if isinstance(result, Exception) else None)
        if (problem := self._remote.problem or self._forge.problem) != self.facts.problem:
            self.facts.problem = problem
            self.facts.outdate_all()

    def _tend(self) -> None:
        repository, base, is_untidy = self._repository, self.facts.base, time.monotonic() > self._tidied_at + TIDY_S
        assert base
        if is_untidy:
            self._tidied_at = time.monotonic()

        def tend() -> None:
            repository.keep_spares(base)
            if is_untidy:
                repository.mirror.tidy()

        self._loop.in_thread(tend, lambda error: self._chores.end("upkeep of the mirror", error))


def _urgency(case: Case) -> tuple[float, bool, float]:
    change = case.change
    return change.queued_at or math.inf, change.waits_for_person and not change.is_approved, change.handed_in_at
