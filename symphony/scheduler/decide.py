"""The scheduler's one entry point. Call `decide`, carry out its plan, and repeat until the plan is empty."""

from __future__ import annotations

from collections import Counter

from symphony.model.entries.ledger import Announced
from symphony.model.entries.runs import Described
from symphony.model.enums import JobKind, Phase
from symphony.model.record import Record
from symphony.scheduler import between_runs, changes, reasons, runs
from symphony.scheduler.dispatch import dispatch
from symphony.scheduler.limits import holds, spending
from symphony.scheduler.people import comments, edits
from symphony.scheduler.plan import Announce, Launch, Plan
from symphony.scheduler.state import Mode, Now, State, Trouble
from symphony.scheduler.state.conditions import ClockJumped
from symphony.scheduler.state.index import Assessment

CHORES_AT_ONCE = 8  # of each kind


def decide(state: State, now: Now) -> Plan:
    """Leaves the state as it is. Each stage builds on settled facts, so it waits until those before it are silent."""
    plan = Plan(now.wall)
    if abs(now.wall - now.mono - state.clock_offset) > 1:
        return Plan(now.wall, events=[ClockJumped(now.wall - now.mono)])
    for key in sorted(state.index.stale.union(state.index.timers.due(now.mono))):
        _examine(state, key, now, plan)
    if not plan:
        spending.review_day_caps(state, now, plan)
        holds.review(state, now, plan)
    if not plan:
        _start_chores(state, plan)
        dispatch(state, now, plan)
        _announce(state, plan)
    return plan


def next_deadline(state: State, now: Now) -> float:
    """The monotonic time at which `decide` has something new to say, if nothing else happens."""
    ends = [now.mono + hold.until - now.wall for hold in state.ledger.holds.values()]
    return min([state.index.timers.soonest(), *(at for at in (*ends, state.board.read_after) if at > now.mono)])


def _examine(state: State, key: str, now: Now, plan: Plan) -> None:
    assessment = plan.assessments[key] = Assessment(attention=reasons.issue_attention(state, key))
    record, issue = state.records.get(key), state.board.issues.get(key)
    is_damaged, has_job = key in state.journals.damaged, key in state.jobs.live
    unhindered = record is None and not is_damaged and not has_job
    if record:
        assessment.is_live, assessment.awaits_reply = record.is_live, comments.awaits_reply(record)
        assessment.is_landing = changes.is_unsettled(record) and not is_damaged
        assessment.has_slot = has_job if is_damaged else _occupies_slot(record)
        if issue and record.id and record.identifier != issue.identifier and not is_damaged:
            plan.record(key, Described.of(issue))
        if issue and not is_damaged:
            edits.review_labels(state, key, record, issue, now, plan)
        if is_damaged:
            runs.stop_unrecorded(state, key, plan)
        elif record.is_live:
            runs.supervise(state, key, record, now, plan)
        elif record.phase is Phase.ENDED:
            runs.judge(state, key, record, now, plan)
        elif not has_job:
            unhindered = between_runs.advance(state, key, record, now, plan)
    if unhindered and issue and not reasons.open_blockers(state, issue):
        objection = record.objection(state.config.rules, issue) if record else state.config.rules.objection(issue)
        assessment.rank = None if objection else issue.rank


def _occupies_slot(record: Record) -> bool:
    # Leftovers keep the slot until they are gone, unless their host cannot be reached to find out.
    return record.is_live or (record.unswept and record.chore_error is None)


def _start_chores(state: State, plan: Plan) -> None:
    under_way = Counter(state.jobs.live.values() if state.index.chores else ())
    for key, chore in state.index.chores.items():
        if under_way[chore] < CHORES_AT_ONCE and not (chore == JobKind.REMOVE and state.mode is not Mode.SERVING):
            under_way[chore] += 1
            plan.effects.append(Launch(key, chore))


def _announce(state: State, plan: Plan) -> None:
    current = {item.id: item for item in reasons.all_calls(state)}
    announced = set(state.ledger.announced)
    new = [name for name in current if name not in announced]
    # Until the tracker has answered, a new daemon does not know whether the token is still refused.
    settled = sorted(announced - current.keys() - (set() if state.board.polled else {Trouble.TOKEN_REFUSED.value}))
    if new or settled:
        plan.record_ledger(Announced(new=new, settled=settled))
        plan.effects.extend(Announce(current[name]) for name in new)
