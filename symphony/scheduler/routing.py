"""Which routes hold for an issue, and whether its workspace can follow them."""

from __future__ import annotations

from symphony.model.record import Record
from symphony.model.routing import Traits
from symphony.scheduler.state import State
from symphony.workflow.router import Choice
from symphony.workflow.settings import Settings

_NOT_BY_AGENTS = (
    "the labels and priority from before an agent changed them. To adopt its change, undo it and make it again"
)


def traits_of(state: State, key: str) -> Traits:
    """For an issue that is on the board. Its agent must not choose its own limits, sandbox or repository."""
    issue, record = state.board.issues[key], state.records.get(key)
    if not record:
        return Traits.of(issue)
    read_at = max(record.parts_read_at, record.relabelled.read_at if record.relabelled else 0)
    return record.traits_of(issue, record.failed_attempts, state.journals.writes.parts_since(issue, read_at))


def for_next_run(state: State, key: str) -> Choice:
    router = state.config.router
    return router.choose(traits_of(state, key)) if state.config.settings.routes else router.recall(None)


def in_words(state: State, key: str) -> list[str]:
    """The routes of its next run."""
    traits, routes = traits_of(state, key), for_next_run(state, key).routing.routes
    as_shown = state.config.router.choose(Traits.of(state.board.issues[key], traits.attempt))
    return [*routes] if as_shown.routing.routes == routes else [*routes, _NOT_BY_AGENTS]


def settings_of(state: State, record: Record) -> Settings:
    """Those of its present or last run."""
    config = state.config
    return config.router.recall(record.routing).settings if config.settings.routes else config.settings


def changes_repository(state: State, record: Record, choice: Choice) -> bool:
    return (
        bool(record.run.number) and state.config.router.recall(record.routing).routing.target != choice.routing.target
    )


def why_stranded(state: State, record: Record, choice: Choice) -> str:
    name, own = record.identifier, state.config.router.recall(record.routing).routing.target
    closes = "closes its change, " if record.has_open_submission else ""
    return (
        f"its work is for {own}, and it is now routed to {choice.routing.target}. Undo that, or run "
        f"`symphonyctl retry {name} --fresh`, which {closes}sets the work aside and starts anew"
    )
