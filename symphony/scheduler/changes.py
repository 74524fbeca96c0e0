"""An issue whose work is handed in: it takes no slot whatever its state, and its comments can send it back."""

from __future__ import annotations

from symphony.issue import Issue, normalized
from symphony.model.entries.landing import ChangeEnded
from symphony.model.progress import Stage
from symphony.model.record import Record
from symphony.scheduler import reasons, routing
from symphony.scheduler.people import comments
from symphony.scheduler.plan import Plan
from symphony.scheduler.state import Now, State


def is_unsettled(record: Record) -> bool:
    """Whether landing has anything to watch or do for the issue."""
    change = record.change
    return bool(change and (change.move_due or (change.submission and not change.is_tidied)))


def holds_issue(state: State, key: str, record: Record, issue: Issue | None, now: Now, plan: Plan) -> bool:
    """Whether its change keeps the issue from running, and from being cleaned up."""
    change, rules = record.change, state.config.rules
    if change is None:
        return False
    has_ended = bool(issue and rules.is_terminal(issue.state))
    if change.submission is None and not change.is_over:
        is_taken_back = change.is_handed_in and issue and not rules.objection(issue)
        if has_ended or is_taken_back or state.is_gone(key):
            plan.record(key, ChangeEnded())
            return True
    if state.is_gone(key):
        return False
    if change.is_over:
        # With no state for finished work, the issue stays active where it is, until a person moves it.
        is_left = change.stage is Stage.MERGED and issue and normalized(issue.state) == normalized(change.left_in or "")
        return is_unsettled(record) or bool(is_left and not has_ended)
    if change.submission and change.is_handed_in:
        if issue and not has_ended and not (reasons.awaits_announcer(state, key) or _awaits_account(state, record)):
            comments.sync_if_due(state, key, record, issue, now, plan)
        return True
    return bool(change.move_due or (change.submission and has_ended))


def _awaits_account(state: State, record: Record) -> bool:
    """Symphony's first comment shows its account, by which a hook's comment is told from a person's."""
    change, hooks = record.change, routing.settings_of(state, record).hooks
    is_coming = change and not (change.own_account or change.is_linked or change.trouble)
    return bool(is_coming and (hooks.before_run or hooks.after_run or hooks.on_attention))
