"""Landing's one entry point. Call `decide`, record its entries, start its steps, and call it again on any news.

A decision needs only the changes that the news concerns, and those that the last one left unsettled.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from msgspec import structs

from symphony.landing import board, changes, queue
from symphony.landing.due import Due
from symphony.landing.facts import Case, Facts, Interest
from symphony.landing.step_attempts import Failure, StepAttempts
from symphony.landing.steps import Land, Step
from symphony.model.change import Verdict
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.landing import Assessed


@dataclass
class LandingPlan:
    """One decision about a repository's changes."""

    entries: dict[str, list[IssueEntry]] = field(default_factory=dict)
    steps: dict[tuple[str, str], Step] = field(default_factory=dict)  # by lane
    interests: dict[str, Interest] = field(default_factory=dict)  # of each open change
    unsettled: set[str] = field(default_factory=set)  # those that are queued, or have something due
    until: float = math.inf


def decide(cases: Sequence[Case], facts: Facts | None, attempts: StepAttempts, now: float) -> LandingPlan:
    """Changes none of its arguments. `facts` is None for the cases of a workflow that has no repository."""
    dues = {case.key: changes.examine(case, facts, now) for case in cases}
    plan = LandingPlan(until=min((due.until for due in dues.values()), default=math.inf))
    for case in cases:
        due = dues[case.key]
        if case.record.has_open_submission:
            plan.interests[case.key] = Interest(changes.pull_request_of(case, facts), case.change.head, due.awaited)
        if due.entries or due.is_ready or due.keeps_turn or due.until < math.inf:
            plan.unsettled.add(case.key)
    if facts and not any(due.entries for due in dues.values()):  # the queue builds on settled facts
        contenders = [(case, due) for case in cases if (due := dues[case.key]).is_ready or due.keeps_turn]
        dues |= queue.arrange(contenders, facts, attempts)
    landing = {key for step in attempts.under_way.values() if isinstance(step, Land) for key in step.keys}
    for case in cases:
        due = dues[case.key]
        if not due.entries:
            _go_on(case, due, facts, attempts, now, plan)
        elif (case.key, Step.subject) not in attempts.under_way and case.key not in landing:
            plan.entries[case.key] = [entry.stamped(now) for entry in due.entries]
    return plan


def _go_on(case: Case, due: Due, facts: Facts | None, attempts: StepAttempts, now: float, plan: LandingPlan) -> None:
    issue_steps = list(board.issue_steps(case, facts.forge if facts else None))
    for step in (*issue_steps, *([due.step] if due.step else [])):
        plan.unsettled.add(case.key)
        if step.lane not in attempts.under_way and not attempts.is_put_off(step, now):
            plan.steps.setdefault(step.lane, step)
    change = case.change
    before = Assessed(
        change.stage,
        change.reason,
        change.checks,
        change.waits_for_person,
        change.trouble,
        change.trouble_is_shared,
        change.objectors,
    )
    if due.stage is None and change.is_handed_in:
        return
    due = due if due.stage else replace(due, stage=change.stage, reason=change.reason)
    assert due.stage
    checks = facts.checks.get(change.head or "", change.checks) if facts and change.is_in_review else change.checks
    objectors = _objectors(case, facts)
    after = Assessed(due.stage, due.reason, checks, due.waits_for_person, due.trouble, due.trouble_is_shared, objectors)
    if due.step and (failure := attempts.failure(due.step)):
        reason = failure.message if change.is_handed_in else after.reason
        after = _troubled(structs.replace(after, reason=reason), failure)
    for failure in filter(None, map(attempts.failure, issue_steps)):
        after = _troubled(after, failure)
    if after != before:
        plan.entries[case.key] = [after.stamped(now)]


def _objectors(case: Case, facts: Facts | None) -> tuple[str, ...]:
    if not (facts and (pull := facts.pulls.get(changes.pull_request_of(case, facts) or 0))):
        return case.change.objectors
    return tuple(review.author for review in pull.verdicts(Verdict.CHANGES_REQUESTED))


def _troubled(assessment: Assessed, failure: Failure) -> Assessed:
    if assessment.trouble or not failure.needs_person:
        return assessment
    return structs.replace(assessment, trouble=failure.message, trouble_is_shared=failure.is_shared)
