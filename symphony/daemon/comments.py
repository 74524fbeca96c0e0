"""Brings back the comments of an issue that runs or waits for a person, and posts an agent's question."""

from __future__ import annotations

import logging
import time
from collections import Counter

from symphony.daemon.logs import log
from symphony.daemon.poller import describe
from symphony.daemon.store import Store, clock
from symphony.errors import RateLimited
from symphony.issue import Comment
from symphony.journal import fifo, transcript
from symphony.loop import Loop
from symphony.model.entries.landing import SentBack
from symphony.model.entries.people import Said
from symphony.model.entries.waits import QuestionPosted
from symphony.model.record import Record
from symphony.scheduler.people import comments
from symphony.scheduler.state import State
from symphony.scheduler.state.comments import CommentsSynced
from symphony.times import backoff_s
from symphony.worker.extension import Reconciler
from symphony.worker.process.log import fields_of

LONGEST_RETRY_S = 300.0


class CommentSync:
    """Carries out the scheduler's `SyncComments` effects, each in a thread."""

    def __init__(self, state: State, store: Store, loop: Loop) -> None:
        self._state, self._store, self._loop = state, store, loop
        self._failures: Counter[tuple[str, str]] = Counter()

    def sync(self, key: str, reconciler: Reconciler) -> None:
        """Reads first, so that a reply counts also when the question cannot be posted, or has yet to be."""
        state, record = self._state, self._state.records[key]
        situation, since = _situation(record), record.comment_cursor.since if record.comment_cursor else None

        def finish(found: list[Comment] | Exception) -> None:
            if isinstance(found, Exception):
                state.apply(CommentsSynced(key, self._retry_time(key, "comments", record, found)))
                return
            self._failures.pop((key, "comments"), None)
            self._store.refresh(key)  # the turn may have ended, and a hook commented
            # What a comment means depends on the situation, so one that has changed meanwhile needs a new read.
            if state.records.get(key) is not record or _situation(record) != situation:
                state.apply(CommentsSynced(key, read_again_at=time.monotonic()))
            elif not self._record(key, record, found):
                state.apply(CommentsSynced(key, read_again_at=time.monotonic() + 1))
            elif comments.post_time(state, key, record) <= time.monotonic():
                self._post(key, record, reconciler)
            else:
                state.apply(CommentsSynced(key))

        self._loop.in_thread(lambda: reconciler.comments(record.id, since), finish)

    def _record(self, key: str, record: Record, found: list[Comment]) -> bool:
        entries, files = comments.entries_for(self._state, record, found, clock()), self._store.folder.issue(key)
        if entries and not self._store.append(key, entries):
            return False
        for item in entries:
            if isinstance(item, Said | SentBack):
                transcript.append(files.transcript, "operator", item.text)
                fifo.ring(files.doorbell, b"\n")
        return True

    def _post(self, key: str, record: Record, reconciler: Reconciler) -> None:
        wait = record.wait
        assert wait and wait.marker
        marker = wait.marker
        text = f"The agent has a question, and waits for a reply on this issue:\n\n{wait.reason}"

        def finish(posted: Comment | Exception) -> None:
            retry_at = None
            if isinstance(posted, Exception):
                retry_at = self._retry_time(key, "question", record, posted)
            elif record.wait is wait and not self._store.append(key, [QuestionPosted(wait.serial)]):
                retry_at = time.monotonic() + 1
            else:
                self._failures.pop((key, "question"), None)
            self._state.apply(CommentsSynced(key, post_again_at=retry_at))

        self._loop.in_thread(lambda: reconciler.post(record.id, text, marker), finish)

    def _retry_time(self, key: str, what: str, record: Record, error: Exception) -> float:
        log(logging.WARNING, f"{what} failed, retrying: {describe(error)}", **fields_of(record))
        self._failures[key, what] += 1
        delay_s = backoff_s(self._failures[key, what], 1, LONGEST_RETRY_S)
        return time.monotonic() + (error.wait_s if isinstance(error, RateLimited) else delay_s)


def _situation(record: Record) -> object:
    return record.run.number, record.is_live, record.present_wait and record.present_wait.serial
