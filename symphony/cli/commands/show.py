"""`symphonyctl show`: one issue in full."""

from __future__ import annotations

import click

from symphony.cli.arguments import identifier_argument
from symphony.cli.output import figures, reviews, terminal
from symphony.cli.output.columns import Cell, cut, facts, paragraph, table
from symphony.cli.output.overview import activity, deadline, remedy, task_needs
from symphony.cli.output.terminal import BLANK, BOLD, CYAN, GREEN, PLAIN, RED, YELLOW, Line, Span
from symphony.cli.project import Project, pass_project
from symphony.control.lookup import look_up
from symphony.issue import Issue
from symphony.model.enums import FAILED_OUTCOMES
from symphony.model.record import Record
from symphony.model.routing import Traits
from symphony.status.detail import issue_body, read_issue
from symphony.status.model import read_status
from symphony.status.shapes.detail import Folder, IssueBody
from symphony.status.shapes.issues import RunRow
from symphony.text import one_line
from symphony.times import moment_of

RUNS_SHOWN = 20
_STYLES = {"running": GREEN, "retrying": YELLOW, "blocked": RED, "review": CYAN}


@click.command()
@identifier_argument
@terminal.json_option
@pass_project
def show(project: Project, identifier: str, as_json: bool) -> None:
    """Says why an issue runs or waits, with its runs, workspace and thread."""
    unseen = look_up(project, identifier)
    body = _unseen_body(project, *unseen) if unseen else read_issue(project.state, identifier)
    if as_json:
        terminal.echo_json(body)
    else:
        tasks = (task for task in read_status(project.state)["tasks"] if task["issue_id"] == body["issue_id"])
        terminal.show(_lines(body, [need for task in tasks for need in task_needs(task)], terminal.width()))


def _unseen_body(project: Project, issue: Issue, key: str) -> IssueBody:
    """Only an issue that the state does not know needs the workflow and the scheduler's words."""
    from symphony.status.waiting import unseen_row
    from symphony.workflow.router import Router

    row = unseen_row(key, issue, project.tracker.rules, has_daemon=project.state.has_daemon())
    row["routes"] = list(Router(project.workflow.settings).choose(Traits.of(issue)).routing.routes)
    return issue_body(row, Record(), project.state.issue(key))


def _lines(body: IssueBody, needs: list[str], width: int | None) -> list[Line]:
    name, status = one_line(body["issue_identifier"]), body["status"]
    pairs: list[tuple[str, Cell | None]] = [
        ("Status", Span(status, _STYLES.get(status, PLAIN))),
        ("Why", body["reason"]),
        ("Now", activity(body["running"]) if body["running"] else None),
    ]
    pairs += [("Needs", Span(need, YELLOW)) for need in needs]
    for approval in body["approvals"]:
        command = remedy("approval", name, approval["id"])
        pairs += [("Approval", Span(approval["text"], YELLOW)), ("", deadline(approval["expires_at"]))]
        pairs += [("", Span(command, CYAN))]
    for approval in body["lapsed_approvals"]:
        pairs += [("Lapsed", f"Declined, since nobody answered in time: {cut(one_line(approval['text']), 200)}")]
    if body["question"]:
        pairs += [("Answer", Span(remedy("question", name, body["question"]), CYAN))]
    if review := body["review"]:
        pairs += [("Summary", review["summary"]), ("Size", reviews.size(review)), ("Proof", reviews.proof(review))]
    pairs += [("To be told", text) for text in body["pending_messages"]]
    pairs += [("State", body["state"]), *(("Routed by", route) for route in body["routes"]), *_spent(body)]
    # These get copied, so they stay in one piece however narrow the terminal is.
    places = [("Link", body["issue_url"]), ("Workspace", _place(body["workspace"])), ("Thread", body["thread_id"])]
    if review:
        places += [("Branch", review["branch"]), ("Head", review["head"]), ("Pull request", review["pull_request_url"])]
    places += [("Trashed", _place(item)) for item in body["trash"]]
    places += [("Saved work", f"In any clone, run: {item['command']}") for item in body["saved_work"]]
    title = paragraph([Span(f"{name}  ", BOLD)], one_line(body["title"]), width)
    return [*title, BLANK, *facts(pairs, width), *facts(places, None), *_runs(body["runs"], width)]


def _spent(body: IssueBody) -> list[tuple[str, str]]:
    if body["total_tokens"] == 0:
        return []
    cached = f" ({count:,} cached)" if (count := body["cached_input_tokens"]) else ""
    return [("Tokens", figures.exact(body["total_tokens"]) + cached), ("Cost", figures.dollars(body))]


def _place(place: Folder) -> str | None:
    return f"{place['host']}:{place['path']}" if place["host"] and place["path"] else place["path"]


def _runs(runs: list[RunRow], width: int | None) -> list[Line]:
    rows = []
    for run in runs[-RUNS_SHOWN:]:
        start, end, outcome = moment_of(run["started_at"]), run["ended_at"], run["outcome"]
        rows.append(
            (
                str(run["run"]),
                figures.local_time(start),
                figures.duration(moment_of(end) - start) if end else figures.since(run["started_at"]),
                run["host"],
                str(run["turn_count"]),
                figures.amount(run["tokens"]["total_tokens"]),
                figures.known_dollars(run["tokens"]),
                Span((outcome or "under way").replace("_", " "), RED if outcome in FAILED_OUTCOMES else PLAIN),
                run["error"],
            )
        )
    header = "RUN", "STARTED", "TIME", "HOST", "TURNS", "TOKENS", "COST", "OUTCOME", "WHY"
    lines = table(header, rows, width, prose=("WHY",), numbers=("RUN", "TIME", "TURNS", "TOKENS", "COST"))
    return [BLANK, *lines] if lines else []
