"""`symphonyctl init`: a first WORKFLOW.md."""

from __future__ import annotations

import os
import re
from importlib import resources
from pathlib import Path

import click

from symphony.cli.output import terminal
from symphony.cli.project import Project, pass_project
from symphony.errors import Refused
from symphony.journal import durable
from symphony.trackers.registry import KINDS, starter_settings
from symphony.workflow.project.location import workflow_path

_TO_REVIEW = "to the {0} for review, such as In Review. If there is no such {0}, call `ask_human`"
_UNLABEL = "take the label `symphony` off it, and leave it open"
# The agent's tool, the line that tells it how the tool names the issue, and how it ends its work.
_WORDING = {
    "local": ("board", "", "move it to the state Review"),
    "linear": ("linear_graphql", "Linear id: {{ issue.id }}", f"move it {_TO_REVIEW.format('state')}"),
    "github": (
        "github_api",
        "API path: /repos/{{ issue.native_ref.repo }}/issues/{{ issue.native_ref.number }}",
        _UNLABEL,
    ),
    "gitlab": (
        "gitlab_api",
        "API path: /projects/{{ issue.native_ref.project_id }}/issues/{{ issue.native_ref.iid }}",
        _UNLABEL,
    ),
    "gitea": (
        "gitea_api",
        "API path: /repos/{{ issue.native_ref.repo }}/issues/{{ issue.native_ref.number }}",
        _UNLABEL,
    ),
    "jira": ("jira_rest", "Jira key: {{ issue.identifier }}", f"transition it {_TO_REVIEW.format('status')}"),
    "asana": (
        "asana_api",
        "Asana task {{ issue.native_ref.task_gid }}, in project {{ issue.native_ref.project_gid }}",
        f"move it {_TO_REVIEW.format('section')}",
    ),
}


@click.command()
@click.option(
    "--tracker", "kind", type=click.Choice(KINDS, case_sensitive=False), default="local", help="Default: local."
)
@pass_project
def init(project: Project, kind: str) -> None:
    """Writes a WORKFLOW.md in this folder. It overwrites nothing."""
    path, settings = workflow_path(project.given or "."), starter_settings(kind)
    text = resources.files("symphony.cli").joinpath("templates/workflow.md").read_text("utf-8")
    for name, value in zip(("TRACKER", "TOOL", "REFERENCE", "HAND_OFF"), (settings, *_WORDING[kind]), strict=True):
        text = text.replace(f"@{name}@", value.rstrip("\n"))
    if not os.path.isdir(folder := os.path.expanduser(os.path.dirname(project.given or "") or ".")):
        raise Refused(f"There is no folder {folder}. Make it first.")
    if os.path.lexists(path):
        raise Refused(f"{path} exists already. Move it away, or name another file with --workflow.")
    with durable.writing(path), open(path, "x", encoding="utf-8") as file:
        file.write(text)
    terminal.echo(f"Wrote {path}.")
    if not any((above / ".git").exists() for above in Path(path).parents):
        terminal.echo("It is in no git repository, so workspaces start empty. Its hooks.after_create can fill them.")
    steps = [f"export {name}=..." for name in re.findall(r"\$(\w+)", settings)]
    steps += ['symphonyctl issue add "What to do"'] if kind == "local" else []
    terminal.echo("\n  ".join(["Next:", *steps, "symphonyctl check", "symphony"]))
