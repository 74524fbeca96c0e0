"""A run's turns: one after another on one thread, for as long as the issue wants them."""

from __future__ import annotations

import logging
import time

from symphony.errors import RateLimited, TokenRefused, TrackerError
from symphony.issue import Issue
from symphony.model.entries.people import Asked
from symphony.model.words import Outcome
from symphony.text import words_added
from symphony.worker.process.context import Context, Stopped
from symphony.worker.run import messages
from symphony.worker.run.supervisor import Agent

LONGEST_TRACKER_PAUSE_S = 30.0
TRACKER_PATIENCE_S = 300.0
UNREADABLE = "issue_unreadable"


class Turns:
    def __init__(self, context: Context, issue: Issue) -> None:
        self._context, self._issue = context, issue
        self.fingerprint: str | None = None  # of the issue, if it has been read since the agent last acted
        self._prompt = self._retry_words = ""

    def render_prompt(self) -> None:
        """Comes before the hooks, so that a faulty template costs nothing."""
        template, record = self._context.setup.prompt, self._context.record
        self._prompt = template.render(self._issue, record.run.attempt)
        if record.thread and record.run.attempt:  # a resumed thread is told only what `attempt` adds
            self._retry_words = words_added(template.render(self._issue, None), self._prompt)

    def run(self, agent: Agent) -> Outcome:
        """Returns the outcome, unless it raises."""
        context, record = self._context, self._context.record
        agent.open_thread(agent.policy.thread_params())
        text = messages.opening(record, self._issue, self._prompt, self._retry_words)
        while True:
            self._raise_if_last_turn_is_over()
            self.fingerprint = None
            agent.start_turn(text, notes=list(record.notes), briefed=messages.version_of(self._issue))
            agent.finish_turn()
            context.await_disk()
            if outcome := self._outcome(agent):
                return outcome
            text = messages.continuation(record, self._issue, context.settings.agent.max_turns)

    def _outcome(self, agent: Agent) -> Outcome | None:
        """None if another turn follows."""
        record = self._context.record
        if record.run.intent:
            return Outcome.ASKED if isinstance(record.run.intent, Asked) else Outcome.SNOOZED
        try:
            agent.raise_if_stopped()
            issue = self.read_issue() if self._is_last() else self._await_issue()
        except TrackerError:
            return Outcome.COMPLETED
        except Stopped:
            if agent.is_stopped_by_tracker():
                return Outcome.HANDED_OFF
            raise
        if issue is None or self._context.tracker.rules.objection(issue):
            return Outcome.HANDED_OFF
        if agent.ask_what_it_last_said():
            return Outcome.ASKED
        self._issue = issue
        return Outcome.COMPLETED if self._is_last() or issue.open_blockers else None

    def _is_last(self) -> bool:
        record, limits = self._context.record, self._context.settings.agent
        return record.run.turns >= limits.max_turns or 0 < limits.max_idle_turns <= record.idle_turns

    def read_issue(self) -> Issue | None:
        """None if it is gone."""
        update = self._context.call(lambda: self._context.tracker.fetch([self._issue.id]))
        if not update.issues and not update.gone:
            raise TrackerError(" ".join(update.problems.values()) or "The issue is unreadable.", UNREADABLE)
        issue = next(iter(update.issues), None)
        self.fingerprint = issue.fingerprint if issue else None
        return issue

    def _await_issue(self) -> Issue | None:
        """No turn is paid for on a guess. The agent waits, and a run that gives up keeps its thread."""
        context, pause_s, deadline = self._context, 0.5, time.monotonic() + TRACKER_PATIENCE_S
        while True:
            try:
                return self.read_issue()
            except TrackerError as error:
                # The daemon may have a newer token, and an unreadable issue must not keep a slot from the others.
                if isinstance(error, TokenRefused) or error.code == UNREADABLE or time.monotonic() > deadline:
                    raise Stopped(Outcome.STOPPED, f"the issue cannot be read: {context.redact(str(error))}") from error
                if pause_s < 1:
                    context.log(logging.WARNING, f"issue read failed, retrying: {error}")
                context.live.show(activity=f"waiting for the tracker: {context.redact(str(error))}"[:300])
                self._raise_if_last_turn_is_over()
                wait_s = max(pause_s, error.wait_s if isinstance(error, RateLimited) else 0)
                context.wait(lambda: context.record.run.last_turn, wait_s)
                pause_s = min(pause_s * 2, LONGEST_TRACKER_PAUSE_S)

    def _raise_if_last_turn_is_over(self) -> None:
        context = self._context
        context.refresh()
        if context.record.run.last_turn:
            raise Stopped(Outcome.SUSPENDED, "dispatch is paused or draining")
        if context.record.run.turns and not context.setup.state.has_daemon():
            raise Stopped(Outcome.SUSPENDED, "no daemon is running")
