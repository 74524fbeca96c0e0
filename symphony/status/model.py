"""The present, read from the state directory. It waits for neither the daemon nor the tracker, and imports little."""

from __future__ import annotations

import time
from typing import Any

from symphony.journal.layout import StateFolder, read_json

Row = dict[str, Any]
_LIVE_FIELDS = ("session_id", "last_event", "last_message", "last_event_at", "activity")


def read_status(folder: StateFolder) -> Row:
    """The body of `symphonyctl status --json` and of GET /api/v1/state."""
    pid = folder.daemon_pid()
    body: Row | None = read_json(folder.snapshot) if pid else None
    if body is None or body["daemon"]["pid"] != pid:
        from symphony.status.replay import rebuild

        body = rebuild(folder)[0] | {"daemon": {"pid": pid, "mode": "starting" if pid else "down"}, "tracker": None}
    now = time.time()
    body["daemon"]["running"] = pid is not None
    seconds = body["codex_totals"]["seconds_running"]
    for row in body["running"]:
        path = folder.issue(row["key"]).live
        live = read_json(path) or read_json(path) or {}  # its worker may have been writing it
        row.update({name: live.get(name) if live.get("run") == row["run"] else None for name in _LIVE_FIELDS})
        row["seconds_running"] = round(max(now - row.pop("started_s"), 0), 1)
        seconds += row["seconds_running"]
    body["codex_totals"]["seconds_running"] = round(seconds, 1)
    return {"generated_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now)), **body}


def read_waiting(folder: StateFolder) -> list[Row]:
    """Every known issue that does not run, with why; `read_status` lists only the head of the queue."""
    rows: list[Row] | None = read_json(folder.board) if folder.has_daemon() else None
    if rows is None:
        from symphony.status.replay import rebuild

        return rebuild(folder)[1]
    return rows
