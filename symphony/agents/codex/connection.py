"""The calls and answers between Symphony and one app-server."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Callable

from symphony.agents.base import Place
from symphony.agents.codex.protocol import DELTA, CodexReply, CodexRequest, Notification, decode
from symphony.agents.connection import Connection, unsupported
from symphony.agents.pipe import READ_BYTES, Json
from symphony.errors import AgentError, AgentUnavailable

# Deltas come one write at a time. A short nap lets one read take hundreds.
DELTA_NAP_S = 0.01


class CodexConnection(Connection[CodexReply]):
    """One app-server."""

    name = "Codex"

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        place: Place,
        on_notification: Callable[[Notification], None],
        on_request: Callable[[CodexRequest], None],
    ) -> None:
        super().__init__(process, place.shell.loop, place.wait)
        self._on_notification, self._on_request = on_notification, on_request

    def notify(self, method: str) -> None:
        self.pipe.write({"method": method})

    def call(self, method: str, params: Json, timeout_s: float) -> Json:
        reply = self.ask(method, params, timeout_s)
        if reply.error:
            raise AgentError(f"Codex refused {method}: {reply.error}")
        return reply.result

    def answer(self, request: CodexRequest, result: Json) -> None:
        self.pipe.write({"id": request.id, "result": result})

    def refuse(self, request: CodexRequest) -> None:
        self.pipe.write({"id": request.id, **unsupported(request.method)})

    def _request(self, number: int, method: str, params: Json) -> Json:
        return {"id": number, "method": method, "params": params}

    def _not_found(self, said: str) -> AgentError:
        advice = "Install Codex on PATH, or Symphony with its `codex` extra."
        return AgentUnavailable(f"codex.command cannot be run ({said}). {advice}", "codex_not_found")

    def _on_lines(self, lines: list[bytes]) -> None:
        for message in (messages := decode(lines)):
            if isinstance(message, Notification):
                self._on_notification(message)
            elif isinstance(message, CodexRequest):
                self._on_request(message)
            else:
                self._on_reply(message.id, message)
        if messages == [DELTA] and sum(map(len, lines)) < READ_BYTES // 2:
            time.sleep(DELTA_NAP_S)
