"""With no repository: lists an issue for review, with its agent's last words, once the agent has handed it off."""

from __future__ import annotations

import contextlib

from symphony.errors import TrackerError
from symphony.model.entries.submissions import HandedOff
from symphony.model.enums import Outcome
from symphony.text import clipped, printable
from symphony.worker.process.context import Context, Stopped
from symphony.worker.run.feature import RunFeature
from symphony.worker.run.runner import Runner
from symphony.worker.run.turns import Turns

SUMMARY_CHARACTERS = 4000


class HandOff(RunFeature):
    """Records that the agent has left its issue to people.

    The daemon's stop can come before the end of the turn in which an agent has moved its own issue.
    """

    def __init__(self, context: Context, runner: Runner) -> None:
        self._context, self._runner = context, runner

    def after_turns(self, outcome: Outcome) -> Outcome:
        context, runner, rules = self._context, self._runner, self._context.tracker.rules
        assert runner.supervisor and isinstance(runner.turns, Turns)
        if outcome is Outcome.HANDED_OFF or (outcome is Outcome.STOPPED and runner.toolbox.has_just_moved):
            with contextlib.suppress(TrackerError, Stopped), context.despite_tracker():
                issue = runner.turns.as_left()
                if issue and not rules.is_terminal(issue.state) and context.record.objection(rules, issue):
                    words = context.redact(printable(runner.supervisor.observer.last_words)).strip()
                    context.note(HandedOff(clipped(words, SUMMARY_CHARACTERS)))
        return outcome


def list_lost_run(context: Context) -> None:
    """For a worker that died between its agent's move and the end of its run."""
    record, rules = context.record, context.tracker.rules
    is_listed = record.change and record.change.handed_in_at >= record.run.started_at
    if record.run.outcome is not Outcome.LOST or not record.run.may_have_moved or is_listed:
        return
    with contextlib.suppress(TrackerError):
        for issue in context.call(lambda: context.tracker.fetch([record.id])).issues:
            if not rules.is_terminal(issue.state) and record.objection(rules, issue):
                context.write(
                    HandedOff("Its worker died as it handed the issue off. The transcript has its last words.")
                )
