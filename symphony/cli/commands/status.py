"""`symphonyctl status`, for one workflow or for all of this user's, once or as a screen that stays current."""

from __future__ import annotations

import bisect
import signal
import sys
import time
from typing import TYPE_CHECKING, Final, NoReturn

import click

from symphony.cli import exit_codes
from symphony.cli.output import terminal
from symphony.cli.output.columns import fitted, table
from symphony.cli.output.figures import amount, known_dollars
from symphony.cli.output.overview import Overview, condition
from symphony.cli.output.terminal import ALARM, RED, Line, Span
from symphony.cli.project import Project, all_workflows, pass_project
from symphony.errors import SymphonyError
from symphony.journal.layout import StateFolder
from symphony.status.model import read_status, total_cost
from symphony.workflow.project.location import FILE_NAME

if TYPE_CHECKING:
    from symphony.status.shapes.costs import Cost
    from symphony.status.shapes.fleet import AllWorkflows, Counts, Status, UnreadableWorkflow, WorkflowRow

    Body = Status | list[WorkflowRow | UnreadableWorkflow]  # of this project, or outside any

WATCH_INTERVAL_S = 1.0
_COUNTED: Final = ("running", "retrying", "blocked", "queued", "review")
_ENTER_SCREEN, _LEAVE_SCREEN = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"


@click.command()
@click.option("-w", "--watch", is_flag=True, help="Show it again every second, until Ctrl-C.")
@terminal.json_option
@pass_project
def status(project: Project, watch: bool, as_json: bool) -> None:
    """Shows what needs you, what runs, and what waits.

    Outside any project it lists every workflow that you have run. It exits 0 while a daemon runs, and 3 when none does.
    """
    if watch and terminal.is_screen() and not as_json:
        _watch(project)
    while True:
        body = _read(project)
        if as_json:
            terminal.echo_json(
                {"workflows": body, "totals": _totals(body)} if isinstance(body, list) else body, compact=watch
            )
        else:
            terminal.show(_lines(project, body, terminal.width()))
        if not watch:
            is_up = any(item["daemon"]["running"] for item in (body if isinstance(body, list) else [body]))
            sys.exit(exit_codes.OK if is_up else exit_codes.NO_DAEMON)
        time.sleep(WATCH_INTERVAL_S)


def _read(project: Project) -> Body:
    if project.found:
        return read_status(project.state)
    return [_summary(*item) for item in all_workflows()]


def _summary(workflow: str, folder: StateFolder) -> WorkflowRow | UnreadableWorkflow:
    try:
        body = read_status(folder)
    except SymphonyError as error:  # one damaged journal hides no other workflow
        return {
            "workflow": workflow,
            "state": folder.path,
            "daemon": {"running": folder.has_daemon()},
            "error": str(error),
        }
    return {
        "workflow": workflow,
        "state": folder.path,
        "daemon": body["daemon"],
        "paused": body["paused"],
        "counts": body["counts"],
        "attention": body["attention"],
        "review": body["review"],
        "today": body["today"],
        "error": None,
    }


def _totals(workflows: list[WorkflowRow | UnreadableWorkflow]) -> AllWorkflows:
    rows = [item for item in workflows if item["error"] is None]
    return {
        "counts": {name: sum(row["counts"][name] for row in rows) for name in _COUNTED},
        "attention": sum(len(row["attention"]) for row in rows),
        "today": total_cost(row["today"] for row in rows),
    }


def _lines(project: Project, body: Body, width: int | None, most: int | None = None) -> list[Line]:
    if not isinstance(body, list):
        return Overview(project.path, body, width, most).lines()
    if not body:
        return [[Span(f"There is no {FILE_NAME} here or above, and you have run none. Try `symphonyctl init`.")]]
    totals = _totals(body)
    last_row = ["Total", *_numbers(totals["counts"], totals["attention"], totals["today"]), ""]
    header = "DAEMON", "NEEDS YOU", "REVIEW", "RUNNING", "WAITING", "TODAY", "COST", "WORKFLOW"
    # A path is of no use once it is cut, so it may wrap instead.
    return table(header, [*map(_workflow_row, body), last_row], None, numbers=header[1:7])


def _workflow_row(item: WorkflowRow | UnreadableWorkflow) -> list[Span | str]:
    if item["error"] is not None:
        return [Span("unreadable", RED), "", "", "", "", "", "", f"{item['workflow']}: {item['error']}"]
    numbers = _numbers(item["counts"], len(item["attention"]), item["today"])
    return [condition(item), *numbers, item["workflow"]]


def _numbers(counts: Counts, needs: int, today: Cost) -> list[Span | str]:
    waiting = counts["retrying"] + counts["blocked"] + counts["queued"]
    figures = counts["review"], counts["running"], waiting
    return [
        Span(str(needs), ALARM if needs else ""),
        *map(str, figures),
        amount(today["total_tokens"]),
        known_dollars(today) or "",
    ]


def _watch(project: Project) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # the screen is given back then too
    terminal.write(_ENTER_SCREEN, sys.stdout)
    try:
        while True:
            # Each line is cleared just before it is drawn, since clearing the whole screen flickers.
            frame = "\n".join(f"\x1b[2K{line}" for line in terminal.rendered(_screenful(project, _read(project))))
            terminal.write(f"\x1b[H{frame}\x1b[J", sys.stdout)
            time.sleep(WATCH_INTERVAL_S)
    finally:
        terminal.write(_LEAVE_SCREEN, sys.stdout)


def _screenful(project: Project, body: Body) -> list[Line]:
    """Shortens the lists until the last line is in view."""
    columns, height = terminal.size() or (80, 24)
    width = columns - 1  # in the last column, a terminal's erase takes the character with it
    most = bisect.bisect(range(1, height), height, key=lambda most: len(_lines(project, body, width, most)))
    return [fitted(line, width) for line in _lines(project, body, width, max(most, 1))[:height]]
