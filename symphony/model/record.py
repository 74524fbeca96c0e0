"""All that an issue's journal says, as values. Each entry's `apply` adds to them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from symphony.issue import LABELS, PRIORITY, STATE, Comment, Issue, Rules, normalized
from symphony.model.caps import Amounts, Unit, ceilings, reached
from symphony.model.enums import Outcome, Phase, WaitKind
from symphony.model.progress import Change, Stage
from symphony.model.routing import Routing, Traits
from symphony.model.usage import Counts, Usage, amounts, summed, tokens

if TYPE_CHECKING:
    from symphony.model.entries.base import ExtensionEntry, IssueEntry
    from symphony.model.entries.extension import Standing
    from symphony.model.entries.people import ApprovalRequested, Asked, Snoozed
    from symphony.model.entries.submissions import LeftByAgent, WorkSaved
    from symphony.model.entries.turns import RateLimits
    from symphony.model.entries.waits import Relabelled
    from symphony.model.entries.workspaces import ChoreFailed, Trashing

FAILURES_TOLERATED = 3


class CommentCursor(Struct, frozen=True):
    """A place among an issue's comments: a time, and the ids that have it. With no ids, all that have it."""

    since: str | None = None
    ids: tuple[str, ...] = ()

    @classmethod
    def after(cls, comments: Sequence[Comment]) -> CommentCursor:
        since = comments[-1].created_at if comments else None
        return cls(since, tuple(comment.id for comment in comments if comment.created_at == since))

    def has_passed(self, comment: Comment) -> bool:
        if comment.created_at == self.since:
            return comment.id in self.ids or not self.ids
        return comment.created_at < (self.since or "")


class HoldCause(Struct, frozen=True):
    """What a run found that would stop every other run too."""

    kind: str
    until: float | None = None


class ThreadTotals(NamedTuple):
    """What an agent has reported of one thread so far."""

    input: int = 0
    output: int = 0
    cached: int | None = None
    usd: float = 0  # its own figure


@dataclass(slots=True)
class Wait:
    """One spell in which an issue waits for a time or a person."""

    serial: int
    kind: WaitKind
    reason: str | None
    at: float
    until: float | None = None
    marker: str | None = None  # lets the tracker recognise a question that is posted again
    posted: bool = False
    has_read_comments: bool = False
    holds_merge: bool = True  # until then


@dataclass(slots=True)
class FailedHook:
    """The after_run hook's failure, until it succeeds or a person has seen to it."""

    error: str
    run: int
    since: float
    at: float


@dataclass(slots=True)
class Run:
    """One worker's life with an issue: its turns, its cost and how it ended."""

    number: int = 0
    attempt: int | None = None
    host: str = ""
    tag: str = ""
    probes: tuple[str, ...] = ()  # the holds that this run tries
    text_hash: str | None = None  # of the issue's title and description, as dispatched
    started_at: float = 0
    ended_at: float | None = None
    last_entry_at: float = 0
    pid: int | None = None
    skips_optional: bool = True  # False for a worker of 0.1, which stops at any entry that it does not know
    thread: str | None = None
    turns: int = 0
    in_turn: bool = False
    turn_timeout_s: float | None = None
    progressed: bool = False  # the model has answered
    worked: bool = False  # a turn had a command, an edit or a tool call
    used_mcp: bool = False
    asked_approval: bool = False
    edited_in_turn: bool = False  # by a person since the last turn began, so the agent does not know of it
    model: str | None = None  # as its thread names it
    counts_tokens: bool = True
    spent: Counts = field(default_factory=dict)
    stop: str | None = None
    stop_outcome: Outcome = Outcome.STOPPED
    last_turn: bool = False  # the turn under way may finish, and no other may start
    intent: Asked | Snoozed | None = None  # how the agent ended the run itself
    answered: bool = False  # a person has spoken since then
    may_have_moved: bool = False  # a call of the tracker's tool could move its own issue
    is_moving: bool = False  # and has not returned
    is_move_unchecked: bool = False  # or the issue could not be read after it
    left: LeftByAgent | None = None  # until its commits are handed in
    outcome: Outcome | None = None
    error: str | None = None
    last_comment: CommentCursor | None = None  # at its end, if there was no daemon to look
    hold: HoldCause | None = None


