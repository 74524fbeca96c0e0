"""The order in which ready changes land, so that each was tested together with the base as it then is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from symphony.landing import texts, waking
from symphony.landing.due import Due, recording
from symphony.landing.facts import Case, Facts, Trial
from symphony.landing.step_attempts import StepAttempts
from symphony.landing.steps import Land, Merge, MergeBaseIn, Step, Verify
from symphony.model.change import Method
from symphony.model.entries.landing import HeadVerified, SentBack, TurnTaken
from symphony.model.progress import Stage

MOST_IN_BATCH = 100
Contenders = Sequence[tuple[Case, Due]]


def arrange(contenders: Contenders, facts: Facts, attempts: StepAttempts) -> dict[str, Due]:
    """What is due for each change that is ready. The other contenders only keep their turn."""
    if not facts.forge:
        ready = sorted((case for case, due in contenders if due.is_ready), key=lambda case: case.change.handed_in_at)
        return _as_batch(ready, facts, attempts) if ready else {}
    if facts.protection and facts.protection.has_queue:
        return {case.key: _by_forge(case, facts) for case, due in contenders if due.is_ready}
    return _one_at_a_time(contenders, facts, attempts) if contenders else {}


def _as_batch(ready: list[Case], facts: Facts, attempts: StepAttempts) -> dict[str, Due]:
    policy = ready[0].policy
    alike = [case for case in ready if (case.policy.verify, case.policy.method) == (policy.verify, policy.method)]
    cases = {case.change.head or "": case for case in reversed(alike)}  # two issues may have handed in one commit
    cases = dict(reversed(cases.items()))
    dues = {case.key: Due(Stage.MERGING, "it waits for the next batch") for case in ready}
    if isinstance(busy := attempts.under_way.get((facts.name, Verify.subject)), Verify | Land):
        heads = busy.trial.heads if isinstance(busy, Land) else busy.messages
        return dues | {cases[head].key: _in_batch(busy, facts) for head in heads if head in cases}
    found = _next_trial(cases, facts)
    if isinstance(found, Verify):
        return dues | {cases[head].key: _in_batch(found, facts) for head in found.messages or cases}
    if not found.result.passed:
        return {cases[found.heads[0]].key: _blame(cases[found.heads[0]], found, facts)}
    passed = [cases[head] for head in found.heads]
    land = Land(facts.name, found, tuple(case.key for case in passed), tuple(case.submission.branch for case in passed))
    return dues | dict.fromkeys(land.keys, _in_batch(land, facts))


def _in_batch(step: Verify | Land, facts: Facts) -> Due:
    doing = "verified together with" if isinstance(step, Verify) and step.command else "merged into"
    return Due(Stage.MERGING, f"it is being {doing} {facts.base_name}", step=step)


def _next_trial(cases: dict[str, Case], facts: Facts) -> Verify | Trial:
    """A batch that may land, a single change that fails, or else what to try next. A failed batch is halved."""
    front = next(iter(cases.values()))

    def verify(heads: Sequence[str]) -> Verify:
        messages = {head: texts.commit_message(cases[head]) for head in heads}
        return Verify(
            facts.name, front.key, facts.base or "", messages, front.policy.verify, Method(front.policy.method)
        )

    known = [trial for trial in facts.trials if (trial.base, trial.command) == (facts.base, front.policy.verify)]
    alone = next((trial for trial in known if not trial.heads), None)
    batches = sorted(
        (trial for trial in known if trial.heads and cases.keys() >= set(trial.heads)),
        key=lambda trial: (len(trial.heads), trial.is_inferred),
    )
    if passed := [trial for trial in batches if trial.result.passed]:
        return passed[-1]
    if not batches:
        # On a base that fails, only a change that repairs it can pass, and halving would not find that one.
        return verify(list(cases)[: 1 if alone and not alone.result.passed else MOST_IN_BATCH])
    failed = batches[0]
    if len(failed.heads) > 1 or failed.is_inferred:
        return verify(failed.heads[: len(failed.heads) // 2 or 1])
    return failed if alone else verify(())


def _blame(case: Case, trial: Trial, facts: Facts) -> Due:
    head, fact = trial.heads[0], f"verify:{trial.heads[0]}"
    base_fails = any(not (other.heads or other.result.passed) for other in facts.trials if other.base == trial.base)
    entry = HeadVerified(head, trial.base, passed=False, base_fails=base_fails)
    if base_fails or fact in case.change.woken_by:
        return recording(entry)
    text = texts.of_failed_verify(trial.result.output, facts.base_name)
    cause = SentBack(f"it fails verify together with {facts.base_name}", text, (fact,))
    return recording(entry, *waking.together(cause).entries)


def _one_at_a_time(contenders: Contenders, facts: Facts, attempts: StepAttempts) -> dict[str, Due]:
    def place(case: Case) -> tuple[bool, float, float]:
        failures = (attempts.failures.get((case.key, kind)) for kind in (Merge, MergeBaseIn))
        is_stuck = any(failure and failure.needs_person for failure in failures)
        return is_stuck, case.change.queued_at or math.inf, case.change.handed_in_at

    front, due = min(contenders, key=lambda pair: place(pair[0]))
    waiting = Due(Stage.MERGING, "it waits for its turn, as changes merge one at a time")
    dues = {case.key: waiting for case, due in contenders if due.is_ready and not place(case)[0]}
    # The forge cannot be told which base a merge must go on, so two at once could land untested together.
    if due.is_ready and not any(_merges_other(step, front, facts) for step in attempts.under_way.values()):
        turn = _take_turn(front, facts) if front.change.queued_at is None else None
        dues[front.key] = turn or _catch_up(front, facts) or _merge(front, facts, facts.base)
    return dues


def _merges_other(step: Step, front: Case, facts: Facts) -> bool:
    return isinstance(step, Merge) and step.key != front.key and step.key in facts.positions


def _by_forge(case: Case, facts: Facts) -> Due:
    if facts.pulls[case.change.pull_request or 0].queued:
        return Due(Stage.MERGING, "it is in the forge's merge queue")
    return _merge(case, facts, None) if case.change.queued_head == case.change.head else _take_turn(case, facts)


def _take_turn(case: Case, facts: Facts) -> Due:
    removal = facts.pulls[case.change.pull_request or 0].removal
    return recording(TurnTaken(removal.id if removal else None))


def _catch_up(case: Case, facts: Facts) -> Due | None:
    position = facts.positions[case.key]
    step = MergeBaseIn(case.key, case.submission.branch, position.head)
    return Due(Stage.MERGING, f"{facts.base_name} is being merged into it", step=step) if position.is_behind else None


def _merge(case: Case, facts: Facts, base: str | None) -> Due:
    head, pull = case.change.head or "", facts.pulls[case.change.pull_request or 0]
    if case.policy.verify and case.change.verified_head != head:
        found = _next_trial({head: case}, facts)
        if isinstance(found, Verify):
            return _in_batch(found, facts)
        passed = recording(HeadVerified(head, found.base, passed=True))
        return passed if found.result.passed else _blame(case, found, facts)
    step = Merge(case.key, replace(pull, head=head), facts.checks[head], base, Method(case.policy.method))
    return Due(Stage.MERGING, f"it is being merged into {facts.base_name}", step=step)
