"""Which ready issues start a run, and which must be read again first."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from symphony.issue import short_hash
from symphony.model.entries.runs import Described, Dispatched
from symphony.model.enums import JobKind
from symphony.model.record import Record
from symphony.scheduler import routing
from symphony.scheduler.limits import spending
from symphony.scheduler.limits.slots import Placement, Slots
from symphony.scheduler.people import comments, edits
from symphony.scheduler.plan import Launch, Plan, Read
from symphony.scheduler.state import Mode, Now, State
from symphony.scheduler.state.index import QueueTried

READS_AT_ONCE = 4
# The daemon learns nothing while it carries out a plan, and the last of these was read when the first was.
STARTS_AT_ONCE = 100


def dispatch(state: State, now: Now, plan: Plan) -> None:
    index, ahead, no_slot_at, read = state.index, state.board.read_ahead, state.index.no_slot_at, None
    has_room = len(index.running) < state.config.settings.agent.max_concurrent_agents
    may_move = has_room and (no_slot_at != index.revision or state.ledger.holds)  # a hold also lifts by the clock
    if index.ready and (ahead or may_move) and not state.reloading:
        placed, wanted = _fill_slots(state, now, plan)
        no_slot_at = None if placed else index.revision
        read = _read(state, wanted, now, READS_AT_ONCE)
    if ahead or no_slot_at != index.no_slot_at:
        plan.events.append(QueueTried(no_slot_at))
    if not read and state.mode is Mode.SERVING:
        read = _read(state, state.board.unread, now, READS_AT_ONCE - 1)  # never in the way of a dispatch
    if read:
        plan.effects.append(read)


def _fill_slots(state: State, now: Now, plan: Plan) -> tuple[int, list[str]]:
    """Starts the issues that have just been read. Returns how many have a slot, and those to read."""
    wanted, placed, ahead, slots = [], 0, state.board.read_ahead, Slots(state, now)
    queue: Iterable[str] = state.index.queue()
    if state.ledger.holds and not slots.closed():
        # The fault may lie with one workspace after all, so issues take turns at trying a hold.
        queue = sorted(queue, key=lambda key: _failed_probe_at(state.records.get(key)))
    for key in queue:
        if slots.closed() or (min(slots.free, slots.spare) <= 0 and not ahead) or placed == STARTS_AT_ONCE:
            break
        placement = slots.take(key)
        if isinstance(placement, Placement):
            placed += 1
            if state.board.fresh_until.get(key, 0) >= now.mono:
                _start_run(state, key, placement, now, plan)
            else:
                wanted.append(key)
        elif ahead:
            # Read while the last run winds down, so that its slot does not stand empty for a round trip.
            ahead -= 1
            wanted.append(key)
    return placed, wanted


def _failed_probe_at(record: Record | None) -> float:
    return record.run.started_at if record and record.run.hold and record.run.probes else 0


def _read(state: State, keys: Collection[str], now: Now, most_at_once: int) -> Read | None:
    board = state.board
    if not keys or now.mono < board.read_after or board.reads_under_way >= most_at_once:
        return None
    ids = {key: (board.issues.get(key) or state.records[key]).id for key in sorted(keys) if key not in board.reading}
    return Read(ids) if ids else None


def _start_run(state: State, key: str, placement: Placement, now: Now, plan: Plan) -> None:
    record = state.records.get(key) or Record()
    number = record.run.number + 1
    tag = short_hash(state.nonce, key, number, length=20)
    issue, choice = state.board.issues[key], routing.for_next_run(state, key)
    plan.record(key, Described.of(issue))
    plan.record(
        key,
        Dispatched(
            run=number,
            attempt=record.attempt,
            tag=tag,
            prompt=state.config.prompt_version,
            comment_cursor=record.comment_cursor or comments.first_cursor(issue, now),
            parts=issue.part_hashes,
            read_at=edits.read_time(state, key, now),
            host=placement.host,
            probes=placement.probes,
            routing=replace(choice.routing, traits=routing.traits_of(state, key)),
            changes_repository=routing.changes_repository(state, record, choice),
        ),
    )
    spending.pass_on_caps(choice.settings, key, record, plan)
    plan.effects.append(Launch(key, JobKind.RUN))
