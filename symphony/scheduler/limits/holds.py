"""Holds stop dispatch, everywhere or on one host, for a cause that is no issue's fault. Each lifts by itself."""

from __future__ import annotations

from symphony.model.entries.ledger import Held, Lifted
from symphony.model.enums import Outcome
from symphony.model.holds import ACCOUNT_LIMITS, REFUSALS, is_about_agent_settings, need_at_fault
from symphony.model.ledger import DAY_CAPS
from symphony.model.record import Record, Run
from symphony.scheduler import routing
from symphony.scheduler.limits import retries
from symphony.scheduler.plan import Plan
from symphony.scheduler.state import Now, State
from symphony.scheduler.state.conditions import HoldsReviewed

# An agent may not say when a limit resets, and buying credits ends it before the time that it names.
USAGE_LIMIT_WAIT_S = 300
LONGEST_WAIT_S = 3600


def place(state: State, record: Record, now: Now, plan: Plan) -> None:
    """Holds what the run found unable to serve."""
    run = record.run
    assert run.hold
    kind = run.hold.kind
    host = None if kind in ACCOUNT_LIMITS or not run.host else run.host
    only = need_at_fault(kind, record.routing.needs) if record.routing else None
    name = f"{kind} of {only}" if only and state.config.settings.routes else kind
    name = f"{name}@{host}" if host else name
    standing = state.ledger.holds.get(name)
    named_s = (run.hold.until or 0) - now.wall
    if standing and standing.only == only and name not in run.probes and named_s <= 0:
        return
    count = standing.count + 1 if standing else 1
    if kind in ACCOUNT_LIMITS:
        wait_s = min(named_s if named_s > 0 else USAGE_LIMIT_WAIT_S, LONGEST_WAIT_S)
    else:
        wait_s = max(retries.delay_s(count, state), 1)
    plan.record_ledger(
        Held(id=name, kind=kind, host=host, reason=run.error or "", until=now.wall + wait_s, count=count, only=only)
    )


def is_own_fault(state: State, record: Record) -> bool:
    """A firewall's refusal of one issue's text looks like a refusal of all, until another issue gets through."""
    holds = [run.hold and run.hold.kind for run in (*record.earlier_runs[-1:], record.run)]
    is_refused_again = any(holds == [kind, kind] for kind in REFUSALS)
    last_try = record.earlier_runs[-1].started_at if is_refused_again else 0
    is_held = any(not record.routing or hold.binds(record.routing.needs) for hold in state.ledger.holds.values())
    return is_refused_again and state.journals.answered_at > last_try and not is_held


def lift_if_proved(state: State, run: Run, plan: Plan) -> None:
    if run.progressed and run.outcome != Outcome.HELD:
        for name in run.probes:
            if name in state.ledger.holds and state.ledger.holds[name].at <= run.started_at:
                plan.record_ledger(Lifted(id=name))


def is_due(hold: Held, now: Now) -> bool:
    """Whether to try again. After the clock has gone back, trying early is better than waiting for days."""
    return hold.kind not in DAY_CAPS and not hold.at - 1 <= now.wall < hold.until


def review(state: State, now: Now, plan: Plan) -> None:
    board, jobs = state.board, state.jobs
    idle = board.polled and not (state.index.ready or board.unread or jobs.live or jobs.unswept_since)
    if state.agent_settings_changed:
        plan.events.append(HoldsReviewed())
    for name, hold in state.ledger.holds.items():
        is_outdated = state.agent_settings_changed and is_about_agent_settings(hold.kind)
        has_lapsed = is_due(hold, now) and (idle or _binds_nobody(state, hold))
        if is_outdated or hold.host not in (None, *state.config.hosts) or has_lapsed:
            plan.record_ledger(Lifted(id=name))


def _binds_nobody(state: State, hold: Held) -> bool:
    """Then no run would ever try it, however busy the other agents are."""
    if hold.binds(state.config.router.common_needs) or not state.board.polled or state.board.unread:
        return False
    busy = (state.records[key].routing for key in (*state.jobs.live, *state.jobs.unswept_since) if key in state.records)
    ready = (routing.for_next_run(state, key).routing for key in state.index.ready)
    return not any(each and hold.binds(each.needs) for group in (busy, ready) for each in group)
