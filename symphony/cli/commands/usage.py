"""`symphonyctl usage`: what was spent."""

from __future__ import annotations

import datetime
import functools
import gc
import re

import click

from symphony.cli.output import figures, terminal
from symphony.cli.output.columns import facts, table
from symphony.cli.output.terminal import BLANK, BOLD, PLAIN, Span
from symphony.cli.project import Project, pass_project, read_each
from symphony.status.history import USAGE_BY
from symphony.status.model import total_cost, total_spent
from symphony.status.shapes.costs import ChangeCosts, Cost, DayCost, IssueCost, ModelCost, UsageReport
from symphony.text import one_line

ROWS_SHOWN = 2000
_SPAN = re.compile(r"([1-9][0-9]{0,3}) ?([dw])")


def _first_day(_: click.Context, __: click.Parameter, since: str | None) -> str:
    if since is None:
        return ""
    if span := _SPAN.fullmatch(since.strip().lower()):
        days = int(span[1]) * (7 if span[2] == "w" else 1)
        return str(datetime.datetime.now(datetime.timezone.utc).date() - datetime.timedelta(days - 1))
    try:
        return str(datetime.datetime.strptime(since.strip(), "%Y-%m-%d").date())
    except ValueError:
        raise click.BadParameter("Give a date such as 2026-01-31, or days or weeks such as 7d or 2w.") from None


@click.command()
@click.option("--by", type=click.Choice(list(USAGE_BY)), default="day", help="What a row stands for. Default: day.")
@click.option("--since", callback=_first_day, metavar="WHEN", help="A date, or a span such as 7d, today included.")
@terminal.json_option
@pass_project
def usage(project: Project, by: str, since: str, as_json: bool) -> None:
    """Adds up tokens, dollars, time, runs and outcomes, and what merged work cost. Days are UTC.

    Outside any project it covers every workflow that you have run.
    """
    gc.disable()  # it would search a long history again and again, and this process is about to end
    read = functools.partial(USAGE_BY[by], since=since)
    reports = {project.path: read(project.state)} if project.found else dict(read_each(read))
    total = total_cost(report["total"] for report in reports.values())
    changes = _total_changes([report["changes"] for report in reports.values()])
    heading = "DAY (UTC)" if by == "day" else by.upper()
    if as_json:
        each = [{"workflow": workflow, **report} for workflow, report in reports.items()]
        body = reports[project.path] if project.found else {"workflows": each, "total": total, "changes": changes}
        terminal.echo_json({"by": by, "since": since or None, **body})
    elif not (spent := {workflow: report for workflow, report in reports.items() if report["rows"]}):
        terminal.echo(f"Nothing has been spent{f' since {since}' if since else ''}.")
    elif project.found:
        _show(spent[project.path], heading)
    else:
        for workflow, report in spent.items():
            terminal.show([[Span(one_line(workflow), BOLD)]])
            _show(report, heading)
            terminal.echo("")
        _show_table("", [_cells("All workflows", total, BOLD)])
        _show_changes(changes)


def _total_changes(parts: list[ChangeCosts]) -> ChangeCosts:
    return {
        "merged": sum(part["merged"] for part in parts),
        "on_merged": total_spent(part["on_merged"] for part in parts),
        "on_never_merged": total_spent(part["on_never_merged"] for part in parts),
        "on_open": total_spent(part["on_open"] for part in parts),
    }


def _show(report: UsageReport, heading: str) -> None:
    rows = [_cells(_name(row), row, PLAIN) for row in report["rows"][:ROWS_SHOWN]]
    _show_table(heading, [*rows, _cells("Total", report["total"], BOLD)])
    if (hidden := len(report["rows"]) - ROWS_SHOWN) > 0:
        terminal.echo(f"The total includes {hidden:,} more rows, which --json lists.")
    _show_changes(report["changes"])


def _show_changes(changes: ChangeCosts) -> None:
    count, merged = changes["merged"], changes["on_merged"]
    others = {"Never merged": changes["on_never_merged"], "Still open": changes["on_open"]}
    if count or any(spent["total_tokens"] != 0 for spent in others.values()):
        total = f"{figures.counted(count, 'change')} for {figures.cost(merged)}"
        pairs = [("Merged", f"{total}. Each: {figures.cost(merged, count)}" if count else "nothing")]
        pairs += [(label, figures.cost(spent)) for label, spent in others.items()]
        terminal.show([BLANK, *facts(pairs, terminal.width())])


def _show_table(heading: str, rows: list[list[Span]]) -> None:
    header = heading, "TOKENS", "INPUT", "OUTPUT", "CACHED", "COST", "TIME", "RUNS", "OUTCOMES"
    terminal.show(table(header, rows, terminal.width(), prose=header[-1:], numbers=header[1:-1]))


def _name(row: DayCost | IssueCost | ModelCost) -> str:
    return str(row.get("day") or row.get("issue_identifier") or row.get("model") or figures.UNKNOWN)


def _cells(name: str, cost: Cost, style: str) -> list[Span]:
    tokens = cost["total_tokens"], cost["input_tokens"], cost["output_tokens"], cost["cached_input_tokens"]
    commonest = sorted(cost["outcomes"].items(), key=lambda item: -item[1])
    outcomes = ", ".join(f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in commonest)
    spent = *map(figures.exact, tokens), figures.dollars(cost)
    texts = name, *spent, figures.duration(cost["seconds_running"]), f"{cost['runs']:,}", outcomes
    return [Span(text, style) for text in texts]
