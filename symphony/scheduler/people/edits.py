"""Tells a person's edit of an issue, which releases its limits, from that of an agent or a hook, which does not."""

from __future__ import annotations

from symphony.issue import LABELS, PARTS, STATE, TEXT, Issue
from symphony.model.entries.people import Edited
from symphony.model.entries.runs import Described
from symphony.model.entries.waits import Observed, Relabelled
from symphony.model.enums import Outcome
from symphony.model.record import Record
from symphony.model.routing import Traits
from symphony.scheduler import routing
from symphony.scheduler.plan import Plan
from symphony.scheduler.state import Now, State
from symphony.times import clock_time

CLOCK_MARGIN_S = 2


def read_time(state: State, key: str, now: Now) -> float:
    """The wall time at which the board's version of the issue was asked for."""
    return round(now.wall - (now.mono - state.board.read_at.get(key, now.mono)), 3)


def review_labels(state: State, key: str, record: Record, issue: Issue, now: Now, plan: Plan) -> None:
    """Records whose they are, while the agents' writes are still known."""
    if state.config.settings.routes and record.routing:
        shown = record.relabelled.shown if record.relabelled else record.routing.traits
        if (set(shown.labels), shown.priority) != (set(issue.labels), issue.priority):
            plan.record(key, Relabelled(Traits.of(issue), routing.traits_of(state, key), read_time(state, key, now)))


def review_during_run(state: State, key: str, record: Record, issue: Issue, now: Now, plan: Plan) -> None:
    assert record.parts
    # What cannot be told yet waits for the run's end, when it is known whether the agent did anything.
    doubtful = _doubtful_parts(state, record)
    if changed := _changed_parts(record, issue) - doubtful:
        if changed - state.journals.writes.parts_since(issue, record.parts_read_at):
            plan.record(key, Edited())
        parts = issue.part_hashes | {part: record.parts[part] for part in doubtful}
        plan.record(key, Observed(None, parts, read_time(state, key, now)))


def review_after_run(state: State, key: str, record: Record, issue: Issue, now: Now, plan: Plan) -> bool:
    """Whether there was a change to record."""
    is_unchanged = record.fingerprint == issue.fingerprint and not _changed_parts(record, issue)
    if not record.run.number or (is_unchanged and not record.has_unread_move):
        return False
    if key not in state.jobs.announced_on and _is_by_a_person(state, key, record, issue, now):
        plan.record(key, Edited())
    plan.record(key, Observed(issue.fingerprint, issue.part_hashes, read_time(state, key, now)))
    plan.record(key, Described.of(issue))
    return True


def agent_may_write_unseen(state: State, record: Record) -> bool:
    """Whether the run's agent may have reached the tracker by other means than its tool."""
    run = record.run
    return (
        bool(record.standing) or run.used_mcp or (state.config.agents_reach_tracker and (record.is_live or run.worked))
    )


def hooks_may_write(state: State, record: Record) -> bool:
    hooks = routing.settings_of(state, record).hooks
    was_announced = record.run.asked_approval or record.keeps_failing or record.failed_hook
    may_be_after_run = hooks.after_run and not record.run.in_turn
    return bool(hooks.before_run or may_be_after_run or (hooks.on_attention and was_announced))


def _doubtful_parts(state: State, record: Record) -> set[str]:
    if agent_may_write_unseen(state, record):
        return set(PARTS)
    return set(PARTS) - {TEXT} if hooks_may_write(state, record) else set()


def _changed_parts(record: Record, issue: Issue) -> set[str]:
    return {part for part, value in issue.part_hashes.items() if record.parts and record.parts[part] != value}


def _is_by_a_person(state: State, key: str, record: Record, issue: Issue, now: Now) -> bool:
    writes = state.journals.writes.since(issue, record.parts_read_at)
    unexplained = _changed_parts(record, issue) - {part for _, part in writes} - _doubtful_parts(state, record)
    if record.has_unread_move:  # on a forge, a state is a label
        return bool(unexplained - {STATE, LABELS})
    if unexplained:
        return True
    return all(writer == key for writer, _ in writes) and _changed_since_the_run(record, issue, now)


def _changed_since_the_run(record: Record, issue: Issue, now: Now) -> bool:
    if record.fingerprint is not None:
        return record.fingerprint != issue.fingerprint
    # This is the first read since the run, so only the tracker's clock can tell. Nobody saw a lost run end.
    latest_own = (record.run.ended_at or 0) + CLOCK_MARGIN_S
    is_late = now.wall > latest_own  # or a clock that is ahead would undo every limit
    return is_late and record.run.outcome != Outcome.LOST and (issue.updated_at or "") > clock_time(latest_own)
