"""An issue's change, as the lists show it."""

from __future__ import annotations

from typing import Literal, NamedTuple

from symphony.model.change import Check
from symphony.model.progress import Change, Size, Stage
from symphony.model.record import Record
from symphony.status.issues import issue_row
from symphony.status.shapes.changes import CheckRow, HandedIn, MergedRow, ReviewRow
from symphony.status.shapes.issues import IssueRow, WaitingRow
from symphony.status.totals import spent
from symphony.times import clock_time

SUMMARY_CHARACTERS = 1000


def head_and_size(change: Change) -> tuple[str | None, Size]:
    """Of what was last handed in, also before it is published."""
    if change.submission and not change.is_published:
        return change.submission.head, change.submission.size
    return change.head, change.size


class Proof(NamedTuple):
    """What is known of the head that is shown."""

    verify: Literal["passed", "failed"] | None
    verify_output: str | None
    checks: tuple[Check, ...]
    is_approved: bool


def proof_of(change: Change) -> Proof:
    """The change has its last head's results until the next is published, and its submission's after anybody's push."""
    submission, is_present = change.submission, head_and_size(change)[0] == change.head
    checks, is_approved = (change.checks, change.is_approved) if is_present else ((), False)
    if is_present and change.failed_on:  # in the queue, whose output goes to the agent
        return Proof("failed", None, checks, is_approved)
    if submission and (own := submission.verify) and (not change.is_published or submission.head in change.heads):
        return Proof("passed" if own.passed else "failed", own.output, checks, is_approved)
    return Proof("passed" if is_present and change.verified_head in change.heads else None, None, checks, is_approved)


def handed_in(record: Record, change: Change) -> HandedIn:
    submission, (head, size), proof = change.submission, head_and_size(change), proof_of(change)
    return {
        "summary": change.summary,
        "since": clock_time(change.handed_in_at),
        **spent(record.spent),
        "branch": submission.branch if submission else None,
        "head": head,
        "pull_request_url": change.pull_request_url,
        "files": size.files if submission else None,
        "insertions": size.insertions if submission else None,
        "deletions": size.deletions if submission else None,
        "verify": proof.verify,
        "approved": proof.is_approved if submission else None,
    }


def named(row: IssueRow) -> IssueRow:
    """Without the fields of the list that it was in."""
    return {
        "key": row["key"],
        "issue_id": row["issue_id"],
        "issue_identifier": row["issue_identifier"],
        "issue_url": row["issue_url"],
        "title": row["title"],
        "state": row["state"],
    }


def review_row(row: WaitingRow, record: Record) -> ReviewRow | None:
    """None if the record has gone on since the row was made."""
    change = record.change
    if not (change and change.is_in_review):
        return None
    summary = change.summary
    checks: list[CheckRow] = [{"name": check.name, "state": check.state} for check in proof_of(change).checks]
    return {
        **named(row),
        **handed_in(record, change),
        "summary": summary if len(summary) <= SUMMARY_CHARACTERS else f"{summary[: SUMMARY_CHARACTERS - 1]}…",
        "status": "review",
        "stage": "review" if change.stage is Stage.REVIEW else "checks",
        "reason": row["reason"],
        "checks": checks if change.submission else None,
    }


def merged_row(key: str, record: Record, merged_at: float) -> MergedRow:
    url = record.change.pull_request_url if record.change else None
    return {
        **issue_row(key, record),
        "merged_at": clock_time(merged_at),
        **spent(record.spent),
        "pull_request_url": url,
    }
