"""`symphonyctl prompt`."""

from __future__ import annotations

import click

from symphony.cli.arguments import identifier_argument
from symphony.cli.output import terminal
from symphony.cli.project import Project, pass_project
from symphony.control.lookup import find_on_tracker
from symphony.workflow.prompt import Prompt


@click.command()
@identifier_argument
@click.option(
    "--attempt", type=click.IntRange(1), metavar="N", help="As a retry gets it. Default: as a first run does."
)
@terminal.json_option
@pass_project
def prompt(project: Project, identifier: str, attempt: int | None, as_json: bool) -> None:
    """Prints the prompt that an issue would get now."""
    issue = find_on_tracker(project, identifier)
    text = Prompt(project.workflow).render(issue, attempt)
    if as_json:
        terminal.echo_json({"issue_identifier": issue.identifier, "attempt": attempt, "prompt": text})
    else:
        terminal.echo(text)
