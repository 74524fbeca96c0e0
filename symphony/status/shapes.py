"""The type of every row and body that the CLI, the API and the dashboard show. Field names are published.

Times are UTC text, as `clock_time` gives it. What `symphonyctl status` loads imports this only for type checking.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, TypedDict

from symphony.model.change import CheckState
from symphony.model.enums import Outcome, WaitKind

if TYPE_CHECKING:
    from symphony.scheduler.state.index import AttentionKind

WaitingStatus = Literal["queued", "retrying", "blocked", "waiting", "review", "inactive", "ended"]
_OtherKind = Literal["damaged", "recovery", "gone", "ended", "paused", "blockers", "task", "unread", "not_eligible"]
WaitingKind = WaitKind | _OtherKind | Literal["landing"]
ReviewStage = Literal["checks", "review"]
Stage = Literal["queued", "working", "checks", "review", "merged"]
TrackerStatus = Literal["starting", "ok", "refused", "rate_limited", "failing"]


class Spent(TypedDict):
    """What work has cost. What nobody reported is None."""

    total_tokens: int | None
    cached_input_tokens: int | None  # a part of the input
    cost_usd: float | None  # of all but the unpriced tokens
    unpriced_tokens: int
    uncounted_turns: int  # of agents that report no tokens


class TokenCounts(Spent):
    """The same, with the tokens by direction."""

    input_tokens: int | None
    output_tokens: int | None


class Cost(TokenCounts):
    """What some runs took, and how many ended in each way."""

    seconds_running: float
    runs: float
    outcomes: dict[str, float]


class DayCost(Cost):
    """The cost of one UTC day."""

    day: str


class IssueCost(Cost):
    """The cost of one issue."""

    issue_identifier: str


class ModelCost(Cost):
    """The cost of one model, or of all work for which none was named."""

    model: str | None


class HourCost(TypedDict):
    """The tokens of one UTC hour."""

    hour: str
    total_tokens: float


class DayMerges(Spent):
    """The changes that were merged on one UTC day, and all that their issues cost."""

    day: str
    merged: int


class ChangeCosts(TypedDict):
    """What became of the spending on a repository."""

    merged: int
    on_merged: Spent
    on_never_merged: Spent  # issues that ended without a merge
    on_open: Spent


class UsageReport(TypedDict):
    """The body of `usage`."""

    rows: list[DayCost] | list[IssueCost] | list[ModelCost]
    total: Cost
    changes: ChangeCosts


class IssueName(TypedDict):
    """What the tracker calls an issue."""

    issue_id: str
    issue_identifier: str
    issue_url: str | None
    title: str
    state: str


class IssueRow(IssueName):
    """An issue, with its key in the state folder."""

    key: str


class RunRow(TypedDict):
    """One run of an issue."""

    run: int
    attempt: int | None
    host: str | None
    thread_id: str | None
    started_at: str
    ended_at: str | None
    turn_count: int
    model: str | None
    tokens: TokenCounts
    outcome: Outcome | None
    error: str | None


class RecentRun(IssueRow, RunRow):
    """A run that has ended, with its issue."""


class WorkLocation(TypedDict, total=False):
    """Where an issue is worked on."""

    worker_host: str | None
    workspace_path: str | None


class _Start(TypedDict, total=False):
    started_s: float  # only in the snapshot: a reader turns it into `seconds_running`


class StartedRow(IssueRow, RunRow, WorkLocation, _Start):
    """A running issue, as the scheduler knows it."""

    status: Literal["running"]
    reason: str
    stopping: bool


class LiveActivity(TypedDict):
    """What a worker last said that its agent does."""

    session_id: str | None
    last_event: str | None
    last_message: str | None
    last_event_at: str | None
    activity: str | None


class RunningRow(StartedRow, LiveActivity):
    """A running issue, as it is shown."""

    seconds_running: float


class _WaitDetails(WorkLocation, total=False):
    kind: WaitingKind
    place: int | None  # in the queue
    obstacle: str  # the reason, without the place
    hindrance: str  # what on the tracker would keep it from running, were its wait over
    reason_time: str  # the time that Symphony wrote into the reason, before any text of others
    routes: list[str]  # those that its next run would have
    attempt: int
    due_at: str
    error: str | None
    blocked_at: str | None


class Explanation(_WaitDetails):
    """Why an issue does not run."""

    status: WaitingStatus
    reason: str


class WaitingRow(IssueRow, Explanation):
    """An issue that does not run, with why."""


class CheckRow(TypedDict):
    """One of the forge's checks."""

    name: str
    state: CheckState


class HandedIn(Spent):
    """What an agent handed in. Without `repository`, it has only a summary."""

    summary: str
    since: str
    branch: str | None
    head: str | None
    pull_request_url: str | None
    files: int | None
    insertions: int | None
    deletions: int | None
    verify: Literal["passed", "failed"] | None
    approved: bool | None


class ReviewRow(IssueRow, HandedIn):
    """An issue that an agent has handed off, and that has not ended."""

    status: Literal["review"]
    stage: ReviewStage
    reason: str
    checks: list[CheckRow] | None


class ApprovalRow(TypedDict):
    """What an agent asks leave for. A worker of 0.1 names no deadline."""

    id: str
    text: str
    expires_at: str | None


class Asking(TypedDict, total=False):
    """Names the approval request or the question that an answer is for."""

    request: str
    expires_at: str | None
    question: str


class _Subject(Asking, total=False):
    key: str
    title: str
    state: str


