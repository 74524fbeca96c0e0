"""What all parts of the scheduler's state share."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

if TYPE_CHECKING:
    from symphony.scheduler.state import State


class Now(NamedTuple):
    """One moment on both clocks."""

    wall: float  # for what must outlast a reboot
    mono: float  # for everything else, the times in events included


class Event(Struct, frozen=True):
    """Something that has happened. Unlike a journal's entry, it is not stored."""

    def apply(self, state: State) -> None:
        """Changes the state, and nothing else. Only `State.apply` calls it."""


class IssueEvent(Event, frozen=True):
    """An event about one issue, which is then examined again."""

    key: str
