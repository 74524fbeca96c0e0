"""The turns of a thread that works towards a Goal, which starts all but the first by itself."""

from __future__ import annotations

import time
from collections.abc import Collection

from symphony.agents.base import Goals
from symphony.errors import AgentError
from symphony.issue import Issue
from symphony.model.enums import Outcome
from symphony.tasks import briefing
from symphony.tasks.entries import RunAdmitted
from symphony.tasks.run.watch import TaskWatch
from symphony.worker.process.context import Context, Stopped
from symphony.worker.run import messages
from symphony.worker.run.observer import Turn
from symphony.worker.run.supervisor import Supervisor
from symphony.worker.run.turns import raise_if_last_turn_is_over

NEXT_TURN_WAIT_S = 60.0


class GoalTurns:
    """The task workflow's TurnLoop."""

    _supervisor: Supervisor  # both from `run` on
    _goals: Goals

    def __init__(self, context: Context, issue: Issue, watch: TaskWatch) -> None:
        self._context, self._issue, self._watch = context, issue, watch
        self.deadline = self._daemon_seen_until = 0.0
        self.finished: str | None = None  # the brief, if all that its restrictions left is done

    def run(self, supervisor: Supervisor, prompt: messages.RenderedPrompt) -> Outcome:
        """Never a normal outcome, after which the next run would start a new thread."""
        assert supervisor.agent.goals
        self._supervisor, self._goals = supervisor, supervisor.agent.goals
        self._goals.enable()
        supervisor.guards.append(self._guard)
        supervisor.allows_handoff = False
        record = self._context.record
        self._watch.admit()  # the hooks may have taken long
        task, version = self._watch.task, messages.version_of(self._issue)
        objective, is_reminded = briefing.objective(task), False
        self._open_thread()
        raise_if_last_turn_is_over(self._context)
        opening = messages.opening(record, self._issue, messages.RenderedPrompt(prompt.text))
        text = f"{opening}\n\n{briefing.instructions(task)}"
        turn = self._pursue(text, objective, notes=list(record.notes), briefed=version)
        while True:
            supervisor.finish_turn(turn, self.deadline)
            if not supervisor.toolbox.ends_run and supervisor.ask_what_it_last_said():
                self._goals.pause_soon()
            self._raise_if_over()
            while (following := self._next_turn()) == "paused":  # for want of a daemon, which is back
                self._raise_if_over()
                self._goals.activate(objective)
            if not isinstance(following, str):
                turn = following
                continue
            self._raise_if_over()
            self._watch.admit()  # a manifest or a pause may have come by another route since the last read
            if task.agreement and task.available != task.agreement.criteria:
                self.finished = task.brief
                raise Stopped(Outcome.STOPPED, "the criteria that are not restricted have been worked on")
            if is_reminded:
                raise AgentError("The agent twice ended its Goal without a manifest.", "no_manifest")
            is_reminded, turn = True, self._pursue(briefing.reminder(task), objective, notes=[], briefed=version)

    def _open_thread(self) -> None:
        record = self._context.record
        enrolled = {entry.run for entry in record.extension_entries if isinstance(entry, RunAdmitted)}
        if any(run.thread == record.thread and run.number not in enrolled for run in record.earlier_runs if run.thread):
            record.thread = None  # it began outside the task workflow, and a thread's tools cannot be changed
        if record.thread:
            self._goals.pause(record.thread)
        self._supervisor.open_thread()

    def _pursue(self, text: str, objective: str, *, notes: Collection[int], briefed: str) -> Turn:
        """The text goes first, or the Goal would start a turn without it."""
        turn = self._supervisor.start_turn(text, notes=notes, briefed=briefed)
        if not self._supervisor.toolbox.ends_run:
            self._goals.activate(objective)
        return turn

    def _next_turn(self) -> Turn | str:
        """The turn that the Goal starts, or else the Goal's status."""
        agent, begun = self._supervisor.agent, self._supervisor.observer.goal_turns
        if not begun:
            status = self._goals.status()
            if status != "active" and not begun:
                return status
            wait_s = max(self._context.settings.codex.read_timeout_ms / 1000, NEXT_TURN_WAIT_S)
            if not self._context.wait(lambda: begun or agent.is_broken(), wait_s):
                raise AgentError(f"The active Goal started no turn within {wait_s:g} s.", "stalled")
            agent.raise_if_broken()
        return self._supervisor.take_goal_turn()

    def _guard(self) -> None:
        self._watch.check()
        # Pausing lets this turn finish, and keeps the next from being paid for and cut off.
        if self._context.record.run.last_turn or not self._has_daemon():
            self._goals.pause_soon()

    def _has_daemon(self) -> bool:
        """Asked at every event, and looked up once a second."""
        if (now := time.monotonic()) < self._daemon_seen_until:
            return True
        found = self._context.setup.state.has_daemon()
        self._daemon_seen_until = now + 1 if found else 0
        return found

    def last_look(self) -> tuple[None, None]:
        """The daemon's next read serves, as it leaves out the engine's own labels."""
        return None, None

    def _raise_if_over(self) -> None:
        context, most_idle = self._context, self._context.settings.agent.max_idle_turns
        if self._supervisor.toolbox.ends_run:
            raise Stopped(Outcome.STOPPED, "its agent has put something before people")
        raise_if_last_turn_is_over(self._context)
        self._supervisor.raise_if_stopped()
        if time.monotonic() >= self.deadline:
            raise Stopped(Outcome.SUSPENDED, "the run reached its time limit")
        if 0 < most_idle <= context.record.idle_turns:
            raise Stopped(Outcome.STOPPED, f"{most_idle} turns in a row did nothing")
