"""`symphonyctl adopt`: follows a switch of branches on purpose."""

from __future__ import annotations

import click

from symphony.cli.output import terminal
from symphony.cli.project import Project, pass_project
from symphony.trackers.local.adapter import LocalBoard
from symphony.workflow.project.checkout import Checkout


@click.command()
@pass_project
def adopt(project: Project) -> None:
    """Accepts WORKFLOW.md and the local board as a switch of branches left them.

    Read them first: the hooks run outside the sandbox, and an issue that is active on this branch may get an agent.
    """
    _adopt(Checkout(project.path))
    if project.workflow.settings.tracker.is_local and isinstance(project.tracker, LocalBoard):
        _adopt(project.tracker.checkout)
    project.state.ask_daemon("refresh")


def _adopt(checkout: Checkout) -> None:
    outcome = "is adopted as it is now" if checkout.adopt() else "is in no git repository, so no switch can change it"
    terminal.echo(f"{checkout.path} {outcome}.")
