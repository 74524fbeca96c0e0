"""The commands that steer issues and the daemon."""

from __future__ import annotations

import time

import click

from symphony.cli.arguments import identifier_argument, optional_identifier, text_argument, text_of
from symphony.cli.output import terminal
from symphony.cli.output.figures import counted
from symphony.cli.project import Project, pass_project
from symphony.control import commands
from symphony.control.lookup import introduce, require_known
from symphony.errors import Refused
from symphony.model.enums import Resumable
from symphony.status.model import read_status

_request_option = click.option("--request", metavar="N", help="The request, as `show` names it. Default: the oldest.")


@click.command()
@identifier_argument
@text_argument
@click.option("--question", metavar="N", help="Answer only this question, as `show` names it.")
@pass_project
def say(project: Project, identifier: str, words: tuple[str, ...], question: str | None) -> None:
    """Steers a live turn, answers a question, or leaves a message for the next turn.

    A TEXT of - is read from standard input.
    """
    text = text_of(words)
    introduce(project, identifier)
    _confirm(project, commands.say(project.state, identifier, text, question))


@click.command()
@identifier_argument
@_request_option
@pass_project
def approve(project: Project, identifier: str, request: str | None) -> None:
    """Grants what an agent asks to do."""
    require_known(project, identifier)
    terminal.echo(commands.settle(project.state, identifier, approved=True, request=request))


@click.command()
@identifier_argument
@_request_option
@pass_project
def deny(project: Project, identifier: str, request: str | None) -> None:
    """Refuses what an agent asks to do. Its turn goes on."""
    require_known(project, identifier)
    terminal.echo(commands.settle(project.state, identifier, approved=False, request=request))


@click.command()
@optional_identifier
@pass_project
def pause(project: Project, identifier: str | None) -> None:
    """Stops an issue's agent, or without ID lets no new turn start."""
    if identifier is not None:
        introduce(project, identifier)
    _confirm(project, commands.pause(project.state, identifier))


@click.command()
@optional_identifier
@click.option(
    "--only",
    type=click.Choice([name.value for name in Resumable]),
    help="Without ID: what to lift. Default: the first that stands.",
)
@pass_project
def resume(project: Project, identifier: str | None, only: str | None) -> None:
    """Lifts an issue's pause, or else its limit. Without ID: the pause on all, the holds, or the day's cap."""
    if identifier is not None and only:
        raise click.UsageError("--only is for all dispatch. Leave it out, or leave out the ID.")
    if identifier is not None:
        require_known(project, identifier)
    _confirm(project, commands.resume(project.state, identifier, only))


@click.command()
@identifier_argument
@click.option("--host", metavar="NAME", help="Move the issue to this host, where it starts in a new workspace.")
@click.option("--fresh", is_flag=True, help="Set its work aside, so that it can change its repository.")
@pass_project
def retry(project: Project, identifier: str, host: str | None, fresh: bool) -> None:
    """Runs a waiting issue as soon as it has a slot."""
    if fresh and host:
        raise click.UsageError("Give --fresh or --host, one at a time.")
    require_known(project, identifier)
    state = project.state
    _confirm(project, commands.start_afresh(state, identifier) if fresh else commands.retry(state, identifier, host))


@click.command()
@identifier_argument
@pass_project
def restore(project: Project, identifier: str) -> None:
    """Brings an issue's workspace back from the trash."""
    from symphony.control.restore import restore  # it loads all of a worker, which the other controls can do without

    require_known(project, identifier)
    terminal.echo(restore(project.workflow, project.state, identifier))


@click.command()
@pass_project
def refresh(project: Project) -> None:
    """Has the daemon read the tracker now."""
    terminal.echo(commands.refresh(project.state))


@click.command()
@click.option("--drain", is_flag=True, help="Let the turns under way finish first.")
@pass_project
def stop(project: Project, drain: bool) -> None:
    """Stops the agents and the daemon, and waits until it has gone."""
    folder = project.state
    pid = folder.daemon_pid()
    terminal.echo(commands.stop(folder, drain=drain))
    if drain and (running := read_status(folder)["counts"]["running"]):
        terminal.remark(f"Waiting for {counted(running, 'agent')}. Ctrl-C ends only the wait.")
    while pid and folder.daemon_pid() == pid:
        time.sleep(0.05)
    if pid:
        terminal.echo("The daemon has stopped.")


@click.command()
@pass_project
def restart(project: Project) -> None:
    """Takes up newly installed code, and interrupts no turn.

    If the new code or the settings cannot start, the old daemon keeps running.
    """
    terminal.echo(commands.restart(project.state))


@click.command()
@terminal.json_option
@pass_project
def dashboard(project: Project, as_json: bool) -> None:
    """Prints a link to the dashboard, with a new token in it."""
    from symphony.web.access import new_token

    daemon = read_status(project.state)["daemon"]
    if not daemon["running"]:
        raise Refused("No daemon is running. Start one with `symphony --port 0`.", "daemon_not_running")
    if not (url := daemon.get("url")):
        raise Refused(
            f"The HTTP server is off. Set server.port in {project.path} (0 picks a free port) and run "
            "`symphonyctl restart`, or start the daemon with --port."
        )
    link = f"{url.rstrip('/')}/#token={new_token(project.state)}"
    if as_json:
        terminal.echo_json({"url": link})
    else:
        terminal.echo(link)


def _confirm(project: Project, line: str) -> None:
    terminal.echo(line)
    if not project.state.has_daemon():
        terminal.remark(f"No daemon is running for {project.path}.")
