"""What all jobs under one version of the workflow share. The fork server makes it once, so that no worker has to."""

from __future__ import annotations

import dataclasses
import functools
import os
from typing import NamedTuple

from symphony.hosts.base import Host
from symphony.hosts.commands import Hidden
from symphony.hosts.registry import open_host
from symphony.journal.layout import StateFolder
from symphony.repository import Repository, all_logins, open_repository
from symphony.text import known_secrets
from symphony.trackers.base import Tracker
from symphony.trackers.registry import open_tracker
from symphony.worker.extension import Extension
from symphony.worker.secrets import hidden_from_agents
from symphony.workflow.prompt import Prompt
from symphony.workflow.settings import Settings


class Access(NamedTuple):
    """The tracker and the repository, and what of their logins is kept from logs and from agents."""

    tracker: Tracker
    repository: Repository | None
    secrets: tuple[str, ...]
    secret_names: frozenset[str]
    hidden: Hidden


class Setup:
    """The settings, with the tracker and the hosts that they name."""

    prompt: Prompt  # the fork server compiles it; a command that starts no run needs none
    extension: Extension | None = None

    def __init__(self, workflow: str, settings: Settings, tracker: Tracker | None = None) -> None:
        self.workflow, self.workflow_folder, self.settings = workflow, os.path.dirname(workflow), settings
        self.state = StateFolder(settings.state.root)
        self._tracker = tracker
        self._hosts: dict[str, Host] = {}

    def with_agent(self, kind: str) -> Setup:
        """For a thread that an earlier run left with that kind of agent."""
        agent = dataclasses.replace(self.settings.agent, kind=kind)
        return Setup(self.workflow, dataclasses.replace(self.settings, agent=agent), self.access.tracker)

    def host(self, name: str) -> Host:
        if name not in self._hosts:
            self._hosts[name] = open_host(name, self.settings)
        return self._hosts[name]

    @functools.cached_property
    def access(self) -> Access:
        """Raises each time for as long as the tracker cannot be opened, so that the job which needs it can say so."""
        tracker = self._tracker or open_tracker(self.settings.tracker, self.workflow_folder)
        repository = open_repository(self.settings, self.workflow_folder, tracker)
        logins = all_logins(tracker, repository)
        hidden = hidden_from_agents(logins, self.settings.codex)
        return Access(tracker, repository, known_secrets(logins.secrets), logins.secret_names, hidden)
