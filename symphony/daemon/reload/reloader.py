"""Loads the workflow again when its file has changed."""

from __future__ import annotations

import dataclasses
import functools
import logging
import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from symphony.daemon import logs
from symphony.daemon.configuration import Configuration
from symphony.daemon.logs import log
from symphony.daemon.reload.switch_watch import Look, SwitchWatch
from symphony.errors import SymphonyError, TrackerError
from symphony.journal.layout import StateFolder
from symphony.scheduler.state import State
from symphony.scheduler.state.board import ReadsMayResume
from symphony.scheduler.state.conditions import Trouble, TroubleChecked, WorkflowChecked
from symphony.status.keys import may_be_renamed
from symphony.trackers.registry import open_tracker
from symphony.worker.extension import ChooseExtension
from symphony.workflow.loader import parse_workflow
from symphony.workflow.project.working_tree import Signature

# An editor can leave the file missing or empty for a moment, which is nothing to report.
SAVE_S = 1.0
ASK_AGAIN_S = 30.0


class Reloader:
    """Keeps `current` up with the workflow file, at which it looks before each decision.

    One that is broken, or that a switch of branches has changed, keeps the last good settings and holds dispatch.
    """

    def __init__(self, current: Configuration, seen: Signature, state: State, choose: ChooseExtension) -> None:
        self.current, self._state, self._choose = current, state, choose
        self._seen: Signature | Trouble = seen
        self._error: tuple[str, float] | None = None
        self._is_broken = False
        self._loading: Future[Configuration] | None = None  # one that waits for the tracker
        self._retry_at = math.inf
        self._folder = StateFolder(current.settings.state.root)
        self._watch = SwitchWatch(current.workflow.path, current.board, self._folder.wake_daemon)

    def check(self, now: float) -> bool:
        """Whether other settings are now in force, or the board can be read again."""
        look = self._watch.tick(now)
        is_news = bool(look and self._take(look, now))
        if (loading := self._loading) and loading.done():
            self._loading = None
            is_news |= self._put_in_force(loading.result, now)
        self._state.apply(WorkflowChecked(is_readable=bool(look) and not self._is_broken and not self._loading))
        self._report_error(now)
        return is_news

    def _take(self, look: Look, now: float) -> bool:
        is_released = Trouble.BRANCH_SWITCHED in self._state.troubles and not look.hold
        self._state.apply(TroubleChecked(Trouble.BRANCH_SWITCHED, look.hold))
        if is_released:
            self._state.apply(ReadsMayResume())
            log(logging.INFO, "the switch of branches no longer holds dispatch")
        if look.text is None:
            self._seen = Trouble.BRANCH_SWITCHED  # `adopt` makes the file count without changing it
        elif look.signature != self._seen or now >= self._retry_at:
            self._seen, self._loading, self._retry_at = look.signature, None, math.inf
            return self._put_in_force(functools.partial(self._load, look.text), now) or is_released
        return is_released

    def _put_in_force(self, load: Callable[[], Configuration | None], now: float) -> bool:
        try:
            if not (loaded := load()):
                return False
        except SymphonyError as error:
            self._error, self._is_broken = (logs.without_secrets(str(error)), now + SAVE_S), True
            self._retry_at = now + ASK_AGAIN_S if isinstance(error, TrackerError) else math.inf
            return False
        self._error, self._is_broken = None, False
        was_broken = Trouble.WORKFLOW in self._state.troubles
        self._state.apply(TroubleChecked(Trouble.WORKFLOW, None))
        if not was_broken and loaded.workflow == self.current.workflow:
            return False
        self.current, self._watch.board = loaded, loaded.board
        log(logging.INFO, "workflow reloaded")
        loaded.report_flaws()
        return True

    def _report_error(self, now: float) -> None:
        state = self._state
        if self._error and now >= self._error[1]:
            reason = f"{self._error[0]} Running agents keep the last good settings."
            if Trouble.WORKFLOW in state.troubles:  # the first error is announced; later ones are only logged
                log(logging.ERROR, f"workflow reload failed: {reason}")
            state.apply(TroubleChecked(Trouble.WORKFLOW, reason))
            self._error = None

    def _load(self, text: str | SymphonyError) -> Configuration | None:
        """None if only the tracker can tell whether its project is the same under a new name. A thread then asks it."""
        if isinstance(text, SymphonyError):
            raise text
        workflow, old = parse_workflow(self.current.workflow.path, text), self.current.settings
        if workflow.settings.server != old.server:
            log(logging.WARNING, "server settings changed, and apply after `symphonyctl restart`")
        if workflow.settings.state != old.state:
            log(logging.WARNING, "state.root changed, and applies after the daemon is stopped and started")
            workflow = dataclasses.replace(workflow, settings=dataclasses.replace(workflow.settings, state=old.state))
        # The old adapter knows of any rate limit.
        is_same = workflow.settings.tracker == old.tracker
        tracker = self.current.tracker if is_same else open_tracker(workflow.settings.tracker, workflow.folder)
        extension = self._choose(workflow.settings)
        if is_same or not may_be_renamed(self._folder, tracker):
            return Configuration(workflow, extension, tracker)
        self._loading = ThreadPoolExecutor(1).submit(Configuration, workflow, extension, tracker)
        self._loading.add_done_callback(lambda _: self._folder.wake_daemon())
        return None
