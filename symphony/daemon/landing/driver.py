"""Joins landing's reducer to the journals, the tracker and the repositories: it decides, records and acts."""

from __future__ import annotations

import functools
import logging
import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence

from symphony.daemon import logs
from symphony.daemon.configuration import Configuration
from symphony.daemon.landing import issues
from symphony.daemon.landing.failures import failure_of
from symphony.daemon.landing.verifier import Verifier
from symphony.daemon.landing.watcher import Watcher
from symphony.daemon.logs import log
from symphony.daemon.spawner import Spawner
from symphony.daemon.store import RETRY_S, Store
from symphony.forges.repository import Repository
from symphony.journal import fifo, transcript
from symphony.landing import reducer
from symphony.landing.facts import Case, StepResult
from symphony.landing.step_attempts import Failure, StepAttempts
from symphony.landing.steps import Link, Merge, Move, Step, Verify
from symphony.loop import Loop
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.landing import MergeAsked, SentBack
from symphony.scheduler.state import Mode, State
from symphony.scheduler.state.conditions import Trouble, TroubleChecked
from symphony.worker.process.log import fields_of
from symphony.workspaces.git.mirror import mirror_name

STEPS_AT_ONCE = 6  # of each kind
EXAMINE_ALL_S = 30.0  # for what the clock alone makes due


