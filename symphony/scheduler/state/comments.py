"""How far the issues' comments have been read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from symphony.scheduler.state.base import IssueEvent

if TYPE_CHECKING:
    from symphony.scheduler.state import State


@dataclass
class Comments:
    """The reads of comments and the posts of questions: those under way, and when to try again."""

    activity: dict[str, str | None] = field(default_factory=dict)  # as it was when comments were last read
    syncing: set[str] = field(default_factory=set)
    read_after: dict[str, float] = field(default_factory=dict)
    post_after: dict[str, float] = field(default_factory=dict)


class CommentsSynced(IssueEvent, frozen=True):
    """A `SyncComments` is over. A time says when to repeat the half of it that failed."""

    read_again_at: float | None = None
    post_again_at: float | None = None

    def apply(self, state: State) -> None:
        comments = state.comments
        comments.syncing.discard(self.key)
        if self.read_again_at is not None:
            comments.activity.pop(self.key, None)
            comments.read_after[self.key] = self.read_again_at
        if self.post_again_at is not None:
            comments.post_after[self.key] = self.post_again_at
