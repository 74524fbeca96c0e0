"""The scheduler's one entry point. Call `decide`, record and act on its plan, and repeat until the plan is empty."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from symphony.issue import short_hash
from symphony.model.entries.ledger import Announced
from symphony.model.entries.runs import Described, Dispatched
from symphony.model.record import Record
from symphony.model.words import JobKind, Phase
from symphony.scheduler import between_runs as between_runs
from symphony.scheduler import comments, edits, holds, reasons, runs
from symphony.scheduler.plan import Announce, Launch, Plan, Read
from symphony.scheduler.slots import Placement, Slots
from symphony.scheduler.state import TOKEN_REFUSED, Mode, Now, State, awaits_reply

CHORES_AT_ONCE = 8  # of each kind
READS_AT_ONCE = 4
# The daemon hears nothing while it carries out a plan, and the last of these was read when the first was.
STARTS_AT_ONCE = 100


def decide(state: State, now: Now) -> Plan:
    plan = Plan(now.wall)
    _touch_what_is_due(state, now)
    touched, state.touched = state.touched, set()
    for key in sorted(touched):
        _examine(state, key, now, plan)
    # Later steps build on settled facts, so they wait until the earlier ones have nothing to record.
    if not plan:
        holds.review(state, now, plan)
    if not plan:
        _start_chores(state, plan)
        _dispatch(state, now, plan)
        _announce(state, plan)
    return plan


def next_deadline(state: State, now: Now) -> float:
    """The monotonic time at which `decide` has something new to say, if nothing else happens."""
    ends = [now.mono + hold.until - now.wall for hold in state.ledger.holds.values()]
    return min([state.timers.soonest(), *(at for at in (*ends, state.read_after) if at > now.mono)])


def _touch_what_is_due(state: State, now: Now) -> None:
    offset = now.wall - now.mono
    if abs(offset - state.clock_offset) > 1:  # the clock was set, or the machine slept
        state.clock_offset = offset
        state.touched.update(state.records)
    state.touched.update(state.timers.take_due(now.mono))


def _examine(state: State, key: str, now: Now, plan: Plan) -> None:
    state.timers.cancel(key)
    state.chores_due.pop(key, None)
    record, issue = state.records.get(key), state.board.get(key)
    unhindered = record is None and key not in state.damaged and key not in state.jobs
    if record and issue and record.id and record.identifier != issue.identifier and key not in state.damaged:
        plan.record(key, Described.of(issue))
    if record and key in state.damaged:
        runs.stop_unrecorded(state, key, plan)
    elif record and record.is_live:
        runs.supervise(state, key, record, now, plan)
    elif record and record.phase is Phase.ENDED:
        runs.judge(state, key, record, now, plan)
    elif record and key not in state.jobs:
        unhindered = between_runs.tend(state, key, record, now, plan)

    has_slot = record and _occupies_slot(state, key, record)
    if not (record and record.is_live and has_slot and key in state.running):
        state.revision += 1
    if has_slot:
        state.running.add(key)
    else:
        state.running.discard(key)
    if unhindered and issue and not issue.open_blockers and not state.policy.rules.objection(issue):
        state.ready.add(key)
        state.queue = None
    elif key in state.ready:
        state.ready.remove(key)
        if state.queue and key in state.queue[:100]:
            state.queue.remove(key)  # a dispatch leaves the order of the rest as it is
        else:
            state.queue = None
    (state.awaiting_reply.add if record and awaits_reply(record) else state.awaiting_reply.discard)(key)
    if items := reasons.issue_attention(state, key):
        state.attention[key] = items
    else:
        state.attention.pop(key, None)


def _occupies_slot(state: State, key: str, record: Record) -> bool:
    if key in state.damaged:
        return key in state.jobs
    # Leftovers keep the slot until they are gone, unless their host cannot be reached to find out.
    return record.is_live or (record.unswept and record.chore_error is None)


def _start_chores(state: State, plan: Plan) -> None:
    under_way = Counter(state.jobs.values() if state.chores_due else ())
    for key, chore in list(state.chores_due.items()):
        if under_way[chore] < CHORES_AT_ONCE and not (chore == JobKind.REMOVE and state.mode is not Mode.SERVING):
            under_way[chore] += 1
            del state.chores_due[key]
            plan.effects.append(Launch(key, chore))


def _dispatch(state: State, now: Now, plan: Plan) -> None:
    ahead, state.read_ahead = state.read_ahead, 0
    has_room = len(state.running) < state.policy.settings.agent.max_concurrent_agents
    may_move = has_room and (state.jammed_at != state.revision or state.ledger.holds)  # a hold also lifts by the clock
    if state.ready and (ahead or may_move) and not state.reloading:
        _read(state, _fill_slots(state, now, plan, ahead), now, plan, READS_AT_ONCE)
    if state.mode is Mode.SERVING:
        _read(state, state.unread, now, plan, READS_AT_ONCE - 1)  # never in the way of a dispatch


def _fill_slots(state: State, now: Now, plan: Plan, ahead: int) -> list[str]:
    """Starts the issues that have just been read, and returns those to read."""
    wanted, placed = [], 0
    slots, queue = Slots(state, now), state.ordered_queue()
    if state.ledger.holds and not slots.closed():
        # The fault may lie with one workspace after all, so issues take turns at trying a hold.
        queue = sorted(queue, key=lambda key: _failed_probe_at(state.records.get(key)))
    for key in queue:
        if slots.closed() or (slots.free <= 0 and not ahead) or placed == STARTS_AT_ONCE:
            break
        placement = slots.take(key)
        if isinstance(placement, Placement):
            placed += 1
            if state.fresh_until.get(key, 0) >= now.mono:
                _start_run(state, key, placement, now, plan)
            else:
                wanted.append(key)
        elif ahead:
            # Read while the last run winds down, so that its slot does not stand empty for a round trip.
            ahead -= 1
            wanted.append(key)
    state.jammed_at = None if placed else state.revision
    return wanted


def _failed_probe_at(record: Record | None) -> float:
    return record.run.started_at if record and record.run.hold and record.run.probes else 0


def _read(state: State, keys: Collection[str], now: Now, plan: Plan, most_at_once: int) -> None:
    if not keys or now.mono < state.read_after or state.reads_under_way >= most_at_once:
        return
    if ids := {key: state.id_of(key) for key in sorted(keys) if key not in state.reading}:
        state.reading.update(ids)
        state.reads_under_way += 1
        plan.effects.append(Read(ids))


def _start_run(state: State, key: str, placement: Placement, now: Now, plan: Plan) -> None:
    record = state.records.get(key) or Record()
    number = record.run.number + 1
    tag = short_hash(state.nonce, key, number, length=20)
    issue = state.board[key]
    if record.comment_cursor is None:
        state.activity[key] = issue.activity
    plan.record(key, Described.of(issue))
    plan.record(
        key,
        Dispatched(
            run=number,
            attempt=record.attempt,
            tag=tag,
            prompt=state.policy.prompt_version,
            comment_cursor=record.comment_cursor or comments.first_place(issue, now),
            parts=issue.part_hashes,
            read_at=edits.read_time(state, key, now),
            host=placement.host,
            probes=placement.probes,
        ),
    )
    runs.pass_on_token_cap(state, key, record, plan)
    plan.effects.append(Launch(key, JobKind.RUN))


def _announce(state: State, plan: Plan) -> None:
    current = {item.id: item for item in reasons.all_attention(state)}
    announced = set(state.ledger.announced)
    new = [name for name in current if name not in announced]
    # Until the tracker has answered, a new daemon does not know whether the token is still refused.
    settled = sorted(announced - current.keys() - (set() if state.polled else {TOKEN_REFUSED}))
    if new or settled:
        plan.record_ledger(Announced(new=new, settled=settled))
        plan.effects += [Announce(current[name]) for name in new]
        state.touched.update(key for name in new if (key := current[name].key))
