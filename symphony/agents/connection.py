"""Numbered requests to an agent's program, and the wait for their replies."""

from __future__ import annotations

import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

from symphony.agents.pipe import Json, Pipe
from symphony.errors import AgentError
from symphony.hosts.commands import Wait
from symphony.loop import Loop

R = TypeVar("R")


def unsupported(method: str) -> Json:
    """JSON-RPC's answer to a request that we do not serve."""
    return {"error": {"code": -32601, "message": f"{method} is not supported"}}


class Connection(ABC, Generic[R]):
    """One process, whose replies are of type R. `wait` spins the loop, and may raise to abandon a call."""

    name: ClassVar[str]

    def __init__(self, process: subprocess.Popen[bytes], loop: Loop, wait: Wait) -> None:
        self.pipe, self.wait = Pipe(self.name, process, loop, self._on_lines), wait
        self._awaited: dict[str, Callable[[R], object]] = {}
        self._last_id = 0
        self._has_answered = False

    def send(self, method: str, params: Json, then: Callable[[R], object] = lambda _: None) -> None:
        self._last_id += 1
        self._awaited[str(self._last_id)] = then
        self.pipe.write(self._request(self._last_id, method, params))

    def ask(self, method: str, params: Json, timeout_s: float) -> R:
        """Returns the reply, also if it is a refusal."""
        replies: list[R] = []
        self.send(method, params, replies.append)
        self.wait(lambda: replies or self.pipe.is_broken(), timeout_s)
        if not replies:
            self.raise_if_broken()
            raise AgentError(f"{self.name} did not answer {method} within {timeout_s:g} s.", "response_timeout")
        return replies[0]

    def raise_if_broken(self) -> None:
        self.pipe.raise_if_broken(None if self._has_answered else self._not_found)

    def _on_reply(self, number: int | str, reply: R) -> None:
        if then := self._awaited.pop(str(number), None):
            self._has_answered = True
            then(reply)

    @abstractmethod
    def _request(self, number: int, method: str, params: Json) -> Json: ...

    @abstractmethod
    def _on_lines(self, lines: list[bytes]) -> None: ...

    @abstractmethod
    def _not_found(self, said: str) -> AgentError:
        """The error for a program that the shell could not run."""
