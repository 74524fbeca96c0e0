"""The commands for delegated authority."""

from __future__ import annotations

import os
import time

import click

from symphony.cli.commands.task.opening import issue_argument, open_task
from symphony.cli.output import terminal
from symphony.cli.project import Project, pass_project
from symphony.errors import Refused
from symphony.tasks.agreements import authority, decisions
from symphony.tasks.people import commands
from symphony.times import exact_time
from symphony.workflow.front_matter import read_text


@click.command()
@click.argument("file", type=click.Path())
def keygen(file: str) -> None:
    """Writes a new signing key to FILE, and prints its public key. Keep FILE where no agent can read."""
    commands.require_person()
    key = authority.new_key()
    with open(file, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as written:
        written.write(f"{key}\n")
    terminal.echo(authority.public_key(key))


@click.command()
@issue_argument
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
    commands.require_person()
    decisions.check(decision := commands.read_object(decision_file))
    handle, current = open_task(project, issue)
    if not (delegation := handle.setup.delegation):
        raise Refused("The workflow has no tracker.provider.delegated_authority, so no signature would count.")
    proof = authority.evidence(session, at or exact_time(time.time()), request)
    terminal.echo_json(
        authority.sign(decision, read_text(key_file, 1000), delegation, current.facts, proof, time.time())
    )
