"""The scheduler's state as the JSON that every surface shows. Pure, like the scheduler."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from symphony.issue import Issue
from symphony.model import usage
from symphony.model.ledger import newest
from symphony.model.record import Record, Run
from symphony.model.words import WaitKind
from symphony.scheduler import holds, reasons
from symphony.scheduler.reasons import clock_time
from symphony.scheduler.slots import Slots
from symphony.scheduler.state import Now, State

Row = dict[str, Any]
QUEUE_SHOWN = 100
DAYS_SHOWN = 30
RUNS_SHOWN = 200
LIMITS_SHOWN = ("max_concurrent_agents", "max_tokens_per_day")


def token_counts(input_tokens: float, output_tokens: float) -> Row:
    spent_in, spent_out = int(input_tokens), int(output_tokens)
    return {"input_tokens": spent_in, "output_tokens": spent_out, "total_tokens": spent_in + spent_out}


def cost(counts: Mapping[str, float]) -> Row:
    outcomes = {name.removeprefix(usage.OUTCOME): n for name, n in counts.items() if name.startswith(usage.OUTCOME)}
    spent = token_counts(counts.get("input", 0), counts.get("output", 0))
    return spent | {
        "seconds_running": round(counts.get("seconds", 0), 1),
        "runs": counts.get("runs", 0),
        "outcomes": outcomes,
    }


def issue_row(key: str, known: Issue | Record) -> Row:
    return {
        "key": key,
        "issue_id": known.id or key,
        "issue_identifier": known.identifier or key,
        "issue_url": known.url,
        "title": known.title[:300],
        "state": known.state,
    }


def run_row(run: Run) -> Row:
    return {
        "run": run.number,
        "attempt": run.attempt,
        "host": run.host or None,
        "thread_id": run.thread,
        "started_at": clock_time(run.started_at),
        "ended_at": None if run.ended_at is None else clock_time(run.ended_at),
        "turn_count": run.turns,
        "tokens": token_counts(run.input_tokens, run.output_tokens),
        "outcome": run.outcome,
        "error": run.error,
    }


def recent_runs(shown: list[Row], ended: Iterable[tuple[str, Record, Run]]) -> list[Row]:
    """Those already shown and those that have ended since, oldest first."""
    rows = {(row["key"], row["run"]): row for row in shown}
    for key, record, run in sorted(ended, key=lambda item: item[2].ended_at or 0)[-RUNS_SHOWN:]:
        rows[key, run.number] = issue_row(key, record) | run_row(run) | {"error": run.error and run.error[:200]}
    return sorted(rows.values(), key=lambda row: row["ended_at"])[-RUNS_SHOWN:]


def _named(state: State, key: str) -> Row:
    return issue_row(key, state.board.get(key) or state.records.get(key) or Record())


def _is_running(state: State, key: str) -> bool:
    return key in state.jobs and key in state.records and state.records[key].is_live and key not in state.damaged


def _running_row(state: State, key: str) -> Row:
    record = state.records[key]
    run = record.run
    reason = f"it is being stopped, because {run.stop}" if run.stop else "an agent is working on it"
    if run.last_turn and not run.stop:
        reason = "its agent finishes this turn and starts no other, because dispatch is paused or draining"
    details = {"status": "running", "reason": reason, "stopping": bool(run.stop), **_place(record)}
    return _named(state, key) | run_row(run) | details | {"started_s": run.started_at}


def waiting_rows(state: State, now: Now) -> list[Row]:
    """Every known issue that does not run, with why. The queue comes first, in its order."""
    slots = Slots(state, now)
    closed = slots.closed()
    rows = []
    for place, key in enumerate(state.ordered_queue(), 1):
        limit = closed or slots.take(key)
        why = limit if isinstance(limit, str) else "it starts once the tracker has confirmed it"
        row = _named(state, key) | {"status": "queued", "place": place, "obstacle": why}
        row["reason"] = f"it is number {place} in the queue, and {why}"
        if (record := state.records.get(key)) and record.wait:
            row |= _retry_fields(record)
        rows.append(row)
    others = (state.records.keys() | state.board.keys() | state.damaged.keys()) - state.ready
    explained = [_named(state, key) | _explain(state, key) for key in others if not _is_running(state, key)]
    return rows + sorted(explained, key=lambda row: (len(row["issue_identifier"]), row["issue_identifier"]))


def _retry_fields(record: Record) -> Row:
    wait = record.wait
    assert wait and wait.until is not None
    error = wait.reason if wait.kind == WaitKind.RETRY else None
    due = {"attempt": record.attempt or 1, "due_at": clock_time(wait.until), "error": error}
    return {"status": "retrying", "kind": wait.kind, **due, **_place(record)}


def _place(record: Record) -> Row:
    return {
        "worker_host": (record.run.host if record.is_live else record.host) or None,
        "workspace_path": record.workspace,
    }


def _explain(state: State, key: str) -> Row:
    record, issue = state.records.get(key) or Record(), state.board.get(key)

    def row(status: str, kind: str, reason: str) -> Row:
        fields: Row = {"status": status, "kind": kind, "reason": reason}
        if status == "blocked":
            fields |= {"error": reason, "blocked_at": record.wait and clock_time(record.wait.at), **_place(record)}
        return fields

    if key in state.damaged:
        return row("blocked", "damaged", state.damaged[key])
    if record.is_live:
        return row("waiting", "recovery", "its worker is gone, and the daemon has yet to clean up after it")
    if record.unswept:
        trouble = f": {record.chore_error.error}" if record.chore_error else ""
        if record.move_to is not None:
            trouble = f"{trouble.rstrip('.')}. It moves once they are, or once their lease has run out"
        elif record.run.host and trouble:
            trouble = f"{trouble.rstrip('.')}. {reasons.how_to_move(record)}"
        return row("waiting", "recovery", f"its last run's processes are not yet proved gone{trouble}")
    if state.is_gone(key):
        return row("inactive", "gone", "it is no longer on the board; its workspace is kept")
    if issue and state.policy.rules.is_terminal(issue.state):
        trouble = f", but its workspace cannot be removed: {record.chore_error.error}" if record.chore_error else ""
        return row("inactive", "ended", f"it has ended{trouble}")
    if record.paused:
        return row("blocked", "paused", f"it is paused. Run `symphonyctl resume {record.identifier}`")
    if record.wait and record.wait.until is None:
        return row("blocked", record.wait.kind, reasons.why_waiting(record))
    if issue and issue.open_blockers and not state.policy.rules.objection(issue):
        return row("waiting", "blockers", reasons.why_blocked(issue))
    if record.wait:
        return _retry_fields(record) | {"reason": reasons.why_waiting(record)}
    if record.task.get("state") in ("waiting", "review"):
        return row("blocked", "task", "; ".join(held["reason"] for held in record.task["restrictions"]))
    if issue is None or key in state.unread:
        return row("inactive", "unread", "the tracker has yet to say what state it is in")
    if objection := state.policy.rules.objection(issue):
        return row("inactive", "not_eligible", objection)
    return row("waiting", "recovery", "its last run is winding down")


def summary(state: State, now: Now, waiting: list[Row]) -> Row:
    """The body of `status`, before the workers' live details are added."""
    running = [_running_row(state, key) for key in state.jobs if _is_running(state, key)]
    running.sort(key=lambda row: (row["started_s"], row["issue_identifier"]))
    lists: dict[str, list[Row]] = {"retrying": [], "blocked": [], "queued": []}
    for row in waiting:
        if row["status"] != "inactive" and not _is_running(state, row["key"]):
            lists.get(row["status"], lists["queued"]).append(row)
    by_day: usage.Usage = {}
    by_hour: usage.Counts = {}
    for account in state.accounts():
        usage.merge(by_day, account.usage)
        usage.add(by_hour, account.hours)
    first_hour = usage.hour_of(now.wall - (usage.HOURS_KEPT - 1) * 3600)
    limits = newest([state.ledger.rate_limits, *(record.rate_limits for record in state.records.values())])
    agent = state.policy.settings.agent
    return {
        "counts": {"running": len(running), **{name: len(rows) for name, rows in lists.items()}},
        "attention": [_attention_row(state, *item) for item in reasons.all_attention(state)],
        "running": running,
        **lists,
        "queued": lists["queued"][:QUEUE_SHOWN],
        "tasks": _task_rows(state),
        "paused": state.ledger.paused,
        "holds": _hold_rows(state),
        "hosts": _host_rows(state, running),
        "codex_totals": cost(usage.summed(by_day.values())),
        "today": cost(by_day.get(usage.day_of(now.wall), {})),
        "days": [{"day": day, **cost(by_day[day])} for day in sorted(by_day)[-DAYS_SHOWN:]],
        "hours": [{"hour": hour, "total_tokens": by_hour[hour]} for hour in sorted(by_hour) if hour >= first_hour],
        "rate_limits": limits and limits.limits,
        "limits": {name: getattr(agent, name) for name in LIMITS_SHOWN}
        | {"max_tokens_today": holds.ceiling_today(state, now)},
    }


