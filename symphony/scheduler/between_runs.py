"""Decisions about an issue that has a record and no run: its waits, its limits and its cleanup."""

from __future__ import annotations

from symphony.issue import Issue
from symphony.model import usage
from symphony.model.entries.ledger import CostTransferred
from symphony.model.entries.runs import Described, TransferConfirmed
from symphony.model.entries.waits import Released, WaitBegan
from symphony.model.entries.workspaces import MovedHost
from symphony.model.enums import CAP_WAITS, LIMIT_WAITS, JobKind, WaitKind
from symphony.model.record import Record
from symphony.scheduler import changes, reasons, routing
from symphony.scheduler.limits import spending
from symphony.scheduler.people import comments, edits
from symphony.scheduler.plan import Archive, Plan
from symphony.scheduler.state import Mode, Now, State
from symphony.scheduler.state.jobs import AnnouncerAccountedFor, SweepChecked

# An issue that is hidden for a while, by a slip in permissions say, keeps its place among the live ones.
GONE_KEPT_S = 7 * usage.DAY_S


def advance(state: State, key: str, record: Record, now: Now, plan: Plan) -> bool:
    """Takes at most one step for the issue. True if its record is no obstacle to a run."""
    issue = None if key in state.board.unread else state.board.issues.get(key)
    if record.unswept != (key in state.jobs.unswept_since):
        plan.events.append(SweepChecked(key, now.mono if record.unswept else None))
    if state.journals.is_in_ledger(key):
        plan.record(key, TransferConfirmed())
    elif record.move_to is not None and _may_leave_host(state, key, record, now, plan):
        plan.record(key, MovedHost(host=record.move_to))
    elif record.unswept:
        _want_chore(state, key, record, JobKind.SWEEP, now, plan)
    elif changes.holds_issue(state, key, record, issue, now, plan):
        return False
    elif issue and state.config.rules.is_terminal(issue.state):
        if record.workspace and not record.kept:
            _want_chore(state, key, record, JobKind.REMOVE, now, plan)
        elif not _keeps_failed_hook_in_sight(state, key, record, now, plan):
            _retire(key, record, issue, plan)
    elif state.is_gone(key):
        if now.wall - record.updated_at > GONE_KEPT_S:
            _retire(key, record, None, plan)
    elif issue is None or (record.wait and record.wait.until is None and reasons.awaits_announcer(state, key)):
        return False
    elif not edits.review_after_run(state, key, record, issue, now, plan):
        if key in state.jobs.announced_on:
            plan.events.append(AnnouncerAccountedFor(key))
        return _review_wait(state, key, record, issue, now, plan)
    return False


def _keeps_failed_hook_in_sight(state: State, key: str, record: Record, now: Now, plan: Plan) -> bool:
    """For as long as the work that after_run did not collect is in the trash."""
    kept_s = state.config.settings.workspace.trash_days * usage.DAY_S
    left_s = record.failed_hook.at + kept_s - now.wall if record.failed_hook else 0
    if left_s > 0:
        plan.look_again(key, now.mono + left_s)
    return left_s > 0


def _review_wait(state: State, key: str, record: Record, issue: Issue, now: Now, plan: Plan) -> bool:
    wait, wanted = record.wait, not record.objection(state.config.rules, issue)
    choice = routing.for_next_run(state, key)
    limit = spending.reached_limit(record, choice.settings.agent)
    has_place = bool(record.workspace) or record.has_open_submission
    must_move = has_place and routing.changes_repository(state, record, choice)
    stranded = routing.why_stranded(state, record, choice) if must_move and record.is_bound_to_repository else None
    has_leftover = wait.kind not in (WaitKind.QUESTION, *CAP_WAITS) if wait else record.attempt or record.failures
    is_outdated = wait and wait.kind is WaitKind.REPOSITORY and wait.reason != stranded
    if has_leftover and not wanted:
        plan.record(key, Released(attempt=None))
    elif is_outdated or (wait and wait.kind in LIMIT_WAITS and wait.kind != limit):
        plan.record(key, Released(attempt=record.attempt))
    elif wanted and must_move and (wait is None or wait.kind == WaitKind.RETRY):
        if stranded:
            plan.record(key, WaitBegan(kind=WaitKind.REPOSITORY, reason=stranded))
        else:
            _want_chore(state, key, record, JobKind.REMOVE, now, plan)
    elif wanted and limit and (wait is None or wait.kind == WaitKind.RETRY):
        plan.record(key, WaitBegan(kind=limit, reason=record.run.error))
    elif wait and wait.until is not None and now.wall < wait.at - 1:
        # The clock went back. The wait keeps its length, not its end.
        plan.record(key, WaitBegan(kind=wait.kind, reason=wait.reason, until=now.wall + wait.until - wait.at))
    elif wait and wait.until is not None and now.wall >= wait.until:
        if wait.kind == WaitKind.RETRY:
            return not record.paused
        plan.record(key, Released(attempt=record.attempt))
    elif wait:
        if wait.until is not None:
            plan.look_again(key, now.mono + wait.until - now.wall)
        if comments.awaits_reply(record):
            comments.sync_if_due(state, key, record, issue, now, plan)
    else:
        return not record.paused
    return False


def _may_leave_host(state: State, key: str, record: Record, now: Now, plan: Plan) -> bool:
    if not record.unswept:
        return True
    if not record.run.host or state.config.lease_s is None:
        return False
    expiry = state.jobs.unswept_since.get(key, now.mono) + state.config.lease_s
    if now.mono < expiry:
        plan.look_again(key, expiry)
    return now.mono >= expiry


def _want_chore(state: State, key: str, record: Record, chore: JobKind, now: Now, plan: Plan) -> None:
    failure, due = record.chore_error, now.mono
    if failure and state.mode is not Mode.SERVING:
        return
    if failure and failure.at - 1 <= now.wall:
        due = now.mono + failure.until - now.wall
    if (last := state.jobs.last.get(key)) and last[0] == chore:
        due = max(due, last[1] + 1)  # it may have died without a word
    if due > now.mono:
        plan.look_again(key, due)
    else:
        plan.assessments[key].chore = chore


def _retire(key: str, record: Record, issue: Issue | None, plan: Plan) -> None:
    if record.usage:
        plan.record_ledger(
            CostTransferred(
                key=key,
                number=record.transfers + 1,
                identifier=record.identifier,
                usage=record.usage,
                hours=record.hours,
                rate_limits=record.rate_limits,
                merged_on=record.merged_on,
                could_merge=record.could_merge,
            )
        )
        plan.record(key, TransferConfirmed())
    if issue and record.state != issue.state:
        plan.record(key, Described.of(issue))
    if issue and (record.wait or record.attempt):
        plan.record(key, Released(attempt=None))
    if key not in plan.entries:
        plan.effects.append(Archive(key))
