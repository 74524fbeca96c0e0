"""A Codex that is started for something other than a turn, outside any workspace."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from symphony.agents.codex import startup
from symphony.agents.codex.connection import Connection
from symphony.agents.codex.policy import Policy
from symphony.hosts.base import Host
from symphony.loop import Loop
from symphony.trackers.base import Tracker
from symphony.worker.confinement import Place, confine, start_codex
from symphony.worker.process.setup import Setup
from symphony.worker.secrets import hidden_from_agents
from symphony.worker.shell import Shell
from symphony.workflow.settings import Settings
from symphony.workspaces.temp import temp_folder


@contextlib.contextmanager
def scratch_codex(
    host: Host, settings: Settings, tracker: Tracker, loop: Loop
) -> Iterator[tuple[Connection, Place, startup.Server]]:
    """Gives an initialized connection, its scratch folders and what Codex says of itself."""
    tag = os.urandom(10).hex()
    shell = Shell(host, tag, loop, hidden_from_agents(tracker, settings.codex))
    place = Place(host, f"{host.resolve(settings.workspace.root)}/.scratch-{tag[:8]}", temp_folder(host, tag))
    host.make_folder(place.workspace, private=True)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(host.remove, place.workspace)
        cleanup.callback(host.remove, place.temp)
        cleanup.callback(shell.end)
        connection = start_codex(shell, settings.codex, place, loop.wait)
        cleanup.callback(connection.close)
        yield connection, place, startup.initialize(connection, startup.startup_wait_s(settings.codex))


def check_codex(host: Host, setup: Setup) -> tuple[str, Policy]:
    """Tries all that a run needs of Codex short of a turn. Returns its version, and the policy that was proved."""
    settings = setup.settings
    with contextlib.closing(Loop()) as loop, scratch_codex(host, settings, setup.access.tracker, loop) as scratch:
        connection, place, server = scratch
        policy = confine(connection, server, setup, place)
        params = policy.thread_params() | {"ephemeral": True}
        startup.start_thread(connection, params, [], startup.startup_wait_s(settings.codex))
    return server.version, policy
