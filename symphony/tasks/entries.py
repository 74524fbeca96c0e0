"""A task's journal entries. `Standing` and `BudgetReading`, which `status` reads too, are in the model."""

from __future__ import annotations

from symphony.model.entries.base import ExtensionEntry
from symphony.tasks.agreements.sources import Source
from symphony.tasks.wire import Json


class SourceConsumed(ExtensionEntry, tag="task_source", frozen=True):
    """A note or an event was taken in."""

    source: Source


class AuthorizerProved(ExtensionEntry, tag="task_authorizer", frozen=True):
    """Whose task it is, from the first proved authorization on."""

    user: str


class Requested(ExtensionEntry, tag="task_request", frozen=True, omit_defaults=True):
    """The agent asks a question, publishes for review, or hands off."""

    key: str
    kind: str  # question, review or handoff
    contract: str | None
    text: str
    # For a review.
    mr: int = 0
    version: str = ""
    continue_after: str | None = ""  # None is stored, as workers of 0.1 expect the field
    # For a handoff.
    manifest: Json = {}  # noqa: RUF012 - msgspec copies it
    project_url: str = ""


class RunAdmitted(ExtensionEntry, tag="task_run", frozen=True):
    """A run starts, and a native thread may be live from here on."""

    run: int
    brief: str
    default_budget_ms: int


class WorkEnded(ExtensionEntry, tag="task_ending", frozen=True):
    """How the run's work ended, for whoever confirms its stop."""

    run: int
    failure: str | None
    finished: str | None  # the brief, if all that its restrictions left is done


class StopConfirmed(ExtensionEntry, tag="task_stop", frozen=True, omit_defaults=True):
    """The run's native stop is confirmed."""

    run: int
    turn: str | None = None
    failure: str | None = None
    finished: str | None = None


class StopUnconfirmed(ExtensionEntry, tag="task_unconfirmed", frozen=True):
    """The run's native stop could not be confirmed."""

    run: int
    error: str


class ClockWentBack(ExtensionEntry, tag="task_clock", frozen=True):
    """The wall clock is behind the last reading of the budget."""
