"""JSON-RPC between Symphony and one ACP agent."""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from typing import NamedTuple

from symphony.agents.base import Place
from symphony.agents.connection import Connection, unsupported
from symphony.agents.pipe import Json, parse, pick
from symphony.errors import AgentError, AgentUnavailable
from symphony.text import one_line

NAME = "The ACP agent"
_NOT_RUNNABLE = "Install the agent and name it there. If it lies in a hidden folder, add that to sandbox.readable."


class AcpReply(NamedTuple):
    """A result, or an error's words and code."""

    result: Json
    error: str = ""
    code: int = 0


class AcpConnection(Connection[AcpReply]):
    """One agent's process. `on_update` gets the parameters of each `session/update`."""

    name = NAME

    def __init__(self, process: subprocess.Popen[bytes], place: Place, on_update: Callable[[Json], None]) -> None:
        super().__init__(process, place.shell.loop, place.wait)
        self.may_proceed: Callable[[], bool] = lambda: True
        self._on_update = on_update

    def notify(self, method: str, params: Json) -> None:
        self.pipe.write({"jsonrpc": "2.0", "method": method, "params": params})

    def _request(self, number: int, method: str, params: Json) -> Json:
        return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}

    def _not_found(self, said: str) -> AgentError:
        return AgentUnavailable(f"acp.command cannot be run ({said}). {_NOT_RUNNABLE}", "acp_not_found")

    def _on_lines(self, lines: list[bytes]) -> None:
        for message in map(parse, lines):
            method, params = pick(message, str, "method"), pick(message, dict, "params")
            if method and "id" in message:  # the agent numbers its requests by itself, so ids collide with ours
                self.pipe.write({"jsonrpc": "2.0", "id": message["id"], **self._answer(method, params)})
            elif method == "session/update":
                self._on_update(params)
            elif not method:
                self._on_reply(pick(message, int, "id"), _reply(message))

    def _answer(self, method: str, params: Json) -> Json:
        """The sandbox sets the limits, so whatever is asked for is allowed, once."""
        if method != "session/request_permission":
            return unsupported(method)
        options = {pick(option, str, "kind"): pick(option, str, "optionId") for option in pick(params, list, "options")}
        if self.may_proceed() and (chosen := options.get("allow_once") or options.get("allow_always")):
            return {"result": {"outcome": {"outcome": "selected", "optionId": chosen}}}
        return {"result": {"outcome": {"outcome": "cancelled"}}}


def _reply(message: Json) -> AcpReply:
    if not (error := pick(message, dict, "error")):
        return AcpReply(pick(message, dict, "result"))
    details = pick(error, str, "data") or pick(error, str, "data", "details") or pick(error, str, "data", "message")
    words = one_line(f"{pick(error, str, 'message')} {details}")[:1000]
    return AcpReply({}, words or "no reason given", pick(error, int, "code"))
