"""The workflow that is in force, and its live reload."""

from __future__ import annotations

import dataclasses
import functools
import logging
from typing import TYPE_CHECKING

from symphony.daemon import logs
from symphony.daemon.head_start import Signature, signature
from symphony.daemon.logs import log
from symphony.errors import SymphonyError, TemplateError
from symphony.hosts.ssh import SshHost
from symphony.issue import short_hash
from symphony.journal.layout import StateFolder
from symphony.scheduler.state import WORKFLOW, Policy, State
from symphony.status.keys import key_prefix
from symphony.trackers.base import Tracker
from symphony.trackers.registry import open_tracker
from symphony.worker.task_switch import has_tasks
from symphony.workflow.loader import Workflow, load_workflow

if TYPE_CHECKING:
    from symphony.workflow.prompt import Prompt

# An editor can leave the file missing or empty for a moment, which is nothing to report.
SAVE_S = 1.0


class Configuration:
    def __init__(self, workflow: Workflow, adapter: Tracker | None = None) -> None:
        self.workflow, self.settings = workflow, workflow.settings
        self.tracker = self.adapter = adapter or open_tracker(self.settings.tracker, workflow.folder)
        if has_tasks(self.settings.tracker):
            from symphony.daemon.task_board import TaskBoard

            self.tracker = TaskBoard(self.adapter, self.settings)
        logs.hide(self.tracker.secrets)
        prefix = key_prefix(StateFolder(self.settings.state.root), self.tracker)
        prompt_version = short_hash(workflow.prompt_source)
        self.policy = Policy(self.settings, self.tracker.rules, prefix, SshHost.lease_s, prompt_version)

    @functools.cached_property
    def prompt(self) -> Prompt:
        from symphony.workflow.prompt import Prompt  # loads while the first request is under way

        return Prompt(self.workflow)

    def report_flaws(self) -> None:
        for sentence in (*self.workflow.ignored, *self.adapter.ignored()):
            log(logging.WARNING, sentence)
        try:
            self.prompt.check()
        except TemplateError as error:
            log(logging.ERROR, f"prompt check failed: {error}", code=error.code)


class Reloader:
    """Looks at the file before each decision. A broken one keeps the last good settings, and holds dispatch."""

    def __init__(self, current: Configuration, seen: Signature, state: State) -> None:
        self.current, self._seen, self._state = current, seen, state
        self._error: tuple[str, float] | None = None

    def check(self, now: float) -> bool:
        """Whether other settings are now in force."""
        path, state = self.current.workflow.path, self._state
        if (seen := signature(path)) != self._seen:
            self._seen = seen
            try:
                loaded = self._load(path)
            except SymphonyError as error:
                self._error, state.reloading = (logs.without_secrets(str(error)), now + SAVE_S), True
            else:
                self._error, state.reloading = None, False
                was_broken = state.set_trouble(WORKFLOW, None)
                if was_broken or loaded.workflow != self.current.workflow:
                    self.current = loaded
                    log(logging.INFO, "workflow reloaded")
                    loaded.report_flaws()
                    return True
        if self._error and now >= self._error[1]:
            reason = f"{self._error[0]} Running agents keep the last good settings."
            if WORKFLOW in state.troubles:  # the first error is announced; later ones are only logged
                log(logging.ERROR, f"workflow reload failed: {reason}")
            state.set_trouble(WORKFLOW, reason)
            self._error = None
        return False

    def _load(self, path: str) -> Configuration:
        workflow, old = load_workflow(path), self.current.settings
        if workflow.settings.server != old.server:
            log(logging.WARNING, "server settings changed, and apply after `symphonyctl restart`")
        if workflow.settings.state != old.state:
            log(logging.WARNING, "state.root changed, and applies after the daemon is stopped and started")
            workflow = dataclasses.replace(workflow, settings=dataclasses.replace(workflow.settings, state=old.state))
        # The old adapter knows of any rate limit.
        return Configuration(workflow, self.current.adapter if workflow.settings.tracker == old.tracker else None)
