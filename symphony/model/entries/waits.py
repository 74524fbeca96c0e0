"""An issue's waits, and what the tracker shows of it meanwhile."""

from __future__ import annotations

from symphony.model.entries.base import IssueEntry, OptionalEntry
from symphony.model.enums import WaitKind
from symphony.model.record import CommentCursor, Record, Wait
from symphony.model.routing import Traits


class WaitBegan(IssueEntry, tag="waiting", frozen=True):
    """The issue does not run until the time, or until a person acts."""

    kind: WaitKind
    reason: str | None
    until: float | None = None
    marker: str | None = None

    def apply(self, record: Record) -> None:
        record.waits += 1
        record.wait = Wait(record.waits, self.kind, self.reason, self.at, self.until, self.marker)


class Released(IssueEntry, tag="released", frozen=True):
    """The wait is over. With no `attempt`, the issue's failures are forgotten too."""

    attempt: int | None

    def apply(self, record: Record) -> None:
        record.wait, record.attempt = None, self.attempt
        if self.attempt is None:
            record.failures = record.failed_attempts = 0


class Observed(IssueEntry, tag="observed", frozen=True):
    """The edits up to this version of the issue are accounted for."""

    fingerprint: str | None
    parts: dict[str, str] | None = None
    read_at: float = 0

    def apply(self, record: Record) -> None:
        record.fingerprint, record.parts, record.parts_read_at = self.fingerprint, self.parts, self.read_at
        record.has_unread_move = False


class Relabelled(OptionalEntry, tag="relabelled", frozen=True):
    """The issue's labels or priority have changed. Routes go by what people have made of them."""

    shown: Traits
    by_people: Traits
    read_at: float

    def apply(self, record: Record) -> None:
        record.relabelled = self


class CommentsRead(IssueEntry, tag="heard", frozen=True):
    """The comments up to this place are dealt with. Without `posted`, the wait's question had been posted by then."""

    wait: int
    since: str | None
    ids: tuple[str, ...]
    posted: bool = True

    def apply(self, record: Record) -> None:
        record.comment_cursor = CommentCursor(self.since, self.ids)
        if (wait := record.present_wait) and wait.serial == self.wait:
            wait.has_read_comments = True
            wait.posted |= self.posted


class QuestionPosted(OptionalEntry, tag="posted", frozen=True):
    """The wait's question is on the issue."""

    wait: int

    def apply(self, record: Record) -> None:
        if record.wait and record.wait.serial == self.wait:
            record.wait.posted = True
