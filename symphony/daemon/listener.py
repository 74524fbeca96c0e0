"""Posts an agent's question on its issue, and brings back the replies to an issue that waits."""

from __future__ import annotations

import logging
import time

from symphony.daemon.logs import log
from symphony.daemon.poller import describe
from symphony.daemon.store import Store
from symphony.errors import RateLimited
from symphony.issue import Comment, newest_of
from symphony.journal import transcript
from symphony.journal.reader import Entry, entry
from symphony.loop import Loop
from symphony.scheduler.reasons import clock_time
from symphony.scheduler.record import Wait
from symphony.scheduler.state import State
from symphony.trackers.base import Tracker
from symphony.worker.log import fields_of

REPLY_CHARACTERS = 100_000
LONGEST_RETRY_S = 300.0
# The tracker's clock may be ahead of ours, and an agent's own last comment must not pass for a reply.
CLOCK_MARGIN_S = 60


class Listener:
    def __init__(self, state: State, store: Store, loop: Loop) -> None:
        self._state, self._store, self._loop = state, store, loop
        self._failures: dict[str, int] = {}

    def listen(self, key: str, tracker: Tracker) -> None:
        record = self._state.records[key]
        wait = record.wait
        assert wait
        ended_at = record.run.ended_at or wait.at
        self._loop.in_thread(
            lambda: _exchange(tracker, record.id, wait, ended_at), lambda result: self._finish(key, result)
        )

    def _finish(self, key: str, result: list[Entry] | Exception) -> None:
        record, failures = self._state.records.get(key), self._failures.pop(key, 0)
        if record and isinstance(result, Exception):
            self._failures[key] = failures + 1
            log(logging.WARNING, f"comments failed, retrying: {describe(result)}", **fields_of(record))
            wait_s = result.wait_s if isinstance(result, RateLimited) else min(2 ** min(failures, 10), LONGEST_RETRY_S)
            self._state.finish_listening(key, time.monotonic() + wait_s)
        elif record and isinstance(result, list) and result:
            is_written = self._store.append(key, result)
            if is_written and result[0]["type"] == "replied":
                transcript.append(self._store.folder.issue(key).transcript, "operator", result[0]["text"])
            # A question that is posted again may have been answered since the first time, so look once more.
            self._state.finish_listening(key, time.monotonic() + (0 if is_written else 1))
        else:
            self._state.finish_listening(key)


def _exchange(tracker: Tracker, issue_id: str, wait: Wait, run_ended_at: float) -> list[Entry]:
    """A reply is told from our own comment by its id and place, since both may come from one account."""
    if wait.heard is None:
        if not wait.marker:
            # Much later ones came while the tracker or the daemon was away, and are replies.
            horizon = clock_time(run_ended_at + CLOCK_MARGIN_S)
            return [_heard(wait, [comment for comment in tracker.comments(issue_id) if comment.created_at < horizon])]
        text = f"The agent has a question, and waits for a reply on this issue:\n\n{wait.reason}"
        question = tracker.post(issue_id, text, wait.marker)
        around = tracker.comments(issue_id, question.created_at)
        ids = [comment.id for comment in around]
        return [_heard(wait, around[: ids.index(question.id) + 1] if question.id in ids else [question])]
    comments = tracker.comments(issue_id, wait.heard["since"])
    replies = [c.body for c in comments if c.trusted and c.id not in wait.heard["ids"] and c.body.strip()]
    text = transcript.clipped("\n\n".join(replies), REPLY_CHARACTERS)
    return [entry("replied", time.time(), wait=wait.serial, text=text)] if replies else []


def _heard(wait: Wait, comments: list[Comment]) -> Entry:
    return entry("heard", time.time(), wait=wait.serial, **newest_of(comments))
