"""Where the workflow stands with the limits that it shares with the user's others."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from symphony.scheduler.state.base import Event
from symphony.workflow.limits import SharedLimits

if TYPE_CHECKING:
    from symphony.scheduler.state import State


class Shared(Struct, frozen=True):
    """The limits in force, and what they leave to this workflow."""

    path: str
    limits: SharedLimits
    spare: int = 0  # runs that may start. Each uses one up, so the slot that a run frees is offered to all again


class SharedChecked(Event, frozen=True):
    """The daemon has compared notes with the other workflows, or with None, the user has no shared limits."""

    shared: Shared | None

    def apply(self, state: State) -> None:
        state.index.revision += state.shared != self.shared
        state.shared = self.shared


class AccountsChecked(Event, frozen=True):
    """By kind of agent, the usage limit that another workflow has met on the same account."""

    held: dict[str, str]

    def apply(self, state: State) -> None:
        state.index.revision += state.held_accounts != self.held
        state.held_accounts = self.held
