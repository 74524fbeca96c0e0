"""Comments on an issue that has an open change. They are a review of it, like those on its pull request."""

from __future__ import annotations

from collections.abc import Sequence

from symphony.issue import Comment
from symphony.model import quoting
from symphony.model.change import account
from symphony.model.entries.landing import SentBack
from symphony.model.record import Record
from symphony.scheduler import routing
from symphony.scheduler.state import State
from symphony.text import one_line

_OPENING = "Your change was commented on. Deal with each remark; your next summary is posted as the reply."


def is_reviewers(state: State, record: Record, comment: Comment) -> bool:
    """Whether its author is in `repository.reviewers`."""
    if comment.is_signed or not (record.has_open_submission and state.config.tracker_is_on_forge):
        return False
    return account(comment.author or "") in map(account, routing.settings_of(state, record).repository.reviewers)


def is_not_the_hooks(record: Record, comment: Comment) -> bool:
    """For a comment from while a hook ran. A hook with an account of its own passes once a change."""
    change = record.change
    if not (change and record.has_open_submission and change.own_account):
        return False
    return comment.author != change.own_account and _hook_fact(comment) not in change.woken_by


def quoted(comment: Comment, doubt: str = "") -> str:
    return f"{one_line(comment.author or 'Someone')} wrote on the issue{doubt}:\n{quoting.quoted(comment.body)}"


def sending_back(state: State, record: Record, comments: Sequence[Comment], in_hook: Sequence[Comment]) -> SentBack:
    authors = dict.fromkeys(one_line(comment.author or "a person")[:200] for comment in comments)
    return SentBack(
        f"{', '.join(list(authors)[:5])} commented",
        quoting.note(_OPENING, *map(quoted, comments)),
        facts=tuple(dict.fromkeys(map(_hook_fact, in_hook))),
        by_person=not all(is_reviewers(state, record, comment) for comment in comments),
        wants_comment=True,
    )


def _hook_fact(comment: Comment) -> str:
    return f"during a hook:{comment.author}"
