"""The demo's scripted model for the real Codex, with what tests need to look at its requests.

A script may block, to imitate a slow model. The model that Codex takes it for calls most tools from JavaScript, as
``code`` does; Codex also takes the direct ``call``.
"""

import re
import uuid
from collections.abc import Iterator

from symphony.demo.model import Json, ModelReply, ModelRequest, ScriptedModel, http_error


class Request(ModelRequest):
    @property
    def thread_id(self) -> str:
        """The Codex thread that is asking; sub-agents have their own."""
        return self.headers.get("thread-id", "")

    @property
    def user_text(self) -> str:
        """The text of the newest user message."""
        for item in reversed(self.items):
            if item.get("role") == "user":
                return _text(item["content"])
        return ""

    @property
    def tool_output(self) -> str | None:
        """The result of the tool call just made, or None if a message came after it."""
        for item in reversed(self.items):
            if item.get("type") in ("function_call_output", "custom_tool_call_output"):
                return _text(item["output"])
            if item.get("role") in ("user", "assistant"):
                break
        return None

    @property
    def tool_names(self) -> list[str]:
        """The tools on offer, those inside ``exec`` too; namespaced ones as ``namespace.name``."""
        return [name for holder in (self.body, *self.items) for name in _names(holder.get("tools", []))]


class RecordedModel(ScriptedModel):
    """Keeps its requests. If the script raises, Codex gets HTTP 400 and leaving the block raises that exception."""

    def __init__(self, script):
        super().__init__(self._answer)
        self.script, self.requests, self._failures = script, [], []

    def __exit__(self, *exc_info):
        super().__exit__(*exc_info)
        if self._failures:
            raise self._failures[0]

    def _answer(self, plain):
        self.requests.append(request := Request(plain.headers, plain.body))
        try:
            return self.script(request)
        except Exception as failure:
            self._failures.append(failure)
            return http_error(400, f"script raised {failure!r}")


def code(source: str) -> ModelReply:
    """Run JavaScript in the ``exec`` tool, e.g. ``text(await tools.exec_command({cmd: "ls"}))``."""
    return ModelReply(
        ({"type": "custom_tool_call", "call_id": f"call_{uuid.uuid4().hex}", "name": "exec", "input": source},)
    )


def _names(tools: list[Json], prefix: str = "") -> Iterator[str]:
    for tool in tools:
        name = tool.get("name") or tool["type"]
        if tool["type"] == "namespace":
            yield from _names(tool["tools"], "" if name == "functions" else f"{name}.")
            continue
        yield prefix + name
        if name == "exec":
            yield from (inner.replace("__", ".") for inner in re.findall(r"^### `(\w+)`", tool["description"], re.M))


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)
