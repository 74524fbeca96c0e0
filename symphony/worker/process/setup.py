"""What all jobs under one version of the workflow share. The fork server makes it once, so that no worker has to."""

from __future__ import annotations

import copy
import functools
import os
from typing import NamedTuple

from symphony.forges.repository import Repositories, Repository
from symphony.hosts.base import Host
from symphony.hosts.commands import Hidden
from symphony.hosts.registry import open_host
from symphony.journal.layout import StateFolder
from symphony.model.routing import Routing
from symphony.text import known_secrets
from symphony.trackers.base import Tracker
from symphony.trackers.registry import open_tracker
from symphony.worker.extension import Extension
from symphony.worker.secrets import hidden_from_agents
from symphony.workflow import routes
from symphony.workflow.prompt import Prompt
from symphony.workflow.router import Router
from symphony.workflow.settings import Settings


class Access(NamedTuple):
    """The tracker and the repository, and what of their logins is kept from logs and from agents."""

    tracker: Tracker
    repository: Repository | None
    secrets: tuple[str, ...]
    secret_names: frozenset[str]
    hidden: Hidden


class Setup:
    """The settings, with the tracker and the hosts that they name. A job works with its issue's `routed` copy."""

    prompt: Prompt  # the fork server compiles it; a command that starts no run needs none
    extension: Extension | None = None

    def __init__(self, workflow: str, settings: Settings, tracker: Tracker | None = None) -> None:
        self.workflow, self.workflow_folder, self.settings = workflow, os.path.dirname(workflow), settings
        self.state, self.router = StateFolder(settings.state.root), Router(settings)
        self._unrouted, self._tracker = self, tracker
        self._hosts: dict[str, Host] = {}

    def routed(self, routing: Routing | None) -> Setup:
        return self.with_settings(self.router.recall(routing).settings)

    def with_agent(self, kind: str) -> Setup:
        """For a thread that an earlier run left with that kind of agent."""
        return self.with_settings(routes.with_agent(self.settings, kind))

    def with_settings(self, settings: Settings) -> Setup:
        if settings is self.settings:
            return self
        other = copy.copy(self)
        other.settings = settings
        vars(other).pop("access", None)
        return other

    def host(self, name: str) -> Host:
        if name not in self._hosts:
            self._hosts[name] = open_host(name, self.settings)
        return self._hosts[name]

    @functools.cached_property
    def repositories(self) -> Repositories:
        if self is not self._unrouted:
            return self._unrouted.repositories
        return Repositories(self.settings, self.workflow_folder, self._opened_tracker)

    @functools.cached_property
    def _opened_tracker(self) -> Tracker:
        return self._tracker or open_tracker(self.settings.tracker, self.workflow_folder)

    @functools.cached_property
    def access(self) -> Access:
        """Raises each time for as long as the tracker cannot be opened, so that the job which needs it can say so."""
        tracker, repositories = self._unrouted._opened_tracker, self.repositories
        repository, logins = repositories.of(self.settings), repositories.logins
        hidden = hidden_from_agents(logins, self.settings.codex)
        return Access(tracker, repository, known_secrets(logins.secrets), logins.secret_names, hidden)
