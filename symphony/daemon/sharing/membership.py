"""Keeps this workflow within the shared limits: claims slots, adds up the day's spending, and passes on holds."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Sequence

from msgspec.structs import replace

from symphony.daemon.sharing import account_holds
from symphony.daemon.sharing.limits_file import LimitsFile
from symphony.daemon.store import clock
from symphony.errors import StorageError
from symphony.journal import fifo
from symphony.journal.meter import Balance, reached_together
from symphony.journal.pool import Member, Pool
from symphony.loop import Loop
from symphony.model import caps, usage
from symphony.model.enums import JobKind
from symphony.scheduler.limits import slots
from symphony.scheduler.state import Now, State
from symphony.scheduler.state.conditions import Trouble, TroubleChecked
from symphony.scheduler.state.shared import AccountsChecked, Shared, SharedChecked
from symphony.workflow.limits import SharedLimits, limits_path, pool_folder

LOOK_S = 1.0
# When the file is new, the other daemons need this long to notice it and to tell of the runs that they have.
JOIN_S = 1.5


class Membership:
    """This workflow's part in the pool. It reads and writes small local files, and waits for nobody.

    Without limits.yaml it claims no slots and shares only its holds, and a pool that cannot be used stops nothing.
    """

    def __init__(self, state: State, loop: Loop, state_path: str, workflow: str) -> None:
        self._state, self._loop = state, loop
        self._file, self._pool = LimitsFile(limits_path()), Pool(pool_folder(), state_path)
        self._member = Member(self._pool.state, workflow)
        self._doorbell: int | None = None
        self._holders: list[Member] | None = None  # those that have met a usage limit. None: not yet read
        self._due = self._look_at = self._claims_from = 0.0
        self._revision = -1
        self._file.check(time.monotonic())
        if self._file.problem:
            with contextlib.suppress(OSError, TypeError):
                if (last := self._pool.own()) and last.limits:
                    self._file.limits = SharedLimits(**last.limits)  # type: ignore[arg-type]

    def follow(self, now: float) -> None:
        """Comes before decisions, so that none is made without the limits or the others' holds."""
        self._follow_file(now)
        if now >= self._look_at:
            self._look_at = now + LOOK_S / 2
            with contextlib.suppress(OSError, StorageError):  # a workflow then meets a usage limit for itself
                self._join(now)
                # A new hold rings, so while there is none there is nothing to read.
                if self._holders != []:
                    self._holders = account_holds.with_standing_holds(self._pool.others(time.time()), time.time())
        if self._holders or self._state.held_accounts:
            self._state.apply(AccountsChecked(account_holds.held_kinds(self._state, self._holders or ())))

    def _follow_file(self, now: float) -> None:
        file, state, existed = self._file, self._state, self._file.exists
        file.check(now)
        if not file.exists:
            if existed:
                self._lift_limits()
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
            if self._doorbell is not None:
                with contextlib.suppress(StorageError):
                    self._pool.publish(replace(self._member, holds=account_holds.own_holds(state)))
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

    def _join(self, now: float) -> None:
        if self._doorbell is None or not self._pool.has_joined():
            if self._close_doorbell():
                self._claims_from = now + JOIN_S
            self._doorbell, self._holders = self._pool.join(), None
            self._loop.on_readable(self._doorbell, self._on_ring)

    def _take_part(self, shared: Shared, now: Now) -> None:
        state, pool = self._state, self._pool
        self._join(now.mono)
        others = pool.others(now.wall)
        state.apply(TroubleChecked(Trouble.SHARED_CAP, self._reached_cap(shared, others, now)))
        runs = (key for key, kind in state.jobs.live.items() if kind is JobKind.RUN)
        member = replace(
            self._member,
            keys=tuple(sorted(state.index.running.union(runs))),
            spare=shared.spare,
            holds=account_holds.own_holds(state),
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

    def _on_ring(self) -> None:
        assert self._doorbell is not None
        fifo.drain(self._doorbell)
        self._due = self._look_at = 0
        self._holders = self._holders or None

    def _close_doorbell(self) -> bool:
        doorbell, self._doorbell = self._doorbell, None
        if doorbell is not None:
            self._loop.forget(doorbell)
            os.close(doorbell)
        return doorbell is not None

    def _lift_limits(self) -> None:
        self._member = Member(self._pool.state, self._member.workflow)
        self._state.apply(SharedChecked(None))
        for trouble in (Trouble.SHARED_CAP, Trouble.SHARED_LIMITS, Trouble.STALE_LIMITS):
            self._state.apply(TroubleChecked(trouble, None))


def balance(state: State, now: Now) -> Balance:
    """Today's spending and caps, as the journals and the settings have them."""
    day = usage.day_of(now.wall)
    own = state.journals.spent_on(day), caps.caps_of(state.config.settings.agent, "day"), state.ledger.forgiven_on(day)
    return Balance(day, *own, caps.caps_of(state.shared.limits, "day") if state.shared else {}, pool_folder())
