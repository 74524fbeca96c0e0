"""The rows that name an issue and its runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from symphony.issue import Issue
from symphony.model.entries.people import ApprovalRequested
from symphony.model.enums import WaitKind
from symphony.model.progress import Stage
from symphony.model.record import Record, Run
from symphony.status.shapes.detail import ApprovalRow
from symphony.status.shapes.issues import Explanation, IssueRow, RecentRun, RunRow, StartedRow, WaitingRow, WorkLocation
from symphony.status.totals import token_counts
from symphony.times import clock_time

if TYPE_CHECKING:
    from symphony.scheduler.state import State

RUNS_SHOWN = 200


def issue_row(key: str, known: Issue | Record) -> IssueRow:
    return {
        "key": key,
        "issue_id": known.id or key,
        "issue_identifier": known.identifier or key,
        "issue_url": known.url,
        "title": known.title[:300],
        "state": known.state,
    }


def run_row(run: Run) -> RunRow:
    return {
        "run": run.number,
        "attempt": run.attempt,
        "host": run.host or None,
        "thread_id": run.thread,
        "started_at": clock_time(run.started_at),
        "ended_at": None if run.ended_at is None else clock_time(run.ended_at),
        "turn_count": run.turns,
        "model": run.model,
        "tokens": token_counts(run.spent),
        "outcome": run.outcome,
        "error": run.error,
    }


def recent_run(key: str, record: Record, run: Run) -> RecentRun:
    return {**issue_row(key, record), **run_row(run), "error": run.error and run.error[:200]}


def explained(issue: IssueRow, why: Explanation) -> WaitingRow:
    return {**issue, **why}


def how_it_ended(record: Record) -> str:
    change = record.change
    if not change or change.stage is not Stage.MERGED:
        return "it has ended"
    return f"{change.reason} as {change.merge_commit[:12]}" if change.merge_commit else change.reason


def ended_row(key: str, record: Record) -> WaitingRow:
    return explained(issue_row(key, record), {"status": "ended", "reason": how_it_ended(record)})


def approval_row(request: ApprovalRequested) -> ApprovalRow:
    return {"id": request.id, "text": request.text, "expires_at": clock_time(request.until) if request.until else None}


def question_name(record: Record) -> str | None:
    """Names the question that waits for an answer. No other question of the issue has that name."""
    return str(record.wait.serial) if record.wait and record.wait.kind is WaitKind.QUESTION else None


def recent_runs(shown: list[RecentRun], ended: Iterable[tuple[str, Record, Run]]) -> list[RecentRun]:
    """Those already shown and those that have ended since, oldest first."""
    rows = {(row["key"], row["run"]): row for row in shown}
    for key, record, run in sorted(ended, key=lambda item: item[2].ended_at or 0)[-RUNS_SHOWN:]:
        rows[key, run.number] = recent_run(key, record, run)
    return sorted(rows.values(), key=lambda row: row["ended_at"] or "")[-RUNS_SHOWN:]


def known_issue(state: State, key: str) -> IssueRow:
    return issue_row(key, state.board.issues.get(key) or state.records.get(key) or Record())


def is_running(state: State, key: str) -> bool:
    return (
        key in state.jobs.live
        and key in state.records
        and state.records[key].is_live
        and key not in state.journals.damaged
    )


def started_row(state: State, key: str) -> StartedRow:
    record = state.records[key]
    run = record.run
    reason = f"it is being stopped, because {run.stop}" if run.stop else "an agent is working on it"
    if run.last_turn and not run.stop:
        reason = "its agent finishes this turn and starts no other, because dispatch is paused or draining"
    return {
        **known_issue(state, key),
        **run_row(run),
        "status": "running",
        "reason": reason,
        "stopping": bool(run.stop),
        **location(record),
        "started_s": run.started_at,
    }


def location(record: Record) -> WorkLocation:
    return {
        "worker_host": (record.run.host if record.is_live else record.host) or None,
        "workspace_path": record.workspace,
    }


def in_natural_order(row: IssueRow) -> tuple[int, str]:
    """A sort key that puts A-9 before A-10."""
    return len(row["issue_identifier"]), row["issue_identifier"]
