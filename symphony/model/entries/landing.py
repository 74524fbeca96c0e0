"""The daemon's steps with a change, from publishing it to deleting its branch."""

from __future__ import annotations

from symphony.model import usage
from symphony.model.change import Check, CheckState
from symphony.model.entries.base import OptionalEntry
from symphony.model.enums import ENDED_BY_REPLY
from symphony.model.progress import Change, Destination, Size, Stage
from symphony.model.record import Record


class ChangeEntry(OptionalEntry, frozen=True):
    """An entry about the issue's change. Its step took time, so the change may have gone on meanwhile."""

    def is_in_time(self, record: Record) -> bool:
        return record.change is not None and self.fits(record.change, record)

    def fits(self, change: Change, record: Record) -> bool:
        return not change.is_over

    def apply(self, record: Record) -> None:
        assert record.change
        self.update(record.change, record)

    def update(self, change: Change, record: Record) -> None:
        raise NotImplementedError


class Published(ChangeEntry, tag="published", frozen=True):
    """The branch is pushed and the pull request shows it, for the issue's submission with this number."""

    submission: int
    head: str | None
    pull_request: int | None = None
    url: str | None = None
    forge: str | None = None

    def update(self, change: Change, record: Record) -> None:
        record.branch_seen = self.head or record.branch_seen
        if self.head:
            change.forge, change.pull_request, change.pull_request_url = self.forge, self.pull_request, self.url
        if self.submission != record.submissions or not change.submission:
            return
        change.take_head(self.head, self.at, keeps_approvals=False)
        change.is_published, change.size = True, change.submission.size
        if change.submission.verify and change.submission.verify.passed:
            change.verified_head = change.submission.head
        if change.stage is Stage.PUBLISHING:
            change.enter(Stage.CHECKS if self.pull_request else Stage.REVIEW, "it has just been published")


class Linked(ChangeEntry, tag="linked", frozen=True):
    """The issue has its comment about this submission, and the pull request its reply."""

    submission: int
    account: str | None = None  # the comment's author

    def fits(self, change: Change, record: Record) -> bool:
        return self.submission == record.submissions

    def update(self, change: Change, record: Record) -> None:
        change.is_linked, change.own_account = True, self.account or change.own_account
        if change.stage is not Stage.WORKING:
            change.owes_reply = change.owes_comment = False


class IssueMoved(ChangeEntry, tag="issue_moved", frozen=True):
    """Symphony has moved the issue, or found that it need not or cannot. It is now in `state`."""

    to: Destination
    state: str
    updated_at: str | None = None
    is_terminal: bool = False

    def fits(self, change: Change, record: Record) -> bool:
        return True

    def update(self, change: Change, record: Record) -> None:
        change.left_in, change.left_at, record.has_unread_move = self.state, self.updated_at, True
        change.is_ended_by_agent &= self.is_terminal
        if change.move_due is self.to:
            change.move_due = None


class HeadMoved(ChangeEntry, tag="head_moved", frozen=True):
    """The branch has another tip: a clean merge of the base, or else somebody's push."""

    head: str
    only_merges_base: bool
    size: Size | None = None

    def update(self, change: Change, record: Record) -> None:
        ran = tuple(dict.fromkeys([*change.checks_expected, *(check.name for check in change.checks)]))
        change.take_head(self.head, self.at, keeps_approvals=self.only_merges_base)
        change.size, change.checks_expected = self.size or change.size, ran


class Assessed(ChangeEntry, tag="assessed", frozen=True):
    """What the change waits for, so that `status` can say it with no daemon. Written when that changes."""

    stage: Stage
    reason: str
    checks: tuple[Check, ...] = ()
    waits_for_person: bool = False
    trouble: str | None = None
    trouble_is_shared: bool = False
    objectors: tuple[str, ...] = ()

    def fits(self, change: Change, record: Record) -> bool:
        return self.stage is change.stage or (change.is_in_review and self.stage is not Stage.WORKING)

    def update(self, change: Change, record: Record) -> None:
        call = self.trouble or (self.reason if self.waits_for_person else None)
        was_called = change.trouble == self.trouble and change.waits_for_person == self.waits_for_person
        if call and not was_called and change.is_handed_in:
            # A failed merge stays due. Otherwise its trouble would end, and begin again with each read of comments.
            holds_merge = self.stage is not Stage.MERGING or record.merge_awaits_comments
            record.begin_review_wait(call, self.at, holds_merge=holds_merge)
        change.stage, change.reason, change.checks = self.stage, self.reason, self.checks
        has_failed = any(check.state is CheckState.FAILED for check in self.checks)
        change.failed_at = (change.failed_at or self.at) if has_failed else 0
        is_pending = any(check.state is CheckState.PENDING for check in self.checks)
        change.pending_at = (change.pending_at or self.at) if is_pending else 0
        change.waits_for_person, change.objectors = self.waits_for_person, self.objectors
        change.trouble, change.trouble_is_shared = self.trouble, self.trouble_is_shared