@dataclass(slots=True)
class Record:
    """An issue, as its journal has it."""

    id: str = ""
    identifier: str = ""
    title: str = ""
    url: str | None = None
    state: str = ""
    updated_at: float = 0

    phase: Phase = Phase.IDLE
    run: Run = field(default_factory=Run)
    earlier_runs: list[Run] = field(default_factory=list)
    unswept: bool = False  # a process of the last run may still live
    chore_error: ChoreFailed | None = None
    chore_failures: int = 0  # in a row, while there is such an error

    attempt: int | None = None  # for the next run
    misfires: int = 0  # runs in a row whose worker never started
    failures: int = 0  # runs in a row that failed with no turn completed
    failed_attempts: int = 0  # all failed runs since `attempt` was last None, for a route's `min_attempt`
    is_obstructed: bool = False  # the last run met something that only a person can remove
    failed_hook: FailedHook | None = None
    wait: Wait | None = None
    waits: int = 0
    paused: bool = False
    fingerprint: str | None = None  # of the issue as the last run left it
    parts: dict[str, str] | None = None  # the hashes of the version whose edits are accounted for
    parts_read_at: float = 0
    comment_cursor: CommentCursor | None = None  # the newest comments that have been dealt with
    runs_counted: int = 0
    idle_turns: int = 0

    routing: Routing | None = None  # of the last run, and so of the workspace. 0.1 has stored none
    relabelled: Relabelled | None = None
    trash_routing: dict[float, Routing | None] = field(default_factory=dict)  # by the time of each `Trashing`
    is_worked_in: bool = False  # the workspace may hold an agent's work
    may_leave_repository: bool = False  # a person has given up that work
    host: str | None = None  # once set, the issue runs nowhere else
    move_to: str | None = None
    workspace: str | None = None
    workspace_ready: bool = False
    is_on_repository: bool = False
    git_roots: list[str] | None = None
    kept: bool = False  # restored from the trash, so the issue's terminal state does not remove it
    trash: list[Trashing] = field(default_factory=list)

    thread: str | None = None  # the one to resume
    fruitless_runs: int = 0  # in a row on that thread: they failed before the model answered
    prompt_version: str = ""
    briefed: str | None = None  # the version of the issue that the thread knows
    threads: list[tuple[str, str]] = field(default_factory=list)  # host and id of all that Symphony started
    thread_kinds: dict[str, str] = field(default_factory=dict)  # the kind of agent that has each of them
    notes: dict[int, str] = field(default_factory=dict)  # what people said, until the agent has it
    notes_taken: int = 0
    last_certain_note: int = 0  # later ones may be the agent's own comments
    told: list[str] = field(default_factory=list)  # the notes that the thread has
    carries_told: bool = False  # a route is why the next thread is a new one, so it gets them too
    approvals: dict[str, ApprovalRequested] = field(default_factory=dict)
    lapsed: dict[str, ApprovalRequested] = field(default_factory=dict)  # the last run's that nobody answered
    verdicts: dict[str, bool] = field(default_factory=dict)

    baselines: dict[str, ThreadTotals] = field(default_factory=dict)  # by thread
    spent: Counts = field(default_factory=dict)  # ever
    forgiven: Amounts = field(default_factory=dict)
    caps: Amounts = field(default_factory=dict)  # as the daemon last had them, for a worker that started under others
    rate_limits: RateLimits | None = None
    usage: Usage = field(default_factory=dict)  # what has not yet been transferred to the ledger
    hours: Counts = field(default_factory=dict)  # the latest of those tokens, by hour
    transfers: int = 0

    change: Change | None = None
    could_merge: bool = False  # it has had a workspace on a repository
    submissions: int = 0  # and hand-offs
    has_unread_move: bool = False  # Symphony has moved the issue since its edits were last accounted for
    branch_seen: str | None = None
    landed_head: str | None = None  # of the last change that merged
    last_pull_request: int = 0  # of the last change that is over
    merged_on: str | None = None  # the day, until the ledger has the cost
    saved_work: list[WorkSaved] = field(default_factory=list)

    extension_entries: list[ExtensionEntry] = field(default_factory=list)
    standing: Standing | None = None  # set where the extension governs the issue
    budget_used_ms: int = 0

    def fold(self, entries: Iterable[IssueEntry]) -> Record:
        """Daemon, worker and symphonyctl all learn of an issue through this."""
        for entry in entries:
            if entry.is_in_time(self):
                entry.apply(self)
                self.updated_at = entry.at
        return self

    @property
    def is_live(self) -> bool:
        return self.phase is Phase.RUNNING or self.phase is Phase.STOPPING

    @property
    def is_stopped_by_tracker(self) -> bool:
        is_stopped = self.run.stop is not None and self.run.stop_outcome == Outcome.STOPPED
        return is_stopped and not self.paused and self.move_to is None

    @property
    def tokens(self) -> int:
        return tokens(self.spent)

    @property
    def keeps_failing(self) -> bool:
        return self.failures >= (1 if self.is_obstructed else FAILURES_TOLERATED)

    @property
    def has_open_submission(self) -> bool:
        return bool(self.change and self.change.submission and not self.change.is_over)

    @property
    def has_doubtful_note(self) -> bool:
        """Whether a comment that may be a person's has released nothing, and has yet to reach the agent."""
        return max(self.notes, default=0) > self.last_certain_note

    @property
    def merge_awaits_comments(self) -> bool:
        wait = self.present_wait
        return bool(wait and wait.holds_merge and not wait.has_read_comments)

    @property
    def may_have_unmerged_work(self) -> bool:
        return self.is_live or self.unswept or self.has_open_submission

    @property
    def is_bound_to_repository(self) -> bool:
        return self.has_open_submission or (self.is_worked_in and not self.may_leave_repository)

    @property
    def merged(self) -> Usage:
        """As the ledger's."""
        return {self.merged_on: summed(self.usage.values())} if self.merged_on else {}

    @property
    def present_wait(self) -> Wait | None:
        """The wait during which comments are read: its own, or its change's."""
        return self.wait or (self.change.wait if self.change else None)

    def objection(self, rules: Rules, issue: Issue) -> str | None:
        """As the rules have it, but an issue that was sent back also runs where Symphony could not move it from."""
        change, state = self.change, normalized(issue.state)
        is_stuck = change and change.stage is Stage.WORKING and state == normalized(change.left_in or "")
        # With no `submit` to end it, that holds for one turn.
        if is_stuck and (self.has_open_submission or self.run.in_turn or self.last_certain_note in self.notes):
            rules = replace(rules, active_states=frozenset({state}))
        return rules.objection(issue)

    def is_movable_by(self, issues: Collection[str] | None, parts: Collection[str]) -> bool:
        """Whether a write to these parts of these issues, or of any, could move this one."""
        own = self.id.casefold(), self.identifier.casefold()
        is_named = issues is None or any(name.casefold() in own for name in issues)
        return is_named and (STATE in parts or LABELS in parts)

    def traits_of(self, issue: Issue, attempt: int, agents_parts: Collection[str] = ()) -> Traits:
        """With the labels and the priority that people have set. What is new in `agents_parts` is an agent's doing."""
        if not self.routing:
            return Traits.of(issue, attempt)
        last = self.relabelled
        shown, kept = (last.shown, last.by_people) if last else (self.routing.traits, self.routing.traits)
        present = set(shown.labels if LABELS in agents_parts else issue.labels)
        labels = set(kept.labels) - (set(shown.labels) - present) | (present - set(shown.labels))
        priority = kept.priority if PRIORITY in agents_parts or issue.priority == shown.priority else issue.priority
        return Traits(tuple(sorted(labels)), normalized(issue.state), priority, attempt)

    def as_issue(self) -> Issue:
        """For while the tracker does not show it."""
        labels = self.routing.traits.labels if self.routing else ()
        return Issue(self.id, self.identifier, self.title, self.state, url=self.url, labels=labels)

    def add_note(self, text: str, *, by_person: bool = True) -> None:
        """One that the agent must have before its work can count as done."""
        self.notes_taken += 1
        self.notes[self.notes_taken], self.last_certain_note = text, self.notes_taken
        self.run.answered |= by_person and self.run.intent is not None

    def begin_review_wait(self, call: str | None, at: float, *, holds_merge: bool = True) -> None:
        assert self.change
        self.waits += 1
        self.change.wait = Wait(self.waits, WaitKind.REVIEW, call, at, holds_merge=holds_merge)

    def send_back_for_late_word(self) -> None:
        if self.change and self.change.is_handed_in and self.last_certain_note in self.notes:
            self.change.send_back("a person's word came too late for its run", by_person=True)

    def reached_caps(self, caps: Amounts) -> list[Unit]:
        return reached(ceilings(caps, self.forgiven), amounts(self.spent))

    def renew_limits(self, ending: Collection[WaitKind]) -> None:
        """A person has changed the issue or acted on it, which ends a wait of these kinds."""
        self.runs_counted = self.idle_turns = 0
        if self.wait and self.wait.kind in ending:
            self.wait = None

    def outdate_briefing(self) -> None:
        self.briefed = self.briefed and "outdated"
