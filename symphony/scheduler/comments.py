"""When an issue's comments are read, and what each new one means: a person's word, a doubtful one, or nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence

from symphony.issue import Comment, Issue, newest_of
from symphony.journal.reader import Entry, entry
from symphony.journal.transcript import clipped
from symphony.scheduler import edits
from symphony.scheduler.plan import Listen, Plan
from symphony.scheduler.reasons import exact_time
from symphony.scheduler.record import Record
from symphony.scheduler.state import Mode, Now, State

LISTENERS = 4
REPLY_CHARACTERS = 100_000
# The tracker's clock may be ahead of ours, and what a run or a hook wrote last must not pass for a reply.
CLOCK_MARGIN_S = 60


def first_place(issue: Issue, now: Now) -> dict[str, object]:
    """Comments from before an issue's first run are its history, which the agent reads for itself."""
    return {"since": max(issue.updated_at or "", exact_time(now.wall - edits.CLOCK_MARGIN_S)), "ids": []}


def listen_if_due(state: State, key: str, record: Record, issue: Issue, now: Now, plan: Plan) -> None:
    """A quiet issue costs no request: its comments are read when its activity has changed."""
    wait = record.wait
    post_at = post_time(state, key, record)
    if post_at > now.mono:
        state.timers.set(key, post_at)
    is_read = key in state.activity and state.activity[key] == issue.activity and not (wait and wait.heard is None)
    if key in state.listening or (is_read and post_at > now.mono) or state.mode is Mode.STOPPING:
        return
    after = now.mono + 0.2 if len(state.listening) >= LISTENERS else state.listen_after.get(key, now.mono)
    if now.mono < after:
        state.timers.set(key, after)
    else:
        state.activity[key] = issue.activity
        state.listening.add(key)
        plan.effects.append(Listen(key))


def post_time(state: State, key: str, record: Record) -> float:
    """When to try posting the issue's question."""
    wait = record.wait
    return state.post_after.get(key, -math.inf) if wait and wait.marker and not wait.posted else math.inf


def take_in(state: State, record: Record, comments: Sequence[Comment], at: float) -> list[Entry]:
    """The entries for the comments since the record's place."""
    place, wait = record.heard, record.wait
    new = [comment for comment in comments if not (place and _is_before(comment, place))]
    spoken = [c for c in new if c.trusted and c.body.strip() and not _is_the_announcers(state, record, c)]
    doubtful = [comment for comment in spoken if _is_doubtful(state, record, comment)]
    entries = []
    if new or (wait and wait.heard is None):
        newest = newest_of(comments) if new or not place else place
        entries.append(entry("heard", at, wait=wait.serial if wait else 0, posted=False, **newest))
    if doubtful and place and not record.task:
        remarks = (f"{c.author or 'Someone'} commented (ignore this if you wrote it):\n{c.body}" for c in doubtful)
        entries.append(entry("said", at, text=clipped("\n\n".join(remarks), REPLY_CHARACTERS), doubtful=True))
    if certain := [comment.body for comment in spoken if comment not in doubtful]:
        entries.append(entry("said", at, text=clipped("\n\n".join(certain), REPLY_CHARACTERS)))
    return entries


def _is_before(comment: Comment, place: Entry) -> bool:
    if comment.created_at == place["since"]:
        return comment.id in place["ids"] or not place["ids"]
    return comment.created_at < (place["since"] or "")


def _is_announced_since_last_read(state: State, record: Record) -> bool:
    wait = record.wait
    return bool(state.policy.settings.hooks.on_attention and wait and wait.until is None and wait.heard is None)


def _is_the_announcers(state: State, record: Record, comment: Comment) -> bool:
    """`hooks.on_attention` runs as the wait begins, and the wait's first read follows it."""
    began = record.wait.at if record.wait else 0
    in_its_time = exact_time(began) <= comment.created_at < exact_time(began + CLOCK_MARGIN_S)
    return in_its_time and _is_announced_since_last_read(state, record)


def _is_doubtful(state: State, record: Record, comment: Comment) -> bool:
    """The agent's tool signs what it posts. A comment that it or a hook made by other means looks like a person's."""
    wait, run = record.wait, record.run
    is_unsigned = record.heard is None or edits.agent_may_write_unseen(state, record)
    may_be_own = is_unsigned or edits.hooks_may_write(state, record)
    if wait is None:
        return may_be_own
    if wait.heard is not None:
        return False
    ended_at = run.ended_at or wait.at
    if _is_announced_since_last_read(state, record) and wait.at < ended_at + edits.CLOCK_MARGIN_S:
        may_be_own = True  # to a clock that is behind, the announcer wrote before it began
    if run.heard:  # a worker with no daemon saw for itself where its run left off
        return may_be_own and _is_before(comment, run.heard)
    return may_be_own and comment.created_at < exact_time(ended_at + CLOCK_MARGIN_S)
