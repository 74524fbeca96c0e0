"""Who gets a slot, and on which host. Dispatch and the explanations of `status` share this arithmetic."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from symphony.issue import normalized
from symphony.model.routing import Needs
from symphony.scheduler import reasons, routing
from symphony.scheduler.limits import holds
from symphony.scheduler.state import Mode, Now, State


class Placement(NamedTuple):
    """Where a run goes, and the holds that it tries."""

    host: str
    probes: tuple[str, ...]


class Slots:
    """The slots as they are now, to be handed out in thought."""

    def __init__(self, state: State, now: Now) -> None:
        self._state, self._now = state, now
        self._agent = state.config.settings.agent
        self._by_state: Counter[str] = Counter()
        self.by_host: Counter[str] = Counter()
        self._probed: set[str] = set()
        self.free = self._agent.max_concurrent_agents
        self.spare: float = state.shared.spare if state.shared else math.inf  # of those that workflows share
        for key in state.index.running:
            record = state.records[key]
            issue = state.board.issues.get(key)
            self._occupy(issue.state if issue else record.state, Placement(record.run.host, record.run.probes))

    def closed(self) -> str | None:
        """Why nothing at all may start, whatever the number of free slots."""
        state = self._state
        if state.mode is not Mode.SERVING:
            return f"the daemon is {state.mode.value}"
        if state.ledger.paused:
            return "all dispatch is paused. Run `symphonyctl resume`"
        troubles = (text for kind, text in state.troubles.items() if kind.holds_dispatch)
        reason = next(troubles, None) or self._held(None, state.config.router.common_needs)
        return f"all dispatch is held: {reason}" if reason else None

    def take(self, key: str) -> Placement | str:
        """Occupies a slot for the issue, or says which limit it waits for."""
        if self.free <= 0:
            return f"all {self._agent.max_concurrent_agents} slots are taken (agent.max_concurrent_agents)"
        name = self._state.board.issues[key].state
        limit = self._agent.max_concurrent_agents_by_state.get(normalized(name))
        if limit and self._by_state[normalized(name)] >= limit:
            return f"all {limit} slots for {name} are taken (agent.max_concurrent_agents_by_state)"
        needs = routing.for_next_run(self._state, key).routing.needs
        if reason := self._held(None, needs):
            return f"its agent or repository is held: {reason}"
        placement = self._place(key, needs)
        if not isinstance(placement, Placement):
            return placement
        if obstacle := self._shared_obstacle(needs.agent):
            return obstacle
        self._occupy(name, placement)
        self.spare -= 1
        return placement

    def _shared_obstacle(self, agent_kind: str) -> str | None:
        shared, held = self._state.shared, self._state.held_accounts.get(agent_kind)
        if held or not shared or self.spare > 0:
            return held
        if limit := shared.limits.max_concurrent_agents:
            return f"all {limit} slots that your workflows share are taken (max_concurrent_agents in {shared.path})"
        return f"it is being checked against the shared limits in {shared.path}"

    def _occupy(self, state_name: str, placement: Placement) -> None:
        self.free -= 1
        self._by_state[normalized(state_name)] += 1
        self.by_host[placement.host] += 1
        self._probed.update(placement.probes)

    def _place(self, key: str, needs: Needs) -> Placement | str:
        record, hosts = self._state.records.get(key), self._state.config.hosts
        if record and record.host is not None:
            host = record.host
            if obstacle := self._host_obstacle(host, needs) if host in hosts else "is not in worker.ssh_hosts":
                move = reasons.how_to_move(record)
                return f"its workspace is on {host or 'this machine'}, which {obstacle.rstrip('.')}. {move}"
        else:
            usable = [host for host in hosts if not self._host_obstacle(host, needs)]
            if not usable:
                return "no host has room: " + "; ".join(f"{host} {self._host_obstacle(host, needs)}" for host in hosts)
            host = min(usable, key=self.by_host.__getitem__)
        standing = self._state.ledger.holds.items()
        probes = [name for name, hold in standing if hold.host in (None, host) and hold.binds(needs)]
        return Placement(host, tuple(probes))

    def _host_obstacle(self, host: str, needs: Needs) -> str | None:
        if reason := self._held(host, needs):
            return f"is down: {reason}"
        limit = self._state.config.settings.worker.max_concurrent_agents_per_host
        if host and limit and self.by_host[host] >= limit:
            return "is full (worker.max_concurrent_agents_per_host)"
        return None

    def _held(self, host: str | None, needs: Collection[str]) -> str | None:
        """A hold that is due lets one run through, to try it."""
        for name, hold in self._state.ledger.holds.items():
            if hold.host == host and hold.binds(needs) and (name in self._probed or not holds.is_due(hold, self._now)):
                return str(hold.reason)
        return None


def demand(state: State, now: Now) -> int:
    """How many runs would start if the shared slots allowed. While the tracker is away none would."""
    if not state.index.ready or state.reloading or now.mono < state.board.read_after:
        return 0
    slots, count = Slots(state, now), 0
    slots.spare = math.inf
    for key in state.index.queue():
        if slots.closed() or slots.free <= 0:
            break
        count += isinstance(slots.take(key), Placement)
    return count
