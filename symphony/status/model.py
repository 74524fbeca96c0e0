"""The present, read from the state directory. It waits for neither the daemon nor the tracker, and imports little."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

from symphony.journal.layout import StateFolder, read_json
from symphony.times import clock_time

if TYPE_CHECKING:
    from symphony.status.shapes.costs import Cost, Spent
    from symphony.status.shapes.fleet import Snapshot, Status
    from symphony.status.shapes.issues import LiveActivity, RunningRow, StartedRow, WaitingRow

RESTART_SHOWN_S = 600
_Figure = TypeVar("_Figure", int, float)


def read_snapshot(folder: StateFolder) -> Snapshot | None:
    """What the last daemon published, whether or not it still runs."""
    snapshot: Snapshot | None = read_json(folder.snapshot)
    return snapshot


def read_board(folder: StateFolder) -> list[WaitingRow] | None:
    """The issues that did not run, as the last daemon published them."""
    rows: list[WaitingRow] | None = read_json(folder.board)
    return rows


def read_status(folder: StateFolder) -> Status:
    pid = folder.daemon_pid()
    body = read_snapshot(folder) if pid else None
    if body is None or body["daemon"]["pid"] != pid:
        from symphony.status.replay import rebuild

        body = rebuild(folder)[0]
        body["daemon"] = {"pid": pid, "mode": "starting" if pid else "down"}
        if not pid and "exit" in (last := folder.published_daemon()):
            body["daemon"]["exit"] = last["exit"] or "crashed"
    elif "review" not in body:
        _complete(body)
    for run in body["recent_runs"]:
        if "model" not in run:  # each daemon carries these on from the last
            run["model"] = None
            _leave_unpriced(run["tokens"])
    if (tracker := body["tracker"]) and tracker["last_success_at"]:
        with contextlib.suppress(OSError):
            tracker["last_success_at"] = clock_time(os.path.getmtime(folder.last_answer))
    now = time.time()
    if (restart := body["daemon"].get("restart")) and now - restart.pop("at", now) > RESTART_SHOWN_S:
        body["daemon"]["restart"] = None
    body["daemon"]["running"] = pid is not None
    running, totals = [_running_row(folder, row, now) for row in body["running"]], body["codex_totals"]
    totals["seconds_running"] = round(sum((row["seconds_running"] for row in running), totals["seconds_running"]), 1)
    return {"generated_at": clock_time(now), **body, "running": running}


def _complete(body: Snapshot) -> None:
    """Between an upgrade and its restart, the daemon publishes no more than its release did."""
    body["review"], body["merges"], body["stages"], body["waiting_kinds"] = [], [], {}, {}
    body["counts"]["review"] = 0
    body["limits"] |= {"max_usd_per_day": None, "max_usd_today": None, "shared": None}
    for cost in (body["codex_totals"], body["today"], *body["days"], *(run["tokens"] for run in body["running"])):
        _leave_unpriced(cost)


def _leave_unpriced(cost: Spent) -> None:
    cost["cached_input_tokens"] = cost["cost_usd"] = None
    cost["unpriced_tokens"], cost["uncounted_turns"] = cost["total_tokens"] or 0, 0


def _running_row(folder: StateFolder, row: StartedRow, now: float) -> RunningRow:
    seconds = round(max(now - row.pop("started_s"), 0), 1)
    return {**row, **_read_activity(folder.issue(row["key"]).live, row["run"]), "seconds_running": seconds}


def _read_activity(path: str, run: int) -> LiveActivity:
    live = read_json(path) or read_json(path) or {}  # its worker may have been writing it
    if live.get("run") != run:
        live = {}
    return {
        "session_id": live.get("session_id"),
        "last_event": live.get("last_event"),
        "last_message": live.get("last_message"),
        "last_event_at": live.get("last_event_at"),
        "activity": live.get("activity"),
    }


def _sum(figures: Iterable[_Figure | None]) -> _Figure | None:
    """Unknown where some are, and the others add up to nothing."""
    parts = list(figures)
    known = sum(filter(None, parts))
    return known if known or None not in parts else None


def total_spent(figures: Iterable[Spent]) -> Spent:
    parts = list(figures)
    usd = _sum(part["cost_usd"] for part in parts)
    return {
        "total_tokens": _sum(part["total_tokens"] for part in parts),
        "cached_input_tokens": _sum(part["cached_input_tokens"] for part in parts),
        "cost_usd": usd and round(usd, 9),
        "unpriced_tokens": sum(part["unpriced_tokens"] for part in parts),
        "uncounted_turns": sum(part["uncounted_turns"] for part in parts),
    }


def total_cost(costs: Iterable[Cost]) -> Cost:
    parts, outcomes = list(costs), dict[str, float]()
    for part in parts:
        outcomes |= {name: outcomes.get(name, 0) + count for name, count in part["outcomes"].items()}
    return {
        "input_tokens": _sum(part["input_tokens"] for part in parts),
        "output_tokens": _sum(part["output_tokens"] for part in parts),
        **total_spent(parts),
        "seconds_running": round(sum(part["seconds_running"] for part in parts), 1),
        "runs": sum(part["runs"] for part in parts),
        "outcomes": outcomes,
    }


def read_waiting(folder: StateFolder) -> list[WaitingRow]:
    """Every known issue that does not run, with why; `read_status` lists only the head of the queue."""
    rows = read_board(folder) if folder.has_daemon() else None
    if rows is None:
        from symphony.status.replay import rebuild

        return rebuild(folder)[1]
    return rows
