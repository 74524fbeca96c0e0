"""The commands that say where a task stands."""

from __future__ import annotations

import sys

import click

from symphony.cli import exit_codes
from symphony.cli.commands.task.opening import issue_argument, open_task
from symphony.cli.output import terminal
from symphony.cli.output.columns import Cell, facts
from symphony.cli.output.terminal import BLANK, BOLD, CYAN, GREEN, RED, Span
from symphony.cli.project import Project, pass_project
from symphony.tasks.reducer import duration
from symphony.tasks.summary import details


@click.command()
@issue_argument
@terminal.json_option
@pass_project
def show(project: Project, issue: int, as_json: bool) -> None:
    """Says where a task stands, and who must do what. Lists each ignored note with the reason."""
    body = details(open_task(project, issue)[1])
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


@click.command()
@issue_argument
@terminal.json_option
@pass_project
def verify(project: Project, issue: int, as_json: bool) -> None:
    """Checks the evidence that a task has ended. Exits with 1 unless all of it is there."""
    handle, current = open_task(project, issue)
    body = details(current)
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
