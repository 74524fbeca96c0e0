"""Whether a head that has no fault may merge: its checks, and who has allowed it."""

from __future__ import annotations

from symphony.landing import checks, texts
from symphony.landing.due import Due, for_review, in_trouble
from symphony.landing.facts import Case, Facts, Position
from symphony.model.change import Protection, PullRequest, Role, Verdict
from symphony.model.progress import Stage
from symphony.workflow.settings import RepositorySettings

COMMENTS_PATIENCE_S = 300


def weigh(case: Case, facts: Facts, position: Position, pull: PullRequest | None, now: float) -> Due:
    change, results = case.change, checks.results(case, facts, now)
    awaited = (position.head,)
    lack = _lack_of_leave(case, facts, position, pull, awaited if results.may_appear else ())
    if pull and results.missing and not results.pending and now > change.head_at + checks.PATIENCE_S:
        problem = (
            f"The check {texts.listed(results.missing)} has not reported in an hour. "
            "Start it on the forge, or correct repository.checks."
        )
        return in_trouble(Stage.CHECKS, problem, awaited=awaited)
    if pull and results.pending and now > (change.pending_at or now) + checks.PATIENCE_S:
        problem = f"The check {texts.listed(results.pending)} has not finished in an hour. {texts.SEE_TO_RUNNER}"
        return in_trouble(Stage.CHECKS, problem, awaited=awaited)
    if pull and (names := (*results.pending, *results.missing)):
        keeps_turn = not lack and change.queued_at is not None and now < change.head_at + checks.PATIENCE_S
        reason = f"it waits for the check{'s' * (len(names) > 1)} {texts.listed(sorted(names), 3)}"
        return Due(Stage.CHECKS, reason, awaited=awaited, keeps_turn=keeps_turn)
    if lack:
        return lack
    if change.failed_on == position.base:
        return _failed_verify(case, facts)
    if not change.is_approved and _has_unread_comments(case):
        return _await_comments(case, facts, now)
    return Due(is_ready=True)


def refusal(policy: RepositorySettings, protection: Protection | None, base_name: str) -> str | None:
    """Why `merge: approved` or `auto` has no evidence to go by. With no forge there is no protection."""
    mode, by_hand = policy.merge, "Until then only `symphonyctl merge` merges."
    if mode != "manual" and protection and checks.required(policy, protection) is None:
        return (
            f"repository.merge is {mode}, but nothing names the checks that must pass. List them in repository.checks, "
            f"or require them in the protection of {base_name}; `checks: []` says that there is no CI. {by_hand}"
        )
    if mode == "auto" and not protection and not policy.verify:
        return f"repository.merge is auto, but nothing tests a change. Set repository.verify. {by_hand}"
    return None


def _has_unread_comments(case: Case) -> bool:
    """Those from the end of its run, or from while a person was called. An ended issue's are not read."""
    return bool(case.record.merge_awaits_comments and case.issue and not case.rules.is_terminal(case.issue.state))


def _await_comments(case: Case, facts: Facts, now: float) -> Due:
    change, wait, name = case.change, case.record.present_wait, case.record.identifier
    assert wait
    problem = (
        f"The comments on its issue have gone unread for five minutes, and one may object. `symphonyctl logs {name}` "
        f"may say why. It merges once they are read, or after `symphonyctl merge {name}`."
    )
    # The call for a person begins a new wait, which must not end that call.
    if change.trouble == problem or now > max(wait.at, facts.began_at) + COMMENTS_PATIENCE_S:
        return in_trouble(Stage.MERGING, problem)
    return Due(Stage.MERGING, "it waits for its issue's comments to be read", keeps_turn=change.queued_at is not None)


def _lack_of_leave(
    case: Case, facts: Facts, position: Position, pull: PullRequest | None, awaited: tuple[str, ...]
) -> Due | None:
    change, mode, name = case.change, case.policy.merge, case.record.identifier
    command = f"`symphonyctl merge {name}`"
    if case.record.paused:
        return Due(Stage.REVIEW, f"it is paused. Run `symphonyctl resume {name}`")
    if pull and (requests := pull.verdicts(Verdict.CHANGES_REQUESTED)):
        authors = texts.listed([review.author for review in requests])
        return for_review(f"it waits for {authors} to lift the request for changes", awaited)
    if change.is_approved:
        return None
    if case.is_gone:
        return for_review(f"its issue is no longer on the board, so it waits for {command}")
    if position.tip is None and not pull:
        return in_trouble(Stage.REVIEW, f"Its branch was deleted. End the issue, or run {command} to merge it anyway.")
    if mode == "manual":
        return for_review(f"it waits for {command}" + (", or a merge on the forge" if pull else ""), awaited)
    if problem := refusal(case.policy, facts.protection, facts.base_name):
        return in_trouble(Stage.REVIEW, problem, is_shared=True, awaited=awaited)
    if case.record.has_doubtful_note:
        return for_review(f"it waits for {command}", awaited)
    if pull and any(review.head in change.heads for review in pull.verdicts(Verdict.APPROVED)):
        return None
    leave = f"a member's approval, or {command}" if pull else command
    if pull and (listed := [review.author for review in pull.reviews if review.role is Role.LISTED_MEMBER]):
        leave += f". That of {texts.listed(listed)} does not count, as repository.reviewers approve nothing"
    if mode == "approved":
        return for_review(f"it waits for {leave}")
    if change.may_be_unwanted:
        return for_review(f"a person may have moved its issue to stop the work, so it waits for {leave}")
    if position.guarded:
        path, kind = next(iter(position.guarded.items()))
        return for_review(f"it changes {texts.listed([path])} ({kind}), so it waits for {leave}")
    return None


def _failed_verify(case: Case, facts: Facts) -> Due:
    base_name, name = facts.base_name, case.record.identifier
    if case.change.failed_with_base:
        problem = (
            f"repository.verify fails on {base_name} itself, so no agent is woken for it. Repair {base_name}, and the "
            "changes that wait are tried again. `symphonyctl merge ID` tries one again at once."
        )
        return in_trouble(Stage.MERGING, problem, is_shared=True)
    problem = (
        f"It fails repository.verify together with {base_name}, and its agent has handed in the same commit again. "
        f"Run `symphonyctl rework {name} TEXT`, or `symphonyctl merge {name}` to try once more."
    )
    return in_trouble(Stage.REVIEW, problem)
