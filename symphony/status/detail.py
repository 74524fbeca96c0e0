"""One issue in full: why it runs or waits, its runs, its workspace and its thread."""

from __future__ import annotations

import contextlib
import itertools

from symphony.errors import JournalError
from symphony.journal import transcript
from symphony.journal.layout import LIVE, IssueFolder, StateFolder, read_json
from symphony.model.record import Record
from symphony.scheduler.reasons import clock_time
from symphony.status import rows
from symphony.status.model import Row, read_status, read_waiting
from symphony.status.names import find_key
from symphony.status.replay import read_record

__all__ = ["find_folder", "find_key", "issue_body", "read_issue"]

RECENT_EVENTS = 20


def find_folder(folder: StateFolder, identifier: str) -> IssueFolder:
    """Where the issue's files are, or will be once it runs."""
    key = find_key(folder, identifier)
    return folder.find(key) or folder.issue(key)


def read_issue(folder: StateFolder, identifier: str) -> Row:
    """The body of `symphonyctl show --json` and of GET /api/v1/<identifier>."""
    files = find_folder(folder, identifier)
    record = Record()
    with contextlib.suppress(JournalError):  # the issue's row names the damage
        record = read_record(files)
    return issue_body(_row(folder, files, record), record, files)


def issue_body(row: Row, record: Record, files: IssueFolder) -> Row:
    runs = [run for run in (*record.earlier_runs, record.run) if run.number]
    events = transcript.read(files.transcript, last=RECENT_EVENTS)[0]
    names = ("issue_identifier", "issue_id", "issue_url", "title", "state", "status", "reason", "kind", "place")
    return {name: row.get(name) for name in names} | {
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
        "total_tokens": record.tokens,
        "runs": [rows.run_row(run) for run in runs],
        "approvals": [{"id": name, "text": item.text} for name, item in record.approvals.items()],
        "pending_messages": list(record.notes.values()),
        "trash": [{"path": item.to, "host": item.host or None} for item in record.trash],
    }


def _row(folder: StateFolder, files: IssueFolder, record: Record) -> Row:
    status = read_status(folder)
    shown = itertools.chain(*(status[name] for name in ("running", "retrying", "blocked", "queued")))
    row = next((row for row in shown if row["key"] == files.key), None)
    if files == folder.issue(files.key, LIVE):
        row = row or next((row for row in read_waiting(folder) if row["key"] == files.key), None)
        if row and row.get("kind") == "unread" and not folder.has_daemon():
            row = row | {"status": "waiting", "reason": "no daemon is running"}
        if row is None and not record.id:
            seen = next((row for row in read_json(folder.board) or () if row["key"] == files.key), None)
            row = seen and seen | {"status": "waiting", "reason": "no daemon is running", "place": None}
        return row or rows.issue_row(files.key, record) | {"status": "waiting", "reason": "it is between two steps"}
    return rows.issue_row(files.key, record) | {"status": "ended", "reason": "it has ended"}


def _event_row(event: transcript.Event) -> Row:
    return {"at": clock_time(event["at"]), "event": event["kind"], "message": transcript.clipped(event["text"], 400)}
