"""The blocks of Claude Code's messages, as a kind and a text for the transcript."""

from __future__ import annotations

from symphony.agents.events import describe_call
from symphony.agents.pipe import Json, pick


def describe(block: Json) -> tuple[str, str]:
    """For a block from the assistant. The text is empty where there is nothing to tell."""
    if block.get("type") != "tool_use":
        thinking = pick(block, str, "thinking")
        return ("reasoning", thinking) if thinking else ("message", pick(block, str, "text"))
    given = pick(block, dict, "input")
    path = pick(given, str, "file_path")
    match name := pick(block, str, "name"):
        case "Bash":
            return "command", pick(given, str, "command")
        case "Edit":
            lines = [*_marked("-", pick(given, str, "old_string")), *_marked("+", pick(given, str, "new_string"))]
            return "edit", "\n".join([f"update {path}", *lines])
        case "Write":
            return "edit", "\n".join([f"write {path}", *_marked("+", pick(given, str, "content"))])
        case "Read":
            return "tool", f"read {path}"
        case "Agent":
            return "tool", f"sub-agent {pick(given, str, 'prompt')}"
    return "tool", describe_call(name, given)


def describe_result(block: Json, tool: str) -> str:
    """What a command or a sub-agent gave back, and why any other call failed."""
    text = pick(block, str, "content") or "".join(pick(part, str, "text") for part in pick(block, list, "content"))
    if block.get("is_error"):
        return f"{text.rstrip()}\n(failed)"
    return text.rstrip() if tool in ("Bash", "Agent") else ""


def _marked(sign: str, text: str) -> list[str]:
    return [sign + line for line in text.splitlines()]
