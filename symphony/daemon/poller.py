"""Asks the tracker, always from a thread, and hands the answers to the scheduler."""

from __future__ import annotations

import contextlib
import logging
import math
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from symphony.daemon import logs
from symphony.daemon.logs import log
from symphony.daemon.store import Store
from symphony.errors import RateLimited, SymphonyError, TokenRefused
from symphony.issue import TEXT
from symphony.loop import Loop
from symphony.scheduler.state import State
from symphony.scheduler.state.board import PollAnswered, ReadAnswered, ReadFailed, ReadsMayResume
from symphony.scheduler.state.conditions import Trouble, TroubleChecked
from symphony.status.shapes.services import TrackerHealth, TrackerStatus
from symphony.times import backoff_s, clock_time
from symphony.trackers.base import Tracker, Update
from symphony.worker.extension import Reconciler

FULL_LISTING_S = 300.0
# Anyone on this machine may ask for a refresh, and a full listing is dear.
FULL_REFRESH_S = 10.0
# A listing that took longer is stale at its start, and its issues are read again before they are dispatched.
FRESH_LISTING_S = 1.0
LONGEST_RETRY_S = 30.0
_STATUS_OF: dict[type, TrackerStatus] = {TokenRefused: "refused", RateLimited: "rate_limited"}


