"""The points at which a feature joins a run. It adds its tools to `Runner.toolbox`."""

from __future__ import annotations

from typing import Protocol

from symphony.model.enums import Outcome
from symphony.model.record import CommentCursor
from symphony.worker.run.messages import RenderedPrompt
from symphony.worker.run.supervisor import Supervisor


class RunFeature:
    """Steps that a run takes in this order. Up to `after_turns`, an error in one ends the run."""

    def admit(self) -> None:
        """Before anything is made or started."""

    def instructions(self) -> str:
        """Words that follow the workflow's prompt."""
        return ""

    def fill_workspace(self, path: str) -> None:
        """For a new, empty workspace, before `after_create`. If it is cut short, the next run starts afresh."""

    def complete_workspace(self, path: str) -> None:
        """Likewise, after `after_create`."""

    def prepare_workspace(self, path: str) -> None:
        """For every run, before `before_run`."""

    def after_turns(self, outcome: Outcome) -> Outcome:
        """While the agent is still there, after a last turn that raised nothing, or that the tracker has STOPPED."""
        return outcome

    def before_cleanup(self, outcome: Outcome, error: Exception | None) -> None:
        """However the run went, before its agent is closed and `after_run` runs."""

    def after_cleanup(self, is_clean: bool) -> bool:
        """Whether all of the run is proved over. If not, the daemon has a sweep try again."""
        return is_clean


class TurnLoop(Protocol):
    """Decides which turns a run has."""

    def run(self, supervisor: Supervisor, prompt: RenderedPrompt) -> Outcome:
        """Opens the thread and takes the turns."""

    def last_look(self) -> tuple[str | None, CommentCursor | None]:
        """The issue's fingerprint and last comment as the run left them, where they are known."""
