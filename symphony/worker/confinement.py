"""Starts a Codex for one workspace, and confines it to the workflow's sandbox before it has a thread."""

from __future__ import annotations

import dataclasses
import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from symphony.agents.codex import proof, startup
from symphony.agents.codex.connection import Connection, Wait
from symphony.agents.codex.policy import Policy, grants_of, home_paths, keep_mount_points, make_policy
from symphony.hosts.base import Host
from symphony.worker.process.setup import Setup
from symphony.worker.secrets import forgetting_start_up_files
from symphony.worker.shell import Shell
from symphony.workflow.settings import CodexSettings
from symphony.workspaces.git_folders import shared_git_folders
from symphony.workspaces.private_paths import PrivatePaths
from symphony.workspaces.sandbox import Grants, Network, Sandbox, make_sandbox
from symphony.workspaces.temp import making_temp_folder

NO_LOOPBACK = (
    "Codex cannot give commands a loopback of their own here, so they have no network at all: "
    "no test can start a server, and sandbox.domains has no effect."
)


class Place(NamedTuple):
    """Where one Codex works."""

    host: Host
    workspace: str
    temp: str
    git_roots: Sequence[str] = ()


def start_codex(shell: Shell, settings: CodexSettings, place: Place, wait: Wait) -> Connection:
    script = making_temp_folder(place.host, place.temp) + forgetting_start_up_files(settings) + settings.command
    return shell.start_codex(script, place.workspace, {}, wait)


def confine(connection: Connection, server: startup.Server, setup: Setup, place: Place) -> Policy:
    """Returns a policy that has been seen to hold, once Codex is known to be logged in."""
    settings = setup.settings.codex
    wait_s = startup.startup_wait_s(settings)
    policy = make_policy(settings, place.workspace, place.git_roots)
    startup.check_login(connection, wait_s)
    policy = dataclasses.replace(policy, own_config=startup.read_config(connection, place.workspace, wait_s))
    if not (grants := grants_of(policy, place.host, place.temp)):
        return policy
    if settings.turn_sandbox_policy:
        proof.check_written_policy(connection, policy, wait_s)
    login, needed = home_paths(place.host, server.home)
    sandbox = sandbox_for(setup, place, dataclasses.replace(grants, readable=tuple(needed)), login)
    keep_mount_points(place.host, sandbox, place.temp)
    return proof.proved(connection, dataclasses.replace(policy, sandbox=sandbox), place.temp, wait_s)


def sandbox_for(setup: Setup, place: Place, grants: Grants, login: Sequence[str]) -> Sandbox:
    """The rules for any kind of agent. `login` are the paths that are private to that kind."""
    finder, access = PrivatePaths(place.host, setup.workflow_folder), setup.access
    private = [
        *login,
        posixpath.dirname(place.temp),
        *finder.of_symphony(setup.settings, place.workspace),
        *finder.credentials(agent_pushes=grants.has_network),
        *finder.holding(access.secrets, access.tracker.secret_names),
    ]
    grants = dataclasses.replace(grants, readable=(*grants.readable, *shared_git_folders(place.git_roots)))
    return make_sandbox(place.host, setup.settings.sandbox, place.workspace, grants, private)


def lacks_loopback(policy: Policy) -> bool:
    return policy.sandbox is not None and policy.sandbox.network is Network.NONE
