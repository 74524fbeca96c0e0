"""The course of a run, from its dispatch to the scheduler's verdict on it."""

from __future__ import annotations

import msgspec

from symphony.errors import RESUME_REFUSED
from symphony.issue import TEXT, Issue
from symphony.model import usage
from symphony.model.entries.base import IssueEntry
from symphony.model.enums import (
    BLAMELESS_OUTCOMES,
    FAILED_OUTCOMES,
    NORMAL_OUTCOMES,
    Outcome,
    Phase,
)
from symphony.model.progress import Stage
from symphony.model.record import CommentCursor, FailedHook, HoldCause, Record, Run
from symphony.model.routing import Routing

RUNS_KEPT = 100
FOREIGN_BRANCH = "foreign_branch"


class Described(IssueEntry, tag="described", frozen=True):
    """Enough to name the issue while the tracker is away."""

    id: str
    identifier: str
    title: str
    url: str | None
    state: str

    @classmethod
    def of(cls, issue: Issue) -> Described:
        return cls(issue.id, issue.identifier, issue.title[:300], issue.url, issue.state)

    def apply(self, record: Record) -> None:
        record.id, record.identifier, record.title = self.id, self.identifier, self.title
        record.url, record.state = self.url, self.state


class RunEntry(IssueEntry, frozen=True, kw_only=True):
    """An entry that holds for one run alone. Those in NEXT_PHASE also move the issue's phase."""

    run: int

    def is_in_time(self, record: Record) -> bool:
        is_this_run = self.run == record.run.number or isinstance(self, Dispatched)
        return is_this_run and (type(self) not in NEXT_PHASE or record.phase in NEXT_PHASE[type(self)])

    def apply(self, record: Record) -> None:
        record.phase = NEXT_PHASE[type(self)][record.phase]


class Dispatched(RunEntry, tag="dispatched", frozen=True):
    """A run has its slot, and a worker is about to start."""

    attempt: int | None
    host: str
    tag: str
    probes: tuple[str, ...]
    prompt: str  # the version of the workflow's prompt
    comment_cursor: CommentCursor | None = None
    parts: dict[str, str] | None = None
    read_at: float = 0
    routing: Routing | None = None
    changes_repository: bool = False

    def apply(self, record: Record) -> None:
        super().apply(record)
        self._reroute(record)
        if record.run.number:
            record.earlier_runs = [*record.earlier_runs[1 - RUNS_KEPT :], record.run]
        record.run = Run(self.run, self.attempt, self.host, self.tag, self.probes)
        record.run.started_at = record.run.last_entry_at = self.at
        record.run.text_hash = (self.parts or {}).get(TEXT)
        record.wait = record.fingerprint = record.chore_error = None
        record.kept = record.has_unread_move = False
        if record.change and record.change.stage is not Stage.WORKING and not record.has_open_submission:
            record.change = None
        record.parts, record.parts_read_at, record.comment_cursor = self.parts, self.read_at, self.comment_cursor
        record.lapsed = {}
        if record.prompt_version != self.prompt:
            record.prompt_version = self.prompt
            record.outdate_briefing()

    def _reroute(self, record: Record) -> None:
        changes_agent = self.routing and record.routing and self.routing.agent != record.routing.agent
        record.carries_told |= bool(changes_agent) or self.changes_repository
        record.routing, record.may_leave_repository = self.routing, False
        if self.changes_repository:
            record.branch_seen, record.landed_head, record.last_pull_request = None, None, 0


class Started(RunEntry, tag="started", frozen=True):
    """The run's worker exists."""

    pid: int
    skips_optional: bool = False

    def apply(self, record: Record) -> None:
        record.run.pid, record.run.skips_optional = self.pid, self.skips_optional


class StopRequested(RunEntry, tag="stop", frozen=True):
    """The worker is to interrupt its turn and end the run."""

    reason: str
    outcome: Outcome

    def apply(self, record: Record) -> None:
        super().apply(record)
        record.run.stop, record.run.stop_outcome = self.reason, self.outcome


class LastTurn(RunEntry, tag="last_turn", frozen=True):
    """The turn under way may finish, and no other may start."""

    def apply(self, record: Record) -> None:
        record.run.last_turn = True


