"""A run under the task workflow: admitted on fresh facts, driven by a Goal, and over only once it is proved stopped."""

from __future__ import annotations

import contextlib
import logging
import time

from symphony.agents.codex import goals
from symphony.agents.codex.connection import Connection
from symphony.agents.codex.policy import Policy
from symphony.errors import CodexError, StorageError, SymphonyError, TrackerError
from symphony.issue import Issue
from symphony.model.entries.base import Extension
from symphony.model.words import FAILED_OUTCOMES, Outcome
from symphony.tasks import briefing
from symphony.tasks.history import History
from symphony.tasks.reducer import Task
from symphony.tasks.run.agent import GoalAgent
from symphony.tasks.run.chores import confirm_stop
from symphony.tasks.run.watch import Watch
from symphony.tasks.wire import Json
from symphony.worker.process.context import Context, Stopped
from symphony.worker.run import messages
from symphony.worker.run.runner import Run
from symphony.worker.run.supervisor import Agent
from symphony.worker.run.turns import Turns


class TaskRun(Run):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._watch = Watch(context)
        self._turns = self._goal = GoalTurns(context, self._issue, self._watch)
        self._failure: str | None = None

    def _work(self) -> Outcome:
        context = self._context
        context.raise_if_stopped()
        self._watch.admit(self._enrol)
        context.setup.state.ask_daemon("refresh")  # for the label
        task = self._watch.task
        allowed_s = min(context.settings.agent.max_run_ms, task.limit_ms - task.used_ms) / 1000
        if task.agreement and task.agreement.deadline:
            allowed_s = min(allowed_s, task.agreement.deadline / 1000 - task.now)
        self._goal.deadline = time.monotonic() + allowed_s
        return super()._work()

    def _enrol(self, task: Task) -> list[Json]:
        if (self._issue.description or "") != task.facts.issue.description:
            raise Stopped(Outcome.STOPPED, "its description changed after the prompt was made")
        if task.objection or task.history.live:
            raise Stopped(Outcome.STOPPED, task.objection or "its last run is not proved stopped")
        run, budget_ms = self._context.record.run.number, self._context.settings.agent.max_task_ms
        return [{"type": "task_run", "run": run, "brief": task.brief, "default_budget_ms": budget_ms}]

    def _make_agent(self, connection: Connection, policy: Policy) -> Agent:
        return GoalAgent(self._context, connection, policy, self._watch)

    def _explain(self, error: Exception) -> Json:
        ending = super()._explain(error)
        # An outage of GitLab or a full disk delays the next run, and is no failure of the task.
        if ending["outcome"] in FAILED_OUTCOMES and not isinstance(error, TrackerError | StorageError):
            self._failure = ending["error"]
        return ending

    def _wind_down(self) -> bool:
        context, run, last_turn = self._context, self._context.record.run.number, None
        # A crash from here on, in a slow after_run hook say, turns no handoff or pause into a failure.
        ending = {"failure": self._failure, "finished": self._goal.finished}
        context.note(Extension({"type": "task_ending", "run": run, **ending}))
        context.flush()
        if isinstance(self._agent, GoalAgent) and self._agent.observer.thread:
            with contextlib.suppress(CodexError):  # another Codex then does it
                last_turn = self._agent.halt()
        is_clean = super()._wind_down()
        # A stop may have cut the admission short, and its thread may be about to write.
        self._watch.case.close()
        context.refresh()
        history = History.of(context.record.task_entries)
        if not (is_clean and history.live and history.run and history.run["run"] == run):
            return is_clean and not history.live
        try:
            confirm_stop(context, self._job_host, run, last_turn, ending)
        except (SymphonyError, OSError) as error:
            context.log(logging.WARNING, f"native stop unconfirmed, retrying: {error}")
            return False
        return True

    def _read_what_the_run_left(self) -> None:
        """The daemon's next read serves, as it leaves out the engine's own labels."""


class GoalTurns(Turns):
    def __init__(self, context: Context, issue: Issue, watch: Watch) -> None:
        super().__init__(context, issue)
        self._watch = watch
        self.deadline = 0.0
        self.finished: str | None = None  # the brief, if all that its restrictions left is done

    def run(self, agent: Agent) -> Outcome:
        """Never a normal outcome, after which the next run would start a new thread."""
        assert isinstance(agent, GoalAgent)
        record = self._context.record
        self._watch.admit()  # the hooks may have taken long
        task, version = self._watch.task, messages.version_of(self._issue)
        objective, is_reminded = briefing.objective(task), False
        self._open_thread(agent)
        self._raise_if_last_turn_is_over()
        text = f"{messages.opening(record, self._issue, self._prompt)}\n\n{briefing.instructions(task)}"
        turn = agent.pursue(text, objective, notes=list(record.notes), briefed=version)
        while True:
            agent.finish_turn(self.deadline, turn)
            self._raise_if_over(agent)
            while (following := agent.next_turn()) == "paused":  # for want of a daemon, which is back
                self._raise_if_over(agent)
                agent.activate(objective)
            if not isinstance(following, str):
                turn = following
                continue
            self._raise_if_over(agent)
            self._watch.admit()  # a manifest or a pause may have come by another route since the last read
            if task.agreement and task.available != task.agreement.criteria:
                self.finished = task.brief
                raise Stopped(Outcome.STOPPED, "the criteria that are not restricted have been worked on")
            if is_reminded:
                raise CodexError("The agent twice ended its Goal without a manifest.", "no_manifest")
            is_reminded, turn = True, agent.pursue(briefing.reminder(task), objective, notes=[], briefed=version)

    def _open_thread(self, agent: GoalAgent) -> None:
        record = self._context.record
        enrolled = {item["run"] for item in record.task_entries if item["type"] == "task_run"}
        if any(run.thread == record.thread and run.number not in enrolled for run in record.earlier_runs if run.thread):
            record.thread = None  # it began outside the task workflow, and a thread's tools cannot be changed
        if record.thread:
            goals.pause(agent.connection, record.thread, agent.wait_s)
        agent.open_thread(agent.policy.thread_params(goals=True))

    def _raise_if_over(self, agent: GoalAgent) -> None:
        context, most_idle = self._context, self._context.settings.agent.max_idle_turns
        if agent.toolbox.ends_run:
            raise Stopped(Outcome.STOPPED, "its agent has put something before people")
        self._raise_if_last_turn_is_over()
        agent.raise_if_stopped()
        if time.monotonic() >= self.deadline:
            raise Stopped(Outcome.SUSPENDED, "the run reached its time limit")
        if 0 < most_idle <= context.record.idle_turns:
            raise Stopped(Outcome.STOPPED, f"{most_idle} turns in a row did nothing")
