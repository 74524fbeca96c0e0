"""Why an issue does not run."""

from __future__ import annotations

from collections.abc import Iterable

from symphony.issue import Issue, Rules
from symphony.model.entries.base import EXTENSION
from symphony.model.enums import Outcome, WaitKind
from symphony.model.progress import Change, Stage
from symphony.model.record import Record
from symphony.scheduler import reasons, routing
from symphony.scheduler.limits.slots import Slots
from symphony.scheduler.state import Mode, Now, State
from symphony.status.issues import (
    explained,
    how_it_ended,
    in_natural_order,
    is_running,
    issue_row,
    known_issue,
    location,
)
from symphony.status.shapes.issues import Explanation, WaitingKind, WaitingRow, WaitingStatus
from symphony.times import clock_time


def waiting_rows(state: State, now: Now) -> list[WaitingRow]:
    """Every known issue that does not run, with why. The queue comes first, in its order."""
    slots = Slots(state, now)
    closed = slots.closed()
    rows = []
    for place, key in enumerate(state.index.queue(), 1):
        limit = closed or slots.take(key)
        why = limit if isinstance(limit, str) else "it starts once the tracker has confirmed it"
        reason = f"it is number {place} in the queue, and {why}"
        queued: Explanation = {"status": "queued", "place": place, "obstacle": why, "reason": reason}
        if (record := state.records.get(key)) and record.wait:
            queued.update(_retrying(record, reason))
        rows.append(_row(state, key, queued))
    others = (
        state.records.keys() | state.board.issues.keys() | state.journals.damaged.keys()
    ) - state.index.ready.keys()
    return rows + unqueued_rows(state, others)


def unqueued_rows(state: State, keys: Iterable[str]) -> list[WaitingRow]:
    rows = [_row(state, key, _explain(state, key)) for key in keys if not is_running(state, key)]
    for row in rows:
        issue, record = state.board.issues.get(row["key"]), state.records.get(row["key"])
        if issue and record and (hindrance := record.objection(state.config.rules, issue) or _blockers(state, issue)):
            row["hindrance"] = hindrance
    return sorted(rows, key=in_natural_order)


def _row(state: State, key: str, why: Explanation) -> WaitingRow:
    is_over = key in state.records and why["status"] in ("review", "inactive")
    if state.config.settings.routes and key in state.board.issues and not is_over:
        why["routes"] = routing.in_words(state, key)
    return explained(known_issue(state, key), why)


def _blockers(state: State, issue: Issue) -> str | None:
    blockers = reasons.open_blockers(state, issue)
    return reasons.why_blocked(issue, blockers) if blockers else None


def _retrying(record: Record, reason: str) -> Explanation:
    wait = record.wait
    assert wait and wait.until is not None
    error = wait.reason if wait.kind == WaitKind.RETRY else None
    why: Explanation = {"status": "retrying", "kind": wait.kind, "reason": reason}
    return {**why, "attempt": record.attempt or 1, "due_at": clock_time(wait.until), "error": error, **location(record)}


def _in_review(record: Record, change: Change) -> Explanation:
    reason, resume = change.reason.rstrip("."), f"`symphonyctl resume {record.identifier}`"
    if not record.paused:
        return {"status": "review", "reason": reason}
    pause = "" if resume in reason else f". It is paused ({resume})"
    return {"status": "review", "kind": "paused", "reason": reason + pause}


def _explain(state: State, key: str) -> Explanation:
    record, issue = state.records.get(key) or Record(), state.board.issues.get(key)
    is_unread = issue is None or key in state.board.unread

    def row(status: WaitingStatus, kind: WaitingKind, reason: str) -> Explanation:
        fields: Explanation = {"status": status, "kind": kind, "reason": reason}
        if status != "blocked":
            return fields
        since = clock_time(record.wait.at) if record.wait else None
        return {**fields, "error": reason, "blocked_at": since, **location(record)}

    if key in state.journals.damaged:
        return row("blocked", "damaged", state.journals.damaged[key])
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
    change, objection = record.change, issue and record.objection(state.config.rules, issue)
    if change and (record.has_open_submission or change.move_due) and change.stage is not Stage.WORKING:
        return _in_review(record, change) if change.is_in_review else row("waiting", "landing", change.reason)
    if issue and state.config.rules.is_terminal(issue.state):
        trouble = f", but its workspace cannot be removed: {record.chore_error.error}" if record.chore_error else ""
        return row("inactive", "ended", how_it_ended(record) + trouble)
    if change and change.is_in_review and (objection or is_unread):
        return _in_review(record, change)
    if record.paused:
        return row("blocked", "paused", f"it is paused. Run `symphonyctl resume {record.identifier}`")
    if record.wait and record.wait.until is None:
        return row("blocked", record.wait.kind, reasons.why_waiting(record))
    if issue and not objection and (blocked := _blockers(state, issue)):
        return row("waiting", "blockers", blocked)
    if record.wait:
        return {**_retrying(record, reasons.why_waiting(record)), "reason_time": clock_time(record.wait.until or 0)}
    if record.standing and record.standing.state in ("waiting", "review"):
        return row("blocked", EXTENSION, "; ".join(held.reason for held in record.standing.restrictions))
    if is_unread:
        is_sent_back = change and change.stage is Stage.WORKING
        may_be_active = is_sent_back or not (objection or record.run.outcome is Outcome.HANDED_OFF)
        why = "the tracker has yet to say what state it is in"
        why += "" if state.mode is Mode.SERVING else f", and the daemon is {state.mode.value}"
        return row("waiting" if may_be_active else "inactive", "unread", why)
    if objection:
        # A hosted tracker refuses other people's issues. What a local board refuses is the owner's to put right.
        needs_owner = issue and objection == issue.refusal and state.config.settings.tracker.is_local
        return row("waiting" if needs_owner else "inactive", "not_eligible", objection)
    if record.chore_error:
        return row("waiting", "recovery", f"its old workspace cannot be removed: {record.chore_error.error}")
    return row("waiting", "recovery", "its last run is winding down")


def unseen_row(key: str, issue: Issue, rules: Rules, *, has_daemon: bool) -> WaitingRow:
    """For an issue that only the tracker knows."""
    row = issue_row(key, issue)
    if objection := rules.objection(issue):
        return explained(row, {"status": "inactive", "kind": "not_eligible", "reason": objection})
    if issue.open_blockers:
        return explained(row, {"status": "waiting", "kind": "blockers", "reason": reasons.why_blocked(issue)})
    lack = "the daemon has yet to see it" if has_daemon else "no daemon is running"
    return explained(row, {"status": "waiting", "kind": "unread", "reason": f"it is ready to run, and {lack}"})
