"""What Codex's payloads mean: items as readable text, token totals and rate limits."""

from __future__ import annotations

from symphony.agents.events import describe_call
from symphony.agents.pipe import Json, pick

WORK_ITEMS = frozenset(
    {
        "commandExecution",
        "fileChange",
        "mcpToolCall",
        "dynamicToolCall",
        "collabAgentToolCall",
        "webSearch",
        "imageView",
        "imageGeneration",
    }
)
MODEL_ITEMS = WORK_ITEMS | {"agentMessage", "reasoning", "plan"}
# Silence while Codex waits for one of these is no stall.
QUIET_ITEMS = frozenset({"commandExecution", "mcpToolCall", "sleep", "contextCompaction", "imageGeneration"})


def describe_start(item: Json) -> tuple[str, str] | None:
    """The kind and text of a transcript event."""
    match item.get("type"):
        case "commandExecution":
            return "command", pick(item, str, "command")
        case "contextCompaction":
            return "run", "Codex is compacting the thread."
    return None


def describe_end(item: Json) -> tuple[str, str] | None:
    match item.get("type"):
        case "agentMessage" | "plan":
            return "message", pick(item, str, "text")
        case "reasoning" if summary := pick(item, list, "summary"):
            return "reasoning", "\n".join(map(str, summary))
        case "commandExecution":
            code = item.get("exitCode")
            ending = pick(item, str, "status") if code is None else f"exit {code}"
            return "output", f"{pick(item, str, 'aggregatedOutput').rstrip()}\n({ending})".lstrip("\n")
        case "fileChange":
            changes = pick(item, list, "changes")
            names = [f"{pick(change, str, 'kind', 'type')} {pick(change, str, 'path')}" for change in changes]
            return "edit", "\n".join([*names, *(pick(change, str, "diff").rstrip() for change in changes)])
        case "mcpToolCall":
            name = f"{pick(item, str, 'server')}.{pick(item, str, 'tool')}"
            return "tool", f"{describe_call(name, item.get('arguments'))} ({pick(item, str, 'status')})"
        case "collabAgentToolCall":
            return "tool", f"sub-agent {pick(item, str, 'tool')} {pick(item, str, 'prompt')}"
        case "webSearch":
            return "tool", f"web search {pick(item, str, 'query')}"
        case "contextCompaction":
            return "run", "Codex compacted the thread."
    return None


def describe_questions(questions: list[object]) -> str:
    """Takes the shapes of both `request_user_input` and `request_user_input_async`."""
    lines = []
    for question in questions:
        options = ", ".join(pick(each, str) or pick(each, str, "label") for each in pick(question, list, "options"))
        text = pick(question, str, "question") or pick(question, str, "title")
        lines.append(text + (f" ({options})" if options else ""))
    return "\n".join(lines).strip() or "The agent needs input, and did not say what."


def sub_agent_models(item: Json) -> dict[str, str]:
    """By thread, if the item tells of a new sub-agent. Codex has two sets of tools for them, each with its own item."""
    threads = [pick(item, str, "agentThreadId"), *map(str, pick(item, list, "receiverThreadIds"))]
    model = pick(item, str, "model")
    return {thread: model for thread in threads if thread and model}


def token_totals(params: Json) -> tuple[int, int] | None:
    """A thread's input and output so far. `totalTokens` is of no use: a full context window overwrites it."""
    read, written = token_total(params, "inputTokens"), token_total(params, "outputTokens")
    return None if read is None or written is None else (read, written)


def token_total(params: Json, name: str) -> int | None:
    count = pick(params, dict, "tokenUsage", "total").get(name)
    return count if type(count) is int and 0 <= count < 2**53 else None


def reset_time(rate_limits: object) -> int | None:
    """When the last of the spent windows opens again."""
    windows = [pick(rate_limits, dict, name) for name in ("primary", "secondary")]
    spent = [w for w in windows if max(pick(w, int, "usedPercent"), pick(w, float, "usedPercent")) >= 100]
    return max((pick(window, int, "resetsAt") for window in spent), default=None)
