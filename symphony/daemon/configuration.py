"""The workflow that is in force."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from symphony.daemon import logs
from symphony.daemon.logs import log
from symphony.errors import SymphonyError
from symphony.forges.repository import Repositories, Repository
from symphony.hosts.ssh import SshHost
from symphony.issue import Issue, short_hash
from symphony.journal.layout import StateFolder
from symphony.model.record import Record
from symphony.model.routing import Traits
from symphony.scheduler.state import Config
from symphony.status.keys import key_prefix
from symphony.trackers.base import Tracker
from symphony.trackers.registry import open_tracker
from symphony.worker.extension import Extension, Reconciler
from symphony.workflow.project.checkout import Checkout
from symphony.workflow.settings import RepositorySettings, Settings, Workflow

_STRICTEST_FIRST = "manual", "approved", "auto"


class Configuration:
    """One version of the workflow, with its tracker opened."""

    def __init__(self, workflow: Workflow, extension: Extension | None = None, tracker: Tracker | None = None) -> None:
        self.workflow, self.settings, self.extension = workflow, workflow.settings, extension
        self.tracker = tracker = tracker or open_tracker(self.settings.tracker, workflow.folder)
        self.reconciler = extension.reconciler(tracker, self.settings) if extension else Reconciler(tracker)
        self._repositories = Repositories(self.settings, workflow.folder, tracker)
        logs.hide(self._repositories.logins.secrets)
        servers = {repository.location.api_url for repository in self.repositories if repository.location}
        self.scheduling = Config(
            self.settings,
            self.tracker.rules,
            prefix=key_prefix(StateFolder(self.settings.state.root), self.tracker),
            lease_s=SshHost.lease_s,
            prompt_version=short_hash(workflow.prompt_source),
            agent_settings=_agent_settings(self.settings),
            agents_reach_tracker=agents_reach_tracker(self.settings),
            tracker_is_on_forge=bool(tracker.location and servers <= {tracker.location.api_url}),
        )

    @property
    def board(self) -> Checkout | None:
        """The folder of a tracker that keeps its issues in files."""
        checkout = getattr(self.tracker, "checkout", None)
        return checkout if isinstance(checkout, Checkout) else None

    @property
    def repositories(self) -> list[Repository]:
        return self._repositories.all

    def settings_of(self, record: Record | None) -> Settings:
        """Those of the issue's last run."""
        return self.scheduling.router.recall(record.routing if record else None).settings

    def policy_of(self, record: Record, issue: Issue | None) -> RepositorySettings:
        """How the change lands. A later label or priority can make `merge` stricter, and no agent can undo that."""
        policy = self.settings_of(record).repository
        if not (issue and record.routing and self.settings.routes):
            return policy
        router, merges = self.scheduling.router, [policy.merge]
        for later in (Traits.of(issue), record.traits_of(issue, attempt=0)):
            choice = router.choose(structs.replace(record.routing.traits, labels=later.labels, priority=later.priority))
            is_same = choice.routing.target == router.recall(record.routing).routing.target
            merges.append(choice.settings.repository.merge if is_same else "manual")
        return replace(policy, merge=min(merges, key=_STRICTEST_FIRST.index))

    def repository_of(self, record: Record) -> Repository | None:
        """That of the issue's last run, unless the workflow no longer has it."""
        choice = self.scheduling.router.recall(record.routing)
        try:
            repository = None if choice.is_orphaned else self._repositories.of(choice.settings)
        except SymphonyError:  # the routes do not go together, which the issue's runs report
            return None
        if repository and repository not in self.repositories:
            logs.hide(repository.logins.secrets)
        return repository

    def report_flaws(self) -> None:
        for sentence in (*self.workflow.ignored, *self.tracker.ignored()):
            log(logging.WARNING, sentence)


def _agent_settings(settings: Settings) -> object:
    """Those whose change may be the cure for an agent's hold."""
    agent = settings.agent
    money = settings.prices, agent.max_usd_per_issue, agent.max_usd_per_day
    programs = settings.codex, settings.claude, settings.acp
    routed = [(route.agent, route.sandbox) for route in settings.routes if route.agent or route.sandbox]
    return agent.kind, agent.model, agent.effort, money, programs, settings.sandbox, routed


def agents_reach_tracker(settings: Settings) -> bool:
    """Whether an agent's commands can write to the tracker: with its token, its files, or gh's or glab's login."""
    codex = settings.codex
    sandbox = codex.turn_sandbox_policy
    has_network = isinstance(sandbox, Mapping) and bool(sandbox.get("networkAccess"))
    is_unconfined = any(word in f"{codex.thread_sandbox} {sandbox}" for word in ("danger", "external"))
    return bool(codex.pass_env) or is_unconfined or (has_network and settings.tracker.kind.startswith("git"))
