"""`symphonyctl prompt`."""

from __future__ import annotations

import click

from symphony.cli.arguments import identifier_argument
from symphony.cli.output import terminal
from symphony.cli.project import Project, pass_project
from symphony.control.lookup import find_on_tracker
from symphony.journal.layout import issue_key
from symphony.journal.reader import read_record
from symphony.status.keys import key_prefix
from symphony.workflow.prompt import Prompt
from symphony.workflow.router import Router


@click.command()
@identifier_argument
@click.option(
    "--attempt", type=click.IntRange(1), metavar="N", help="As a retry gets it. Default: as a first run does."
)
@terminal.json_option
@pass_project
def prompt(project: Project, identifier: str, attempt: int | None, as_json: bool) -> None:
    """Prints the prompt that an issue would get now. The routes that match it go to standard error."""
    issue = find_on_tracker(project, identifier)
    text = Prompt(project.workflow).render(issue, attempt)
    record = read_record(project.state.issue(issue_key(key_prefix(project.state, project.tracker), issue.id)))
    routes = Router(project.workflow.settings).choose(record.traits_of(issue, attempt or 0)).routing.routes
    if as_json:
        terminal.echo_json({"issue_identifier": issue.identifier, "attempt": attempt, "prompt": text, "routes": routes})
    else:
        for route in routes:
            terminal.remark(f"{route[0].upper()}{route[1:]}.")
        terminal.echo(text)
