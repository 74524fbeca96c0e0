"""A run under the task workflow: admitted on fresh facts, driven by a Goal, and over only once it is proved stopped."""

from __future__ import annotations

import contextlib
import logging
import time

from symphony.errors import AgentError, StorageError, SymphonyError, TrackerError
from symphony.model.entries.base import ExtensionEntry
from symphony.model.enums import FAILED_OUTCOMES, Outcome
from symphony.tasks.entries import RunAdmitted, WorkEnded
from symphony.tasks.history import TaskHistory
from symphony.tasks.reducer import Task
from symphony.tasks.run.chores import confirm_stop
from symphony.tasks.run.tools import TaskTools
from symphony.tasks.run.turns import GoalTurns
from symphony.tasks.run.watch import TaskWatch
from symphony.worker.process.context import Context, Stopped
from symphony.worker.run.feature import RunFeature
from symphony.worker.run.runner import Runner, describe_failure


class TaskRun(RunFeature):
    """Makes a run of the usual parts and the task workflow's own."""

    def __init__(self, context: Context) -> None:
        self._context, self._runner, self._watch = context, Runner(context), TaskWatch(context)
        self._issue = self._runner.issue
        self._runner.turns = self._goal = GoalTurns(context, self._issue, self._watch)
        self._runner.features.append(self)
        TaskTools(context, self._issue, self._watch, self._runner.toolbox)
        self._ending = WorkEnded(context.record.run.number, None, None)
        self._last_turn: str | None = None

    def perform(self) -> None:
        self._runner.perform()

    def admit(self) -> None:
        context = self._context
        self._watch.admit(self._enrol)
        context.setup.state.ask_daemon("refresh")  # for the label
        task = self._watch.task
        allowed_s = min(context.settings.agent.max_run_ms, task.limit_ms - task.used_ms) / 1000
        if task.agreement and task.agreement.deadline:
            allowed_s = min(allowed_s, task.agreement.deadline / 1000 - task.now)
        self._goal.deadline = time.monotonic() + allowed_s

    def _enrol(self, task: Task) -> list[ExtensionEntry]:
        if (self._issue.description or "") != task.facts.issue.description:
            raise Stopped(Outcome.STOPPED, "its description changed after the prompt was made")
        if task.objection or task.history.live:
            raise Stopped(Outcome.STOPPED, task.objection or "its last run is not proved stopped")
        run, budget_ms = self._context.record.run.number, self._context.settings.agent.max_task_ms
        return [RunAdmitted(run, task.brief, budget_ms)]

    def before_cleanup(self, outcome: Outcome, error: Exception | None) -> None:
        context, supervisor, failure = self._context, self._runner.supervisor, None
        # An outage of GitLab or a full disk delays the next run, and is no failure of the task.
        if error and outcome in FAILED_OUTCOMES and not isinstance(error, TrackerError | StorageError):
            failure = describe_failure(context, error)
        # A crash from here on, in a slow after_run hook say, turns no handoff or pause into a failure.
        self._ending = WorkEnded(context.record.run.number, failure, self._goal.finished)
        context.note(self._ending)
        context.flush()
        if supervisor and supervisor.agent.goals:
            with contextlib.suppress(AgentError):  # another agent then does it
                self._last_turn = supervisor.agent.goals.halt()

    def after_cleanup(self, is_clean: bool) -> bool:
        context, run = self._context, self._context.record.run.number
        # A stop may have cut the admission short, and its thread may be about to write.
        self._watch.handle.close()
        context.refresh()
        history = TaskHistory.of(context.record.extension_entries)
        if not (is_clean and history.is_running(run)):
            return is_clean and not history.live
        try:
            confirm_stop(context, self._runner.job_host, self._last_turn, self._ending)
        except (SymphonyError, OSError) as error:
            context.log(logging.WARNING, f"native stop unconfirmed, retrying: {error}")
            return False
        return True
