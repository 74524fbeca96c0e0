"""All issues of a workflow at one moment, and all of a user's workflows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, TypedDict

from symphony.status.shapes.changes import ReviewRow, Stage
from symphony.status.shapes.costs import Cost, Totals
from symphony.status.shapes.issues import IssueRow, RecentRun, RunningRow, StartedRow, WaitingRow
from symphony.status.shapes.services import DaemonRow, Services

if TYPE_CHECKING:
    from symphony.scheduler.state.index import AttentionKind

Counts = dict[Literal["running", "retrying", "blocked", "queued", "review"], int]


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
