"""Keeps this workflow within the shared limits: claims slots, adds up the day's spending, and passes on holds."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Sequence

from msgspec.structs import replace

from symphony.agents.accounts import account_of
from symphony.daemon.sharing.limits_file import LimitsFile
from symphony.daemon.store import clock
from symphony.errors import StorageError
from symphony.journal import fifo
from symphony.journal.meter import Balance, reached_together
from symphony.journal.pool import AccountHold, Member, Pool
from symphony.loop import Loop
from symphony.model import caps, usage
from symphony.model.enums import JobKind
from symphony.model.holds import ACCOUNT_LIMITS
from symphony.scheduler import holds, slots
from symphony.scheduler.state import Now, State
from symphony.scheduler.state.conditions import Trouble, TroubleChecked
from symphony.scheduler.state.shared import Shared, SharedChecked
from symphony.times import clock_time
from symphony.workflow import routes
from symphony.workflow.limits import SharedLimits, limits_path, pool_folder

LOOK_S = 1.0
# When the file is new, the other daemons need this long to notice it and to tell of the runs that they have.
JOIN_S = 1.5


class Membership:
    """This workflow's part in the pool. It reads and writes small local files, and waits for nobody."""

    def __init__(self, state: State, loop: Loop, state_path: str, workflow: str) -> None:
        self._state, self._loop = state, loop
        self._file, self._pool = LimitsFile(limits_path()), Pool(pool_folder(), state_path)
        self._member = Member(self._pool.state, workflow)
        self._doorbell: int | None = None
        self._due = self._claims_from = 0.0
        self._revision = -1
        self._file.check(time.monotonic())
        if self._file.problem:
            with contextlib.suppress(OSError, TypeError):
                if (last := self._pool.own()) and last.limits:
                    self._file.limits = SharedLimits(**last.limits)  # type: ignore[arg-type]

    def follow_file(self, now: float) -> None:
        """Comes before decisions, so that none is made without the limits."""
        file, state, existed = self._file, self._state, self._file.exists
        file.check(now)
        if not file.exists:
            if existed:
                self._leave()
            return
        if not existed:
            self._claims_from = now + JOIN_S
        limits = file.limits or SharedLimits()
        if not state.shared or state.shared.limits != limits:
            state.apply(SharedChecked(Shared(file.path, limits)))
        stale = file.limits and file.problem and f"{file.problem} The last good limits stay in force."
        state.apply(TroubleChecked(Trouble.STALE_LIMITS, stale or None))

    def tick(self) -> float:
        """Comes after decisions. Returns when the next step is due."""
        state, now = self._state, clock()
        if not state.shared:
            return math.inf
        if now.mono < self._due and self._revision == state.index.revision:
            return self._due
        revision, problem = state.index.revision, None
        try:
            if self._file.limits:
                self._take_part(state.shared, now)
            else:
                problem = f"{self._file.problem} Nothing starts until the shared limits can be read."
        except (OSError, StorageError) as error:
            problem = f"The shared limits need {pool_folder()}, which cannot be used: {error}"
        if problem:
            state.apply(SharedChecked(replace(state.shared, spare=0)))
        state.apply(TroubleChecked(Trouble.SHARED_LIMITS, problem))
        self._due, self._revision = now.mono + LOOK_S, state.index.revision
        return self._due if revision == self._revision else 0

    def admit(self, key: str) -> bool:
        """Names the run that takes a spare slot, so that it keeps it if the daemon dies. If not, it must not start."""
        if self._state.shared:
            keys = tuple(sorted({*self._member.keys, key}))
            member = replace(self._member, keys=keys, spare=self._member.slots - len(keys))
            try:
                self._pool.publish(member)
            except StorageError:
                return False
            self._member = member
        return True

    def _take_part(self, shared: Shared, now: Now) -> None:
        state, pool = self._state, self._pool
        if self._doorbell is None or not pool.has_joined():
            if self._close_doorbell():
                self._claims_from = now.mono + JOIN_S
            self._doorbell = pool.join()
            self._loop.on_readable(self._doorbell, self._on_ring)
        others = pool.others(now.wall)
        state.apply(TroubleChecked(Trouble.SHARED_CAP, self._reached_cap(shared, others, now)))
        state.apply(SharedChecked(shared := replace(shared, held=self._held_kinds(others, now))))
        runs = (key for key, kind in state.jobs.live.items() if kind is JobKind.RUN)
        member = replace(
            self._member,
            keys=tuple(sorted(state.index.running.union(runs))),
            spare=shared.spare,
            holds=self._own_holds(),
            limits=dataclasses.asdict(shared.limits),
        )
        demand = slots.demand(state, now) if now.mono >= self._claims_from else 0
        self._member = pool.claim(member, shared.limits.max_concurrent_agents, demand, now.wall)
        state.apply(SharedChecked(replace(shared, spare=self._member.spare)))

    def _reached_cap(self, shared: Shared, others: Sequence[Member], now: Now) -> str | None:
        own = balance(self._state, now)
        for unit in reached_together(own, (member.state for member in others)):
            cap = f"{unit.setting('day')} ({unit.worded(own.shared_caps[unit])}) in {shared.path}"
            return f"Your workflows together have reached {cap}. Work goes on at midnight UTC, or once you raise it."
        return None

    def _own_holds(self) -> tuple[AccountHold, ...]:
        settings, found = self._state.config.settings, []
        for hold in self._state.ledger.holds.values():
            if hold.kind in ACCOUNT_LIMITS:
                kind = hold.only or settings.agent.kind
                users = (each for each in routes.variants(settings) if each.agent.kind == kind)
                account = account_of(next(users, routes.with_agent(settings, kind)))
                found.append(AccountHold(account, hold.reason, hold.until))
        return tuple(found)

    def _held_kinds(self, others: Sequence[Member], now: Now) -> dict[str, str]:
        return {
            settings.agent.kind: (
                f"{member.workflow} uses the same account, and holds it until {clock_time(hold.until)}: {hold.reason}"
            )
            for member in others
            for hold in member.holds
            if 0 < hold.until - now.wall <= holds.LONGEST_WAIT_S  # the clock may have gone back
            for settings in routes.variants(self._state.config.settings)
            if hold.account == account_of(settings)
        }

    def _on_ring(self) -> None:
        assert self._doorbell is not None
        fifo.drain(self._doorbell)
        self._due = 0

    def _close_doorbell(self) -> bool:
        doorbell, self._doorbell = self._doorbell, None
        if doorbell is not None:
            self._loop.forget(doorbell)
            os.close(doorbell)
        return doorbell is not None

    def _leave(self) -> None:
        self._member = Member(self._pool.state, self._member.workflow)
        if self._close_doorbell():
            with contextlib.suppress(StorageError):
                self._pool.publish(self._member)
        self._state.apply(SharedChecked(None))
        for trouble in (Trouble.SHARED_CAP, Trouble.SHARED_LIMITS, Trouble.STALE_LIMITS):
            self._state.apply(TroubleChecked(trouble, None))


def balance(state: State, now: Now) -> Balance:
    """Today's spending and caps, as the journals and the settings have them."""
    day = usage.day_of(now.wall)
    own = state.journals.spent_on(day), caps.caps_of(state.config.settings.agent, "day"), state.ledger.forgiven_on(day)
    return Balance(day, *own, caps.caps_of(state.shared.limits, "day") if state.shared else {}, pool_folder())
