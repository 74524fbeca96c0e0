"""What a worker hands in, and what an operator says to it."""

from __future__ import annotations

from msgspec import field

from symphony.model.entries.base import OptionalEntry
from symphony.model.enums import ENDED_BY_REPLY
from symphony.model.progress import Change, Destination, Evidence, Size, Stage, Verification
from symphony.model.record import Record


class BranchSeen(OptionalEntry, tag="branch_seen", frozen=True):
    """The last tip of the issue's branch that its workspace has had. No push goes over any other."""

    tip: str | None

    def apply(self, record: Record) -> None:
        record.branch_seen = self.tip


class OnRepository(OptionalEntry, tag="on_repository", frozen=True):
    """The workspace is on the repository's mirror. A thread from before that lacks `submit`, and is not resumed."""

    def apply(self, record: Record) -> None:
        record.is_on_repository, record.could_merge, record.thread = True, True, None


class LeftByAgent(OptionalEntry, tag="left_by_agent", frozen=True):
    """The agent itself has moved its issue out of the active states, so its commits are to be handed in."""

    ended: bool  # to a terminal state
    is_undone: bool = False  # it has moved it back
    is_guess: bool = False  # nobody saw it, so it may have been a person

    def apply(self, record: Record) -> None:
        record.run.left = None if self.is_undone else self


class MoveUnchecked(OptionalEntry, tag="move_unchecked", frozen=True):
    """The issue could not be read after a call with which its agent could move it."""

    def apply(self, record: Record) -> None:
        record.run.is_move_unchecked = True


class Submitted(OptionalEntry, tag="submitted", frozen=True):
    """The agent's commits are in the mirror, for the daemon to publish. With no `head` it is a report."""

    title: str
    summary: str
    branch: str
    head: str | None
    verify: Verification | None = None  # None where no command is set
    size: Size = field(default_factory=Size)
    guarded: dict[str, str] = field(default_factory=dict)  # the files that `auto` leaves to a person, and why
    evidence: tuple[Evidence, ...] = ()
    ended_issue: bool = False  # the agent itself has put its issue in a terminal state
    problem: str | None = None  # why it cannot be published, where the agent was no longer there to be told
    may_be_unwanted: bool = False  # the move that it follows may have been a person's

    def apply(self, record: Record) -> None:
        record.submissions, record.run.left = record.submissions + 1, None
        record.run.is_moving = record.run.is_move_unchecked = False
        if record.change is None or record.change.is_over:
            record.change = Change(record.submissions)
        change = record.change
        change.submission, change.summary, change.handed_in_at = self, self.summary, self.at
        change.is_published = change.is_linked = False
        change.may_be_unwanted |= self.may_be_unwanted
        change.move_due, change.is_ended_by_agent = Destination.REVIEW, self.ended_issue
        change.enter(Stage.PUBLISHING, "the daemon has yet to publish it")
        record.begin_review_wait(None, self.at)
        if not record.is_live:  # by a sweep or `attach`, so no run's end follows
            record.send_back_for_late_word()


class HandedOff(OptionalEntry, tag="handed_off", frozen=True):
    """In a workflow with no repository, the agent has left its issue to people. `summary` is its last words."""

    summary: str

    def is_in_time(self, record: Record) -> bool:
        return not record.has_open_submission

    def apply(self, record: Record) -> None:
        record.submissions += 1
        record.change = Change(record.submissions, self.summary, None, self.at, record.thread)
        record.change.reason, record.change.waits_for_person = "it waits for a person's review", True


class WorkSaved(OptionalEntry, tag="work_saved", frozen=True):
    """Unmerged work was saved before the workspace went to the trash. `command` gets it back in any clone."""

    files: tuple[str, ...]
    command: str

    def apply(self, record: Record) -> None:
        record.saved_work.append(self)


class BatchVerified(OptionalEntry, tag="batch_verified", frozen=True):
    """The result of a `verify` job, in its queue's journal. `error` says why the command could not be run."""

    commit: str
    verify: Verification | None = None
    error: str | None = None


class Approved(OptionalEntry, tag="approved", frozen=True):
    """`symphonyctl merge ID`, for the head that was shown. A report has none."""

    head: str | None

    def is_in_time(self, record: Record) -> bool:
        change = record.change
        is_shown = change and (self.head == change.head or self.head in change.heads)
        return bool(change and change.submission and change.is_in_review and is_shown)

    def apply(self, record: Record) -> None:
        assert record.change
        record.change.is_approved, record.change.failed_on = True, None
        if record.change.waits_for_person and not record.change.objectors:
            record.change.enter(Stage.MERGING, "it is approved, and the daemon has yet to merge it")


class Reworked(OptionalEntry, tag="reworked", frozen=True):
    """`symphonyctl rework ID TEXT`. `head` is the one that the remarks are about, by default the present one."""

    text: str
    head: str | None = None

    def is_in_time(self, record: Record) -> bool:
        return bool(record.change and not record.change.is_over)

    def apply(self, record: Record) -> None:
        change = record.change
        assert change
        if change.thread and change.is_handed_in and record.workspace:
            record.thread = change.thread
        record.add_note(f"Your work was reviewed and sent back:\n\n{self.text}")
        record.renew_limits(ENDED_BY_REPLY)
        change.send_back("a person sent it back", by_person=True)
        change.is_approved, change.sent_back_head = False, self.head or change.sent_back_head
        change.owes_reply = True
