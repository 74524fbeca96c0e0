"""The app-server's wire format: bytes in, messages out, and no I/O."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple, TypeVar

from symphony.errors import CodexError

T = TypeVar("T")
Json = dict[str, Any]
_COMPACT = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)
LINE_BYTES = 32 * 2**20
INPUT_CHARACTERS = 2**20  # the most that Codex takes in one `turn/start` or `turn/steer`
# Nearly all of a stream is deltas, whose only use is to show life. They are recognised without being parsed.
_DELTA = re.compile(rb'\{"method": ?"item/[A-Za-z/]*[dD]elta"')


class Request(NamedTuple):
    id: Any
    method: str
    params: Json


class Notification(NamedTuple):
    method: str
    params: Json


class Reply(NamedTuple):
    id: int
    result: Json
    error: str | None


Message = Request | Notification | Reply
DELTA = Notification("item/delta", {})


def pick(value: object, kind: type[T], *path: str) -> T:
    """What is at the path if it is of that kind, else the kind's empty value. Codex's shapes drift."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def encode(message: Json) -> bytes:
    return _COMPACT.encode(message).encode(errors="replace") + b"\n"


class Decoder:
    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[Message]:
        """Lines that are no message are dropped, and deltas in a row come out as one DELTA."""
        *lines, rest = data.split(b"\n")
        if len(self._partial) + len(lines[0] if lines else rest) > LINE_BYTES:
            self._partial.clear()
            raise CodexError(f"Codex sent a line of more than {LINE_BYTES >> 20} MiB.", "line_too_long")
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        messages: list[Message] = []
        for line in lines:
            message = DELTA if _DELTA.match(line) else _decode(line)
            if message and not (message is DELTA and messages and messages[-1] is DELTA):
                messages.append(message)
        return messages


def _decode(line: bytes) -> Message | None:
    try:
        value = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    if method := pick(value, str, "method"):
        params = pick(value, dict, "params")
        return Request(value["id"], method, params) if "id" in value else Notification(method, params)
    if isinstance(value, dict) and isinstance(value.get("id"), int):
        error = None if value.get("error") is None else pick(value, str, "error", "message") or "no reason given"
        return Reply(value["id"], pick(value, dict, "result"), error)
    return None
