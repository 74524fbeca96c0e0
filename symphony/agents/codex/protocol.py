"""The app-server's wire format: lines in, messages out, and no I/O."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from symphony.agents.pipe import Json, parse, pick

# Nearly all of a stream is deltas, whose only use is to show life. They are recognised without being parsed.
_DELTA = re.compile(rb'\{"method": ?"item/[A-Za-z/]*[dD]elta"')


class CodexRequest(NamedTuple):
    """A call from Codex, which waits for our answer."""

    id: Any
    method: str
    params: Json


class Notification(NamedTuple):
    """A message from Codex that wants no answer."""

    method: str
    params: Json


class CodexReply(NamedTuple):
    """Codex's answer to one of our calls."""

    id: int
    result: Json
    error: str | None


Message = CodexRequest | Notification | CodexReply
DELTA = Notification("item/delta", {})


def decode(lines: list[bytes]) -> list[Message]:
    """Lines that are no message are dropped, and deltas in a row come out as one DELTA."""
    messages: list[Message] = []
    for line in lines:
        message = DELTA if _DELTA.match(line) else _message(parse(line))
        if message and not (message is DELTA and messages and messages[-1] is DELTA):
            messages.append(message)
    return messages


def _message(value: Json) -> Message | None:
    if method := pick(value, str, "method"):
        params = pick(value, dict, "params")
        return CodexRequest(value["id"], method, params) if "id" in value else Notification(method, params)
    if isinstance(value.get("id"), int):
        error = None if value.get("error") is None else pick(value, str, "error", "message") or "no reason given"
        return CodexReply(value["id"], pick(value, dict, "result"), error)
    return None