class AttentionRow(_Subject):
    """Something that needs a person. It may be about no issue."""

    issue_id: str | None
    issue_identifier: str | None
    issue_url: str | None
    id: str
    kind: AttentionKind
    reason: str


class HoldRow(TypedDict):
    """What stops dispatch, everywhere or on one host."""

    kind: str
    host: str | None
    only: str | None  # the agent or repository whose issues it binds, where routes leave others free
    reason: str
    until: str | None


class HostRow(TypedDict):
    """One of worker.ssh_hosts."""

    name: str
    running: int
    limit: int | None
    status: Literal["up", "down"]
    reason: str | None


class StandingRow(IssueRow):
    """An issue that the extension governs."""

    restrictions: list[Mapping[Literal["id", "kind", "reason"], str]]
    needs: list[Mapping[Literal["restriction", "who", "what", "why"], str]]
    budget: Mapping[Literal["used_ms", "limit_ms"], int]


class _Answered(TypedDict, total=False):
    at: float  # only in the snapshot: a reader drops an old answer by it


class Restart(_Answered):
    """The answer to the last request for a restart."""

    request: str
    error: str | None


class _DaemonDetails(TypedDict, total=False):
    version: str
    url: str | None
    logs: str
    started_at: str
    workflow: str
    restart: Restart | None
    exit: Literal["drained", "stopped", "crashed"] | None
    running: bool  # added by the reader


class DaemonRow(_DaemonDetails):
    """The daemon. The details are there once it has published them."""

    pid: int | None
    mode: Literal["down", "starting", "serving", "draining", "stopping"]


class TrackerHealth(TypedDict):
    """How the tracker last answered."""

    status: TrackerStatus
    error: str | None
    last_success_at: str | None
    problems: dict[str, str]  # why an issue cannot be read, by its source


class TrackerRow(TrackerHealth):
    """The tracker."""

    kind: str


class Services(TypedDict):
    """What only a running daemon knows."""

    daemon: DaemonRow
    tracker: TrackerRow | None


class SharedLimitsRow(TypedDict):
    """What limits.yaml sets for all of the user's workflows."""

    path: str
    max_concurrent_agents: int | None
    max_tokens_per_day: int
    max_usd_per_day: float


class Limits(TypedDict):
    """The limits in force, or None until a daemon has published them."""

    max_concurrent_agents: int | None
    max_tokens_per_day: int | None
    max_tokens_today: int | None
    max_usd_per_day: float | None
    max_usd_today: float | None
    shared: SharedLimitsRow | None


class Totals(TypedDict):
    """What all issues have cost."""

    codex_totals: Cost
    today: Cost
    days: list[DayCost]
    hours: list[HourCost]
    merges: list[DayMerges]
    rate_limits: Mapping[str, object] | None  # in the agent's own form


Counts = dict[Literal["running", "retrying", "blocked", "queued", "review"], int]


class _Fleet(Totals):
    counts: Counts
    stages: dict[Stage, int]
    waiting_kinds: dict[Literal["snoozed", "blockers"], int]
    attention: list[AttentionRow]
    review: list[ReviewRow]
    retrying: list[WaitingRow]
    blocked: list[WaitingRow]
    queued: list[WaitingRow]
    tasks: list[StandingRow]
    paused: bool
    holds: list[HoldRow]
    hosts: list[HostRow]
    limits: Limits


class Summary(_Fleet):
    """What follows from the scheduler's state alone."""

    running: list[StartedRow]


class Snapshot(Summary, Services):
    """The file that a daemon publishes."""

    recent_runs: list[RecentRun]


class Status(_Fleet, Services):
    """The body of `symphonyctl status --json` and of GET /api/v1/state."""

    generated_at: str
    running: list[RunningRow]
    recent_runs: list[RecentRun]


class WorkflowRow(TypedDict):
    """One of this user's workflows, as `status` lists it outside any project."""

    workflow: str
    state: str
    daemon: DaemonRow
    paused: bool
    counts: Counts
    attention: list[AttentionRow]
    review: list[ReviewRow]
    today: Cost
    error: None


class AllWorkflows(TypedDict):
    """The sums over this user's workflows."""

    counts: Counts
    attention: int
    today: Cost


class UnreadableWorkflow(TypedDict):
    """A workflow whose state cannot be read."""

    workflow: str
    state: str
    daemon: dict[Literal["running"], bool]
    error: str


class RecentEvent(TypedDict):
    """A transcript's event, as an issue's body has it."""

    at: str
    event: str
    message: str | None


class Folder(TypedDict):
    """A folder, on this machine if it has no host."""

    path: str | None
    host: str | None


class IssueBody(IssueName, Spent):
    """The body of `symphonyctl show --json` and of GET /api/v1/<identifier>."""

    status: WaitingStatus | Literal["running"]
    reason: str
    reason_time: str | None
    kind: WaitingKind | None
    place: int | None
    workspace: Folder
    attempts: dict[Literal["restart_count", "current_retry_attempt"], int]
    running: RunningRow | None
    retry: WaitingRow | None
    blocked: WaitingRow | None
    tracked: dict[str, object]
    logs: dict[str, list[dict[Literal["label", "path", "url"], str | None]]]
    recent_events: list[RecentEvent]
    last_error: str | None
    thread_id: str | None
    routes: list[str]
    runs: list[RunRow]
    approvals: list[ApprovalRow]
    lapsed_approvals: list[ApprovalRow]
    question: str | None
    review: ReviewRow | None
    saved_work: list[dict[Literal["command"], str]]
    pending_messages: list[str]
    trash: list[Folder]
