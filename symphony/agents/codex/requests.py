"""Turns what Codex asks of its client into events, and their answers into Codex's words."""

from __future__ import annotations

import json
from collections.abc import Callable

from symphony.agents import events
from symphony.agents.codex import payloads
from symphony.agents.codex.protocol import Request
from symphony.agents.pipe import Json, pick
from symphony.trackers.base import ToolResult

_COMMAND, _EDIT = "item/commandExecution/requestApproval", "item/fileChange/requestApproval"
_PERMISSIONS, _ELICITATION = "item/permissions/requestApproval", "mcpServer/elicitation/request"


def event_of(request: Request, answer: Callable[[Json], None], *, may_ask: bool) -> events.Event | None:
    """None for a request that we do not serve."""
    _, method, params = request
    if method == "item/tool/call":
        return events.ToolCall(pick(params, str, "tool"), params.get("arguments"), lambda done: answer(_result(done)))
    if method == "item/tool/requestUserInput":
        # Left unanswered: the run ends, and the reply opens the next turn.
        return events.Question(payloads.describe_questions(pick(params, list, "questions")))
    if method in (_COMMAND, _EDIT, _PERMISSIONS, _ELICITATION):
        is_form = method == _ELICITATION and not pick(params, str, "_meta", "codex_approval_kind")
        return events.Approval(_wish(request), lambda yes: answer(_verdict(request, yes)), may_ask and not is_form)
    return None


def _result(result: ToolResult) -> Json:
    content = [{"type": "inputText", "text": result.text}]
    return {"success": result.success, "output": result.text, "contentItems": content}


def _wish(request: Request) -> str:
    params = request.params
    if request.method == _COMMAND:
        wish = f"run {pick(params, str, 'command')}"
    elif request.method == _EDIT:
        wish = f"edit files {pick(params, str, 'grantRoot')}".rstrip()
    elif request.method == _PERMISSIONS:
        wish = f"have the permissions {json.dumps(params.get('permissions'))}"
    else:
        wish = f"use the MCP server {pick(params, str, 'serverName')}: {pick(params, str, 'message')}"
    reason = pick(params, str, "reason")
    return f"The agent asks to {wish}" + (f" ({reason})" if reason else "")


def _verdict(request: Request, approved: bool) -> Json:
    if request.method == _PERMISSIONS:
        return {"permissions": pick(request.params, dict, "permissions") if approved else {}, "scope": "turn"}
    if request.method == _ELICITATION:
        return {"action": "accept", "content": {}} if approved else {"action": "decline"}
    return {"decision": "accept" if approved else "decline"}
