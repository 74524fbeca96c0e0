"""What people and an agent say to each other, and an operator's commands."""

from __future__ import annotations

from symphony.model import usage
from symphony.model.caps import Unit
from symphony.model.entries.base import IssueEntry, OptionalEntry
from symphony.model.enums import (
    CAP_WAITS,
    ENDED_BY_EDIT,
    ENDED_BY_REPLY,
    LIMIT_WAITS,
    Resumable,
    WaitKind,
)
from symphony.model.progress import Stage
from symphony.model.record import Record


class Asked(IssueEntry, tag="asked", frozen=True):
    """The agent ends its run with a question."""

    question: str
    marker: str

    def apply(self, record: Record) -> None:
        record.run.intent, record.run.answered = self, False


class Snoozed(IssueEntry, tag="snoozed", frozen=True):
    """The agent ends its run in order to wait."""

    until: float
    reason: str

    def apply(self, record: Record) -> None:
        record.run.intent = self


class Said(IssueEntry, tag="said", frozen=True):
    """A note for the agent. A `doubtful` one may be its own comment, and so releases nothing."""

    text: str
    doubtful: bool = False

    def apply(self, record: Record) -> None:
        if self.doubtful:
            record.notes_taken += 1
            record.notes[record.notes_taken] = self.text
            if record.change and record.change.is_handed_in:
                record.change.is_approved = False  # whoever approved it had not seen this
            return
        question = record.wait.reason if record.wait and record.wait.kind is WaitKind.QUESTION else None
        record.add_note(self.text if question is None else f"You asked: {question}\nThe answer: {self.text}")
        record.renew_limits(ENDED_BY_REPLY)
        if record.change and record.has_open_submission:
            record.change.send_back("a person commented", by_person=True)
            record.change.owes_comment = True


class Replied(IssueEntry, tag="replied", frozen=True):
    """A comment that ended a wait, as 0.1 stored it."""

    wait: int
    text: str

    def apply(self, record: Record) -> None:
        if record.wait and record.wait.serial == self.wait:
            Said(self.text).apply(record)


class Edited(IssueEntry, tag="edited", frozen=True):
    """A person has edited the issue."""

    def apply(self, record: Record) -> None:
        record.renew_limits(ENDED_BY_EDIT)
        record.run.edited_in_turn = record.is_live
        if not record.is_live:
            record.outdate_briefing()


class ApprovalRequested(IssueEntry, tag="approval", frozen=True):
    """The agent waits for leave to do what `text` says."""

    id: str
    text: str
    until: float | None = None  # when it lapses

    def apply(self, record: Record) -> None:
        record.approvals[self.id] = self
        record.run.asked_approval = True


class ApprovalSettled(IssueEntry, tag="settled", frozen=True):
    """An operator's verdict on a request, or its lapse."""

    id: str
    approved: bool
    lapsed: bool = False

    def apply(self, record: Record) -> None:
        if request := record.approvals.pop(self.id, None):
            record.verdicts[self.id] = self.approved
            if self.lapsed:
                record.lapsed[self.id] = request


class Paused(IssueEntry, tag="paused", frozen=True):
    """`symphonyctl pause ID`."""

    def apply(self, record: Record) -> None:
        record.paused = True


class Resumed(IssueEntry, tag="resumed", frozen=True):
    """`symphonyctl resume ID`: lifts `only` the pause, or else the issue's limits too."""

    only: Resumable | None = None
    only_hook: bool = False  # it dismisses the notice of a failed after_run, and lifts nothing

    def apply(self, record: Record) -> None:
        was_paused, record.paused = record.paused, False
        if self.only:
            return
        record.failed_hook = None
        if self.only_hook:
            return
        waited_for = [Unit(record.wait.kind.value)] if record.wait and record.wait.kind in CAP_WAITS else []
        for unit in (*record.reached_caps(record.caps), *waited_for):
            record.forgiven[unit] = usage.amounts(record.spent)[unit]
        # Lifting a pause does not answer the question that the issue had before it.
        record.renew_limits(LIMIT_WAITS if was_paused else LIMIT_WAITS | ENDED_BY_REPLY)


class Retried(IssueEntry, tag="retried", frozen=True):
    """`symphonyctl retry ID`, perhaps on another host."""

    host: str | None = None

    def apply(self, record: Record) -> None:
        record.move_to, record.chore_error = self.host, None
        record.renew_limits(ENDED_BY_REPLY | {WaitKind.RETRY})


class WorkGivenUp(OptionalEntry, tag="work_given_up", frozen=True):
    """`symphonyctl retry ID --fresh`: the workspace may go, so that the issue can follow its routes."""

    def is_in_time(self, record: Record) -> bool:
        return bool(record.wait and record.wait.kind is WaitKind.REPOSITORY)

    def apply(self, record: Record) -> None:
        record.may_leave_repository, record.kept, record.wait = True, False, None
        if record.change and record.has_open_submission:
            record.change.enter(Stage.ENDED, "its issue has gone to another repository")
            record.change.move_due = record.change.wait = None