class Landing:
    """Takes every change from its hand-in to its merge."""

    def __init__(self, state: State, store: Store, loop: Loop, spawner: Spawner) -> None:
        self._state, self._store, self._loop, self._spawner = state, store, loop, spawner
        self._configuration: Configuration | None = None
        self._watchers: dict[object, Watcher] = {}
        self._earlier: dict[object, Watcher] = {}  # those of the last configuration
        self._attempts = StepAttempts()
        self._examined: set[str] = set()  # the keys of all changes that the last decisions knew of
        self._stale: set[str] = set()  # those that the next one examines, with or without news from a repository
        self._decide_at = self._examine_all_at = 0.0

    def touch(self, keys: Collection[str]) -> None:
        """Something has happened to these issues."""
        for key in keys:
            if key in self._state.index.landing or key in self._examined:
                self._stale.add(key)
                self._decide_at = 0

    def tick(self, configuration: Configuration) -> float:
        """Returns the monotonic time of the next tick, unless something happens sooner."""
        state = self._state
        if state.mode is not Mode.SERVING:
            return math.inf
        if configuration is not self._configuration:
            self._configure(configuration)
        revision = state.index.revision
        has_news = any(watcher.facts.stale for watcher in self._watchers.values())
        if state.board.polled and (has_news or time.monotonic() >= self._decide_at):
            self._decide(configuration)
        interval_s = configuration.settings.polling.interval_ms / 1000
        dues = [watcher.tick(time.monotonic(), interval_s) for watcher in self._watchers.values()]
        problems = (watcher.facts.problem for watcher in self._watchers.values() if watcher.has_changes)
        state.apply(TroubleChecked(Trouble.REPOSITORY, " ".join(filter(None, problems)) or None))
        is_news = state.index.stale or state.index.revision != revision
        return 0 if is_news else min([self._decide_at if state.board.polled else math.inf, *dues])

    def refresh(self) -> None:
        for watcher in self._watchers.values():
            watcher.refresh()

    def stop(self) -> None:
        """Nobody would read the result of a `verify` job."""
        for watcher in self._watchers.values():
            watcher.verifier.stop()

    def _configure(self, configuration: Configuration) -> None:
        self._configuration, self._attempts.failures = configuration, {}
        self._earlier, self._watchers = self._watchers, {}
        for repository in configuration.repositories:
            self._watch(repository, configuration)
        self._decide_at = self._examine_all_at = 0

    def _watch(self, repository: Repository, configuration: Configuration) -> None:
        if (place := _place_of(repository)) not in self._watchers:
            verifier, earlier = Verifier(self._store.folder, self._spawner), self._earlier.get(place)
            self._watchers[place] = earlier or Watcher(str(place), verifier, self._loop)
            self._watchers[place].use(repository, configuration.workflow.path)

    def _queue_of(self, repository: Repository) -> object:
        """One route may name the base that another has by default. Nothing lands before that default is known."""
        name, _ = place = _place_of(repository)
        named = name, self._watchers[place].facts.base_name
        return named if named in self._watchers else place

    def _take_stale(self) -> set[str]:
        """So that a decision costs what has changed, and not all that waits."""
        landing, keys, self._stale = self._state.index.landing, self._stale, set()
        keys.update(*(watcher.facts.stale for watcher in self._watchers.values()))
        if time.monotonic() >= self._examine_all_at:
            keys |= landing | self._examined
            self._examine_all_at = time.monotonic() + EXAMINE_ALL_S
        self._examined -= keys
        self._examined |= keys & landing
        return keys

    def _decide(self, configuration: Configuration) -> None:
        state, now, keys = self._state, time.time(), self._take_stale()
        self._decide_at = self._examine_all_at
        groups: dict[object, list[tuple[Case, Repository | None]]] = defaultdict(list)
        for key in sorted(keys & state.index.landing):
            record = state.records[key]
            if record.change and key.startswith(state.config.prefix):
                if repository := configuration.repository_of(record):
                    self._watch(repository, configuration)  # two routes may make a place that neither makes alone
                is_gone, is_fresh = state.is_gone(key), key not in state.board.unread
                policy = configuration.policy_of(record, issue := state.board.issues.get(key))
                case = Case(key, record, record.change, policy, state.config.rules, issue, is_fresh, is_gone)
                groups[repository and self._queue_of(repository)].append((case, repository))
        for place in {*groups, *self._watchers}:
            watcher, cases = self._watchers.get(place), [case for case, _ in groups[place]]
            plan = reducer.decide(cases, watcher.facts if watcher else None, self._attempts, now)
            self._decide_at = min(self._decide_at, time.monotonic() + plan.until - now)
            self._stale |= plan.unsettled
            for step in plan.steps.values():
                self._start(step, configuration, watcher)
            for key, entries in plan.entries.items():
                self._record(key, entries, watcher)
            if watcher:
                watcher.follow(keys, [(case, each) for case, each in groups[place] if each], plan.interests)
        self._attempts.keep({*state.index.landing, *(watcher.facts.name for watcher in self._watchers.values())})
        self._decide_at = min(self._decide_at, time.monotonic() + self._attempts.next_retry(now) - now)

    def _record(self, key: str, entries: Sequence[IssueEntry], watcher: Watcher | None) -> bool:
        self._stale.add(key)
        if key not in self._state.records or not self._store.append(key, list(entries)):
            self._decide_at = min(self._decide_at, time.monotonic() + RETRY_S)
            return False
        files = self._store.folder.issue(key)
        for entry in entries:
            if watcher:
                watcher.facts.note(entry)
            if isinstance(entry, SentBack):
                transcript.append(files.transcript, "operator", entry.text)
                fifo.ring(files.doorbell, b"\n")
        self._decide_at = 0
        return True

    def _start(self, step: Step, configuration: Configuration, watcher: Watcher | None) -> None:
        if sum(type(other) is type(step) for other in self._attempts.under_way.values()) >= STEPS_AT_ONCE:
            return
        if isinstance(step, Merge) and not self._record(step.key, [MergeAsked()], watcher):
            return
        record = self._state.records.get(key := step.front if isinstance(step, Verify) else step.key)
        issue = self._state.board.issues.get(key) or (record.as_issue() if record else None)
        if isinstance(step, Link | Move):
            assert issue
            forge = watcher.forge if watcher else None
            work = functools.partial(issues.perform, step, issue, configuration.tracker, forge)
        else:
            assert watcher
            routing = record.routing if record else None
            work = functools.partial(watcher.performer(configuration.tracker).perform, step, issue, routing)
        self._attempts.under_way[step.lane] = step
        self._loop.in_thread(work, lambda result: self._finish(step, result, watcher))

    def _finish(self, step: Step, result: StepResult | Exception, watcher: Watcher | None) -> None:
        del self._attempts.under_way[step.lane]
        failure = failure_of(step, result) if isinstance(result, Exception) else None
        if not isinstance(result, Exception):
            if watcher:
                watcher.facts.learn(result, time.time())
            recorded = [self._record(key, entries, watcher) for key, entries in result.entries.items()]
            if not all(recorded):
                failure = Failure(step, "storage", "its last step could not be recorded", patience=math.inf)
        if failure:
            self._fail(failure, watcher)
        else:
            self._attempts.succeed(step)
        self._stale.add(step.key)
        self._decide_at = 0

    def _fail(self, failure: Failure, watcher: Watcher | None) -> None:
        step = failure.step
        if self._attempts.fail(failure, time.time()).count == 1:
            about = fields_of(self._state.records.get(step.key))
            level = logging.INFO if failure.is_routine else logging.WARNING
            log(level, f"landing step failed, retrying: {logs.without_secrets(failure.message)}", **about)
        if watcher and not isinstance(step, Link | Move):
            watcher.refresh()  # it may have failed for a change that is not known yet


def _place_of(repository: Repository) -> tuple[str, str | None]:
    """Changes that land on one branch share a queue, whatever their other settings."""
    return mirror_name(repository.remote.url), repository.settings.base
