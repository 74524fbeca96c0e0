"""An issue, its runs, and why it runs or waits."""

from __future__ import annotations

from typing import Literal, TypedDict

from symphony.model.enums import Outcome, WaitKind
from symphony.status.shapes.costs import TokenCounts

WaitingStatus = Literal["queued", "retrying", "blocked", "waiting", "review", "inactive", "ended"]
_OtherKind = Literal["damaged", "recovery", "gone", "ended", "paused", "blockers", "task", "unread", "not_eligible"]
WaitingKind = WaitKind | _OtherKind | Literal["landing"]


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
