"""The `symphonyctl` command."""

from __future__ import annotations

import json
import sys

import click

from symphony.journal.layout import StateFolder
from symphony.status.model import read_status
from symphony.workflow.location import default_state_root, workflow_path


@click.group()
def main() -> None:
    """Watches and steers a Symphony daemon."""


@main.command()
@click.option("--json", "as_json", is_flag=True)
def status(as_json: bool) -> None:
    body = read_status(StateFolder(default_state_root(workflow_path("."))))
    click.echo(json.dumps(body, indent=None if as_json else 2))
    sys.exit(0 if body["daemon"]["running"] else 3)
