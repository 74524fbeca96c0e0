"""How one user's workflows share slots: each daemon publishes one file, and reads those of the others.

There is no lock and nobody in charge. A daemon publishes a claim first and reads the others afterwards, so of two that
claim the last slot, at least one sees both claims and withdraws. A dead daemon's file counts for its live workers only.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from symphony.issue import short_hash
from symphony.journal import durable, fifo
from symphony.journal.layout import StateFolder

# A daemon that waits for a slot says so again this often. One that is frozen loses its turn, and keeps its slots.
RENEW_S = 4
SILENCE_S = 3 * RENEW_S


class AccountHold(msgspec.Struct, frozen=True):
    """A usage limit that a workflow has met."""

    account: str
    reason: str
    at: float
    until: float


class Member(msgspec.Struct, frozen=True):
    """What one workflow tells the others."""

    state: str
    workflow: str = ""
    keys: tuple[str, ...] = ()  # of the issues that occupy a slot
    spare: int = 0  # slots that it has claimed for runs that are about to start
    wanted: int = 0  # further ones
    served_at: float = 0  # when it last got one
    renewed_at: float = 0
    holds: tuple[AccountHold, ...] = ()
    limits: dict[str, int | float | None] | None = None  # the last that it could read

    @property
    def slots(self) -> int:
        return len(self.keys) + self.spare


class Pool:
    """The shared folder, as one workflow sees it. What cannot be read or written raises, since it must lift nothing."""

    def __init__(self, folder: str, state_path: str) -> None:
        self._folder, self.state = folder, os.path.realpath(state_path)
        self._name = _name_of(self.state)
        self._published: Member | None = None

    def join(self) -> int:
        """Returns the daemon's sign of life, which is rung when a slot may be free, or a hold is new."""
        durable.make_folder(self._folder)
        for name in self._other_names():
            if (member := self._read(name)) and not os.path.isdir(member.state) and not self._ring(name):
                for suffix in ("fifo", "json"):
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(self._path(name, suffix))
        self._published = None
        return fifo.hold(self._path(self._name, "fifo"))

    def has_joined(self) -> bool:
        """False once the folder has been deleted, too."""
        return self._ring(self._name)

    def own(self) -> Member | None:
        return self._read(self._name)

    def other_states(self) -> list[str]:
        return [member.state for name in self._other_names() if (member := self._read(name))]

    def others(self, now: float) -> list[Member]:
        """As they stand now, whatever they last said."""
        return [member for name in self._other_names() if (member := self._standing(name, now))]

    def publish(self, member: Member) -> None:
        if member != self._published:
            content = json.dumps(msgspec.to_builtins(member))  # which also takes a path that is not UTF-8
            durable.replace_file(self._path(self._name, "json"), content.encode(), durable=False)
            before, self._published = self._published, member
            if member.holds and not (before and before.holds == member.holds):
                with contextlib.suppress(OSError):
                    for name in self._other_names():
                        self._ring(name, b"\n")

    def claim(self, member: Member, limit: int | None, demand: int, now: float) -> Member:
        """Publishes the member with as many spare slots as are its due, up to the `demand`, and returns it."""
        before, others, kept = self._published, self.others(now), min(member.spare, demand)

        def with_spare(spare: int) -> Member:
            renewed_at = now - now % RENEW_S if spare < demand else 0
            served_at = now if spare > kept else member.served_at
            return replace(member, spare=spare, wanted=demand - spare, served_at=served_at, renewed_at=renewed_at)

        more = demand - kept if limit is None else fair_share(limit, with_spare(kept), others)
        self.publish(claimed := with_spare(max(kept + more, 0)))
        if limit is not None and more > 0:
            others = self.others(now)
            if sum(each.slots for each in (claimed, *others)) > limit:
                self.publish(claimed := with_spare(kept))
                before = None
        if not before or claimed.slots < before.slots or claimed.wanted < before.wanted:
            for waiting in (each for each in others if each.wanted):
                self._ring(_name_of(waiting.state), b"\n")
        return claimed

    def _standing(self, name: str, now: float) -> Member | None:
        is_alive = self._ring(name)  # first, or a daemon could start one more run and die between the two
        if not (member := self._read(name)):
            return None
        if is_alive:
            return member if abs(now - member.renewed_at) < SILENCE_S else replace(member, wanted=0)
        live = (key for key in member.keys if fifo.is_held(StateFolder(member.state).issue(key).alive))
        return replace(member, keys=tuple(live), spare=0, wanted=0)

    def _other_names(self) -> Iterator[str]:
        """By the signs of life, since a listing can miss a file that is just being replaced."""
        names = (name.removesuffix(".fifo") for name in os.listdir(self._folder) if name.endswith(".fifo"))
        return (name for name in names if name != self._name)

    def _read(self, name: str) -> Member | None:
        """A power cut can leave a file empty, and then leaves none of its workers either."""
        with contextlib.suppress(FileNotFoundError, ValueError), open(self._path(name, "json"), "rb") as file:
            return msgspec.convert(json.load(file), Member)
        return None

    def _ring(self, name: str, message: bytes = b"") -> bool:
        return fifo.ring(self._path(name, "fifo"), message)

    def _path(self, name: str, suffix: str) -> str:
        return f"{self._folder}/{name}.{suffix}"


def fair_share(limit: int, member: Member, others: Sequence[Member]) -> int:
    """How many of the free slots are the member's, or below 0, by how many the limit is passed.

    Each goes to the workflow that has the fewest, and among those to the one that has gone longest without a new one.
    """
    members = member, *others
    if (free := limit - sum(each.slots for each in members)) <= 0:
        return free
    turns = ((each.slots + n, each.served_at, each.state) for each in members for n in range(min(each.wanted, free)))
    return sum(state == member.state for _, _, state in sorted(turns)[:free])


def _name_of(state: str) -> str:
    return short_hash(state, length=16)