def _task_rows(state: State) -> list[Row]:
    rows = [
        _named(state, key)
        | {name: task[name] for name in ("state", "restrictions", "needs")}
        | {"budget": {"used_ms": task.get("used_ms", 0), "limit_ms": task["limit_ms"]}}
        for key, record in state.records.items()
        if "state" in (task := record.task) and not state.is_gone(key)
    ]
    return sorted(rows, key=lambda row: (len(row["issue_identifier"]), row["issue_identifier"]))


def _attention_row(state: State, name: str, kind: str, reason: str, key: str | None) -> Row:
    about = _named(state, key) if key else dict.fromkeys(("issue_id", "issue_identifier", "issue_url"))
    return about | {"id": name, "kind": kind, "reason": reason}


def _hold_rows(state: State) -> list[Row]:
    rows: list[Row] = [
        {"kind": kind, "host": None, "reason": reason, "until": None} for kind, reason in state.troubles.items()
    ]
    for hold in state.ledger.holds.values():
        rows.append(
            {name: getattr(hold, name) for name in ("kind", "host", "reason")} | {"until": clock_time(hold.until)}
        )
    return rows


def _host_rows(state: State, running: list[Row]) -> list[Row]:
    worker = state.policy.settings.worker
    down = {hold.host: hold.reason for hold in state.ledger.holds.values()}
    return [
        {
            "name": host,
            "running": sum(row["host"] == host for row in running),
            "limit": worker.max_concurrent_agents_per_host,
            "status": "down" if host in down else "up",
            "reason": down.get(host),
        }
        for host in worker.ssh_hosts
    ]
