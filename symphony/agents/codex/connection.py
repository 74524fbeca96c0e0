"""The calls and answers between Symphony and one app-server."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Callable

from symphony.agents.codex.protocol import DELTA, Notification, Reply, Request, decode
from symphony.agents.pipe import READ_BYTES, Json, Pipe
from symphony.errors import AgentError, AgentUnavailable
from symphony.hosts.commands import Wait
from symphony.loop import Loop

# Deltas come one write at a time. A short nap lets one read take hundreds.
DELTA_NAP_S = 0.01


class Connection:
    """One app-server. `wait` is the caller's way to spin the loop, and may raise to abandon a call."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        loop: Loop,
        wait: Wait,
        on_notification: Callable[[Notification], None],
        on_request: Callable[[Request], None],
    ) -> None:
        self.pipe, self.wait = Pipe("Codex", process, loop, self._on_lines), wait
        self._on_notification, self._on_request = on_notification, on_request
        self._awaited: dict[int, Callable[[Reply], object]] = {}
        self._last_id = 0
        self._has_answered = False

    def notify(self, method: str) -> None:
        self.pipe.write({"method": method})

    def send(self, method: str, params: Json, then: Callable[[Reply], object] = lambda _: None) -> None:
        self._last_id += 1
        self._awaited[self._last_id] = then
        self.pipe.write({"id": self._last_id, "method": method, "params": params})

    def ask(self, calls: dict[str, Json], timeout_s: float) -> list[Reply]:
        """Makes several calls at once, and returns their replies, refusals included, in the same order."""
        replies: list[Reply] = []
        for method, params in calls.items():
            self.send(method, params, replies.append)
        self.wait(lambda: len(replies) == len(calls) or self.pipe.is_broken(), timeout_s)
        if len(replies) < len(calls):
            self.raise_if_broken()
            raise AgentError(f"Codex did not answer {', '.join(calls)} within {timeout_s:g} s.", "response_timeout")
        return sorted(replies, key=lambda reply: reply.id)

    def call(self, method: str, params: Json, timeout_s: float) -> Json:
        (reply,) = self.ask({method: params}, timeout_s)
        if reply.error:
            raise AgentError(f"Codex refused {method}: {reply.error}")
        return reply.result

    def answer(self, request: Request, result: Json) -> None:
        self.pipe.write({"id": request.id, "result": result})

    def refuse(self, request: Request) -> None:
        self.pipe.write({"id": request.id, "error": {"code": -32601, "message": f"{request.method} is not supported"}})

    def raise_if_broken(self) -> None:
        self.pipe.raise_if_broken(None if self._has_answered else _not_found)

    def _on_lines(self, lines: list[bytes]) -> None:
        for message in (messages := decode(lines)):
            if isinstance(message, Notification):
                self._on_notification(message)
            elif isinstance(message, Request):
                self._on_request(message)
            elif then := self._awaited.pop(message.id, None):
                self._has_answered = True
                then(message)
        if messages == [DELTA] and sum(map(len, lines)) < READ_BYTES // 2:
            time.sleep(DELTA_NAP_S)


def _not_found(said: str) -> AgentError:
    advice = "Install Codex on PATH, or Symphony with its `codex` extra."
    return AgentUnavailable(f"codex.command cannot be run ({said}). {advice}", "codex_not_found")
