"""What is left of the day's tokens, shared between workers, so that the cap holds while the daemon is dead or frozen.

The daemon replaces the file with one line, the balance that the journals give. Each worker adds a line for what it
spends. Nothing is synced or locked: the journals are the truth, and the next balance mends any line that was lost.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import NamedTuple

from symphony.journal import durable


class Balance(NamedTuple):
    """What is left of one day's tokens."""

    day: str
    cap: int
    left: int | None  # None with no cap


class Meter:
    """The day's token count, which workers share through a file."""

    def __init__(self, state_path: str) -> None:
        self._path = f"{state_path}/meter.jsonl"
        self._unshared = 0  # what a full disk has kept out of the file

    def set(self, balance: Balance) -> None:
        durable.replace_file(self._path, json.dumps(balance).encode(), durable=False)

    def charge(self, day: str, tokens: int) -> None:
        self._unshared += tokens
        with contextlib.suppress(OSError), open(os.open(self._path, os.O_WRONLY | os.O_APPEND), "wb") as file:
            file.write(b"\n" + json.dumps([day, self._unshared]).encode())
            file.flush()
            self._unshared = 0

    def left(self, day: str) -> int | None:
        """None with no cap, or no file."""
        try:
            with open(self._path, "rb") as file:
                balance, charges = Balance(*json.loads(file.readline())), file.readlines()
        except (OSError, ValueError):
            return None
        if balance.left is None:
            return None
        left = balance.left if balance.day == day else balance.cap
        for line in charges:
            with contextlib.suppress(ValueError):  # a full disk cut it short
                charged_on, tokens = json.loads(line)
                left -= tokens if charged_on == day else 0
        return left - self._unshared
