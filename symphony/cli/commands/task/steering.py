"""The commands that propose a task, decide on it and publish its work."""

from __future__ import annotations

import re
import sys
from typing import Any

import click

from symphony.cli.commands.task.opening import issue_argument, message_option, open_task, task_setup
from symphony.cli.output import terminal
from symphony.cli.project import Project, pass_project
from symphony.errors import Refused
from symphony.tasks.agreements import decisions
from symphony.tasks.handle import TaskHandle
from symphony.tasks.people import commands
from symphony.tasks.reducer import Task
from symphony.tasks.summary import details

_ACTIONS = "pause", "resume", "release", "restrict", "budget", "rework", "manifest", "accept", "cancel"
_print_option = click.option("--print", "only_print", is_flag=True, help="Print the decision as JSON; post nothing.")


def _condition(_: click.Context, __: click.Parameter, given: str | None) -> dict[str, object] | None:
    if given is None:
        return None
    if not (found := re.fullmatch(r"(issue|mr):([1-9][0-9]{0,8})", given)):
        raise click.BadParameter("write issue:NUMBER or mr:NUMBER")
    return {"kind": found[1], "number": int(found[2])}


@click.command()
@click.argument("file", type=click.Path())
@pass_project
def new(project: Project, file: str) -> None:
    """Files an issue from a YAML file, and proposes its agreement."""
    commands.require_person()
    setup = task_setup(project)
    handle = commands.file_task(setup, commands.read_draft(setup, file))
    terminal.echo(f"Filed {setup.gitlab.issue_row(handle.iid)['web_url']}")
    _propose(handle)


@click.command()
@issue_argument
@click.argument("file", type=click.Path(), required=False)
@pass_project
def propose(project: Project, issue: int, file: str | None) -> None:
    """Publishes the description's agreement as a candidate. A YAML file replaces the description first."""
    commands.require_person()
    handle, _ = open_task(project, issue)
    if file:
        commands.amend(handle, commands.read_draft(handle.setup, file))
    _propose(handle)


def _propose(handle: TaskHandle) -> None:
    commands.propose(handle)
    terminal.echo(f"Proposed. Nothing runs until the assignee runs `symphonyctl task authorize {handle.iid}`.")


@click.command()
@issue_argument
@message_option
@_print_option
@click.option("--yes", is_flag=True, help="Do not ask, even on a terminal.")
@pass_project
def authorize(project: Project, issue: int, message: str, only_print: bool, yes: bool) -> None:
    """Lets an agent start on the present description.

    Posts a note that names its version, and adds symphony:ready.
    """
    commands.require_person()
    handle, current = open_task(project, issue)
    decision = commands.short_form(handle, current, "authorize", (), {})
    if sys.stdin.isatty() and not (yes or only_print):
        terminal.echo(f"{current.facts.issue.title}\n\n{current.facts.issue.description}\n")
        click.confirm("Authorize exactly this?", abort=True)
    _deliver(handle, current, decision, message, only_print=only_print)


@click.command()
@issue_argument
@click.argument("action", metavar="[ACTION]", type=click.Choice(_ACTIONS), required=False)
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option("--decision-file", type=click.Path(), help="A complete decision as JSON, in place of ACTION.")
@message_option
@click.option("--id", "restriction", help="For restrict: the name by which to release it.")
@click.option("--scope", multiple=True, metavar="CRITERION", help="For restrict: block only this one. Repeatable.")
@click.option("--until", "condition", metavar="issue:N|mr:N", callback=_condition, help="For restrict: what lifts it.")
@_print_option
@pass_project
def decide(
    project: Project,
    issue: int,
    action: str | None,
    words: tuple[str, ...],
    decision_file: str | None,
    message: str,
    only_print: bool,
    **restriction: Any,
) -> None:
    """Posts a decision, unless Symphony would ignore it.

    \b
    pause [ID]            stop all work
    resume [ID]...        lift pauses, a question or an Incident; without ID, all of them
    release ID...         lift the restrictions that `task show` names
    restrict KIND         hold the task, or part of it
    budget TIME           add time, such as 90m
    rework CRITERION...   have the agent repair something within the agreement
    manifest FILE         submit a delivery
    accept [MANIFEST]     accept the submitted delivery
    cancel REASON         end the task without a delivery
    """
    extra = {key: list(value) if key == "scope" else value for key, value in restriction.items() if value}
    if bool(action) == bool(decision_file):
        raise click.UsageError("Give either an ACTION or --decision-file.")
    if extra and action != "restrict":
        raise click.UsageError("--id, --scope and --until go with restrict.")
    given: dict[str, Any] = commands.read_object(decision_file) if decision_file else {"action": action}
    if given.get("action") != "manifest":
        commands.require_person()
    handle, current = open_task(project, issue)
    decision = commands.short_form(handle, current, action, words, extra) if action else given
    if commands.is_agent() and not only_print:
        decisions.check(decision)
        handle.hand_off(decision["data"], None, message)
        terminal.echo("The manifest is submitted.")
    else:
        _deliver(handle, current, decision, message, only_print=only_print)


def _deliver(handle: TaskHandle, current: Task, decision: dict[str, Any], message: str, *, only_print: bool) -> None:
    if only_print:
        terminal.echo_json(decision)
        return
    note = commands.decide(handle, current, decision, message)
    terminal.echo(f"Posted {current.facts.issue.url}#note_{note.id}")
    for need in details(handle.peek(handle.read()))["needs"]:
        terminal.echo(f"Still open: {need['why']}. For {need['who']}: {need['what']}.")


@click.command()
@issue_argument
@click.option("--mr", "number", type=click.IntRange(1), help="The merge request to publish.")
@click.option("--continue-after", type=click.Choice(["merged"]), help="Go on with the task once it is merged.")
@click.option("--handoff", is_flag=True, help="This is the final delivery.")
@click.option("--manifest-file", type=click.Path(), help="The manifest as JSON; $publication stands for --mr.")
@message_option
@pass_project
def publish(
    project: Project,
    issue: int,
    number: int | None,
    continue_after: str | None,
    handoff: bool,
    manifest_file: str | None,
    message: str,
) -> None:
    """Asks for a review, or hands the delivery off. Either stops the agent."""
    if handoff != bool(manifest_file) or not (handoff or number):
        raise click.UsageError("Give --mr, or --handoff with --manifest-file, or all three.")
    if handoff and continue_after:
        raise click.UsageError("A final delivery has no continuation. Leave out --continue-after.")
    handle, current = open_task(project, issue)
    if not handle.record.standing:
        raise Refused(
            f"No daemon with its state in {handle.setup.state.path} has seen this task. Run this where one has."
        )
    if manifest_file:
        handle.hand_off(commands.completed(handle, current, commands.read_object(manifest_file)), number, message)
    elif number:
        handle.publish(number, continue_after, message)
    handle.setup.state.ask_daemon("refresh")
    terminal.echo("Recorded. The daemon stops the agent, and then posts it in the issue.")
