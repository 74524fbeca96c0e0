"""A task's journal entries, folded: its sources, the agent's requests, its runs and its meter.

| Entry | Says |
|---|---|
| `task_source` | a note or an event was consumed |
| `task_authorizer` | whose task it is, from the first proved authorization on |
| `task_request` | the agent asks a question, publishes for review, or hands off |
| `task_run` | a run starts, and a native thread may be live from here on |
| `task_ending` | how the run's work ended, for whoever confirms its stop |
| `task_stop` | the run's native stop is confirmed, with its failure if it had one |
| `task_unconfirmed` | the stop could not be confirmed |
| `task_meter` | the time used so far, and whether more is being charged |
| `task_clock` | the wall clock went backwards |
| `task_state` | what the last poll made of it all, for `status` |
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from symphony.tasks.restrictions import Restriction
from symphony.tasks.sources import Source
from symphony.tasks.wire import Json


@dataclass(frozen=True)
class Meter:
    """Each reading is a total, so no interval can be settled twice."""

    used_ms: int = 0
    charging: bool = False
    limit_ms: int = 0
    at: float = 0

    def read(self, now: float) -> int:
        """Nothing runs past the limit, so an outage cannot eat into time that is granted afterwards."""
        running_ms = max(0, round((now - self.at) * 1000)) if self.charging else 0
        return max(self.used_ms, min(self.used_ms + running_ms, self.limit_ms))


@dataclass
class History:
    sources: list[Source] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)  # of each source in the journal
    requests: dict[str, Json] = field(default_factory=dict)
    alarms: list[tuple[float, Restriction]] = field(default_factory=list)  # what the engine raised itself, and when
    authorizer: str | None = None
    run: Json | None = None  # the latest
    stop: Json | None = None  # of that run
    ending: Json | None = None
    unconfirmed: str | None = None
    failures: int = 0
    default_budget_ms: int | None = None
    meter: Meter = Meter()
    unmetered_stop_at: float | None = None  # a worker stops also while no daemon is there to read the meter
    length: int = 0

    @classmethod
    def of(cls, entries: Iterable[Mapping[str, Any]]) -> History:
        history = cls()
        for entry in entries:
            history.add(entry)
        return history

    @property
    def live(self) -> bool:
        return self.run is not None and self.stop is None

    def add(self, entry: Mapping[str, Any]) -> None:
        self.length += 1
        match entry["type"]:
            case "task_source":
                self.sources.append(Source(**entry["source"]))
                self.positions.append(self.length)
            case "task_authorizer":
                self.authorizer = self.authorizer or entry["user"]
            case "task_request":
                self.requests[entry["key"]] = dict(entry)
            case "task_run":
                self.run, self.stop, self.ending, self.unconfirmed = dict(entry), None, None, None
                self.default_budget_ms = self.default_budget_ms or entry["default_budget_ms"]
            case "task_ending" if self._ends_this_run(entry):
                self.ending = {name: entry[name] for name in ("failure", "finished")}
            case "task_stop" if self._ends_this_run(entry):
                self.stop, self.unconfirmed, self.unmetered_stop_at = dict(entry), None, entry["at"]
                self.failures += bool(entry.get("failure"))
                if entry.get("failure") and self.failures > 1:
                    self._raise("incident", f"failure {self.failures} of this task: {entry['failure']}", entry)
            case "task_unconfirmed" if self._ends_this_run(entry):
                self.unconfirmed = entry["error"]
            case "task_meter":
                self.meter = Meter(entry["used_ms"], entry["charging"], entry["limit_ms"], entry["at"])
                self.unmetered_stop_at = None
            case "task_clock":
                self._raise("clock", "the wall clock went backwards, so the time used cannot be told", entry)

    def _ends_this_run(self, entry: Mapping[str, Any]) -> bool:
        """Late news of another run finalizes nothing."""
        return self.run is not None and self.stop is None and entry["run"] == self.run["run"]

    def _raise(self, kind: str, reason: str, entry: Mapping[str, Any]) -> None:
        self.alarms.append((entry["at"], Restriction(kind, kind, reason, str(entry["at"]), position=self.length)))
