"""The requests and answers between Symphony and one Claude Code."""

from __future__ import annotations

import subprocess
from collections.abc import Callable

from symphony.agents.pipe import Json, Pipe, parse, pick
from symphony.errors import AgentError, AgentUnavailable
from symphony.hosts.commands import Wait
from symphony.loop import Loop

NAME = "Claude Code"
Answer = Callable[[Json], None]


class Connection:
    """One process. `on_request` gets what it asks of us, with the way to answer, and `on_message` all else."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        loop: Loop,
        wait: Wait,
        on_message: Callable[[Json], None],
        on_request: Callable[[Json, Answer], None],
    ) -> None:
        self.pipe, self._wait = Pipe(NAME, process, loop, self._on_lines), wait
        self._on_message, self._on_request = on_message, on_request
        self._awaited: dict[str, Answer] = {}
        self._last_id = 0

    def send(self, request: Json, then: Answer = lambda _: None) -> None:
        """`then` gets the reply, which has either a `response` or an `error`."""
        self._last_id += 1
        self._awaited[str(self._last_id)] = then
        self.pipe.write({"type": "control_request", "request_id": str(self._last_id), "request": request})

    def call(self, request: Json, timeout_s: float) -> Json:
        replies: list[Json] = []
        self.send(request, replies.append)
        self._wait(lambda: replies or self.pipe.is_broken(), timeout_s)
        if not replies:
            self.pipe.raise_if_broken(_not_found)
            raise AgentError(f"{NAME} did not answer {request['subtype']} within {timeout_s:g} s.", "response_timeout")
        if replies[0].get("subtype") != "success":
            raise AgentError(f"{NAME} refused {request['subtype']}: {pick(replies[0], str, 'error')}")
        return pick(replies[0], dict, "response")

    def _on_lines(self, lines: list[bytes]) -> None:
        for message in map(parse, lines):
            if message.get("type") == "control_response":
                reply = pick(message, dict, "response")
                if then := self._awaited.pop(pick(reply, str, "request_id"), None):
                    then(reply)
            elif message.get("type") == "control_request":
                self._on_request(pick(message, dict, "request"), self._answering(message.get("request_id")))
            else:
                self._on_message(message)

    def _answering(self, request_id: object) -> Answer:
        def answer(body: Json) -> None:
            outcome = {"subtype": "success", "response": body} if body else {"subtype": "error", "error": "unsupported"}
            self.pipe.write({"type": "control_response", "response": {"request_id": request_id, **outcome}})

        return answer


def _not_found(said: str) -> AgentError:
    advice = "Run `pip install 'symphony-orchestrator[claude]'`, or name the program in claude.command."
    return AgentUnavailable(f"{NAME} cannot be run ({said}). {advice}", "claude_not_found")
