"""What bears on all issues alike: the settings, the daemon's mode, its troubles and the clock."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from symphony.issue import Rules
from symphony.model.enums import StrEnum
from symphony.scheduler.state.base import Event
from symphony.workflow.router import Router
from symphony.workflow.settings import Settings

if TYPE_CHECKING:
    from symphony.scheduler.state import State


class Mode(StrEnum):
    """Whether the daemon starts runs, lets their turns finish, or stops them."""

    SERVING = "serving"
    DRAINING = "draining"
    STOPPING = "stopping"


class Trouble(StrEnum):
    """A fault that the daemon sees for itself, and so does not store. All but the last three hold all dispatch."""

    TOKEN_REFUSED = "token_refused"
    WORKFLOW = "workflow"
    BRANCH_SWITCHED = "branch_switched"
    DISK = "disk"
    SHARED_LIMITS = "shared_limits"
    SHARED_CAP = "shared_cap"
    STORAGE = "storage"
    REPOSITORY = "repository"
    STALE_LIMITS = "stale_limits"

    @property
    def holds_dispatch(self) -> bool:
        # A write that fails starts nothing, and only trying again shows that writes work.
        return self not in (Trouble.STORAGE, Trouble.REPOSITORY, Trouble.STALE_LIMITS)


@dataclass(frozen=True)
class Config:
    """The workflow in force, as far as decisions depend on it."""

    settings: Settings
    rules: Rules
    prefix: str  # of the keys of this tracker's issues
    lease_s: float | None = None  # after this long, a run on a host that was cut off has ended itself
    prompt_version: str = ""
    agent_settings: object = None  # only compared
    agents_reach_tracker: bool = False  # an agent's commands can write to it
    tracker_is_on_forge: bool = False  # so a comment's author is a login there, which nobody else can take
    router: Router = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "router", Router(self.settings))

    @property
    def has_repository(self) -> bool:
        return bool(self.settings.repository.url) or any(route.repository.get("url") for route in self.settings.routes)

    @property
    def hosts(self) -> tuple[str, ...]:
        return self.settings.worker.ssh_hosts or ("",)


class Configured(Event, frozen=True):
    """Other settings are in force."""

    config: Config

    def apply(self, state: State) -> None:
        board = state.board
        state.index.stale.update(state.records, board.issues, state.index.ready, state.journals.damaged)
        if self.config.prefix != state.config.prefix:
            board.issues, board.unread, board.polled = {}, set(), False
        board.fresh_until.clear()
        state.agent_settings_changed |= self.config.agent_settings != state.config.agent_settings
        state.config = self.config


class HoldsReviewed(Event, frozen=True):
    """The holds that new settings lift have been dealt with."""

    def apply(self, state: State) -> None:
        state.agent_settings_changed = False


class WorkflowChecked(Event, frozen=True):
    """The daemon has looked at the workflow file."""

    is_readable: bool

    def apply(self, state: State) -> None:
        state.reloading = not self.is_readable


class ModeEntered(Event, frozen=True):
    """The daemon was told to drain or to stop."""

    mode: Mode

    def apply(self, state: State) -> None:
        state.mode = self.mode
        state.index.revision += 1
        state.index.stale |= state.index.running


class TroubleChecked(Event, frozen=True):
    """The trouble stands for this reason, or with none is over."""

    kind: Trouble
    reason: str | None

    def apply(self, state: State) -> None:
        if state.troubles.get(self.kind) != self.reason:
            state.troubles.pop(self.kind, None)
            state.troubles |= {self.kind: self.reason} if self.reason else {}
            state.index.revision += 1
            if self.kind is Trouble.SHARED_CAP:
                state.index.stale |= state.index.running


class ClockJumped(Event, frozen=True):
    """The clock was set, or the machine slept, so every timer for a wall time is wrong."""

    offset: float

    def apply(self, state: State) -> None:
        state.clock_offset = self.offset
        state.index.stale.update(state.records)
