"""What Codex's payloads mean: items as readable text, failures by whose fault they are, and token totals."""

from __future__ import annotations

import json

from symphony.codex.protocol import Json, pick
from symphony.codex.startup import LOGIN_ADVICE
from symphony.errors import CodexError, CodexUnavailable

MODEL_UNAVAILABLE = "model_unavailable"
_OUTAGES = ("serverOverloaded", "internalServerError", "rateLimitExceeded")
WORK_ITEMS = frozenset(
    {
        "commandExecution",
        "fileChange",
        "mcpToolCall",
        "dynamicToolCall",
        "collabAgentToolCall",
        "webSearch",
        "imageView",
    }
)
MODEL_ITEMS = WORK_ITEMS | {"agentMessage", "reasoning", "plan"}
QUIET_ITEMS = frozenset({"commandExecution", "mcpToolCall", "sleep"})  # silence while one is open is no stall


def describe_start(item: Json) -> tuple[str, str] | None:
    """The kind and text of a transcript event."""
    return ("command", pick(item, str, "command")) if item.get("type") == "commandExecution" else None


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


def describe_call(tool: str, arguments: object) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}"


def token_totals(params: Json) -> tuple[int, int] | None:
    """A thread's input and output so far. `totalTokens` is of no use: a full context window overwrites it."""
    total = pick(params, dict, "tokenUsage", "total")
    counts = total.get("inputTokens"), total.get("outputTokens")
    if isinstance(counts[0], int) and isinstance(counts[1], int) and 0 <= min(counts[0], counts[1]) < 2**53:
        return counts[0], counts[1]
    return None


def turn_failure(error: Json) -> CodexError:
    message = pick(error, str, "message")[:1000] or "Codex gave no reason."
    info = error.get("codexErrorInfo")
    if info == "usageLimitExceeded":
        return CodexUnavailable(f"Codex has reached its usage limit: {message}", "usage_limit")
    statuses = [
        pick(detail, int, "httpStatusCode")
        for detail in pick(info, dict).values()
        if "httpStatusCode" in pick(detail, dict)
    ]
    if info == "unauthorized" or 401 in statuses:
        return CodexUnavailable(f"Codex's login was refused ({message}). {LOGIN_ADVICE}", "codex_logged_out")
    is_outage = info in _OUTAGES or any(status in (0, 429) or status >= 500 for status in statuses)
    return CodexError(f"The turn failed: {message}", MODEL_UNAVAILABLE if is_outage else "turn_failed")


def reset_time(rate_limits: object) -> int | None:
    """When the last of the spent windows opens again."""
    windows = [pick(rate_limits, dict, name) for name in ("primary", "secondary")]
    spent = [w for w in windows if max(pick(w, int, "usedPercent"), pick(w, float, "usedPercent")) >= 100]
    return max((pick(window, int, "resetsAt") for window in spent), default=None)
