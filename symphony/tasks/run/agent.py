"""A Codex whose thread works towards a native Goal, and so starts turns by itself."""

from __future__ import annotations

import logging
import math
import time
from collections import deque
from collections.abc import Collection

from symphony.agents.codex import goals, startup
from symphony.agents.codex.connection import Connection
from symphony.agents.codex.policy import Policy
from symphony.agents.codex.protocol import Notification, pick
from symphony.errors import CodexError
from symphony.model.entries.turns import TurnStarted
from symphony.tasks.run.tools import TaskToolbox
from symphony.tasks.run.watch import Watch
from symphony.worker.process.context import Context
from symphony.worker.run.observer import Turn
from symphony.worker.run.supervisor import INTERRUPT_WAIT_S, Agent


class GoalAgent(Agent):
    def __init__(self, context: Context, connection: Connection, policy: Policy, watch: Watch) -> None:
        assert context.job.issue
        super().__init__(context, connection, policy, TaskToolbox(context, context.job.issue, watch))
        self._watch, self.wait_s = watch, startup.startup_wait_s(self._settings)
        self._goal_turns: deque[Turn] = deque()  # started by the Goal, and not yet followed
        self._daemon_seen_until = 0.0
        self._is_pursued = False
        connection.on_notification = self._on_notification
        goals.require(connection, self.wait_s)

    def _on_notification(self, notification: Notification) -> None:
        method, params = notification
        observer, started = self.observer, pick(params, str, "turn", "id")
        is_new = method == "turn/started" and observer.turn.status and started != observer.turn.id
        if is_new and params.get("threadId") == observer.thread:
            observer.turn = Turn(started)
            self._goal_turns.append(observer.turn)
        elif method == "thread/goal/updated" and pick(params, str, "goal", "status") == "complete":
            observer.turn.worked = True  # the model's tool for this leaves no item
        observer.on_notification(notification)

    def pursue(self, text: str, objective: str, *, notes: Collection[int], briefed: str) -> Turn:
        """The text goes first, or the Goal would start a turn without it."""
        self.start_turn(text, notes=notes, briefed=briefed)
        turn = self.observer.turn
        if not self.toolbox.ends_run:
            self.activate(objective)
        return turn

    def finish_turn(self, deadline: float = math.inf, turn: Turn | None = None) -> None:
        super().finish_turn(deadline, turn)
        if not self.toolbox.ends_run and self.ask_what_it_last_said():
            self._pause_soon()

    def activate(self, objective: str) -> None:
        self._is_pursued = True
        goals.activate(self.connection, self.observer.thread, objective, self.wait_s)

    def next_turn(self) -> Turn | str:
        """The turn that the Goal starts, or else the Goal's status."""
        context, connection = self._context, self.connection
        if not self._goal_turns:
            status = goals.status(connection, self.observer.thread, self.wait_s)
            if status != goals.ACTIVE and not self._goal_turns:
                return status
            if not context.wait(lambda: self._goal_turns or connection.is_broken(), self.wait_s):
                raise CodexError(f"The active Goal started no turn within {self.wait_s:g} s.", "stalled")
            connection.raise_if_broken()
        turn = self._goal_turns.popleft()
        self._steered.clear()
        context.write(TurnStarted())
        context.live.show(session_id=f"{self.observer.thread}-{turn.id}", at_once=True)
        context.log(logging.INFO, "turn started", turn=context.record.run.turns)
        return turn

    def raise_if_stopped(self) -> None:
        super().raise_if_stopped()
        self._watch.check()
        # Pausing lets this turn finish, and keeps the next from being paid for and cut off.
        if self._context.record.run.last_turn or not self._has_daemon():
            self._pause_soon()

    def is_stopped_by_tracker(self) -> bool:
        """No stop here is the agent's own move, so none gives it time to finish."""
        return False

    def _has_daemon(self) -> bool:
        """Asked at every event, and looked up once a second."""
        if (now := time.monotonic()) < self._daemon_seen_until:
            return True
        found = self._context.setup.state.has_daemon()
        self._daemon_seen_until = now + 1 if found else 0
        return found

    def _pause_soon(self) -> None:
        if self._is_pursued:
            self._is_pursued = False
            self.connection.send("thread/goal/set", goals.pause_params(self.observer.thread))

    def interrupt(self, turn: Turn) -> None:
        if turn.status is None or self.toolbox.ends_run:
            self._pause_soon()
        super().interrupt(turn)

    def halt(self) -> str:
        """Pauses the Goal, ends any turn and sees the thread idle. Returns the last turn's id."""
        connection, thread = self.connection, self.observer.thread
        connection.wait = self._context.loop.wait  # the stop that brought us here must not cut this short
        goals.pause(connection, thread, INTERRUPT_WAIT_S)
        self.interrupt(self.observer.turn)
        read = connection.call("thread/read", {"threadId": thread}, INTERRUPT_WAIT_S)
        if pick(read, str, "thread", "status", "type") not in ("idle", "systemError"):
            raise CodexError(f"Thread {thread} is not idle.")
        return self.observer.turn.id
