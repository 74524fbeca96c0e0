"""`symphonyctl issue`: the local board."""

from __future__ import annotations

import dataclasses
import os

import click

from symphony.cli.arguments import identifier_argument, text_argument, text_of
from symphony.cli.output import terminal
from symphony.cli.output.columns import table
from symphony.cli.project import Project, pass_project, workflow_option
from symphony.errors import Refused
from symphony.issue import Issue, normalized
from symphony.model.signature import HOOK_VARIABLE
from symphony.trackers.local.adapter import LocalBoard
from symphony.workflow.spelling import suggestion


@click.group()
@workflow_option
def issue() -> None:
    """Adds, lists, moves and comments on the issues of a local board."""


@issue.command()
@click.argument("words", metavar="TITLE", nargs=-1, required=True)
@click.option("-d", "--description", default="", help="What should change, and why; - reads standard input.")
@click.option("-s", "--state", help="Default: the first active state.")
@click.option("-p", "--priority", help="1 (urgent) to 4 (low).")
@click.option("-l", "--label", "labels", multiple=True, help="Repeat it, or separate labels with commas.")
@click.option("-b", "--blocked-by", "blockers", metavar="ID", multiple=True, help="An issue that must finish first.")
@terminal.json_option
@pass_project
def add(
    project: Project,
    words: tuple[str, ...],
    description: str,
    state: str | None,
    priority: str | None,
    labels: tuple[str, ...],
    blockers: tuple[str, ...],
    as_json: bool,
) -> None:
    """Files an issue, and prints its identifier."""
    board, texts = _board(project), (text_of(words), text_of([description]))
    added = board.add(*texts, state=state, priority=priority, labels=_names(labels), blocked_by=_names(blockers))
    if as_json:
        terminal.echo_json(_row(added))
    else:
        terminal.echo(added.identifier)
    _hand_over(project, added)


@issue.command("list")
@click.option("-a", "--all", "with_ended", is_flag=True, help="Also those in a terminal state.")
@click.option("-s", "--state", help="Only those in this state.")
@terminal.json_option
@pass_project
def list_issues(project: Project, with_ended: bool, state: str | None, as_json: bool) -> None:
    """Lists the issues that have not ended."""
    board = _board(project)
    update = board.issues()
    if state:
        issues = [each for each in update.issues if normalized(each.state) == normalized(state)]
    else:
        issues = [each for each in update.issues if with_ended or not board.rules.is_terminal(each.state)]
    if as_json:
        terminal.echo_json({"issues": list(map(_row, issues)), "problems": dict(update.problems)})
        return
    header = "ISSUE", "STATE", "PRIORITY", "TITLE", "LABELS", "BLOCKED BY"
    terminal.show(table(header, list(map(_cells, issues)), terminal.width(), prose=header[3:]))
    if not issues:
        terminal.remark("There are no such issues. `symphonyctl issue add TITLE` files one.")
    for problem in update.problems.values():
        terminal.remark(f"Unreadable: {problem}")


@issue.command()
@identifier_argument
@click.argument("words", metavar="STATE", nargs=-1, required=True)
@pass_project
def move(project: Project, identifier: str, words: tuple[str, ...]) -> None:
    """Puts an issue in another state."""
    moved = _board(project).move(identifier, text_of(words))
    terminal.echo(f"{moved.identifier} is now in {moved.state}.")
    _hand_over(project, moved)


@issue.command()
@identifier_argument
@text_argument
@pass_project
def comment(project: Project, identifier: str, words: tuple[str, ...]) -> None:
    """Adds a comment, which also answers an agent's question.

    A TEXT of - is read from standard input.
    """
    role = "notice" if os.environ.get(HOOK_VARIABLE) else "person"
    _board(project).comment(identifier, text_of(words), os.environ.get("USER"), role=role)
    terminal.echo("The comment is added.")
    project.state.ask_daemon("refresh")


def _board(project: Project) -> LocalBoard:
    settings = project.workflow.settings.tracker
    if settings.is_local and isinstance(project.tracker, LocalBoard):
        return project.tracker
    raise Refused(
        f"`symphonyctl issue` is for a local board, and this workflow uses {settings.kind}. Change the issue there."
    )


def _hand_over(project: Project, changed: Issue) -> None:
    """Says if no agent will come, so that a misspelt state or a missing label does not go unnoticed."""
    project.state.ask_daemon("refresh")
    rules = project.tracker.rules
    if not rules.is_terminal(changed.state) and (objection := rules.objection(changed)):
        known = rules.active_states | rules.terminal_states
        hint = "" if rules.is_active(changed.state) else suggestion(changed.state, known, 0.7)
        terminal.remark(f"No agent works on it, because {objection}.{hint}")


def _names(given: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in given for name in names.split(",") if name.strip()]


def _row(shown: Issue) -> dict[str, object]:
    return {name: value for name, value in dataclasses.asdict(shown).items() if name not in ("gated", "activity")}


def _cells(shown: Issue) -> tuple[str, ...]:
    blockers = ", ".join(str(blocker.identifier) for blocker in shown.open_blockers)
    return shown.identifier, shown.state, str(shown.priority or ""), shown.title, ", ".join(shown.labels), blockers
