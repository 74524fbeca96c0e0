"""Turns what Codex asks of its client into events, and their answers into Codex's words."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping

from symphony.agents import events
from symphony.agents.codex import payloads
from symphony.agents.codex.protocol import CodexRequest
from symphony.agents.pipe import Json, pick
from symphony.trackers.base import ToolResult

_COMMAND, _EDIT = "item/commandExecution/requestApproval", "item/fileChange/requestApproval"
_PERMISSIONS, _ELICITATION = "item/permissions/requestApproval", "mcpServer/elicitation/request"
Edits = Mapping[tuple[str, str], list[object]]  # the changes of each edit under way, by thread and item
# What a request may carry besides its subject, and a yes grants too.
_GRANTS = {
    "cwd": "In the folder",
    "grantRoot": "With leave to write below",
    "additionalPermissions": "With the permissions",
    "networkApprovalContext": "With network access to",
}


def event_of(
    request: CodexRequest, answer: Callable[[Json], None], edits: Edits, *, may_ask: bool
) -> events.Event | None:
    """None for a request that we do not serve."""
    _, method, params = request
    if method == "item/tool/call":
        return events.ToolCall(pick(params, str, "tool"), params.get("arguments"), lambda done: answer(_result(done)))
    if method == "item/tool/requestUserInput":
        # Left unanswered: the run ends, and the reply opens the next turn.
        return events.Question(payloads.describe_questions(pick(params, list, "questions")))
    if method in (_COMMAND, _EDIT, _PERMISSIONS, _ELICITATION):
        is_form = method == _ELICITATION and not pick(params, str, "_meta", "codex_approval_kind")
        return events.Approval(
            _wish(request, edits), lambda yes: answer(_verdict(request, yes)), may_ask and not is_form
        )
    return None


def _result(result: ToolResult) -> Json:
    content = [{"type": "inputText", "text": result.text}]
    return {"success": result.success, "output": result.text, "contentItems": content}


def _wish(request: CodexRequest, edits: Edits) -> str:
    """All that a yes would allow."""
    params = request.params
    details = {label: params.get(name) for name, label in _GRANTS.items()}
    changes: list[object] = []
    if request.method == _COMMAND:
        wish = f"run {pick(params, str, 'command')}"
    elif request.method == _EDIT:
        changes = edits.get((pick(params, str, "threadId"), pick(params, str, "itemId")), [])
        paths = ", ".join(pick(change, str, "path") for change in changes)
        wish = f"edit {paths or 'files, and Codex did not say which'}"
    elif request.method == _PERMISSIONS:
        wish = f"have the permissions {json.dumps(params.get('permissions'))}"
    else:
        wish = f"use the MCP server {pick(params, str, 'serverName')}: {pick(params, str, 'message')}"
        details["With the arguments"] = pick(params, dict, "_meta").get("tool_params")
    details["Its reason"] = params.get("reason")
    lines = [f"{label}: {it if isinstance(it, str) else json.dumps(it)}" for label, it in details.items() if it]
    return "\n".join([f"The agent asks to {wish}", *lines, *map(_describe_change, changes)])


def _describe_change(change: object) -> str:
    """Codex gives a new or deleted file as its plain content."""
    kind, text = pick(change, str, "kind", "type"), pick(change, str, "diff").removesuffix("\n")
    if mark := {"add": "+", "delete": "-"}.get(kind):
        text = "\n".join(mark + line for line in text.split("\n"))
    target = pick(change, str, "kind", "move_path")
    return f"\n{kind} {pick(change, str, 'path')}{f', and move it to {target}' if target else ''}\n{text}"


def _verdict(request: CodexRequest, approved: bool) -> Json:
    if request.method == _PERMISSIONS:
        return {"permissions": pick(request.params, dict, "permissions") if approved else {}, "scope": "turn"}
    if request.method == _ELICITATION:
        return {"action": "accept", "content": {}} if approved else {"action": "decline"}
    return {"decision": "accept" if approved else "decline"}
