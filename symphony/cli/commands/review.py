"""The reviewer's commands. Each imports its own machinery, so that the list needs none."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from symphony.cli.arguments import identifier_argument, text_argument, text_of
from symphony.cli.output import reviews as text
from symphony.cli.output import terminal
from symphony.cli.output.figures import cost
from symphony.cli.output.terminal import BLANK, BOLD, Line, Span
from symphony.cli.project import Project, pass_project, read_each
from symphony.errors import Refused
from symphony.status.model import read_status, total_spent
from symphony.text import one_line

if TYPE_CHECKING:
    from symphony.status.shapes.changes import ReviewRow

_head_option = click.option("--head", metavar="COMMIT", help="The head that you reviewed. It is refused if that moved.")


@click.command()
@terminal.json_option
@pass_project
def review(project: Project, as_json: bool) -> None:
    """Lists what agents have handed in: summary, size, proof, cost and age.

    Outside any project it covers every workflow that you have run.
    """
    statuses = [(project.path, read_status(project.state))] if project.found else read_each(read_status)
    lists = {workflow: status["review"] for workflow, status in statuses}
    rows = [row for listed in lists.values() for row in listed]
    totals = {"review": len(rows), **total_spent(rows)}
    if as_json:
        each = [{"workflow": workflow, "review": listed} for workflow, listed in lists.items()]
        terminal.echo_json({**({"review": rows} if project.found else {"workflows": each}), "totals": totals})
        return
    lines: list[Line] = []
    for workflow, listed in lists.items():
        if listed and not project.found:
            lines += [[Span(one_line(workflow), BOLD)], BLANK]
        lines += [line for row in listed for line in text.entry(row, terminal.width())]
    terminal.show([*lines, [Span(_last_line(rows))]])


def _last_line(rows: list[ReviewRow]) -> str:
    if not rows:
        return "Nothing waits for review."
    ready = sum(row["stage"] == "review" for row in rows)
    return f"{len(rows):,} in review, {ready:,} ready for you. They took {cost(total_spent(rows))}."


@click.command()
@identifier_argument
@click.option("--stat", is_flag=True, help="List the files and their sizes instead.")
@click.option("--since-review", is_flag=True, help="Only what is new since it was last sent back.")
@terminal.json_option
@pass_project
def diff(project: Project, identifier: str, stat: bool, since_review: bool, as_json: bool) -> None:
    """Prints a change against its base, with the files that need a person first."""
    from symphony.status.review import diff as diffs
    from symphony.status.review.change import find_change

    found = find_change(project.state, _known(project, identifier))
    compared = diffs.compare(project.state, project.path, found, since_review=since_review)
    if as_json:
        terminal.echo_json(diffs.listing(compared) if stat else diffs.read_diff(compared))
        return
    listing = diffs.listing(compared)
    if stat:
        terminal.show(text.stat(listing))
        return
    patch, is_whole = diffs.whole_patch(compared, listing["files"])
    terminal.show([*text.guards(listing), *text.patch(patch)])
    if not is_whole:
        raise Refused(f"The diff is cut here for its size. Fetch {compared.head} from {compared.mirror.path} for all.")


@click.command()
@identifier_argument
@_head_option
@pass_project
def merge(project: Project, identifier: str, head: str | None) -> None:
    """Approves a change's present head. It lands once its checks have passed."""
    from symphony.control import reviews

    terminal.echo(reviews.merge(project.state, _known(project, identifier), head))


@click.command()
@identifier_argument
@text_argument
@_head_option
@pass_project
def rework(project: Project, identifier: str, words: tuple[str, ...], head: str | None) -> None:
    """Sends a change back to the thread that made it.

    A TEXT of - is read from standard input.
    """
    from symphony.control import reviews

    terminal.echo(reviews.rework(project.state, _known(project, identifier), text_of(words), head=head))


@click.command()
@identifier_argument
@pass_project
def attach(project: Project, identifier: str) -> None:
    """Pauses an issue, opens its thread in the agent's own program, and hands it back on exit."""
    from symphony.control.attach import attach

    sys.exit(attach(project.workflow, project.state, _known(project, identifier), terminal.remark))


def _known(project: Project, identifier: str) -> str:
    from symphony.control.lookup import require_known

    require_known(project, identifier)
    return identifier
