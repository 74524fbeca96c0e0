"""One issue in full: why it runs or waits, its runs, its workspace and its thread."""

from __future__ import annotations

import contextlib

from symphony.errors import JournalError
from symphony.journal import transcript
from symphony.journal.layout import LIVE, IssueFolder, StateFolder
from symphony.journal.reader import read_record
from symphony.journal.transcript import TranscriptEvent
from symphony.model.record import Record
from symphony.status.issues import approval_row, ended_row, explained, issue_row, question_name, run_row
from symphony.status.model import read_board, read_status, read_waiting
from symphony.status.names import find_key
from symphony.status.review.rows import review_row
from symphony.status.shapes.detail import IssueBody, RecentEvent
from symphony.status.shapes.issues import RunningRow, WaitingRow
from symphony.status.totals import spent
from symphony.text import clipped
from symphony.times import clock_time

RECENT_EVENTS = 20


def find_folder(folder: StateFolder, identifier: str) -> IssueFolder:
    """Where the issue's files are, or will be once it runs."""
    key = find_key(folder, identifier)
    return folder.find(key) or folder.issue(key)


def read_issue(folder: StateFolder, identifier: str) -> IssueBody:
    files = find_folder(folder, identifier)
    record = Record()
    with contextlib.suppress(JournalError):  # the issue's row names the damage
        record = read_record(files)
    return issue_body(row_of(folder, files, record), record, files)


def issue_body(row: RunningRow | WaitingRow, record: Record, files: IssueFolder) -> IssueBody:
    runs = [run for run in (*record.earlier_runs, record.run) if run.number]
    events = transcript.read(files.transcript, None, RECENT_EVENTS)[0]
    return {
        "issue_identifier": row["issue_identifier"],
        "issue_id": row["issue_id"],
        "issue_url": row["issue_url"],
        "title": row["title"],
        "state": row["state"],
        "status": row["status"],
        "reason": row["reason"],
        "reason_time": None if row["status"] == "running" else row.get("reason_time"),
        "kind": None if row["status"] == "running" else row.get("kind"),
        "place": None if row["status"] == "running" else row.get("place"),
        "workspace": {"path": record.workspace, "host": record.host or None},
        "attempts": {
            "restart_count": max(record.run.number - 1, 0),
            "current_retry_attempt": (record.run.attempt if record.is_live else record.attempt) or 0,
        },
        "running": row if row["status"] == "running" else None,
        "retry": row if row["status"] == "retrying" else None,
        "blocked": row if row["status"] == "blocked" else None,
        "tracked": {},
        "logs": {
            "codex_session_logs": [{"label": "transcript", "path": files.transcript, "url": None}] if runs else []
        },
        "recent_events": [_event_row(event) for event in events],
        "last_error": next((run.error for run in reversed(runs) if run.outcome), None),
        "thread_id": next((run.thread for run in reversed(runs) if run.thread), None),
        **spent(record.spent),
        "routes": _routes(row, record),
        "runs": [run_row(run) for run in runs],
        "approvals": [approval_row(item) for item in record.approvals.values()],
        "lapsed_approvals": [approval_row(item) for item in record.lapsed.values()],
        "question": question_name(record),
        "review": review_row(row, record) if row["status"] == "review" else None,
        "saved_work": [{"command": item.command} for item in record.saved_work],
        "pending_messages": list(record.notes.values()),
        "trash": [{"path": item.to, "host": item.host or None} for item in record.trash],
    }


def _routes(row: RunningRow | WaitingRow, record: Record) -> list[str]:
    """Those of its next run if it waits for one, and else those of its last."""
    last = list(record.routing.routes) if record.routing else []
    return last if row["status"] == "running" else row.get("routes", last)


def row_of(folder: StateFolder, files: IssueFolder, record: Record) -> RunningRow | WaitingRow:
    status, key = read_status(folder), files.key
    if files != folder.issue(key, LIVE):
        return ended_row(key, record)
    if running := next((row for row in status["running"] if row["key"] == key), None):
        return running
    row = _find(key, [*status["retrying"], *status["blocked"], *status["queued"]]) or _find(key, read_waiting(folder))
    if row and row.get("kind") == "unread" and not folder.has_daemon():
        return {**row, "status": "waiting", "reason": "no daemon is running"}
    if row is None and not record.id and (seen := _find(key, read_board(folder) or [])):
        return {**seen, "status": "waiting", "reason": "no daemon is running", "place": None}
    return row or explained(issue_row(key, record), {"status": "waiting", "reason": "it is between two steps"})


def _find(key: str, rows: list[WaitingRow]) -> WaitingRow | None:
    return next((row for row in rows if row["key"] == key), None)


def _event_row(event: TranscriptEvent) -> RecentEvent:
    return {"at": clock_time(event["at"]), "event": event["kind"], "message": clipped(event["text"], 400)}
