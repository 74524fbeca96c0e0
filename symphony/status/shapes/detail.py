"""One issue in full."""

from __future__ import annotations

from typing import Literal, TypedDict

from symphony.status.shapes.changes import ReviewRow
from symphony.status.shapes.costs import Spent
from symphony.status.shapes.issues import IssueName, RunningRow, RunRow, WaitingKind, WaitingRow, WaitingStatus


class ApprovalRow(TypedDict):
    """What an agent asks leave for. A worker of 0.1 names no deadline."""

    id: str
    text: str
    expires_at: str | None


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
