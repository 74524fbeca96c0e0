"""Puts a session's updates in the words of `events`."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from symphony.agents import events
from symphony.agents.mcp import SERVER_NAME
from symphony.agents.pipe import Json, pick

_TEXT_KINDS = {"agent_message_chunk": "message", "agent_thought_chunk": "reasoning"}
_EDITS = ("edit", "delete", "move")
_LONGEST_DIFFED = 100_000
# ACP does not say which server a tool is from. These are the ways in which agents name an MCP server's.
_MCP_TITLE = re.compile(r"[\w.-]+_[\w.-]+$|.*\bMCP\b")


@dataclass
class _Call:
    """A tool call. Each update carries only the fields that changed."""

    name: str  # its first title, which later ones replace with prose
    fields: Json = field(default_factory=dict)
    is_told: bool = False


class AcpStream:
    """The updates of one session."""

    def __init__(self, emit: Callable[[events.Event], None], tool_names: Collection[str]) -> None:
        self._emit, self._tool_names = emit, tool_names
        self._calls: dict[str, _Call] = {}
        self._text_kind = ""
        self._chunks: list[str] = []

    @property
    def is_in_tool(self) -> bool:
        """Some agents never call a command `in_progress`."""
        calls = [call.fields for call in self._calls.values()]
        return any(call.get("status") == "in_progress" or _command(call) for call in calls)

    def on_update(self, update: Json) -> None:
        kind = pick(update, str, "sessionUpdate")
        if kind in _TEXT_KINDS:
            self._emit(events.Alive(answered=True))
            if self._text_kind != _TEXT_KINDS[kind]:
                self._tell_text()
            self._text_kind = _TEXT_KINDS[kind]
            self._chunks.append(pick(update, str, "content", "text"))
        elif kind in ("tool_call", "tool_call_update"):
            self._emit(events.Alive(answered=True, worked=True))
            self._tell_text()
            self._on_call(update)
        elif kind == "plan":
            self._emit(events.Alive(answered=True))

    def end_turn(self) -> None:
        self._tell_text()
        self._calls.clear()

    def _tell_text(self) -> None:
        if text := "".join(self._chunks).strip():
            self._emit(events.Activity(self._text_kind, text))
        self._chunks.clear()

    def _on_call(self, update: Json) -> None:
        key = pick(update, str, "toolCallId")
        call = self._calls.setdefault(key, _Call(pick(update, str, "title")))
        call.fields |= {name: value for name, value in update.items() if value is not None}
        fields, status = call.fields, call.fields.get("status")
        if is_over := status in ("completed", "failed"):
            del self._calls[key]
        kind, title = fields.get("kind", "other"), pick(fields, str, "title")
        if kind == "execute":
            if not call.is_told and (command := _command(fields) or (title if status not in (None, "pending") else "")):
                call.is_told = True
                self._emit(events.Activity("command", command))
            if is_over:
                self._emit(events.Activity("output", _output(fields)))
        elif kind == "other" and SERVER_NAME in call.name and any(name in call.name for name in self._tool_names):
            if is_over:  # the worker has told of it already
                self._emit(events.ResultTaken())
        elif is_over and kind in _EDITS:
            self._emit(events.Activity("edit", _edit(fields)))
        elif not call.is_told and (is_over or status == "in_progress"):
            call.is_told = True
            self._emit(events.Activity("tool", events.describe_call(call.name, fields.get("rawInput", {}))))
            if kind == "other" and _MCP_TITLE.match(call.name):
                self._emit(events.ForeignToolUsed())


def cost_usd(update: Json) -> float | None:
    """The session's cost so far, if the update has it in dollars."""
    cost = pick(update, dict, "cost")
    amount = cost.get("amount")
    is_cost = update.get("sessionUpdate") == "usage_update" and cost.get("currency") == "USD"
    return amount if is_cost and isinstance(amount, int | float) and 0 <= amount < math.inf else None


def _command(call: Json) -> str:
    return pick(call, str, "rawInput", "command") if call.get("kind") == "execute" else ""


def _text(call: Json) -> str:
    return "\n".join(pick(part, str, "content", "text") for part in pick(call, list, "content")).rstrip()


def _output(call: Json) -> str:
    code = pick(call, dict, "rawOutput", "metadata").get("exit")
    return f"{_text(call)}\n({call['status'] if code is None else f'exit {code}'})".lstrip("\n")


def _edit(call: Json) -> str:
    paths = [pick(location, str, "path") for location in pick(call, list, "locations")]
    lines = [f"{call['kind']} {path}" for path in paths] or [pick(call, str, "title")]
    if call["status"] == "failed":
        return "\n".join([*lines, _text(call), "(failed)"])
    for part in pick(call, list, "content"):
        old, new, path = (pick(part, str, name) for name in ("oldText", "newText", "path"))
        if len(old) + len(new) <= _LONGEST_DIFFED:
            lines += difflib.unified_diff(old.splitlines(), new.splitlines(), path, path, lineterm="")
    return "\n".join(lines)
