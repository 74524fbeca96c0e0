"""What an agent has handed in, and its diff."""

from __future__ import annotations

from typing import Literal, TypedDict

from symphony.model.change import CheckState
from symphony.status.shapes.costs import Spent
from symphony.status.shapes.issues import IssueRow

Stage = Literal["queued", "working", "checks", "review", "merged"]
FileStatus = Literal["added", "modified", "deleted", "renamed", "retyped"]


class CheckRow(TypedDict):
    """One of the forge's checks."""

    name: str
    state: CheckState


class CheckDetail(CheckRow):
    """A check, with what it said."""

    description: str
    url: str | None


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
    stage: Literal["checks", "review"]
    reason: str
    checks: list[CheckRow] | None


class MergedRow(IssueRow, Spent):
    """An issue whose change has landed."""

    merged_at: str
    pull_request_url: str | None


class EvidenceRow(TypedDict):
    """A file that an agent gave as proof."""

    name: str
    size: int
    media_type: str
    kind: Literal["image", "video", "text", "file"]


class ChangeBody(IssueRow, HandedIn):
    """The body of GET /api/v1/-/change."""

    stage: Stage | Literal["ended"]
    reason: str
    change_title: str | None
    verify_output: str | None
    checks: list[CheckDetail] | None
    runs: int
    seconds_running: float
    evidence: list[EvidenceRow]
    reviewed_head: str | None
    can_merge: bool
    can_rework: bool


class FileDiff(TypedDict):
    """What a change does to one file."""

    path: str
    renamed_from: str | None
    status: FileStatus
    insertions: int
    deletions: int
    binary: bool
    generated: bool
    guarded: str | None
    mode: str | None
    patch: str | None
    cut: bool


class Diff(TypedDict):
    """The body of GET /api/v1/-/diff."""

    head: str
    since: str | None
    insertions: int
    deletions: int
    files: list[FileDiff]
