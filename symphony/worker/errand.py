"""A Codex that is started for something other than a turn, outside any workspace."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from symphony.codex import startup
from symphony.codex.connection import Connection
from symphony.codex.policy import make_policy
from symphony.hosts.base import Host
from symphony.loop import Loop
from symphony.trackers.base import Tracker
from symphony.worker.secrets import hidden_from_agents
from symphony.worker.shell import Shell
from symphony.workflow.settings import Settings


@contextlib.contextmanager
def codex_errand(host: Host, settings: Settings, tracker: Tracker, loop: Loop) -> Iterator[tuple[Connection, str, str]]:
    """Gives an initialized connection, its scratch folder and Codex's version."""
    tag = os.urandom(10).hex()
    shell = Shell(host, tag, loop, hidden_from_agents(tracker, settings.codex))
    folder = f"{host.resolve(settings.workspace.root)}/.tmp/{tag[:8]}"
    host.make_folder(folder, private=True)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(host.remove, folder)
        cleanup.callback(shell.end)
        connection = shell.start_codex(settings.codex.command, folder, {"TMPDIR": folder}, loop.wait)
        cleanup.callback(connection.close)
        yield connection, folder, startup.initialize(connection, startup.startup_wait_s(settings.codex))


def check_codex(host: Host, settings: Settings, tracker: Tracker) -> str:
    """Tries all that a run needs of Codex short of a turn, and returns its version."""
    wait_s = startup.startup_wait_s(settings.codex)
    with contextlib.closing(Loop()) as loop, codex_errand(host, settings, tracker, loop) as errand:
        connection, folder, version = errand
        policy = make_policy(settings.codex, folder, [])
        startup.check_login_and_sandbox(connection, policy, wait_s)
        startup.start_thread(connection, policy.thread_params() | {"ephemeral": True}, [], wait_s)
    return version
