"""JSON-RPC between Symphony and one ACP agent."""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from typing import NamedTuple

from symphony.agents.base import Place
from symphony.agents.pipe import Json, Pipe, parse, pick
from symphony.errors import AgentError, AgentUnavailable
from symphony.text import one_line

NAME = "The ACP agent"
_NO_SUCH_METHOD = -32601
_NOT_RUNNABLE = "Install the agent and name it there. If it lies in a hidden folder, add that to sandbox.readable."


class Reply(NamedTuple):
    """A result, or an error's words and code."""

    result: Json
    error: str = ""
    code: int = 0


class Connection:
    """One agent's process. `on_update` gets the parameters of each `session/update`."""

    def __init__(self, process: subprocess.Popen[bytes], place: Place, on_update: Callable[[Json], None]) -> None:
        self.pipe = Pipe(NAME, process, place.shell.loop, self._on_lines)
        self.may_proceed: Callable[[], bool] = lambda: True
        self._wait, self._on_update = place.wait, on_update
        self._awaited: dict[int, Callable[[Reply], object]] = {}
        self._last_id = 0
        self._has_answered = False

    def notify(self, method: str, params: Json) -> None:
        self._write(method=method, params=params)

    def send(self, method: str, params: Json, then: Callable[[Reply], object]) -> None:
        self._last_id += 1
        self._awaited[self._last_id] = then
        self._write(id=self._last_id, method=method, params=params)

    def ask(self, method: str, params: Json, timeout_s: float) -> Reply:
        replies: list[Reply] = []
        self.send(method, params, replies.append)
        self._wait(lambda: replies or self.pipe.is_broken(), timeout_s)
        if not replies:
            self.raise_if_broken()
            raise AgentError(f"{NAME} did not answer {method} within {timeout_s:g} s.", "response_timeout")
        return replies[0]

    def raise_if_broken(self) -> None:
        self.pipe.raise_if_broken(None if self._has_answered else _not_found)

    def _write(self, **message: object) -> None:
        self.pipe.write({"jsonrpc": "2.0", **message})

    def _on_lines(self, lines: list[bytes]) -> None:
        for message in map(parse, lines):
            method, params = pick(message, str, "method"), pick(message, dict, "params")
            if method and "id" in message:  # the agent numbers its requests by itself, so ids collide with ours
                self._write(id=message["id"], **self._answer(method, params))
            elif method == "session/update":
                self._on_update(params)
            elif not method and (then := self._awaited.pop(pick(message, int, "id"), None)):
                self._has_answered = True
                then(_reply(message))

    def _answer(self, method: str, params: Json) -> Json:
        """The sandbox sets the limits, so whatever is asked for is allowed, once."""
        if method != "session/request_permission":
            return {"error": {"code": _NO_SUCH_METHOD, "message": f"{method} is not supported"}}
        options = {pick(option, str, "kind"): pick(option, str, "optionId") for option in pick(params, list, "options")}
        if self.may_proceed() and (chosen := options.get("allow_once") or options.get("allow_always")):
            return {"result": {"outcome": {"outcome": "selected", "optionId": chosen}}}
        return {"result": {"outcome": {"outcome": "cancelled"}}}


def _reply(message: Json) -> Reply:
    if not (error := pick(message, dict, "error")):
        return Reply(pick(message, dict, "result"))
    details = pick(error, str, "data") or pick(error, str, "data", "details") or pick(error, str, "data", "message")
    words = one_line(f"{pick(error, str, 'message')} {details}")[:1000]
    return Reply({}, words or "no reason given", pick(error, int, "code"))


def _not_found(said: str) -> AgentError:
    return AgentUnavailable(f"acp.command cannot be run ({said}). {_NOT_RUNNABLE}", "acp_not_found")
