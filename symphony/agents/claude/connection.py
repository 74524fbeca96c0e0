"""The requests and answers between Symphony and one Claude Code."""

from __future__ import annotations

import subprocess
from collections.abc import Callable

from symphony.agents.base import Place
from symphony.agents.connection import Connection
from symphony.agents.pipe import Json, parse, pick
from symphony.errors import AgentError, AgentUnavailable

NAME = "Claude Code"
Answer = Callable[[Json], None]


class ClaudeConnection(Connection[Json]):
    """One process. `on_request` gets what it asks of us, with the way to answer, and `on_message` all else."""

    name = NAME

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        place: Place,
        on_message: Callable[[Json], None],
        on_request: Callable[[Json, Answer], None],
    ) -> None:
        super().__init__(process, place.shell.loop, place.wait)
        self._on_message, self._on_request = on_message, on_request

    def call(self, method: str, params: Json, timeout_s: float) -> Json:
        reply = self.ask(method, params, timeout_s)
        if reply.get("subtype") != "success":
            raise AgentError(f"{NAME} refused {method}: {pick(reply, str, 'error')}")
        return pick(reply, dict, "response")

    def _request(self, number: int, method: str, params: Json) -> Json:
        return {"type": "control_request", "request_id": str(number), "request": {"subtype": method, **params}}

    def _not_found(self, said: str) -> AgentError:
        advice = "Run `pip install 'symphony-orchestrator[claude]'`, or name the program in claude.command."
        return AgentUnavailable(f"{NAME} cannot be run ({said}). {advice}", "claude_not_found")

    def _on_lines(self, lines: list[bytes]) -> None:
        for message in map(parse, lines):
            if message.get("type") == "control_response":
                reply = pick(message, dict, "response")
                self._on_reply(pick(reply, str, "request_id"), reply)
            elif message.get("type") == "control_request":
                self._on_request(pick(message, dict, "request"), self._answering(message.get("request_id")))
            else:
                self._on_message(message)

    def _answering(self, request_id: object) -> Answer:
        def answer(body: Json) -> None:
            outcome = {"subtype": "success", "response": body} if body else {"subtype": "error", "error": "unsupported"}
            self.pipe.write({"type": "control_response", "response": {"request_id": request_id, **outcome}})

        return answer
