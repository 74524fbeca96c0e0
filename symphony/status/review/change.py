"""One change in full, with the files that its agent gave as evidence."""

from __future__ import annotations

import posixpath
from typing import Literal, NamedTuple

from symphony.errors import Refused
from symphony.journal.layout import IssueFolder, StateFolder
from symphony.journal.reader import read_record
from symphony.model.progress import Change, Evidence, Stage
from symphony.model.record import Record
from symphony.status.detail import find_folder, row_of
from symphony.status.review.rows import handed_in, head_and_size, named, proof_of
from symphony.status.shapes import changes as shapes
from symphony.status.shapes.changes import ChangeBody, CheckDetail, EvidenceRow

_SHOWN_AS_TEXT = ("txt", "log", "md", "json", "csv", "xml", "yaml", "yml", "diff", "patch", "html", "htm", "svg")
# A browser runs none of these.
_MEDIA_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp")},
    ".jpg": "image/jpeg",
    ".mp4": "video/mp4",
    ".webm": "video/webm",
    **{f".{name}": "text/plain" for name in _SHOWN_AS_TEXT},
}
_KINDS: dict[str, Literal["image", "video", "text"]] = {"image": "image", "video": "video", "text": "text"}
_STAGES: dict[Stage, shapes.Stage | Literal["ended"]] = {
    Stage.WORKING: "queued",
    Stage.PUBLISHING: "checks",
    Stage.CHECKS: "checks",
    Stage.MERGING: "checks",
    Stage.REVIEW: "review",
    Stage.MERGED: "merged",
    Stage.ENDED: "ended",
}


class Found(NamedTuple):
    """An issue that has been handed in."""

    files: IssueFolder
    record: Record
    change: Change


def find_change(folder: StateFolder, identifier: str) -> Found:
    files = find_folder(folder, identifier)
    record = read_record(files)
    return Found(files, record, change_of(record, identifier))


def change_of(record: Record, identifier: str) -> Change:
    if not record.change:
        raise Refused(f"No agent has handed {identifier} in. `symphonyctl show` says where it stands.", "no_change")
    return record.change


def require_head(record: Record, change: Change, shown: str | None) -> None:
    """What a person says about one head must not land on another. An empty `shown` stands for no head."""
    head = head_and_size(change)[0] or ""
    if shown is None or shown == head or (len(shown) >= 7 and head.startswith(shown)):
        return
    if not shown:
        raise Refused(f"Name the head that you reviewed. {record.identifier} is at {head}.", "head_moved")
    raise Refused(f"{record.identifier} has moved on to {head[:12] or 'a report'}. Look at it again.", "head_moved")


def read_change(folder: StateFolder, identifier: str) -> ChangeBody:
    files, record, change = find_change(folder, identifier)
    row, submission, stage = row_of(folder, files, record), change.submission, _STAGES[change.stage]
    if row["status"] == "running" and change.stage is Stage.WORKING:
        stage = "working"
    elif (row["status"] == "ended" or row.get("kind") in ("ended", "gone")) and stage != "merged":
        stage = "ended"
    is_open, proof = stage not in ("merged", "ended"), proof_of(change)
    wants_approval = not change.is_approved or bool(change.failed_on)  # another one has the queue try again
    runs = [run for run in (*record.earlier_runs, record.run) if run.ended_at]
    checks: list[CheckDetail] = [
        {"name": check.name, "state": check.state, "description": check.description, "url": check.url}
        for check in proof.checks
    ]
    return {
        **named(row),
        **handed_in(record, change),
        "stage": stage,
        "reason": change.reason if stage in ("merged", "checks") else row["reason"],
        "change_title": submission.title if submission else None,
        "verify_output": proof.verify_output,
        "checks": checks if submission else None,
        "runs": record.run.number,
        "seconds_running": round(sum((run.ended_at or 0) - run.started_at for run in runs), 1),
        "evidence": [evidence_row(item) for item in (submission.evidence if submission else ())],
        "reviewed_head": change.sent_back_head,
        "can_merge": is_open and bool(submission) and change.is_in_review and wants_approval,
        "can_rework": is_open,
    }


def evidence_row(item: Evidence) -> EvidenceRow:
    media_type = _MEDIA_TYPES.get(posixpath.splitext(item.name)[1].lower(), "application/octet-stream")
    kind = _KINDS.get(media_type.partition("/")[0])
    return {"name": item.name, "size": item.size, "media_type": media_type, "kind": kind or "file"}
