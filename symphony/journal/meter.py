"""What a workflow has spent today, shared between workers, so that the day's caps hold while daemons are dead.

The daemon replaces the file with one line, the balance that the journals give. Each worker adds a line for what it
spends. Nothing is synced or locked: the journals are the truth, and the next balance mends any line that was lost.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable

import msgspec

from symphony.journal import durable
from symphony.journal.pool import Pool
from symphony.model.caps import Amounts, Unit, ceilings, reached, total


class Balance(msgspec.Struct, frozen=True):
    """One day's spending, and its caps."""

    day: str = ""
    spent: Amounts = {}
    caps: Amounts = {}
    forgiven: Amounts = {}
    shared_caps: Amounts = {}  # on the sum over all the workflows
    pool: str = ""  # that are in this folder


class Meter:
    """The day's count, which workers share through a file."""

    def __init__(self, state_path: str) -> None:
        self._state_path, self._path = state_path, f"{state_path}/meter.jsonl"
        self._unshared: Amounts = {}  # what a full disk has kept out of the file

    def set(self, balance: Balance) -> None:
        durable.replace_file(self._path, json.dumps(msgspec.to_builtins(balance)).encode(), durable=False)

    def charge(self, day: str, spent: Amounts) -> None:
        self._unshared = total(self._unshared, spent)
        with contextlib.suppress(OSError), open(os.open(self._path, os.O_WRONLY | os.O_APPEND), "wb") as file:
            file.write(b"\n" + msgspec.json.encode([day, self._unshared]))
            file.flush()
            self._unshared = {}

    def read(self, day: str) -> Balance:
        """With all charges added. With no file, nothing is spent and nothing is capped."""
        try:
            with open(self._path, "rb") as file:
                balance, lines = msgspec.convert(json.loads(file.readline()), Balance), file.readlines()
        except (OSError, ValueError):
            return Balance(day)
        parts = [self._unshared, balance.spent if balance.day == day else {}]
        for line in lines:
            with contextlib.suppress(msgspec.DecodeError):  # a full disk cut it short
                charged_on, spent = msgspec.json.decode(line, type=tuple[str, Amounts])
                parts += [spent] if charged_on == day else []
        forgiven = balance.forgiven if balance.day == day else {}
        return msgspec.structs.replace(balance, day=day, spent=total(*parts), forgiven=forgiven)

    def reached_cap(self, balance: Balance) -> str | None:
        """Its name, for the balance that `read` gave."""
        for unit in reached(ceilings(balance.caps, balance.forgiven), balance.spent):
            return unit.cap_name
        others = []
        with contextlib.suppress(OSError):
            others = Pool(balance.pool, self._state_path).other_states() if balance.shared_caps else []
        return next((f"shared {unit.cap_name}" for unit in reached_together(balance, others)), None)


def reached_together(own: Balance, other_states: Iterable[str]) -> list[Unit]:
    """The shared caps that these workflows have reached between them."""
    others = (Meter(path).read(own.day).spent for path in other_states if own.shared_caps)
    return reached(own.shared_caps, total(own.spent, *others))
