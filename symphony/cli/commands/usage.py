"""`symphonyctl usage`: what was spent."""

from __future__ import annotations

import datetime
import gc
import re

import click

from symphony.cli.output import figures, terminal
from symphony.cli.output.columns import table
from symphony.cli.output.terminal import BOLD, PLAIN, Span
from symphony.cli.project import Project, pass_project
from symphony.status.history import usage_by_day, usage_by_issue
from symphony.status.shapes import Cost, DayCost, IssueCost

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
@click.option("--by", type=click.Choice(["day", "issue"]), default="day", help="What a row stands for. Default: day.")
@click.option("--since", callback=_first_day, metavar="WHEN", help="A date, or a span such as 7d, today included.")
@terminal.json_option
@pass_project
def usage(project: Project, by: str, since: str, as_json: bool) -> None:
    """Adds up tokens, time, runs and outcomes. Days are UTC."""
    gc.disable()  # it would search a long history again and again, and this process is about to end
    body = (usage_by_day if by == "day" else usage_by_issue)(project.state, since)
    if as_json:
        terminal.echo_json({"by": by, "since": since or None, **body})
    elif not body["rows"]:
        terminal.echo(f"Nothing has been spent{f' since {since}' if since else ''}.")
    else:
        heading = "DAY (UTC)" if by == "day" else "ISSUE"
        rows = [_cells(_name(row), row, PLAIN) for row in body["rows"][:ROWS_SHOWN]]
        rows.append(_cells("Total", body["total"], BOLD))
        header = heading, "TOKENS", "INPUT", "OUTPUT", "TIME", "RUNS", "OUTCOMES"
        terminal.show(table(header, rows, terminal.width(), prose=header[-1:], numbers=header[1:-1]))
        if (hidden := len(body["rows"]) - ROWS_SHOWN) > 0:
            terminal.echo(f"The total includes {hidden:,} more rows, which --json lists.")


def _name(row: DayCost | IssueCost) -> str:
    return str(row.get("day") or row.get("issue_identifier"))


def _cells(name: str, cost: Cost, style: str) -> list[Span]:
    tokens = (f"{count:,}" for count in (cost["total_tokens"], cost["input_tokens"], cost["output_tokens"]))
    commonest = sorted(cost["outcomes"].items(), key=lambda item: -item[1])
    outcomes = ", ".join(f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in commonest)
    texts = name, *tokens, figures.duration(cost["seconds_running"]), f"{cost['runs']:,}", outcomes
    return [Span(text, style) for text in texts]
