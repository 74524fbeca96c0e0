"""A usage limit belongs to an account, so it holds every workflow that uses that account."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from symphony.agents.accounts import account_of
from symphony.journal.pool import AccountHold, Member
from symphony.model.holds import ACCOUNT_LIMITS
from symphony.scheduler.limits.holds import LONGEST_WAIT_S
from symphony.scheduler.state import State
from symphony.times import clock_time
from symphony.workflow import routes


def own_holds(state: State) -> tuple[AccountHold, ...]:
    """What this workflow has met, for the others."""
    settings, found = state.config.settings, []
    for hold in state.ledger.holds.values():
        if hold.kind in ACCOUNT_LIMITS:
            kind = hold.only or settings.agent.kind
            users = (each for each in routes.variants(settings) if each.agent.kind == kind)
            account = account_of(next(users, routes.with_agent(settings, kind)))
            found.append(AccountHold(account, hold.reason, hold.at, hold.until))
    return tuple(found)


def with_standing_holds(members: Iterable[Member], now: float) -> list[Member]:
    """A hold that seems to last longer than any can is over, since the clock has gone back."""
    pruned = (
        replace(member, holds=tuple(hold for hold in member.holds if 0 < hold.until - now <= LONGEST_WAIT_S))
        for member in members
    )
    return [member for member in pruned if member.holds]


def held_kinds(state: State, holders: Iterable[Member]) -> dict[str, str]:
    """Why each kind of this workflow's agents must wait. `resume` sets aside the holds from before it."""
    return {
        settings.agent.kind: (
            f"{member.workflow} uses the same account, and holds it until {clock_time(hold.until)}: "
            f"{hold.reason.rstrip('.')}. `symphonyctl resume` tries it all the same"
        )
        for member in holders
        for hold in member.holds
        if hold.at > state.ledger.holds_lifted_at
        for settings in routes.variants(state.config.settings)
        if hold.account == account_of(settings)
    }
