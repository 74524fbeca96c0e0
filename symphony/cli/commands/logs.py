"""`symphonyctl logs`: an issue's transcript, or the daemon's log."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

import click

from symphony.cli.arguments import optional_identifier
from symphony.cli.output import figures, terminal
from symphony.cli.output.columns import paragraph
from symphony.cli.output.terminal import BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW, Line, Span
from symphony.cli.project import Project, pass_project
from symphony.control.lookup import require_known
from symphony.journal import transcript
from symphony.journal.layout import StateFolder
from symphony.journal.transcript import TranscriptEvent
from symphony.status.names import find_key
from symphony.times import moment_of

if TYPE_CHECKING:
    from symphony.cli.output.log_files import LogEvent

E = TypeVar("E")
FOLLOW_INTERVAL_S = 0.2
_STYLES = {
    **dict.fromkeys(("prompt", "reasoning", "output", "hook"), DIM),
    **dict.fromkeys(("question", "approval", "warning"), YELLOW),
    **dict.fromkeys(("command", "tool", "edit"), CYAN),
    "run": BOLD,
    "operator": GREEN,
    "error": RED,
}
_UNSHOWN_FIELDS = ("time", "level", "message", "issue_identifier", "issue_id", "session_id")


@click.command()
@optional_identifier
@click.option("-f", "--follow", is_flag=True, help="Keep printing what is added, until Ctrl-C.")
@click.option(
    "-n", "--last", type=click.IntRange(0), default=200, help="Start with the last N (200); 0 for all.", metavar="N"
)
@terminal.json_option
@pass_project
def logs(project: Project, identifier: str | None, follow: bool, last: int, as_json: bool) -> None:
    """Prints what an issue's agents did, or without ID the daemon's log.

    With --json, each event is one line.
    """
    folder = project.state
    if identifier is None:
        from symphony.cli.output.log_files import read_log  # a transcript needs none of the daemon's logging

        _print(read_log(_log_folder(folder), last), _log_lines, follow, as_json)
    else:
        if not folder.keys_of(identifier):  # it may be a new name
            require_known(project, identifier)
        _print(_read_transcript(folder, find_key(folder, identifier), last), _transcript_lines, follow, as_json)


def _print(
    batches: Iterator[list[E]], describe: Callable[[E, int | None], list[Line]], follow: bool, as_json: bool
) -> None:
    is_empty = True
    for batch in batches:
        if as_json:
            for event in batch:
                terminal.echo_json(event, compact=True)
        else:
            width = terminal.width()
            terminal.show(line for event in batch for line in describe(event, width))
        if batch:
            is_empty = False
        elif follow:
            time.sleep(FOLLOW_INTERVAL_S)
        else:
            break
    if is_empty:
        terminal.remark("Nothing has been logged yet.")


def _log_folder(folder: StateFolder) -> str:
    """The last daemon's word holds after it has gone, which is when its log is wanted most."""
    named = folder.published_daemon().get("logs")
    return named if named and os.path.isdir(named) else folder.logs


def _read_transcript(folder: StateFolder, key: str, last: int) -> Iterator[list[TranscriptEvent]]:
    """Without end, and empty while there is no news. The issue's folder may move between two reads."""
    cursor = None
    while True:
        files = folder.find(key) or folder.issue(key)
        events, cursor = transcript.read(files.transcript, cursor, last if cursor is None else None)
        yield events


def _transcript_lines(event: TranscriptEvent, width: int | None) -> list[Line]:
    style = _STYLES.get(event["kind"], PLAIN)
    label = [Span(f"{figures.local_time(event['at'])} ", DIM), Span(f"{event['kind']:10}", style)]
    return paragraph(label, Span(event["text"], style), width)


def _log_lines(event: LogEvent, width: int | None) -> list[Line]:
    style = _STYLES.get(str(event["level"]), PLAIN)
    label = [
        Span(f"{figures.local_time(moment_of(str(event['time'])))} ", DIM),
        Span(f"{event['level']:8}", style),
    ]
    words = [f"{event['issue_identifier']}:"] if event.get("issue_identifier") else []
    words += [
        str(event["message"]),
        *(f"{name}={value}" for name, value in event.items() if name not in _UNSHOWN_FIELDS),
    ]
    return paragraph(label, Span(" ".join(words), style), width)
