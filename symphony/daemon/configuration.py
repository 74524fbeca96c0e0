"""The workflow that is in force."""

from __future__ import annotations

import logging
from collections.abc import Mapping

from symphony.daemon import logs
from symphony.daemon.logs import log
from symphony.hosts.ssh import SshHost
from symphony.issue import short_hash
from symphony.journal.layout import StateFolder
from symphony.model.record import Record
from symphony.repository import Repository, all_logins, open_repository
from symphony.scheduler.state import Config
from symphony.status.keys import key_prefix
from symphony.trackers.base import Tracker
from symphony.trackers.registry import open_tracker
from symphony.worker.extension import Extension, Reconciler
from symphony.workflow.loader import Workflow
from symphony.workflow.project.checkout import Checkout
from symphony.workflow.settings import Settings


class Configuration:
    """One version of the workflow, with its tracker opened."""

    def __init__(self, workflow: Workflow, extension: Extension | None = None, tracker: Tracker | None = None) -> None:
        self.workflow, self.settings, self.extension = workflow, workflow.settings, extension
        self.tracker = tracker = tracker or open_tracker(self.settings.tracker, workflow.folder)
        self.reconciler = extension.reconciler(tracker, self.settings) if extension else Reconciler(tracker)
        self._repository = open_repository(self.settings, workflow.folder, tracker)
        logs.hide(all_logins(tracker, self._repository).secrets)
        self.scheduling = Config(
            self.settings,
            self.tracker.rules,
            prefix=key_prefix(StateFolder(self.settings.state.root), self.tracker),
            lease_s=SshHost.lease_s,
            prompt_version=short_hash(workflow.prompt_source),
            agent_settings=_agent_settings(self.settings),
            agents_reach_tracker=agents_reach_tracker(self.settings),
        )

    @property
    def board(self) -> Checkout | None:
        """The folder of a tracker that keeps its issues in files."""
        checkout = getattr(self.tracker, "checkout", None)
        return checkout if isinstance(checkout, Checkout) else None

    @property
    def repositories(self) -> list[Repository]:
        return [self._repository] if self._repository else []

    def settings_of(self, record: Record) -> Settings:
        """Those that hold for the issue's change."""
        return self.settings

    def repository_of(self, record: Record) -> Repository | None:
        """One of `repositories`, opened with the issue's settings."""
        return self._repository

    def report_flaws(self) -> None:
        for sentence in (*self.workflow.ignored, *self.tracker.ignored()):
            log(logging.WARNING, sentence)


def _agent_settings(settings: Settings) -> object:
    """Those whose change may be the cure for an agent's hold."""
    agent = settings.agent
    money = settings.prices, agent.max_usd_per_issue, agent.max_usd_per_day
    return agent.kind, agent.model, agent.effort, money, settings.codex, settings.claude, settings.acp, settings.sandbox


def agents_reach_tracker(settings: Settings) -> bool:
    """Whether an agent's commands can write to the tracker: with its token, its files, or gh's or glab's login."""
    codex = settings.codex
    sandbox = codex.turn_sandbox_policy
    has_network = isinstance(sandbox, Mapping) and bool(sandbox.get("networkAccess"))
    is_unconfined = any(word in f"{codex.thread_sandbox} {sandbox}" for word in ("danger", "external"))
    return bool(codex.pass_env) or is_unconfined or (has_network and settings.tracker.kind.startswith("git"))
