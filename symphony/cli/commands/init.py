"""`symphonyctl init`: a first WORKFLOW.md."""

from __future__ import annotations

import os
import shutil

import click

from symphony.cli.output import terminal
from symphony.cli.project import Project, pass_project
from symphony.cli.starter.draft import draft
from symphony.errors import Refused
from symphony.journal import durable
from symphony.text import one_line
from symphony.trackers.registry import KINDS
from symphony.workflow.project.location import workflow_path

ACP_COMMAND = "opencode acp"
_INSTALL_CLAUDE = "pip install 'symphony-orchestrator[claude]'  # its sandbox needs bubblewrap and socat"


@click.command()
@click.option(
    "--tracker", "kind", type=click.Choice(KINDS, case_sensitive=False), default="local", help="Default: local."
)
@click.option("--agent", type=click.Choice(("codex", "claude", "acp"), case_sensitive=False), help="Default: codex.")
@click.option("--acp-command", metavar="COMMAND", help=f"What starts the ACP agent. Default: {ACP_COMMAND}.")
@pass_project
def init(project: Project, kind: str, agent: str | None, acp_command: str | None) -> None:
    """Writes a WORKFLOW.md for the repository in this folder. It overwrites nothing."""
    if acp_command and agent != "acp":
        raise click.UsageError("--acp-command needs --agent acp.")
    path = workflow_path(project.given or ".")
    if not os.path.isdir(folder := os.path.expanduser(os.path.dirname(project.given or "") or ".")):
        raise Refused(f"There is no folder {folder}. Make it first.")
    if os.path.lexists(path):
        raise Refused(f"{path} exists already. Move it away, or name another file with --workflow.")
    workflow = draft(os.path.dirname(path), kind, agent, one_line(acp_command or ACP_COMMAND))
    with durable.writing(path), open(path, "x", encoding="utf-8") as file:
        file.write(workflow.text)
    steps = [_INSTALL_CLAUDE] if agent == "claude" and not shutil.which("claude") else []
    steps += [f"export {name}=..." for name in workflow.variables]
    steps += ["symphonyctl check --verify" if workflow.has_commands else "symphonyctl check"]
    steps += ['symphonyctl issue add "What to do"'] if kind == "local" else []
    steps += [f"# label an issue `{label}`, since only those run" for label in workflow.labels]
    terminal.echo("\n".join([f"Wrote {path}.", *workflow.notes]))
    terminal.echo("\n  ".join(["Next:", *steps, "symphony"]))
