"""`symphonyctl status`."""

from __future__ import annotations

import sys

import click

from symphony.cli import exit_codes, terminal
from symphony.cli.project import Project, pass_project
from symphony.status.model import read_status


@click.command()
@terminal.json_option
@pass_project
def status(project: Project, as_json: bool) -> None:
    """Shows what needs you, what runs and what waits."""
    body = read_status(project.state)
    terminal.echo_json(body)
    sys.exit(exit_codes.OK if body["daemon"]["running"] else exit_codes.NO_DAEMON)
