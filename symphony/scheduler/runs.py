"""Decisions about a run: when to stop it, and what follows its end."""

from __future__ import annotations

from symphony.model.caps import caps_of
from symphony.model.entries.people import Asked
from symphony.model.entries.runs import Ended, Judged, LastTurn, StopRequested
from symphony.model.entries.waits import WaitBegan
from symphony.model.enums import FAILED_OUTCOMES, Outcome, Phase, WaitKind
from symphony.model.progress import Stage
from symphony.model.record import Record
from symphony.scheduler import routing
from symphony.scheduler.limits import holds, retries, spending
from symphony.scheduler.people import comments, edits
from symphony.scheduler.plan import Kill, Plan, Wake
from symphony.scheduler.state import Mode, Now, State
from symphony.scheduler.state.jobs import DeadlineSet

# What a stop may take, beyond the after_run hook, before the worker is killed.
STOP_GRACE_S = 45.0


def supervise(state: State, key: str, record: Record, now: Now, plan: Plan) -> None:
    run = record.run
    holds.lift_if_proved(state, run, plan)
    if key not in state.jobs.live:
        if run.pid is None:
            plan.record(key, Ended(run=run.number, outcome=Outcome.NOT_STARTED, clean=True))
        else:
            clean = record.host is None  # nothing is spawned before the workspace is recorded
            plan.record(key, Ended(run=run.number, outcome=Outcome.LOST, error="its worker died", clean=clean))
        return
    _kill_if_frozen(state, key, record, now, plan)
    if record.phase is Phase.STOPPING:
        return
    if reason := _reason_to_stop(state, key, record):
        outcome = (
            Outcome.SUSPENDED if state.mode is Mode.STOPPING or spending.reached_day_cap(state) else Outcome.STOPPED
        )
        plan.record(key, StopRequested(run=run.number, reason=reason, outcome=outcome))
        plan.effects.append(Wake(key, stop=True))
    elif not run.last_turn and (state.ledger.paused or state.mode is Mode.DRAINING):
        plan.record(key, LastTurn(run=run.number))
        plan.effects.append(Wake(key))
    elif spending.pass_on_caps(routing.settings_of(state, record), key, record, plan):
        plan.effects.append(Wake(key))
    elif (issue := state.board.issues.get(key)) and record.parts and not record.standing:
        edits.review_during_run(state, key, record, issue, now, plan)
        if not record.present_wait:  # its work is handed in, and that wait's first read must follow after_run
            comments.sync_if_due(state, key, record, issue, now, plan)


def stop_unrecorded(state: State, key: str, plan: Plan) -> None:
    """A run whose journal is damaged could spend without being counted."""
    if key in state.jobs.live:
        plan.effects.append(Wake(key, stop=True))


def _kill_if_frozen(state: State, key: str, record: Record, now: Now, plan: Plan) -> None:
    """A worker keeps its own deadlines. These are for one that is frozen, or whose fork server is."""
    run, grace_s = record.run, STOP_GRACE_S + routing.settings_of(state, record).hooks.timeout_ms / 1000
    if run.pid is None:
        point, allowed_s = "starting", STOP_GRACE_S
    elif record.phase is Phase.STOPPING:
        point, allowed_s = "stopping", grace_s
    elif run.in_turn and run.turn_timeout_s:
        point, allowed_s = f"turn {run.turns}", run.turn_timeout_s + grace_s
    else:
        return
    last_point, deadline = state.jobs.kill_at.get(key, (None, 0))
    if point == last_point and now.mono >= deadline:
        plan.effects.append(Kill(key))
    if point != last_point or now.mono >= deadline:
        deadline = now.mono + allowed_s
        plan.events.append(DeadlineSet(key, point, deadline))
    plan.look_again(key, deadline)


def _reason_to_stop(state: State, key: str, record: Record) -> str | None:
    if state.mode is Mode.STOPPING:
        return "the daemon is stopping"
    if record.change and record.change.stage is Stage.MERGED:
        return "its change was merged"
    if record.paused:
        return "it was paused"
    if record.move_to is not None:
        return "it is moving to another host"
    if state.is_gone(key):
        return "it is no longer on the board"
    if cap := spending.reached_day_cap(state):
        return f"today's {cap} was reached"
    if units := record.reached_caps(caps_of(routing.settings_of(state, record).agent, "issue")):
        return f"its {units[0].cap_name} was reached"
    if (issue := state.board.issues.get(key)) is None:
        return None
    if objection := record.objection(state.config.rules, issue):
        return objection
    is_misrouted = routing.changes_repository(state, record, routing.for_next_run(state, key))
    return "it is now routed to another repository" if is_misrouted else None


def judge(state: State, key: str, record: Record, now: Now, plan: Plan) -> None:
    run, intent = record.run, record.run.intent
    holds.lift_if_proved(state, run, plan)
    is_own_fault = holds.is_own_fault(state, record)
    if run.hold and not is_own_fault:
        holds.place(state, record, now, plan)
    attempt = run.attempt
    if record.change and record.change.submission and record.change.stage is not Stage.WORKING:
        attempt = None  # however the run ended, its work is handed in
    elif isinstance(intent, Asked):
        attempt = 1
        if not run.answered:
            plan.record(key, WaitBegan(kind=WaitKind.QUESTION, reason=intent.question, marker=intent.marker))
    elif intent:
        attempt = 1
        if record.last_certain_note not in record.notes and not run.edited_in_turn:
            until = intent.until - max(intent.at - now.wall, 0)  # the clock may have gone back since
            plan.record(key, WaitBegan(kind=WaitKind.SNOOZE, reason=intent.reason, until=until))
    elif run.outcome in FAILED_OUTCOMES or is_own_fault:
        attempt = (attempt or 0) + 1
        until = now.wall + retries.after_failure_s(attempt, state)
        plan.record(key, WaitBegan(kind=WaitKind.RETRY, reason=run.error, until=until))
    elif run.outcome == Outcome.COMPLETED:
        attempt = 1
        plan.record(key, WaitBegan(kind=WaitKind.RETRY, reason=None, until=now.wall + retries.CONTINUATION_S))
    elif run.outcome == Outcome.HANDED_OFF:
        attempt = None
    elif record.misfires > 1:
        until = now.wall + retries.delay_s(record.misfires - 1, state, first_s=1)
        plan.record(key, WaitBegan(kind=WaitKind.RETRY, reason="its worker did not start; see the log", until=until))
    plan.record(key, Judged(run=run.number, attempt=attempt, failed=is_own_fault))
