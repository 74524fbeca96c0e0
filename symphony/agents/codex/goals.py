"""Native Goals. An active one starts turns by itself, also on a resume, so it is paused before anything else."""

from __future__ import annotations

from symphony.agents.codex.connection import Connection
from symphony.agents.codex.protocol import Json, pick
from symphony.agents.codex.startup import is_unknown_thread
from symphony.errors import CodexError, CodexUnavailable

ACTIVE = "active"
_NO_THREAD = "00000000-0000-0000-0000-000000000000"


def require(connection: Connection, wait_s: float) -> None:
    """A thread's own config cannot switch Goals on for a server that has them off."""
    (reply,) = connection.ask({"thread/goal/get": {"threadId": _NO_THREAD}}, wait_s)
    if reply.error and not is_unknown_thread(reply.error):
        advice = "The task workflow needs them: add `-c features.goals=true` to codex.command."
        raise CodexUnavailable(f"Codex has no Goals ({reply.error}). {advice}", "codex_no_goals")


def status(connection: Connection, thread: str, wait_s: float) -> str:
    """Empty for a thread without a Goal."""
    return pick(_ask(connection, "thread/goal/get", {"threadId": thread}, wait_s), str, "goal", "status")


def activate(connection: Connection, thread: str, objective: str, wait_s: float) -> None:
    goal = {"threadId": thread, "objective": objective, "status": ACTIVE, "tokenBudget": None}
    connection.call("thread/goal/set", goal, wait_s)


def pause_params(thread: str) -> Json:
    return {"threadId": thread, "status": "paused"}


def pause(connection: Connection, thread: str, wait_s: float) -> None:
    """Works on a thread that is not loaded, and does not load it."""
    if pick(_ask(connection, "thread/goal/set", pause_params(thread), wait_s), str, "goal", "status") == ACTIVE:
        raise CodexError(f"Codex left the Goal of thread {thread} active.")


def last_turn(connection: Connection, thread: str, wait_s: float) -> Json:
    listed = _ask(connection, "thread/turns/list", {"threadId": thread, "limit": 1}, wait_s)
    return pick(next(iter(pick(listed, list, "data")), None), dict)


def _ask(connection: Connection, method: str, params: Json, wait_s: float) -> Json:
    (reply,) = connection.ask({method: params}, wait_s)
    if reply.error and not is_unknown_thread(reply.error) and "no goal exists" not in reply.error:
        raise CodexError(f"Codex refused {method}: {reply.error}")
    return reply.result
