"""Which routes hold for an issue, and whether its workspace can follow them."""

from __future__ import annotations

from symphony.issue import Issue
from symphony.model.record import Record
from symphony.model.routing import Traits
from symphony.scheduler.state import State
from symphony.workflow.router import Choice
from symphony.workflow.settings import Settings


def traits_of(issue: Issue, record: Record | None) -> Traits:
    return Traits.of(issue, record.failed_attempts if record else 0)


def for_next_run(state: State, key: str) -> Choice:
    """For an issue that is on the board."""
    router = state.config.router
    if not state.config.settings.routes:
        return router.recall(None)
    return router.choose(traits_of(state.board.issues[key], state.records.get(key)))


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
