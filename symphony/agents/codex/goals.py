"""Native Goals. An active one starts turns by itself, also on a resume, so it is paused before anything else."""

from __future__ import annotations

from typing import TYPE_CHECKING

from symphony.agents.base import INTERRUPT_WAIT_S, Goals
from symphony.agents.codex.startup import is_unknown_thread
from symphony.agents.pipe import Json, pick
from symphony.errors import AgentError, AgentUnavailable

if TYPE_CHECKING:
    from symphony.agents.codex.adapter import Codex

_NO_THREAD = "00000000-0000-0000-0000-000000000000"


class CodexGoals(Goals):
    """The Goal of one Codex's thread."""

    def __init__(self, codex: Codex) -> None:
        self._codex, self._stream, self._wait_s = codex, codex.stream, codex.wait_s
        self._is_pursued = False

    def enable(self) -> None:
        """A thread's own config cannot switch Goals on for a server that has them off."""
        reply = self._codex.connection.ask("thread/goal/get", {"threadId": _NO_THREAD}, self._wait_s)
        if reply.error and not is_unknown_thread(reply.error):
            advice = "This workflow needs them: add `-c features.goals=true` to codex.command."
            raise AgentUnavailable(f"Codex has no Goals ({reply.error}). {advice}", "codex_no_goals")
        self._stream.has_goals = True

    def activate(self, objective: str) -> None:
        self._is_pursued = True
        goal = {"threadId": self._stream.thread, "objective": objective, "status": "active", "tokenBudget": None}
        self._codex.connection.call("thread/goal/set", goal, self._wait_s)

    def status(self) -> str:
        return pick(self._ask("thread/goal/get", {"threadId": self._stream.thread}), str, "goal", "status")

    def pause(self, thread: str) -> None:
        paused = self._ask("thread/goal/set", {"threadId": thread, "status": "paused"})
        if pick(paused, str, "goal", "status") == "active":
            raise AgentError(f"Codex left the Goal of thread {thread} active.")

    def pause_soon(self) -> None:
        if self._is_pursued:
            self._is_pursued = False
            self._codex.connection.send("thread/goal/set", {"threadId": self._stream.thread, "status": "paused"})

    def halt(self) -> str | None:
        codex, stream = self._codex, self._stream
        if not stream.thread:
            return None
        # The stop that brought us here must neither cut this short nor be kept waiting.
        codex.connection.wait, self._wait_s = codex.place.shell.loop.wait, INTERRUPT_WAIT_S
        self.pause(stream.thread)
        if stream.in_turn:
            codex.interrupt()
            codex.connection.wait(lambda: not stream.in_turn or codex.is_broken(), INTERRUPT_WAIT_S)
        read = codex.connection.call("thread/read", {"threadId": stream.thread}, INTERRUPT_WAIT_S)
        if pick(read, str, "thread", "status", "type") not in ("idle", "systemError"):
            raise AgentError(f"Thread {stream.thread} is not idle.")
        return stream.turn

    def halt_unopened(self, thread: str) -> str:
        self.pause(thread)
        listed = self._ask("thread/turns/list", {"threadId": thread, "limit": 1})
        turn = next(iter(pick(listed, list, "data")), None)
        if pick(turn, str, "status") == "inProgress":
            raise AgentError(f"Another Codex is running a turn of thread {thread}. End it.")
        return pick(turn, str, "id")

    def _ask(self, method: str, params: Json) -> Json:
        reply = self._codex.connection.ask(method, params, self._wait_s)
        if reply.error and not is_unknown_thread(reply.error) and "no goal exists" not in reply.error:
            raise AgentError(f"Codex refused {method}: {reply.error}")
        return reply.result
