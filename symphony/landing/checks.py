"""What a forge's checks say of one head."""

from __future__ import annotations

from dataclasses import dataclass

from symphony.landing.facts import Case, Facts
from symphony.model.change import Check, CheckState, Protection
from symphony.workflow.settings import RepositorySettings

RERUN_SHOWS_S = 120  # a check that runs again may show its old failure for this long
APPEAR_S = 600  # checks that nothing names are looked for at every poll for this long after a push
BASE_RESULT_S = 600  # a failure waits this long for the same check on the base, whose fault it may be
PATIENCE_S = 3600  # for checks that hold up other changes, have never reported or stay pending


@dataclass(frozen=True)
class Results:
    """The checks of a head, by what follows from each. No report is not a pass."""

    failed: tuple[Check, ...] = ()
    pending: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    may_appear: bool = False


def required(policy: RepositorySettings, protection: Protection | None) -> tuple[str, ...] | None:
    """None if nothing names the checks. An empty list says that there is no CI."""
    if policy.checks is not None:
        return policy.checks
    return (protection and protection.checks) or None


def results(case: Case, facts: Facts, now: float) -> Results:
    change, named = case.change, required(case.policy, facts.protection)
    checks = facts.checks.get(change.head or "", ())
    repeated = {name for name, at in facts.rerun_at.items() if now < at + RERUN_SHOWS_S}
    failed = tuple(check for check in checks if check.state is CheckState.FAILED and check.id not in repeated)
    pending = (check.name for check in checks if check.state is not CheckState.PASSED and check not in failed)
    wanted = change.checks_expected if named is None else named
    missing = (name for name in wanted if not any(check.is_named(name) for check in checks))
    may_appear = named is None and not checks and now < change.head_at + APPEAR_S
    return Results(failed, tuple(dict.fromkeys(pending)), tuple(missing), may_appear)


def state_on_base(name: str, facts: Facts) -> CheckState | None:
    states = {check.state for check in facts.checks.get(facts.base or "", ()) if check.name == name}
    return next(
        (state for state in (CheckState.FAILED, CheckState.PENDING, CheckState.PASSED) if state in states), None
    )
