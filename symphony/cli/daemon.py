"""The `symphony` command. Heavy imports wait until the fork server is loading on another core."""

from __future__ import annotations

import gc
import os
import sys

import click

from symphony import __version__
from symphony.errors import SymphonyError
from symphony.text import printable

GUARDRAILS_FLAG = "--i-understand-that-this-will-be-running-without-the-usual-guardrails"


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("workflow", default="WORKFLOW.md", type=click.Path())
@click.option("--port", type=click.IntRange(0, 65535), help="Serve the dashboard and API here; 0 picks a free port.")
@click.option("--logs-root", type=click.Path(file_okay=False), help="Write the JSON log in this folder.")
@click.option("--demo", is_flag=True, help="Work through a sample board with a scripted model. Needs no account.")
@click.option("--detach", is_flag=True, help="Run in the background, also after you log out.")
@click.option("--trial", hidden=True)
@click.option(GUARDRAILS_FLAG, is_flag=True, hidden=True, expose_value=False)
@click.version_option(__version__, message="%(prog)s %(version)s")
def main(workflow: str, port: int | None, logs_root: str | None, demo: bool, detach: bool, trial: str | None) -> None:
    """Gives each active issue of WORKFLOW's tracker a workspace and a coding agent."""
    from symphony.workflow.project.location import workflow_path

    if demo and detach:
        raise click.UsageError("The demo runs in the foreground. Leave out --detach.")
    try:
        if demo:
            from symphony.demo.main import run_demo

            sys.exit(run_demo(port))
        elif detach:
            from symphony.cli.detach import run_detached

            run_detached(workflow_path(workflow))
        elif trial:
            _try(workflow_path(workflow), trial, port)
        else:
            _run(workflow_path(workflow), port, logs_root and os.path.abspath(logs_root))
    except SymphonyError as error:
        click.echo(f"symphony: {printable(str(error))} ({error.code})", err=True)
        sys.exit(1)


def _run(path: str, port: int | None, logs_root: str | None) -> None:
    gc.disable()  # start-up makes no garbage worth the search
    from symphony.daemon.spawner import Spawner
    from symphony.daemon.startup.handover import take_handover

    handover = take_handover()
    spawner = Spawner()

    from symphony.cli.extension import choose_extension
    from symphony.daemon.startup.first_poll import FirstPoll

    start = FirstPoll(path, spawner, choose_extension)

    from symphony.daemon.startup.main import run
    from symphony.web import watchers
    from symphony.workflow.settings import Settings

    def serve(settings: Settings) -> str | None:
        gc.freeze()
        gc.enable()
        if (chosen := settings.server.port if port is None else port) is None:
            return None
        from symphony.cli.serving import start_server

        return start_server(settings, chosen, path, is_restart=handover is not None)

    run(start, spawner, handover, logs_root, serve)
    watchers.let_them_see_the_end()
    os._exit(0)  # a thread may be waiting on the tracker


def _try(path: str, state_root: str, port: int | None) -> None:
    from symphony.cli.extension import choose_extension
    from symphony.daemon.startup.main import trial

    settings = trial(path, state_root, choose_extension)
    if (chosen := settings.server.port if port is None else port) is not None:
        from symphony.cli.serving import try_server

        try_server(settings, chosen)
