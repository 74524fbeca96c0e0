"""The caps on what an issue and a day may spend, in tokens, dollars, runs and idle turns."""

from __future__ import annotations

from symphony.model import caps, usage
from symphony.model.caps import Amounts, Unit
from symphony.model.entries.ledger import Held, Lifted
from symphony.model.entries.turns import CapsSet
from symphony.model.enums import WaitKind
from symphony.model.ledger import DAY_CAPS
from symphony.model.record import Record
from symphony.scheduler.plan import Plan
from symphony.scheduler.state import Now, State, Trouble
from symphony.workflow.settings import AgentSettings, Settings


def reached_limit(record: Record, agent: AgentSettings) -> WaitKind | None:
    if units := record.reached_caps(caps.caps_of(agent, "issue")):
        return WaitKind(units[0].value)
    if 0 < agent.max_idle_turns <= record.idle_turns:
        return WaitKind.IDLE
    # An extension has its budget instead.
    return WaitKind.RUNS if 0 < agent.max_runs <= record.runs_counted and not record.standing else None


def pass_on_caps(settings: Settings, key: str, record: Record, plan: Plan) -> bool:
    wanted = caps.caps_of(settings.agent, "issue")
    if record.caps != wanted:
        plan.record(key, CapsSet(wanted.get(Unit.TOKENS, 0), wanted.get(Unit.USD, 0)))
    return record.caps != wanted


def reached_day_cap(state: State) -> str | None:
    shared = "shared cap" if Trouble.SHARED_CAP in state.troubles else None
    return next((unit.cap_name for unit in state.ledger.reached_caps()), shared)


def ceilings_today(state: State, now: Now) -> Amounts:
    """The day's caps, with what `resume` has granted."""
    forgiven = state.ledger.forgiven_on(usage.day_of(now.wall))
    return caps.ceilings(caps.caps_of(state.config.settings.agent, "day"), forgiven)


def review_day_caps(state: State, now: Now, plan: Plan) -> None:
    day = usage.day_of(now.wall)
    spent = state.journals.spent_on(day)
    reached = caps.reached(ceilings_today(state, now), spent)
    for name, unit in DAY_CAPS.items():
        standing = state.ledger.holds.get(name)
        if unit not in reached:
            if standing:
                plan.record_ledger(Lifted(id=name))
        elif not standing or (standing.day, standing.spent) != (day, spent[unit]):
            cap = unit.worded(caps.caps_of(state.config.settings.agent, "day")[unit])
            reason = (
                f"Today's {unit.noun} have reached agent.{unit.setting('day')} ({cap}). "
                "Work goes on at midnight UTC, or after `symphonyctl resume`, which grants as much again."
            )
            midnight = (now.wall // usage.DAY_S + 1) * usage.DAY_S
            plan.record_ledger(
                Held(id=name, kind=name, host=None, reason=reason, until=midnight, day=day, spent=spent[unit])
            )
