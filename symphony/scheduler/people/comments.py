"""When an issue's comments are read, and what each new one means: a person's word, a doubtful one, or nothing."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from symphony.issue import Comment, Issue
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.people import Said
from symphony.model.entries.waits import CommentsRead, Released
from symphony.model.enums import ENDED_BY_REPLY, Outcome, WaitKind
from symphony.model.record import CommentCursor, Record, Wait
from symphony.scheduler import routing
from symphony.scheduler.people import edits, remarks
from symphony.scheduler.plan import Plan, SyncComments
from symphony.scheduler.state import Mode, Now, State
from symphony.text import clipped
from symphony.times import exact_time

SYNCS_AT_ONCE = 4
REPLY_CHARACTERS = 100_000
# The tracker's clock may be ahead of ours, and what a run or a hook wrote last must not pass for a reply.
CLOCK_MARGIN_S = 60
# Between the tries of a failing `hooks.on_attention`. They are short, since the wait's question is posted after them.
ANNOUNCER_PAUSES_S = (5, 20)
_DOUBT = " (ignore this if you wrote it)"


def awaits_reply(record: Record) -> bool:
    return record.wait is not None and record.wait.kind in ENDED_BY_REPLY


def first_cursor(issue: Issue, now: Now) -> CommentCursor:
    """Comments from before an issue's first run are its history, which the agent reads for itself."""
    return CommentCursor(max(issue.updated_at or "", exact_time(now.wall - edits.CLOCK_MARGIN_S)))


def sync_if_due(state: State, key: str, record: Record, issue: Issue, now: Now, plan: Plan) -> None:
    """A quiet issue costs no request: its comments are read when its activity has changed."""
    wait, seen = record.present_wait, state.comments.activity
    post_at = post_time(state, key, record)
    if post_at > now.mono:
        plan.look_again(key, post_at)
    is_read = key in seen and seen[key] == issue.activity and (not wait or wait.has_read_comments)
    if key in state.comments.syncing or (is_read and post_at > now.mono) or state.mode is Mode.STOPPING:
        return
    under_way = len(state.comments.syncing) + sum(isinstance(effect, SyncComments) for effect in plan.effects)
    after = now.mono + 0.2 if under_way >= SYNCS_AT_ONCE else state.comments.read_after.get(key, now.mono)
    if now.mono < after:
        plan.look_again(key, after)
    else:
        plan.effects.append(SyncComments(key))


def post_time(state: State, key: str, record: Record) -> float:
    """When to try posting the issue's question."""
    wait = record.wait
    return state.comments.post_after.get(key, -math.inf) if wait and wait.marker and not wait.posted else math.inf


def entries_for(state: State, record: Record, comments: Sequence[Comment], now: Now) -> list[IssueEntry]:
    """The entries for the comments since the record's cursor."""
    cursor, wait = record.comment_cursor, record.present_wait
    new = [comment for comment in comments if not (cursor and cursor.has_passed(comment))]
    entries: list[IssueEntry] = []
    if new or (wait and not wait.has_read_comments):
        newest = CommentCursor.after(comments) if new or not cursor else cursor
        entries.append(CommentsRead(wait.serial if wait else 0, newest.since, newest.ids, posted=False))
    new = [comment for comment in new if comment.body.strip()]
    if record.has_open_submission and not (wait and wait.kind is WaitKind.QUESTION):
        return [*entries, *_as_review(state, record, new)]
    return [*entries, *_as_notes(state, record, new, now)]


def _as_notes(state: State, record: Record, new: Sequence[Comment], now: Now) -> Iterator[IssueEntry]:
    members = [comment for comment in new if comment.trusted]
    replies = [comment for comment in members if _seems_to_answer(state, record, comment, now)]
    doubtful = [c for c in members if _is_doubtful(state, record, c) or _is_the_announcers(state, record, c)]
    if doubtful and record.comment_cursor and not record.standing:
        texts = (f"{c.author or 'Someone'} commented{_DOUBT}:\n{c.body}" for c in doubtful)
        yield Said(clipped("\n\n".join(texts), REPLY_CHARACTERS), doubtful=True)
    if certain := [comment.body for comment in members if comment not in doubtful]:
        yield Said(clipped("\n\n".join(certain), REPLY_CHARACTERS))
    elif replies and record.comment_cursor and not record.standing:
        # This renews no limit, so agent.max_runs bounds a hook that passes for a person by a wrong clock.
        yield Released(attempt=record.attempt)


