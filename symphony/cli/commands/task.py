"""`symphonyctl task`: the people's side of the GitLab task workflow. Its code loads only when a command runs."""

from __future__ import annotations

import os
import re
import sys
import time
from typing import TYPE_CHECKING, Any

import click

from symphony.cli import exit_codes
from symphony.cli.output import terminal
from symphony.cli.output.columns import Cell, facts
from symphony.cli.output.terminal import BLANK, BOLD, CYAN, GREEN, RED, Span
from symphony.cli.project import Project, pass_project

if TYPE_CHECKING:
    from symphony.tasks.handle import TaskHandle, TaskSetup
    from symphony.tasks.reducer import Task

_ACTIONS = "pause", "resume", "release", "restrict", "budget", "rework", "manifest", "accept", "cancel"


def _issue_number(_: click.Context, __: click.Parameter, given: str) -> int:
    if not (found := re.fullmatch(r"(?i:gl-|#)?([1-9][0-9]{0,8})", given.strip())):
        raise click.BadParameter("give the issue's number, as in 12 or GL-12")
    return int(found[1])


def _condition(_: click.Context, __: click.Parameter, given: str | None) -> dict[str, object] | None:
    if given is None:
        return None
    if not (found := re.fullmatch(r"(issue|mr):([1-9][0-9]{0,8})", given)):
        raise click.BadParameter("write issue:NUMBER or mr:NUMBER")
    return {"kind": found[1], "number": int(found[2])}


_issue_argument = click.argument("issue", callback=_issue_number)
_message_option = click.option("-m", "--message", default="", help="The explanation that people and the agent read.")
_print_option = click.option("--print", "only_print", is_flag=True, help="Print the decision as JSON; post nothing.")


def _setup(project: Project) -> TaskSetup:
    from symphony.tasks.handle import TaskSetup

    return TaskSetup(project.tracker, project.workflow.settings)


def _open(project: Project, issue: int) -> tuple[TaskHandle, Task]:
    from symphony.tasks.handle import TaskHandle

    handle = TaskHandle(_setup(project), issue)
    return handle, handle.peek(handle.read())


@click.group()
def task() -> None:
    """Proposes, authorizes, steers and accepts GitLab tasks.

    Notes are posted with the token that the workflow names, so give that variable your own.
    """


@task.command()
@click.argument("file", type=click.Path())
@pass_project
def new(project: Project, file: str) -> None:
    """Files an issue from a YAML file, and proposes its agreement."""
    from symphony.tasks.people import commands

    commands.require_person()
    setup = _setup(project)
    handle = commands.file_task(setup, commands.read_draft(setup, file))
    terminal.echo(f"Filed {setup.gitlab.issue_row(handle.iid)['web_url']}")
    _propose(handle)


@task.command()
@_issue_argument
@click.argument("file", type=click.Path(), required=False)
@pass_project
def propose(project: Project, issue: int, file: str | None) -> None:
    """Publishes the description's agreement as a candidate. A YAML file replaces the description first."""
    from symphony.tasks.people import commands

    commands.require_person()
    handle, _ = _open(project, issue)
    if file:
        commands.amend(handle, commands.read_draft(handle.setup, file))
    _propose(handle)


def _propose(handle: TaskHandle) -> None:
    from symphony.tasks.people import commands

    commands.propose(handle)
    terminal.echo(f"Proposed. Nothing runs until the assignee runs `symphonyctl task authorize {handle.iid}`.")


@task.command()
@_issue_argument
@_message_option
@_print_option
@click.option("--yes", is_flag=True, help="Do not ask, even on a terminal.")
@pass_project
def authorize(project: Project, issue: int, message: str, only_print: bool, yes: bool) -> None:
    """Lets an agent start on the present description.

    Posts a note that names its version, and adds symphony:ready.
    """
    from symphony.tasks.people import commands

    commands.require_person()
    handle, current = _open(project, issue)
    decision = commands.short_form(handle, current, "authorize", (), {})
    if sys.stdin.isatty() and not (yes or only_print):
        terminal.echo(f"{current.facts.issue.title}\n\n{current.facts.issue.description}\n")
        click.confirm("Authorize exactly this?", abort=True)
    _deliver(handle, current, decision, message, only_print=only_print)


@task.command()
@_issue_argument
@click.argument("action", metavar="[ACTION]", type=click.Choice(_ACTIONS), required=False)
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option("--decision-file", type=click.Path(), help="A complete decision as JSON, in place of ACTION.")
@_message_option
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
    from symphony.tasks.people import commands
    from symphony.tasks.rules import decisions

    extra = {key: list(value) if key == "scope" else value for key, value in restriction.items() if value}
    if bool(action) == bool(decision_file):
        raise click.UsageError("Give either an ACTION or --decision-file.")
    if extra and action != "restrict":
        raise click.UsageError("--id, --scope and --until go with restrict.")
    given: dict[str, Any] = commands.read_object(decision_file) if decision_file else {"action": action}
    if given.get("action") != "manifest":
        commands.require_person()
    handle, current = _open(project, issue)
    decision = commands.short_form(handle, current, action, words, extra) if action else given
    if commands.is_agent() and not only_print:
        decisions.check(decision)
        handle.hand_off(decision["data"], None, message)
        terminal.echo("The manifest is submitted.")
    else:
        _deliver(handle, current, decision, message, only_print=only_print)


