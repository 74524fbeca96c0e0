"""A change's issue: what a person means by moving it, and what Symphony has to write on it."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

from symphony.issue import Issue, normalized
from symphony.landing import texts
from symphony.landing.facts import Case
from symphony.landing.steps import Link, Move, Step
from symphony.model.progress import Stage


def is_ended_by_person(case: Case) -> bool:
    issue = _current(case)
    return bool(issue and case.rules.is_terminal(issue.state) and not case.change.is_ended_by_agent)


def is_moved_back(case: Case) -> bool:
    issue, change = _current(case), case.change
    if issue is None or change.move_due or change.left_in is None:
        return False
    return case.rules.is_active(issue.state) and normalized(issue.state) != normalized(change.left_in)


def _current(case: Case) -> Issue | None:
    """A listing can lag, and show the issue as it was before Symphony moved it."""
    issue, left_at = case.issue, case.change.left_at
    is_older = issue and issue.updated_at and left_at and issue.updated_at < left_at
    return issue if case.is_fresh and not is_older else None


def issue_steps(case: Case, forge: str | None) -> Iterator[Step]:
    """In order. None of them holds up a merge."""
    change, record, submission = case.change, case.record, case.change.submission
    if record.is_live or case.issue is None:
        return
    if submission and change.is_published and not change.is_linked and change.stage is not Stage.ENDED:
        # One comment for a branch or a pull request, however often it is updated, and one for each report.
        subject = (change.pull_request_url or change.number) if submission.head else f"report {record.submissions}"
        pull = change.pull_request if change.owes_reply and change.forge == forge else None
        is_owed_on_issue = submission.head and (change.owes_comment or (change.owes_reply and not pull))
        reply_marker = _marker(case, f"reply {record.submissions}") if is_owed_on_issue else None
        comment, marker = texts.issue_comment(case), _marker(case, subject)
        yield Link(case.key, record.submissions, comment, marker, pull, submission.summary, reply_marker)
    is_left_active = case.rules.is_active(case.issue.state)
    if change.move_due and not (change.stage is Stage.PUBLISHING and is_left_active and not case.submission.problem):
        yield Move(case.key, change.move_due, change.is_ended_by_agent)


def _marker(case: Case, subject: object) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{case.key} {subject}"))
