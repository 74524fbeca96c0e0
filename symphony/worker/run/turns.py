"""A run's turns: one after another on one thread, for as long as the issue wants them."""

from __future__ import annotations

import contextlib
import logging

import tenacity

from symphony.errors import RateLimited, TokenRefused, TrackerError
from symphony.issue import Issue
from symphony.model.entries.people import Asked
from symphony.model.enums import Outcome
from symphony.model.record import CommentCursor
from symphony.worker.process.context import Context, Stopped
from symphony.worker.run import messages
from symphony.worker.run.supervisor import Supervisor

TRACKER_PAUSE = tenacity.wait_exponential(multiplier=0.5, max=30)
TRACKER_PATIENCE_S = 300.0
UNREADABLE = "issue_unreadable"


class Turns:
    """The usual TurnLoop."""

    def __init__(self, context: Context, issue: Issue) -> None:
        self._context, self._issue = context, issue
        self._fingerprint: str | None = None  # of the issue, if it has been read since the agent last acted
        self._last_read: Issue | None = None

    def run(self, supervisor: Supervisor, prompt: messages.RenderedPrompt) -> Outcome:
        context, record = self._context, self._context.record
        supervisor.open_thread()
        text = messages.opening(record, self._issue, prompt)
        while True:
            raise_if_last_turn_is_over(context)
            self._fingerprint = None
            turn = supervisor.start_turn(text, notes=list(record.notes), briefed=messages.version_of(self._issue))
            supervisor.finish_turn(turn)
            context.await_disk()
            if outcome := self._outcome(supervisor):
                return outcome
            submits = bool(context.settings.repository.url)
            text = messages.continuation(record, self._issue, context.settings.agent.max_turns, submits=submits)

    def _outcome(self, supervisor: Supervisor) -> Outcome | None:
        """None if another turn follows."""
        record = self._context.record
        if record.run.intent:
            return Outcome.ASKED if isinstance(record.run.intent, Asked) else Outcome.SNOOZED
        if supervisor.toolbox.ends_run:
            return Outcome.HANDED_OFF
        try:
            supervisor.raise_if_stopped()
            issue = self._read_issue() if self._is_last() else self._await_issue()
        except TrackerError:
            return Outcome.COMPLETED
        except Stopped:
            if supervisor.is_stopped_by_tracker():
                return Outcome.HANDED_OFF
            raise
        if issue is None or record.objection(self._context.tracker.rules, issue):
            return Outcome.HANDED_OFF
        if supervisor.ask_what_it_last_said():
            return Outcome.ASKED
        self._issue = issue
        if self._is_last() or issue.open_blockers:
            return Outcome.COMPLETED
        self._raise_if_rerouted(issue)
        return None

    def _raise_if_rerouted(self, issue: Issue) -> None:
        """The next run has the new settings, and this thread if it can."""
        context = self._context
        if context.settings.routes and (routing := context.record.routing):
            router, traits = context.setup.router, context.record.traits_of(issue, routing.traits.attempt)
            if router.choose(traits).settings != router.choose(routing.traits).settings:
                raise Stopped(Outcome.STOPPED, "other routes match it now")

    def _is_last(self) -> bool:
        record, limits = self._context.record, self._context.settings.agent
        return record.run.turns >= limits.max_turns or 0 < limits.max_idle_turns <= record.idle_turns

    def _read_issue(self) -> Issue | None:
        """None if it is gone."""
        update = self._context.call(lambda: self._context.tracker.fetch([self._issue.id]))
        if not update.issues and not update.gone:
            raise TrackerError(" ".join(update.problems.values()) or "The issue is unreadable.", UNREADABLE)
        issue = next(iter(update.issues), None)
        self._fingerprint, self._last_read = issue.fingerprint if issue else None, issue
        return issue

    def as_left(self) -> Issue | None:
        """The issue as the agent has left it, or None if it is gone."""
        return self._last_read if self._fingerprint else self._read_issue()

    def _await_issue(self) -> Issue | None:
        """No turn is paid for on a guess. The agent waits, and a run that gives up keeps its thread."""
        context = self._context
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            stop=tenacity.stop_after_delay(TRACKER_PATIENCE_S),
            wait=_pause_s,
            before_sleep=self._show_wait,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(self._read_issue)
        except TrackerError as error:
            raise Stopped(Outcome.STOPPED, f"the issue cannot be read: {context.redact(str(error))}") from error

    def _show_wait(self, state: tenacity.RetryCallState) -> None:
        context, error = self._context, state.outcome and state.outcome.exception()
        if state.attempt_number == 1:
            context.log(logging.WARNING, f"issue read failed, retrying: {error}")
        context.live.show(activity=f"waiting for the tracker: {context.redact(str(error))}"[:300])

    def _sleep(self, seconds: float) -> None:
        raise_if_last_turn_is_over(self._context)
        self._context.wait(lambda: self._context.record.run.last_turn, seconds)

    def last_look(self) -> tuple[str | None, CommentCursor | None]:
        """Only a change or a comment after this read is someone else's. A daemon makes the read itself."""
        context, cursor = self._context, None
        if context.settings.hooks.after_run:
            self._fingerprint = None
        if context.record.run.turns and not context.setup.state.has_daemon():
            with contextlib.suppress(TrackerError, Stopped):
                if self._fingerprint is None:
                    self._read_issue()
                cursor = CommentCursor.after(context.call(lambda: context.tracker.comments(self._issue.id)))
        return self._fingerprint, cursor


def _may_pass(error: BaseException) -> bool:
    """The daemon may have a newer token, and an unreadable issue must not keep a slot from the others."""
    return isinstance(error, TrackerError) and not isinstance(error, TokenRefused) and error.code != UNREADABLE


def _pause_s(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return max(TRACKER_PAUSE(state), error.wait_s if isinstance(error, RateLimited) else 0)


def raise_if_last_turn_is_over(context: Context) -> None:
    context.refresh()
    if context.record.run.last_turn:
        raise Stopped(Outcome.SUSPENDED, "dispatch is paused or draining")
    if context.record.run.turns and not context.setup.state.has_daemon():
        raise Stopped(Outcome.SUSPENDED, "no daemon is running")
