"""Chooses the state of a tracker that stands for each stage of an issue's change."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from symphony.issue import Rules, normalized
from symphony.model.progress import Destination
from symphony.trackers.base import Finding, MoveRefused
from symphony.workflow.settings import TrackerSettings
from symphony.workflow.spelling import suggestion

_REVIEW = re.compile(r"\breview(ing)?\b")
_PAST_OR_NOT_FOR_PEOPLE = re.compile(r"\b(done|passed|approved|failed|changes|ai|agent|auto|bot)\b")
_ABANDONED = re.compile(r"cancel|duplicate|won.?t|reject|declin|invalid|obsolete|abandon")
_STARTED = re.compile(r"progress|doing|\bstarted")
_KEYS = {
    Destination.WORK: "tracker.active_states",
    Destination.REVIEW: "tracker.review_state",
    Destination.DONE: "tracker.done_state",
}


@dataclass(frozen=True)
class Stages:
    """Picks the state for each destination.

    Each method takes `states`, the tracker's own in the order of its board.
    """

    settings: TrackerSettings
    rules: Rules

    def destination(self, stage: Destination, present: str, states: Sequence[str], *, reopen: bool) -> str | None:
        """Where an issue that is in `present` goes. None if it stays."""
        if self.rules.is_terminal(present) and (stage is Destination.DONE or not reopen):
            return None
        if stage is Destination.WORK and self.rules.is_active(present) and not self.is_for_review(present):
            return None
        state = self.state(stage, [present, *states])
        if state is None and self.rules.is_terminal(present):
            state = self.state(Destination.WORK, states)
        return None if state is None or normalized(state) == normalized(present) else state

    def state(self, stage: Destination, states: Sequence[str]) -> str | None:
        """None only for review, which needs no state of its own."""
        written = {Destination.REVIEW: self.settings.review_state, Destination.DONE: self.settings.done_state}.get(
            stage
        )
        if written:
            self._refuse_misfit(stage, written)
            fitting = [state for state in states if normalized(state) == normalized(written)]
        else:
            fitting = self._fitting(stage, states)
        if fitting or (stage is Destination.REVIEW and not written):
            return next(iter(fitting), None)
        lack = (
            f"{written!r}.{suggestion(written, states)}" if written else "for it among those that the workflow names."
        )
        raise MoveRefused(
            f"{_KEYS[stage]}: the tracker has no state {lack} It has: {', '.join(dict.fromkeys(states))}."
        )

    def findings(self, states: Sequence[str]) -> list[Finding]:
        try:
            review, done = self.state(Destination.REVIEW, states), self.state(Destination.DONE, states)
        except MoveRefused as error:
            key, _, complaint = str(error).partition(": ")
            return [Finding("error", key, complaint[0].upper() + complaint[1:])]
        waits = f"waits in {review}" if review else "keeps its state"
        return [Finding("ok", "review state", f"An issue in review {waits}, and is {done} once merged.")]

    def _refuse_misfit(self, stage: Destination, state: str) -> None:
        if self.rules.is_terminal(state) != (stage is Destination.DONE):
            wrong, fix = ("is not", "Add it there") if stage is Destination.DONE else ("is", "Take it out there")
            raise MoveRefused(f"{_KEYS[stage]}: {state!r} {wrong} in tracker.terminal_states. {fix}, or name another.")

    def _fitting(self, stage: Destination, states: Sequence[str]) -> list[str]:
        """The best first."""
        rules = self.rules
        if stage is Destination.DONE:
            return [state for state in states if rules.is_terminal(state) and not _ABANDONED.search(normalized(state))]
        if stage is Destination.REVIEW:
            # An active state with that word in its name is one in which an agent reviews.
            idle = (state for state in states if not rules.is_terminal(state) and not rules.is_active(state))
            named = (state for state in idle if _REVIEW.search(normalized(state)))
            return [state for state in named if not _PAST_OR_NOT_FOR_PEOPLE.search(normalized(state))]
        active = filter(rules.is_active, states)
        return sorted(active, key=lambda state: (self.is_for_review(state), not _STARTED.search(normalized(state))))

    def is_for_review(self, state: str) -> bool:
        return normalized(state) == normalized(self.settings.review_state or "")