class Ended(RunEntry, tag="ended", frozen=True):
    """The run is over. `clean` says that all its processes are proved gone."""

    outcome: Outcome
    clean: bool
    error: str | None = None
    code: str | None = None
    outage: bool = False  # the model could not be reached
    hold: HoldCause | None = None
    fingerprint: str | None = None
    last_comment: CommentCursor | None = msgspec.field(default=None, name="heard")

    def apply(self, record: Record) -> None:
        super().apply(record)
        run = record.run
        run.worked |= run.in_turn  # nobody knows what a turn that was cut off did
        record.is_worked_in |= run.worked
        run.outcome, run.error, run.hold, run.in_turn = self.outcome, self.error, self.hold, False
        # Nobody saw a lost run end, perhaps for days. It is charged up to its last sign of work.
        run.ended_at = run.last_entry_at if self.outcome is Outcome.LOST else self.at
        run.last_comment = self.last_comment
        record.unswept, record.fingerprint = not self.clean, self.fingerprint
        record.lapsed, record.approvals, record.verdicts = record.lapsed | record.approvals, {}, {}
        self._count_against_limits(record)
        if self.clean and run.turns and record.failed_hook and record.failed_hook.run != run.number:
            record.failed_hook = None
        change = record.change
        if change and record.has_open_submission:
            record.send_back_for_late_word()
        elif self.outcome in NORMAL_OUTCOMES and not (change and record.last_certain_note in record.notes):
            record.thread = None
        seconds = round(max(run.ended_at - run.started_at, 0), 3)
        counts = {"runs": 1, "seconds": seconds, f"{usage.OUTCOME}{self.outcome}": 1}
        usage.merge(record.usage, {usage.day_of(self.at): usage.with_model(counts, run.model)})

    def _count_against_limits(self, record: Record) -> None:
        run = record.run
        record.is_obstructed = self.code == FOREIGN_BRANCH
        record.misfires = record.misfires + 1 if self.outcome is Outcome.NOT_STARTED else 0
        if self.outcome in FAILED_OUTCOMES or record.misfires > 1:
            record.failures += 1
        elif self.outcome not in BLAMELESS_OUTCOMES:
            record.failures = 0
        record.fruitless_runs = 0 if run.progressed else record.fruitless_runs + (self.code == RESUME_REFUSED)
        if run.turns and self.outcome not in BLAMELESS_OUTCOMES and (run.progressed or not self.outage):
            record.runs_counted += 1
            record.fruitless_runs += self.outcome is Outcome.FAILED and not run.progressed


class Judged(RunEntry, tag="judged", frozen=True):
    """The scheduler has said what follows the run. `failed` lays a refusal at this issue's door after all."""

    attempt: int | None
    failed: bool = False

    def apply(self, record: Record) -> None:
        super().apply(record)
        record.attempt = self.attempt
        has_failed = self.failed or record.run.outcome in FAILED_OUTCOMES
        record.failed_attempts = 0 if self.attempt is None else record.failed_attempts + has_failed
        record.failures += self.failed
        record.runs_counted += self.failed and record.run.progressed


class HookFailed(IssueEntry, tag="hook_failed", frozen=True):
    """The after_run hook failed."""

    error: str

    def apply(self, record: Record) -> None:
        since = record.failed_hook.since if record.failed_hook else self.at
        record.failed_hook = FailedHook(self.error, record.run.number, since, self.at)


class TransferConfirmed(IssueEntry, tag="booked", frozen=True):
    """The ledger has the issue's cost so far."""

    def apply(self, record: Record) -> None:
        record.usage, record.hours, record.merged_on = {}, {}, None
        record.transfers += 1


NEXT_PHASE: dict[type[RunEntry], dict[Phase, Phase]] = {
    Dispatched: {Phase.IDLE: Phase.RUNNING},
    StopRequested: {Phase.RUNNING: Phase.STOPPING},
    Ended: {Phase.RUNNING: Phase.ENDED, Phase.STOPPING: Phase.ENDED},
    Judged: {Phase.ENDED: Phase.IDLE},
}
