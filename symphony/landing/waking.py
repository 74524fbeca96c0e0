"""What sends a change back to its agent. Each fact does so once, and all that are known go in one note."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from symphony.landing import checks, texts
from symphony.landing.due import Due, in_trouble, recording
from symphony.landing.facts import Case, Facts, Position
from symphony.landing.steps import MergeBaseIn, ReadLogs, Repeat
from symphony.model import quoting
from symphony.model.change import Check, CheckState, PullRequest, Remark, Role, Verdict
from symphony.model.entries.landing import BaseBlamed, RerunsGranted, SentBack
from symphony.model.progress import Stage


def for_review(case: Case, pull: PullRequest | None) -> SentBack | None:
    """The remarks and requests for changes that the agent has not had."""
    if pull is None:
        return None
    told, room = case.change.woken_by, texts.REMARKS_CHARS
    requests = [review for review in pull.verdicts(Verdict.CHANGES_REQUESTED) if review.id not in told]
    remarks: list[Remark] = []
    for remark in pull.remarks:
        if remark.wakes_agent and remark.id not in told and room > 0:
            remarks.append(remark)
            room -= min(len(remark.text), quoting.QUOTE_CHARS)
    if not remarks and not requests:
        return None
    authors = dict.fromkeys([*(review.author for review in requests), *(remark.author for remark in remarks)])
    return SentBack(
        f"{texts.listed(authors)} reviewed it",
        texts.of_remarks(remarks, requests),
        facts=(*(review.id for review in requests), *(remark.id for remark in remarks)),
        by_person=Role.MEMBER in (*(review.role for review in requests), *(remark.role for remark in remarks)),
        wants_reply=True,
    )


def for_push(head: str, problem: str) -> SentBack:
    return SentBack("somebody pushed to its branch", f"Your change was not published. {problem}", (push_fact(head),))


def push_fact(head: str) -> str:
    return f"push:{head}"


def together(*causes: SentBack | None) -> Due:
    found = [cause for cause in causes if cause]
    return recording(
        SentBack(
            ", and ".join(cause.reason for cause in found),
            quoting.note(*(cause.text for cause in found)),
            facts=tuple(fact for cause in found for fact in cause.facts),
            by_person=any(cause.by_person for cause in found),
            wants_reply=any(cause.wants_reply for cause in found),
        )
    )


def for_faults(case: Case, facts: Facts, position: Position, review: SentBack | None, now: float) -> Due | None:
    """What is due because of a review, a conflict or a failed check, if there is one."""
    change, conflict = case.change, None
    if position.conflicts and (fact := f"conflict:{change.head}") not in change.woken_by:
        text = texts.of_conflict(position.conflicts, facts.base_name)
        conflict = SentBack(f"it conflicts with {facts.base_name}", text, (fact,))
    failed = checks.results(case, facts, now).failed
    if failed and position.base not in facts.checks and position.base not in facts.unreadable:
        return Due(awaited=(position.head, position.base))
    of_base = [check for check in failed if _is_the_bases(case, facts, position, check)]
    own = [check for check in failed if check not in of_base]
    untold = [check for check in own if _fact(case, check) not in change.woken_by]
    due: Due | None = None
    if not (review or conflict) and (delay := _rerun(case, facts, untold) or _await_result(case, facts, untold, now)):
        due = delay
    elif review or conflict or untold:
        due = read_logs(case, facts, untold) or together(review, conflict, _for_checks(case, facts, untold))
    elif position.conflicts:
        due = _unresolved(case, f"It conflicts with {facts.base_name} in {texts.listed(position.conflicts)}")
    elif own:
        due = _unresolved(case, f"The check {texts.listed([check.name for check in own])} has failed")
    elif of_base:
        return _await_base(case, facts, position, [check.name for check in of_base], now)
    return replace(due, awaited=(position.head, position.base)) if due and failed else due


def _rerun(case: Case, facts: Facts, failed: Sequence[Check]) -> Due | None:
    granted = case.change.reruns
    if new := {check.id: check.name for check in failed if check.can_rerun and check.name not in granted.values()}:
        return recording(RerunsGranted(new))
    check = next((check for check in failed if check.id in granted and check.id not in facts.rerun_at), None)
    if check is None:
        return None
    return Due(Stage.CHECKS, f"{texts.listed([check.name])} failed, and runs again", step=Repeat(case.key, check))


def _await_result(case: Case, facts: Facts, failed: Sequence[Check], now: float) -> Due | None:
    """The time counts from the failure, since a busy base always has a check under way."""
    names, since = [check.name for check in failed], case.change.failed_at or now
    is_open = names and all(checks.state_on_base(name, facts) is CheckState.PENDING for name in names)
    if not (is_open and since - 1 <= now < since + checks.BASE_RESULT_S):
        return None
    reason = f"{texts.listed(names)} failed, and it waits to see whether that fails on {facts.base_name} too"
    return Due(Stage.CHECKS, reason, until=since + checks.BASE_RESULT_S)


def read_logs(case: Case, facts: Facts, failed: Sequence[Check]) -> Due | None:
    unread = tuple(check for check in failed[: texts.MOST_CHECKS] if check.id not in facts.logs)
    return Due(step=ReadLogs(case.key, unread)) if unread else None


def _fact(case: Case, check: Check) -> str:
    return f"check:{case.change.head}:{check.name}"


def _for_checks(case: Case, facts: Facts, failed: Sequence[Check]) -> SentBack | None:
    if not failed:
        return None
    reason = f"the check {texts.listed([check.name for check in failed])} failed"
    return SentBack(reason, texts.of_checks(failed, facts.logs), tuple(_fact(case, check) for check in failed))


def _unresolved(case: Case, fault: str) -> Due:
    name = case.record.identifier
    advice = f"Put it right yourself, or run `symphonyctl rework {name} TEXT`"
    return in_trouble(Stage.REVIEW, f"{fault}, and its agent has handed in the same commit again. {advice}")


def _is_the_bases(case: Case, facts: Facts, position: Position, check: Check) -> bool:
    """A failure that the base had stays the base's, until the branch has the base's repair."""
    state = checks.state_on_base(check.name, facts)
    was_blamed = check.name in case.change.base_failures
    return state is CheckState.FAILED or (was_blamed and (position.is_behind or state is CheckState.PENDING))


def _await_base(case: Case, facts: Facts, position: Position, names: list[str], now: float) -> Due:
    awaited, base_name = (position.base,), facts.base_name
    if new := set(names) - case.change.base_failures:
        return Due(entries=(BaseBlamed(tuple(sorted(new))),), awaited=awaited)
    states = {checks.state_on_base(name, facts) for name in names}
    if CheckState.FAILED in states:
        red = sorted({check.name for check in facts.checks[position.base] if check.state is CheckState.FAILED})
        problem = (
            f"The check {texts.listed(red)} fails on {base_name} itself, so no agent is woken for it. "
            f"Repair {base_name}, and the changes that wait get it merged in and are checked afresh."
        )
        return in_trouble(Stage.CHECKS, problem, is_shared=True, awaited=awaited)
    if CheckState.PENDING in states and now > facts.base_at + checks.PATIENCE_S:
        problem = f"A check on {base_name} is pending, over an hour after its last commit. {texts.SEE_TO_RUNNER}"
        return in_trouble(Stage.CHECKS, problem, is_shared=True, awaited=awaited)
    if CheckState.PENDING in states or (None in states and now < facts.base_at + checks.PATIENCE_S):
        return Due(Stage.CHECKS, f"it waits for {texts.listed(names)} to pass on {base_name}", awaited=awaited)
    step = MergeBaseIn(case.key, case.submission.branch, position.head)
    return Due(Stage.CHECKS, f"{base_name} passes again, and is being merged in", step=step, awaited=awaited)
