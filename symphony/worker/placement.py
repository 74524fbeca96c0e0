"""Gives an agent its place: a shell without the tracker's secrets, its folders, and the rules of its sandbox."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence

from symphony.agents.base import Agent, Place
from symphony.agents.proofs import Proofs
from symphony.agents.registry import LOGIN_VARIABLES, agent_class, logins_of_others
from symphony.errors import RepositoryUnavailable
from symphony.hosts.base import Host
from symphony.hosts.commands import Shell, Wait
from symphony.loop import Loop
from symphony.worker.process.setup import Setup
from symphony.workspaces.git_folders import shared_git_folders
from symphony.workspaces.mirror_folder import copies_on, folder_on
from symphony.workspaces.private_paths import PrivatePaths
from symphony.workspaces.sandbox import Grants, Sandbox, is_within, make_sandbox
from symphony.workspaces.temp import temp_folder


def open_shell(
    setup: Setup, host: Host, tag: str, loop: Loop, on_queue: Callable[[bool], None] = lambda _: None
) -> Shell:
    packaged_folders = agent_class(setup.settings.agent.kind).packaged_folders
    return Shell(host, tag, loop, setup.access.hidden, packaged_folders, on_queue)


def place_agent(
    setup: Setup, shell: Shell, wait: Wait, workspace: str, git_roots: Sequence[str] = (), proofs: Proofs | None = None
) -> Agent:
    """The agent is not started."""
    host, access, temp = shell.host, setup.access, temp_folder(shell.host, shell.tag)
    chosen = setup.settings.agent

    def sandbox_for(grants: Grants, login: Sequence[str]) -> Sandbox:
        finder = PrivatePaths(host, setup.workflow_folder)
        private = [
            *login,
            posixpath.dirname(temp),
            *finder.of_symphony(setup.settings, workspace),
            *finder.credentials(logins_of_others(chosen.kind).items(), agent_pushes=grants.has_network),
            *finder.holding(access.secrets, {*access.secret_names, *LOGIN_VARIABLES}),
            *_other_mirrors(setup, host),
        ]
        mirrors = [folder_on(host, os.path.dirname(access.repository.mirror.path))] if access.repository else []
        grants = dataclasses.replace(grants, readable=(*grants.readable, *shared_git_folders(git_roots), *mirrors))
        sandbox = make_sandbox(host, setup.settings.sandbox, workspace, grants, private)
        for folder in mirrors:
            _require_fit_for_repository(sandbox, folder)
        return sandbox

    place = Place(
        setup.settings, shell, wait, workspace, temp, sandbox_for, git_roots, chosen.model, chosen.effort, proofs
    )
    return agent_class(chosen.kind)(place)


def _other_mirrors(setup: Setup, host: Host) -> list[str]:
    """Those of the routes that it is not on. The rest stay, since a workspace still borrows from its `url`'s last."""
    own = setup.access.repository
    others = {each.mirror.path for each in setup.repositories.all} - {own.mirror.path} if own else ()
    return [copy for path in others for copy in copies_on(host, path)]


def _require_fit_for_repository(sandbox: Sandbox, mirrors: str) -> None:
    if not sandbox.may_write(sandbox.workspace):
        problem = "With `repository`, an agent must be able to commit. Give it a sandbox that is not read-only."
    elif open_paths := [path for path in sandbox.writable if is_within(mirrors, path) or is_within(path, mirrors)]:
        problem = f"Agents may write {open_paths[0]}, and so the mirror in {mirrors}. Name narrower folders."
    else:
        return
    raise RepositoryUnavailable(problem, "repository_sandbox")


@contextlib.contextmanager
def scratch_agent(setup: Setup, host: Host, loop: Loop, *, has_git: bool = False) -> Iterator[Agent]:
    """An agent for something other than a turn, outside any issue's workspace."""
    shell = open_shell(setup, host, os.urandom(10).hex(), loop)
    folder = f"{host.resolve(setup.settings.workspace.root)}/.scratch-{shell.tag[:8]}"
    agent = place_agent(setup, shell, loop.wait, folder, [f"{folder}/.git"] if has_git else [])
    host.make_folder(folder, private=True)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(host.remove, folder)
        cleanup.callback(host.remove, agent.place.temp)
        cleanup.callback(shell.end)
        cleanup.callback(agent.close)
        yield agent