def _deliver(handle: TaskHandle, current: Task, decision: dict[str, Any], message: str, *, only_print: bool) -> None:
    from symphony.tasks.people import commands

    if only_print:
        terminal.echo_json(decision)
        return
    note = commands.decide(handle, current, decision, message)
    terminal.echo(f"Posted {current.facts.issue.url}#note_{note.id}")
    for need in _details(handle.peek(handle.read()))["needs"]:
        terminal.echo(f"Still open: {need['why']}. For {need['who']}: {need['what']}.")


@task.command()
@_issue_argument
@click.option("--mr", "number", type=click.IntRange(1), help="The merge request to publish.")
@click.option("--continue-after", type=click.Choice(["merged"]), help="Go on with the task once it is merged.")
@click.option("--handoff", is_flag=True, help="This is the final delivery.")
@click.option("--manifest-file", type=click.Path(), help="The manifest as JSON; $publication stands for --mr.")
@_message_option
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
    from symphony.errors import Refused
    from symphony.tasks.people import commands

    if handoff != bool(manifest_file) or not (handoff or number):
        raise click.UsageError("Give --mr, or --handoff with --manifest-file, or all three.")
    if handoff and continue_after:
        raise click.UsageError("A final delivery has no continuation. Leave out --continue-after.")
    handle, current = _open(project, issue)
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


def _details(current: Task) -> dict[str, Any]:
    from symphony.tasks.summary import details

    return details(current)


@task.command()
@_issue_argument
@terminal.json_option
@pass_project
def show(project: Project, issue: int, as_json: bool) -> None:
    """Says where a task stands, and who must do what. Lists each ignored note with the reason."""
    from symphony.tasks.reducer import duration

    body = _details(_open(project, issue)[1])
    if as_json:
        terminal.echo_json(body)
        return
    budget = body["budget"]
    pairs: list[tuple[str, Cell | None]] = [
        ("State", ", ".join(filter(None, (body["state"], body["conclusion"])))),
        ("Budget", f"{duration(budget['used_ms'])} of {duration(budget['limit_ms'])} used"),
        ("Workable", ", ".join(body["available_criteria"])),
        ("Failures", str(body["failures"] or "")),
    ]
    for held in body["restrictions"]:
        scope = f" (only {', '.join(held['scope'])})" if held["scope"] else ""
        pairs.append(("Held by", f"{held['id']}: {held['reason']}{scope}"))
    pairs += [("To do", Span(f"{need['who']}: {need['what']}", CYAN)) for need in body["needs"]]
    pairs += [("Ignored", f"{row['source'].partition('@')[0]}: {row['reason']}") for row in body["ignored"]]
    copied = [("Link", body["url"]), ("Contract", body["contract"]), ("Manifest", body["manifest"])]
    title = [Span(f"#{issue}  ", BOLD), Span(body["title"])]
    terminal.show([title, BLANK, *facts(pairs, terminal.width()), *facts(copied, None)])


@task.command()
@_issue_argument
@terminal.json_option
@pass_project
def verify(project: Project, issue: int, as_json: bool) -> None:
    """Checks the evidence that a task has ended. Exits with 1 unless all of it is there."""
    handle, current = _open(project, issue)
    body = _details(current)
    body["stopped"] &= bool(handle.record.standing)  # without the daemon's journal, nothing shows it
    checks = {
        f"Concluded: {body['conclusion'] or 'no'}": body["conclusion"],
        "The issue is closed" if body["closed"] else "The issue is open": body["closed"],
        f"The native stop is {'' if body['stopped'] else 'not '}confirmed": body["stopped"],
    }
    if as_json:
        terminal.echo_json(body | {"verified": all(checks.values())})
    else:
        terminal.show([Span("ok    ", GREEN) if ok else Span("fails ", RED), Span(text)] for text, ok in checks.items())
        terminal.show([Span(f"      {held['reason']}")] for held in body["restrictions"])
    sys.exit(exit_codes.OK if all(checks.values()) else exit_codes.FAILED)


@task.command()
@click.argument("file", type=click.Path())
def keygen(file: str) -> None:
    """Writes a new signing key to FILE, and prints its public key. Keep FILE where no agent can read."""
    from symphony.tasks.people import commands
    from symphony.tasks.rules import authority

    commands.require_person()
    key = authority.new_key()
    with open(file, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as written:
        written.write(f"{key}\n")
    terminal.echo(authority.public_key(key))


@task.command()
@_issue_argument
@click.option("--decision-file", type=click.Path(), required=True, help="The decision as JSON; see --print.")
@click.option("--key-file", type=click.Path(), required=True, help="The key from keygen.")
@click.option("--session", metavar="UUID", required=True, help="The Codex session in which the person asked.")
@click.option("--request", metavar="TEXT", required=True, help="The person's request, word for word.")
@click.option("--at", metavar="TIME", help="When the person asked. Default: now.")
@pass_project
def sign(
    project: Project, issue: int, decision_file: str, key_file: str, session: str, request: str, at: str | None
) -> None:
    """Prints a decision with a signed grant. The publisher must post it within five minutes."""
    from symphony.errors import Refused
    from symphony.tasks.people import commands
    from symphony.tasks.rules import authority, decisions
    from symphony.times import exact_time
    from symphony.workflow.front_matter import read_text

    commands.require_person()
    decisions.check(decision := commands.read_object(decision_file))
    handle, current = _open(project, issue)
    if not (delegation := handle.setup.delegation):
        raise Refused("The workflow has no tracker.provider.delegated_authority, so no signature would count.")
    proof = authority.evidence(session, at or exact_time(time.time()), request)
    terminal.echo_json(
        authority.sign(decision, read_text(key_file, 1000), delegation, current.facts, proof, time.time())
    )