def _as_review(state: State, record: Record, new: Sequence[Comment]) -> Iterator[IssueEntry]:
    """No member's remark is dropped: one that wakes nothing waits as a note."""
    spoken = [comment for comment in new if comment.trusted or remarks.is_reviewers(state, record, comment)]
    unsure = [c for c in spoken if _is_the_announcers(state, record, c) or _is_doubtful(state, record, c)]
    in_hook = [c for c in unsure if _only_hooks_may_own(state, record, c) and remarks.is_not_the_hooks(record, c)]
    doubtful = [comment for comment in unsure if comment not in in_hook]
    if doubtful and record.comment_cursor:
        yield Said(clipped("\n\n".join(remarks.quoted(c, _DOUBT) for c in doubtful), REPLY_CHARACTERS), doubtful=True)
    if certain := [comment for comment in spoken if comment not in doubtful]:
        yield remarks.sending_back(state, record, certain, in_hook)


def _only_hooks_may_own(state: State, record: Record, comment: Comment) -> bool:
    """Whether a doubtful comment that no turn is about to bring cannot be the agent's."""
    is_later = comment.created_at >= exact_time(record.run.ended_at or 0)
    is_agents = record.comment_cursor is None or edits.agent_may_write_unseen(state, record)
    return not record.is_live and (is_later or not is_agents)


def _seems_to_answer(state: State, record: Record, comment: Comment, now: Now) -> bool:
    """Whether it follows the question and every hook. One that is dated in the future shows a clock that is ahead."""
    wait, run = record.wait, record.run
    if not wait or wait.kind is not WaitKind.QUESTION:
        return False
    quiet_since = wait.at if run.outcome is Outcome.LOST else run.ended_at or wait.at
    if _is_announced_since_last_read(state, record):
        quiet_since = now.wall - (now.mono - state.jobs.announced_at.get(state.key(record.id), now.mono))
    return exact_time(quiet_since + edits.CLOCK_MARGIN_S) < comment.created_at <= exact_time(now.wall)


def _is_announced_since_last_read(state: State, record: Record) -> bool:
    wait = record.present_wait
    if not wait or (wait.kind is WaitKind.REVIEW and wait.reason is None):
        return False
    return bool(
        routing.settings_of(state, record).hooks.on_attention and wait.until is None and not wait.has_read_comments
    )


def _is_the_announcers(state: State, record: Record, comment: Comment) -> bool:
    """`hooks.on_attention` runs as the wait begins, and the wait's first read follows it."""
    if record.wait is None or not _is_announced_since_last_read(state, record):
        return False
    return exact_time(record.wait.at) <= comment.created_at < _latest_by_announcer(state, record, record.wait)


def _latest_by_announcer(state: State, record: Record, wait: Wait) -> str:
    timeout_s = routing.settings_of(state, record).hooks.timeout_ms / 1000
    last_try_s = sum(timeout_s + pause_s for pause_s in ANNOUNCER_PAUSES_S)
    return exact_time(wait.at + last_try_s + max(timeout_s, CLOCK_MARGIN_S))


def _is_doubtful(state: State, record: Record, comment: Comment) -> bool:
    """The agent's tool signs what it posts. A comment that it or a hook made by other means looks like a person's."""
    wait, run = record.present_wait, record.run
    is_unsigned = record.comment_cursor is None or edits.agent_may_write_unseen(state, record)
    may_be_own = is_unsigned or edits.hooks_may_write(state, record)
    if wait is None:
        may_predate_run = record.earlier_runs and comment.created_at < exact_time(run.started_at + CLOCK_MARGIN_S)
        return may_be_own or bool(may_predate_run and routing.settings_of(state, record).hooks.after_run)
    if wait.has_read_comments:
        return False
    ended_at = run.ended_at or wait.at
    if wait.kind is WaitKind.REVIEW and _is_announced_since_last_read(state, record):
        earliest = wait.at - edits.CLOCK_MARGIN_S
        if exact_time(earliest) <= comment.created_at < _latest_by_announcer(state, record, wait):
            return True
    if _is_announced_since_last_read(state, record) and wait.at < ended_at + edits.CLOCK_MARGIN_S:
        may_be_own = True  # to a clock that is behind, the announcer wrote before it began
    if run.last_comment:  # a worker with no daemon saw for itself where its run left off
        return may_be_own and run.last_comment.has_passed(comment)
    return may_be_own and comment.created_at < exact_time(ended_at + CLOCK_MARGIN_S)
