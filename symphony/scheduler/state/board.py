"""What the tracker says."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from symphony.issue import Issue
from symphony.scheduler.state.base import Event, IssueEvent

if TYPE_CHECKING:
    from symphony.scheduler.state import State

# How long after an answer an issue counts as "just read" for a dispatch.
FRESH_S = 0.25


@dataclass
class Board:
    """The issues as last read, how far each can be believed, and the reads under way."""

    issues: dict[str, Issue] = field(default_factory=dict)  # active issues, and those with a record
    gone: set[str] = field(default_factory=set)
    polled: bool = False
    last_poll_began: float | None = None
    read_at: dict[str, float] = field(default_factory=dict)
    fresh_until: dict[str, float] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)  # a run or a blocker has ended since the last read
    reading: set[str] = field(default_factory=set)
    reads_under_way: int = 0
    read_after: float = 0
    read_ahead: int = 0  # slots that may free up in a moment

    def outdate(self, key: str, at: float) -> None:
        """We may have changed the issue, so what was read, or is being read, no longer counts."""
        self.unread.add(key)
        self.read_at[key] = at
        self.fresh_until.pop(key, None)

    def blocked_by(self, issue_id: str) -> list[str]:
        return [key for key, issue in self.issues.items() if any(each.id == issue_id for each in issue.blocked_by)]

    def drop(self, key: str) -> None:
        self.unread.discard(key)
        self.issues.pop(key, None)
        self.fresh_until.pop(key, None)

    def _end_read(self, keys: Collection[str]) -> None:
        self.reads_under_way -= 1
        self.reading.difference_update(keys)


class IssuesSeen(Event, frozen=True):
    """An answer that was asked for at `began`. An answer asked for later stands."""

    issues: Sequence[Issue]
    gone_ids: Collection[str]
    began: float
    fresh_at: float | None

    def apply(self, state: State) -> None:
        for issue in self.issues:
            self._take(state, state.key(issue.id), issue)
        for issue_id in self.gone_ids:
            self._take(state, state.key(issue_id), None)

    def _take(self, state: State, key: str, issue: Issue | None) -> None:
        board, index, has_record = state.board, state.index, key in state.records
        if board.read_at.get(key, self.began) > self.began:
            return
        board.read_at[key] = self.began
        known = board.issues.get(key)
        if known != issue:
            index.stale.add(key)
            index.revision += key in index.running  # its slot may now count for another state
        elif has_record and _is_news(board, key, known, issue):
            index.stale.add(key)
        if issue and issue.activity is None and key in state.comments.activity:
            del state.comments.activity[key]
            index.stale.add(key)
        board.unread.discard(key)
        board.gone.discard(key)
        if issue and (has_record or state.config.rules.is_active(issue.state)):
            board.issues[key] = issue
            if self.fresh_at is not None:
                board.fresh_until[key] = self.fresh_at + FRESH_S
        else:
            board.drop(key)
            if has_record:
                board.gone.add(key)


def _is_news(board: Board, key: str, known: Issue | None, issue: Issue | None) -> bool:
    if known and issue:
        return key in board.unread or known.activity != issue.activity
    return key not in board.gone


class PollAnswered(IssuesSeen, frozen=True):
    """The answer to a poll: what has changed, or with `full`, everything."""

    full: bool

    def apply(self, state: State) -> None:
        super().apply(state)
        board = state.board
        if not board.polled:
            # The first listing has active issues only, so that cleanup does not delay the first dispatch.
            unlisted = state.records.keys() - board.issues.keys()
            board.unread |= {key for key in unlisted if state.records[key].id and not state.is_gone(key)}
        if board.last_poll_began is not None and not board.unread:
            state.journals.writes.forget_before(board.last_poll_began + state.clock_offset)
        board.polled, board.last_poll_began = True, self.began
        if self.full:
            state.index.stale |= state.index.awaiting_reply
            for key in state.index.awaiting_reply:
                state.comments.activity.pop(key, None)
            # A time is kept past its issue only to outrank the answers that were under way.
            oldest = self.began - 600
            board.read_at = {key: at for key, at in board.read_at.items() if key in board.issues or at > oldest}


class ReadAnswered(IssuesSeen, frozen=True):
    """The answer to a `Read` of these keys."""

    keys: Collection[str]

    def apply(self, state: State) -> None:
        board = state.board
        # Those that wait for a finished issue are read again now, so that a chain does not move at the poll's pace.
        if finished := {issue.id for issue in self.issues if state.config.rules.is_terminal(issue.state)}:
            for key, issue in board.issues.items():
                if issue.blocked_by and any(blocker.id in finished for blocker in issue.open_blockers):
                    board.unread.add(key)
        super().apply(state)
        board._end_read(self.keys)
        # An issue that is unreadable leaves the board until a poll reads it, so that it holds up no other.
        answered = map(state.key, [*(issue.id for issue in self.issues), *self.gone_ids])
        for key in set(self.keys).difference(answered):
            board.drop(key)
            state.index.stale.add(key)


class ReadFailed(Event, frozen=True):
    """A `Read` of these keys got no answer."""

    keys: Collection[str]
    retry_at: float

    def apply(self, state: State) -> None:
        state.board._end_read(self.keys)
        state.board.read_after = self.retry_at


class ReadsMayResume(Event, frozen=True):
    """What made reads fail may be over."""

    def apply(self, state: State) -> None:
        state.board.read_after = 0


class ReadWanted(IssueEvent, frozen=True):
    """An issue has gained a record, and no poll lists it."""

    def apply(self, state: State) -> None:
        state.board.unread.add(self.key)
