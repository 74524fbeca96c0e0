"""Symphony's tools as an MCP server. The adapter carries the messages, so no transport is known here."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from symphony import __version__
from symphony.agents.connection import unsupported
from symphony.agents.events import ToolCall
from symphony.agents.pipe import Json, pick
from symphony.trackers.base import Tool, ToolResult

SERVER_NAME = "symphony"
# Tools with text results are the same in every version, so a client gets the one that it asks for.
_USUAL_VERSION = "2025-06-18"


class ToolServer:
    """Offers `tools`, and hands each call to `on_call`. It belongs to the loop's thread."""

    def __init__(self, tools: Sequence[Tool], on_call: Callable[[ToolCall], None]) -> None:
        self._tools, self._on_call = tools, on_call

    def handle(self, message: Json, reply: Callable[[Json | None], None]) -> None:
        """Calls `reply` once, now or later: with the JSON-RPC response, or with None if the message wants none."""
        method, params = pick(message, str, "method"), pick(message, dict, "params")
        head = {"jsonrpc": "2.0", "id": message.get("id")}
        if not method or "id" not in message:
            reply(None)
        elif method == "tools/call":
            name, arguments = pick(params, str, "name"), params.get("arguments", {})
            self._on_call(ToolCall(name, arguments, lambda done: reply(head | {"result": _content(done)})))
        elif (result := self._result(method, params)) is not None:
            reply(head | {"result": result})
        else:
            reply(head | unsupported(method))

    def _result(self, method: str, params: Json) -> Json | None:
        if method == "initialize":
            return {
                "protocolVersion": pick(params, str, "protocolVersion") or _USUAL_VERSION,
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER_NAME, "version": __version__},
            }
        if method == "tools/list":
            return {"tools": list(map(_declaration, self._tools))}
        return {} if method == "ping" else None


def _declaration(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "inputSchema": dict(tool.input_schema)}


def _content(result: ToolResult) -> Json:
    return {"content": [{"type": "text", "text": result.text}], "isError": not result.success}