class Poller:
    """Polls at the workflow's pace, carries out `Read` effects, and knows the tracker's health."""

    def __init__(self, state: State, store: Store, loop: Loop, reconciler: Reconciler) -> None:
        self._state, self._store, self._loop = state, store, loop
        self._reconciler = reconciler
        self.after_full_poll: Callable[[], None] = lambda: None
        self.health: TrackerHealth = {"status": "starting", "error": None, "last_success_at": None, "problems": {}}
        self._polling: Tracker | None = None
        self._began_at = self._full_at = self._not_before = -math.inf
        self._wants_poll = self._wants_full = True
        self._read_failures = 0
        self._last_answer = Path(store.folder.last_answer)

    @property
    def tracker(self) -> Tracker:
        return self._reconciler.tracker

    def use(self, reconciler: Reconciler) -> None:
        if reconciler.tracker is not self.tracker:
            self._not_before = -math.inf
            self._state.apply(ReadsMayResume())
        self._reconciler = reconciler
        self._wants_poll = self._wants_full = True
        self._trust_dispatched()

    def _trust_dispatched(self) -> dict[str, str]:
        """Tells the tracker which texts have run, and returns their hashes by id."""
        state = self._state
        records = (record for key, record in state.records.items() if key == state.key(record.id))
        texts = {record.id: record.run.text_hash for record in records if record.run.text_hash}
        for id, text_hash in texts.items():
            self.tracker.trust(id, text_hash)
        return texts

    def refresh(self) -> None:
        self._wants_poll = True
        self._wants_full |= time.monotonic() > self._full_at + FULL_REFRESH_S

    def tick(self, now: float) -> float:
        """Starts a poll if one is due, and returns when the next is."""
        tracker = self.tracker
        if self._polling is tracker:
            return math.inf
        interval_s = max(self._state.config.settings.polling.interval_ms / 1000, tracker.pause_s())
        due = max(now if self._wants_poll else self._began_at + interval_s, self._not_before)
        if now < due:
            return due
        full = self._wants_full or now >= self._full_at + FULL_LISTING_S
        watch = {*self._state.watched_ids(full=full), *(self._reconciler.followed() if full else ())}
        self._follow(lambda: tracker.poll(watch, full=full), now, full=full)
        return math.inf

    def follow_first(self, answer: Callable[[], Update], began: float) -> None:
        """The first poll is sent before the journals are read. It is repeated if it refuses a text that has run."""
        tracker, texts = self.tracker, self._trust_dispatched()

        def poll() -> Update:
            update = answer()
            refused = (issue for issue in update.issues if issue.refusal)
            is_doubtful = any(texts.get(issue.id) == issue.part_hashes[TEXT] for issue in refused)
            return tracker.poll((), full=True) if is_doubtful else update

        self._follow(poll, began, full=True)

    def _follow(self, poll: Callable[[], Update], began: float, *, full: bool) -> None:
        tracker, reconcile = self.tracker, self._reconciler.reconcile
        self._polling, self._began_at, self._wants_poll, self._wants_full = tracker, began, False, False
        self._loop.in_thread(
            lambda: reconcile(poll(), is_poll=True), lambda answer: self._polled(tracker, answer, began, full)
        )

    def _polled(self, tracker: Tracker, answer: Update | Exception, began: float, full: bool) -> None:
        if tracker is not self.tracker:
            return
        self._polling, now = None, time.monotonic()
        if isinstance(answer, Exception):
            self._wants_full |= full
            self._not_before = now + self._report_failure("poll", answer)
            self._wants_poll |= isinstance(answer, RateLimited)
            return
        is_fresh = now - began < FRESH_LISTING_S and not tracker.listings_lag
        self._unarchive_reopened(answer)
        self._state.apply(PollAnswered(answer.issues, answer.gone, began, now if is_fresh else None, full))
        self._state.apply(TroubleChecked(Trouble.TOKEN_REFUSED, None))
        self._report_success(answer)
        if full:
            self._full_at = now
            self.after_full_poll()

    def read(self, ids: dict[str, str]) -> None:
        tracker, reconcile, began = self.tracker, self._reconciler.reconcile, time.monotonic()

        def finish(answer: Update | Exception) -> None:
            state, now = self._state, time.monotonic()
            if tracker is not self.tracker:
                state.apply(ReadFailed(ids, now))
            elif isinstance(answer, Exception):
                self._read_failures += 1
                delay_s = backoff_s(self._read_failures, 1, LONGEST_RETRY_S)
                state.apply(ReadFailed(ids, now + (self._report_failure("issue read", answer) or delay_s)))
            else:
                self._read_failures = 0
                self._unarchive_reopened(answer)
                state.apply(ReadAnswered(answer.issues, answer.gone, began, now, ids))

        self._loop.in_thread(lambda: reconcile(tracker.fetch(list(ids.values())), is_poll=False), finish)

    def _unarchive_reopened(self, update: Update) -> None:
        state = self._state
        for issue in update.issues:
            if (key := state.key(issue.id)) not in state.board.issues and state.config.rules.is_active(issue.state):
                self._store.unarchive(key)

    def _report_failure(self, what: str, error: Exception) -> float:
        """Returns how long the tracker wants to be left alone."""
        text = logs.without_secrets(describe(error))
        if isinstance(error, TokenRefused):
            self._state.apply(TroubleChecked(Trouble.TOKEN_REFUSED, text))
        elif self.health["error"] != text:
            log(logging.WARNING, f"{what} failed, retrying: {text}", code=getattr(error, "code", None))
        self.health = self.health | {"status": _STATUS_OF.get(type(error), "failing"), "error": text}
        return error.wait_s if isinstance(error, RateLimited) else 0

    def _report_success(self, update: Update) -> None:
        if self.health["error"]:
            log(logging.INFO, "the tracker answers again")
        for name, problem in update.problems.items():
            if self.health["problems"].get(name) != problem:
                log(logging.WARNING, f"issue unreadable, skipped: {problem}", source=name)
        # Any change to the health has the whole status written again, so later successes only move a file's time.
        at = self.health["last_success_at"] or clock_time(time.time())
        with contextlib.suppress(OSError):
            self._last_answer.touch()
        self.health = {"status": "ok", "error": None, "last_success_at": at, "problems": dict(update.problems)}


def describe(error: Exception) -> str:
    """A bug keeps its traceback, and stops no agent."""
    return str(error) if isinstance(error, SymphonyError) else "".join(traceback.format_exception(error))
