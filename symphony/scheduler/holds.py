"""Holds stop dispatch, everywhere or on one host, for a cause that is no issue's fault. Each lifts by itself."""

from __future__ import annotations

from symphony.model import usage
from symphony.model.entries.ledger import Held, Lifted
from symphony.model.holds import ACCOUNT_LIMITS, REFUSALS, is_about_agent_settings
from symphony.model.ledger import DAY_CAP
from symphony.model.record import Record, Run
from symphony.model.words import Outcome
from symphony.scheduler.backoff import backoff_s
from symphony.scheduler.plan import Plan
from symphony.scheduler.state import Now, State
from symphony.scheduler.state.conditions import HoldsReviewed

# An agent may not say when a limit resets, and buying credits ends it before the time that it names.
USAGE_LIMIT_WAIT_S = 300
LONGEST_WAIT_S = 3600


def retry_delay_s(attempt: int, state: State, first_s: float = 10) -> float:
    return backoff_s(attempt, first_s, state.config.settings.agent.max_retry_backoff_ms / 1000)


def place(state: State, run: Run, now: Now, plan: Plan) -> None:
    """Holds what the run found unable to serve."""
    assert run.hold
    kind = run.hold.kind
    host = None if kind in ACCOUNT_LIMITS or not run.host else run.host
    name = f"{kind}@{host}" if host else kind
    standing = state.ledger.holds.get(name)
    named_s = (run.hold.until or 0) - now.wall
    if standing and name not in run.probes and named_s <= 0:
        return
    count = standing.count + 1 if standing else 1
    if kind in ACCOUNT_LIMITS:
        wait_s = min(named_s if named_s > 0 else USAGE_LIMIT_WAIT_S, LONGEST_WAIT_S)
    else:
        wait_s = max(retry_delay_s(count, state), 1)
    plan.record_ledger(
        Held(id=name, kind=kind, host=host, reason=run.error or "", until=now.wall + wait_s, count=count)
    )


def is_own_fault(state: State, record: Record) -> bool:
    """A firewall's refusal of one issue's text looks like a refusal of all, until another issue gets through."""
    holds = [run.hold and run.hold.kind for run in (*record.earlier_runs[-1:], record.run)]
    is_refused_again = any(holds == [kind, kind] for kind in REFUSALS)
    last_try = record.earlier_runs[-1].started_at if is_refused_again else 0
    return is_refused_again and state.journals.answered_at > last_try and not state.ledger.holds


def lift_if_proved(state: State, run: Run, plan: Plan) -> None:
    if run.progressed and run.outcome != Outcome.HELD:
        for name in run.probes:
            if name in state.ledger.holds and state.ledger.holds[name].at <= run.started_at:
                plan.record_ledger(Lifted(id=name))


def is_due(hold: Held, now: Now) -> bool:
    """Whether to try again. After the clock has gone back, trying early is better than waiting for days."""
    return hold.kind != DAY_CAP and not hold.at - 1 <= now.wall < hold.until


def review(state: State, now: Now, plan: Plan) -> None:
    _review_day_cap(state, now, plan)
    board, jobs = state.board, state.jobs
    idle = board.polled and not (state.index.ready or board.unread or jobs.live or jobs.unswept_since)
    if state.agent_settings_changed:
        plan.events.append(HoldsReviewed())
    for name, hold in state.ledger.holds.items():
        is_outdated = state.agent_settings_changed and is_about_agent_settings(hold.kind)
        if is_outdated or hold.host not in (None, *state.config.hosts) or (idle and is_due(hold, now)):
            plan.record_ledger(Lifted(id=name))


def ceiling_today(state: State, now: Now) -> int:
    """The day's cap, with what `resume` has granted. 0 with no cap."""
    cap = state.config.settings.agent.max_tokens_per_day
    return cap and cap + state.ledger.forgiven.get(usage.day_of(now.wall), 0)


def tokens_left_today(state: State, now: Now) -> int | None:
    ceiling = ceiling_today(state, now)
    return ceiling - state.journals.spent_on(usage.day_of(now.wall)) if ceiling else None


def _review_day_cap(state: State, now: Now, plan: Plan) -> None:
    left, day = tokens_left_today(state, now), usage.day_of(now.wall)
    standing, spent = state.ledger.holds.get(DAY_CAP), state.journals.spent_on(day)
    if left is None or left > 0:
        if standing:
            plan.record_ledger(Lifted(id=DAY_CAP))
    elif not standing or (standing.day, standing.spent) != (day, spent):
        cap = state.config.settings.agent.max_tokens_per_day
        reason = (
            f"Today's tokens have reached agent.max_tokens_per_day ({cap:,}). "
            "Work goes on at midnight UTC, or after `symphonyctl resume`, which grants as much again."
        )
        midnight = (now.wall // usage.DAY_S + 1) * usage.DAY_S
        plan.record_ledger(
            Held(id=DAY_CAP, kind=DAY_CAP, host=None, reason=reason, until=midnight, day=day, spent=spent)
        )
