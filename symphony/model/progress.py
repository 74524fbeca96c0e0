"""How far an issue's work has come since its agent handed it in, as the journal has it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec import Struct

from symphony.model.change import Check
from symphony.model.enums import StrEnum

if TYPE_CHECKING:
    from symphony.model.entries.submissions import Submitted
    from symphony.model.record import Wait


class Stage(StrEnum):
    """Where a change is on its way to the base."""

    WORKING = "working"  # it was sent back, and its agent has it
    PUBLISHING = "publishing"
    CHECKS = "checks"
    REVIEW = "review"
    MERGING = "merging"
    MERGED = "merged"  # or, for a report, accepted
    ENDED = "ended"  # without a merge


REVIEW_STAGES = frozenset({Stage.CHECKS, Stage.REVIEW, Stage.MERGING})


class Destination(StrEnum):
    """Where Symphony moves an issue on the board. Each tracker has its own state for it."""

    WORK = "work"
    REVIEW = "review"
    DONE = "done"


class Verification(Struct, frozen=True):
    """One run of `repository.verify`."""

    passed: bool
    seconds: float = 0
    output: str = ""  # its end, redacted


class Evidence(Struct, frozen=True):
    """A file that the agent showed for its work."""

    name: str  # its path in the workspace
    file: str  # the copy, relative to the folder
    size: int


class Size(Struct, frozen=True):
    """What a change amounts to, against its base."""

    files: int = 0
    insertions: int = 0
    deletions: int = 0
    fork: str | None = None  # the base's commit that it is measured from, which git cannot find once it has merged


@dataclass(slots=True)
class Change:
    """One piece of work from its first hand-in to its merge, through every round of rework."""

    number: int  # that of its first submission
    summary: str = ""
    submission: Submitted | None = None  # the latest. None for a hand-off in a workflow with no repository
    handed_in_at: float = 0
    thread: str | None = None  # for `rework`, where the hand-off has dropped it

    stage: Stage = Stage.REVIEW
    reason: str = ""  # what it waits for
    waits_for_person: bool = False  # and for nothing else
    trouble: str | None = None  # what a person has to put right
    trouble_is_shared: bool = False  # with the repository's other changes
    wait: Wait | None = None  # by which comments are read. It has a reason if a person is called

    is_published: bool = False  # the latest submission
    is_linked: bool = False  # the issue has its comment, and the pull request its reply
    owes_reply: bool = False  # on its pull request, or with none, on the issue
    owes_comment: bool = False  # a reply to what was said on the issue
    own_account: str | None = None  # under which Symphony comments on the issue
    forge: str | None = None  # the scope in which the number below holds
    pull_request: int | None = None
    pull_request_url: str | None = None
    # The branch's tip comes last. Those before it lack only clean merges of the base, so approvals of them hold.
    heads: list[str] = field(default_factory=list)
    head_at: float = 0
    size: Size = field(default_factory=Size)
    checks: tuple[Check, ...] = ()
    failed_at: float = 0  # since when one of them shows as failed
    pending_at: float = 0  # and as pending
    checks_expected: tuple[str, ...] = ()  # those that ran before the base was merged in
    reruns: dict[str, str] = field(default_factory=dict)  # the names of the checks that run again, by the failed run
    base_failures: set[str] = field(default_factory=set)  # checks that failed on the base too
    woken_by: set[str] = field(default_factory=set)  # the facts that have woken its agent
    sent_back_head: str | None = None  # the last that a person reviewed

    objectors: tuple[str, ...] = ()  # the members whose requests for changes stand
    is_approved: bool = False  # by `symphonyctl merge`
    may_be_unwanted: bool = False  # it was handed in for a move that may have been a person's
    queued_at: float | None = None  # since when it has its turn on a forge
    queued_head: str | None = None  # the head that it had then
    leaves_queue: bool = False  # Symphony takes this head out of the forge's queue
    earlier_removal: str | None = None  # from the forge's queue, before that turn
    verified_head: str | None = None
    failed_on: str | None = None  # the base with which this head failed in the queue
    failed_with_base: bool = False  # that base fails alone too

    move_due: Destination | None = None
    is_ended_by_agent: bool = False  # and not yet moved back
    left_in: str | None = None  # the state after Symphony's last move, or try at one
    left_at: str | None = None  # the tracker's time of that version of the issue
    merge_asked_at: float = 0
    merged_at: float = 0
    merge_commit: str | None = None
    is_tidied: bool = False  # its branch is deleted

    @property
    def head(self) -> str | None:
        """As published. A report has none."""
        return self.heads[-1] if self.heads else None

    @property
    def is_over(self) -> bool:
        return self.stage in (Stage.MERGED, Stage.ENDED)

    @property
    def is_handed_in(self) -> bool:
        return not self.is_over and self.stage is not Stage.WORKING

    @property
    def is_in_review(self) -> bool:
        return self.stage in REVIEW_STAGES

    def enter(self, stage: Stage, reason: str) -> None:
        self.stage, self.reason = stage, reason
        self.waits_for_person, self.trouble, self.trouble_is_shared = False, None, False

    def lose_turn(self) -> None:
        self.queued_at = self.queued_head = None

    def take_head(self, head: str | None, at: float, *, keeps_approvals: bool) -> None:
        if head == self.head:
            return
        if not keeps_approvals:
            self.heads, self.is_approved, self.checks_expected = [], False, ()
            self.lose_turn()
        self.heads += [head] if head else []
        self.head_at, self.checks, self.failed_on, self.leaves_queue = at, (), None, False
        self.reruns, self.base_failures, self.failed_at, self.pending_at = {}, set(), 0, 0

    def send_back(self, reason: str, *, by_person: bool) -> None:
        if by_person:
            self.sent_back_head = self.head or self.sent_back_head
        if self.stage is not Stage.WORKING:
            self.enter(Stage.WORKING, reason)
            self.move_due, self.wait = Destination.WORK, None
            self.lose_turn()