class RerunsGranted(ChangeEntry, tag="reruns_granted", frozen=True):
    """These failed checks are about to have their one further run on this head."""

    names: dict[str, str]  # by the id of the failed run

    def update(self, change: Change, record: Record) -> None:
        change.reruns |= self.names


class BaseBlamed(ChangeEntry, tag="base_blamed", frozen=True):
    """These checks fail on the base too, so the branch gets the base once that passes."""

    names: tuple[str, ...]

    def update(self, change: Change, record: Record) -> None:
        change.base_failures.update(self.names)


class SentBack(ChangeEntry, tag="sent_back", frozen=True):
    """The agent is woken with `text`, once for these facts. Only a person's word renews the issue's limits."""

    reason: str
    text: str
    facts: tuple[str, ...] = ()
    by_person: bool = False
    wants_reply: bool = False
    wants_comment: bool = False  # a reply on the issue

    def update(self, change: Change, record: Record) -> None:
        record.add_note(self.text, by_person=self.by_person)
        if self.by_person:
            record.renew_limits(ENDED_BY_REPLY)
        change.woken_by.update(self.facts)
        change.owes_reply |= self.wants_reply
        change.owes_comment |= self.wants_comment
        change.send_back(self.reason, by_person=self.by_person)


class TurnTaken(ChangeEntry, tag="turn_taken", frozen=True):
    """The change goes into its forge's queue, or else is the one that gets the base merged in and lands next."""

    earlier_removal: str | None = None

    def update(self, change: Change, record: Record) -> None:
        change.queued_at, change.earlier_removal = self.at, self.earlier_removal
        change.queued_head, change.leaves_queue = change.head, False


class Dequeued(ChangeEntry, tag="dequeued", frozen=True):
    """Symphony is about to take the change out of its forge's queue, so that removal is no failure."""

    def update(self, change: Change, record: Record) -> None:
        change.lose_turn()
        change.leaves_queue = True


class HeadVerified(ChangeEntry, tag="head_verified", frozen=True):
    """The queue has run `verify` on the head, together with this base."""

    head: str
    base: str
    passed: bool
    base_fails: bool = False

    def fits(self, change: Change, record: Record) -> bool:
        return change.head == self.head

    def update(self, change: Change, record: Record) -> None:
        if self.passed:
            change.verified_head = self.head
        else:
            change.failed_on, change.failed_with_base = self.base, self.base_fails
            change.lose_turn()


class MergeAsked(ChangeEntry, tag="merge_asked", frozen=True):
    """The forge is about to be asked for the merge, which it may carry on with after a crash."""

    def update(self, change: Change, record: Record) -> None:
        change.merge_asked_at = self.at


class Landed(ChangeEntry, tag="landed", frozen=True):
    """The base has this head, by anyone's merge. With no head, a report was accepted."""

    head: str | None
    commit: str | None = None

    def update(self, change: Change, record: Record) -> None:
        change.enter(Stage.MERGED, "it is merged" if self.head else "its report was accepted")
        change.merge_commit, change.move_due, change.wait = self.commit, Destination.DONE, None
        change.merged_at, record.last_pull_request = self.at, change.pull_request or record.last_pull_request
        if self.head:
            record.landed_head, record.merged_on = self.head, usage.day_of(self.at)
            usage.merge(record.usage, {record.merged_on: {usage.MERGES: 1}})


class Tidied(ChangeEntry, tag="tidied", frozen=True):
    """The merged branch is deleted, or is `kept` because it has moved on or cannot be deleted."""

    kept: bool = False

    def fits(self, change: Change, record: Record) -> bool:
        return change.is_over

    def update(self, change: Change, record: Record) -> None:
        change.is_tidied = True
        if not self.kept:
            record.branch_seen = None


class ChangeEnded(ChangeEntry, tag="change_ended", frozen=True):
    """A person has ended the issue, or taken it out of review. Its pull request is closed, and its branch kept."""

    def update(self, change: Change, record: Record) -> None:
        change.enter(Stage.ENDED, "it has ended without a merge")
        change.move_due, change.wait, change.is_tidied = None, None, True
        record.last_pull_request = change.pull_request or record.last_pull_request
