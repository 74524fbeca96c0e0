"""All that the daemon's own journal says: holds, the pause, what was announced, and the cost of ended issues."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from symphony.errors import JournalError
from symphony.journal.reader import Entry, entry
from symphony.model.usage import Counts, Usage, add_hours, merge

DAY_CAP = "day_tokens"
# One `resume` lifts one of these: the one that it names, or else the first that stands.
RESUMABLE = PAUSE, HOLDS, CAP = "pause", "holds", "cap"


@dataclass(slots=True)
class Ledger:
    segment: int = 0
    paused: bool = False
    holds: dict[str, Entry] = field(default_factory=dict)
    forgiven: dict[str, int] = field(default_factory=dict)  # tokens that a day's cap no longer counts
    announced: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=dict)
    hours: Counts = field(default_factory=dict)
    # The last booking of each issue. With it, a crash before the journal confirms cannot double the cost.
    receipts: dict[str, int] = field(default_factory=dict)
    rate_limits: Entry | None = None

    def fold(self, entries: Iterable[Entry], source: str = "The daemon's journal") -> Ledger:
        for item in entries:
            try:
                self._apply(item)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise JournalError(
                    f"{source} has a {item['type'][:40]!r} entry at {item['at']} that makes no sense ({error!r}). "
                    "Repair or delete its line, then start again."
                ) from error
        return self

    def checkpoint(self, at: float, live_keys: Collection[str]) -> Entry:
        """The first entry of the next segment."""
        values = {name: getattr(self, name) for name in self.__slots__}
        values["receipts"] = {key: number for key, number in self.receipts.items() if key in live_keys}
        return entry("checkpoint", at, **values | {"segment": self.segment + 1})

    def _apply(self, item: Entry) -> None:
        match item["type"]:
            case "checkpoint":
                for name in self.__slots__:
                    setattr(self, name, item[name])
            case "opened":
                pass
            case "paused":
                self.paused = True
            case "resumed":
                self._resume([item["only"]] if "only" in item else RESUMABLE)
            case "held":
                self.holds[item["id"]] = item
            case "lifted":
                self.holds.pop(item["id"], None)
            case "announced":
                self.announced = [*(name for name in self.announced if name not in item["settled"]), *item["new"]]
            case "booked":
                merge(self.usage, item["usage"])
                add_hours(self.hours, item["hours"])
                self.receipts[item["key"]] = item["number"]
                self.rate_limits = newest([self.rate_limits, item["rate_limits"]])
            case _:
                raise ValueError("unknown type")

    def standing(self) -> list[str]:
        """Which of RESUMABLE stop dispatch now."""
        stands = self.paused, self.holds.keys() - {DAY_CAP}, DAY_CAP in self.holds
        return [name for name, is_standing in zip(RESUMABLE, stands, strict=True) if is_standing]

    def _resume(self, lifted: Collection[str]) -> None:
        self.paused &= PAUSE not in lifted
        if CAP in lifted and (cap := self.holds.pop(DAY_CAP, None)):
            self.forgiven = {cap["day"]: cap["spent"]}
        if HOLDS in lifted:
            self.holds = {name: hold for name, hold in self.holds.items() if name == DAY_CAP}


def newest(entries: Iterable[Entry | None]) -> Entry | None:
    return max(filter(None, entries), key=lambda item: item["at"], default=None)
