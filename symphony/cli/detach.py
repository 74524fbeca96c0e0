"""Starts the daemon in a session of its own, and stays until it is up or has said why not."""

from __future__ import annotations

import os
import subprocess
import sys

import click

from symphony.daemon.startup.handover import own_command
from symphony.journal.layout import StateFolder
from symphony.loop import Loop
from symphony.workflow.loader import load_workflow


def run_detached(path: str) -> None:
    folder = StateFolder(load_workflow(path).settings.state.root)
    command = [word for word in own_command() if word != "--detach"]
    quiet = subprocess.DEVNULL
    daemon = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=subprocess.PIPE, start_new_session=True)
    assert daemon.stderr
    loop, output = Loop(), daemon.stderr.fileno()

    def relay() -> None:
        if not os.write(2, os.read(output, 65536)):
            loop.forget(output)

    def is_up() -> bool:
        return bool(folder.published_daemon().get("pid") == daemon.pid)

    loop.on_readable(output, relay)
    loop.wait(lambda: daemon.poll() is not None or is_up(), poll=True)
    loop.spin(0)
    if daemon.returncode is not None:
        sys.exit(daemon.returncode or 1)
    click.echo(f"Symphony runs as pid {daemon.pid}. Watch it with `symphonyctl status`; `symphonyctl stop` ends it.")
