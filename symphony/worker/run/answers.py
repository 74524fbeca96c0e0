"""Answers what Codex asks of its client: tool calls, approvals and questions. None is left waiting for ever."""

from __future__ import annotations

import json
import logging
import math
import time

from symphony.agents.codex import events
from symphony.agents.codex.connection import Connection
from symphony.agents.codex.protocol import Json, Request, pick
from symphony.model.entries.people import ApprovalRequested, ApprovalSettled
from symphony.trackers.base import ToolResult
from symphony.worker.process.context import Context
from symphony.worker.run.observer import Observer
from symphony.worker.run.tools import Toolbox

APPROVAL_WAIT_S = 600
_COMMAND, _EDIT = "item/commandExecution/requestApproval", "item/fileChange/requestApproval"
_PERMISSIONS, _ELICITATION = "item/permissions/requestApproval", "mcpServer/elicitation/request"
_OLD_COMMAND, _OLD_EDIT = "execCommandApproval", "applyPatchApproval"


class Answers:
    def __init__(self, context: Context, connection: Connection, observer: Observer, toolbox: Toolbox) -> None:
        self._context, self._connection, self._observer, self._toolbox = context, connection, observer, toolbox
        self._approvals: dict[str, tuple[Request, float]] = {}
        self._approvals_asked = self._calls_open = 0
        self.calls_answered = 0

    @property
    def is_owed(self) -> bool:
        """Whether Codex is waiting for us."""
        return bool(self._approvals or self._calls_open)

    def on_request(self, request: Request) -> None:
        self._observer.turn.worked = True
        if request.method == "item/tool/call":
            self._call_tool(request)
        elif request.method == "item/tool/requestUserInput":
            # Left unanswered: the run ends, and the reply opens the next turn.
            self._observer.questions.ask(events.describe_questions(pick(request.params, list, "questions")))
        elif request.method in (_COMMAND, _EDIT, _PERMISSIONS, _ELICITATION, _OLD_COMMAND, _OLD_EDIT):
            self._ask_operator(request)
        else:
            self._connection.refuse(request)

    def _call_tool(self, request: Request) -> None:
        name, arguments = pick(request.params, str, "tool"), request.params.get("arguments")

        def finish(result: ToolResult) -> None:
            self._calls_open -= 1
            self.calls_answered += 1
            content = [{"type": "inputText", "text": result.text}]
            self._answer(request, {"success": result.success, "output": result.text, "contentItems": content})
            self._context.tell("output", result.text if result.success else f"{result.text}\n(failed)")

        self._calls_open += 1
        self._context.tell("tool", events.describe_call(name, arguments))
        self._toolbox.call(name, arguments, finish)

    def _ask_operator(self, request: Request) -> None:
        text = self._context.redact(_approval_text(request))[:4000]
        is_form = request.method == _ELICITATION and not pick(request.params, str, "_meta", "codex_approval_kind")
        if is_form or self._context.settings.codex.approval_policy == "never":
            self._context.tell("approval", f"Declined without asking: {text}")
            self._answer(request, _verdict(request, approved=False))
            return
        self._approvals_asked += 1
        name = f"{self._context.record.run.number}.{self._approvals_asked}"
        self._approvals[name] = request, time.monotonic() + APPROVAL_WAIT_S
        self._context.note(ApprovalRequested(id=name, text=text))
        self._context.tell("approval", text)

    def settle_approvals(self, *, decline_all: bool = False) -> float:
        """Passes on the operator's verdicts, and returns when the next request runs out."""
        if not self._approvals:
            return math.inf
        verdicts = self._context.record.verdicts
        for name, (request, deadline) in list(self._approvals.items()):
            if name in verdicts:
                self._context.tell("approval", "Approved." if verdicts[name] else "Denied.")
            elif decline_all or time.monotonic() >= deadline:
                self._context.note(ApprovalSettled(id=name, approved=False))
                self._context.tell("approval", "Declined, since nobody answered in time.")
                self._context.log(logging.WARNING, "approval declined, since nobody answered in time")
            else:
                continue
            del self._approvals[name]
            self._answer(request, _verdict(request, approved=verdicts.get(name, False)))
        return min((deadline for _, deadline in self._approvals.values()), default=math.inf)

    def _answer(self, request: Request, result: Json) -> None:
        self._observer.turn.last_sign_at = time.monotonic()
        self._connection.answer(request, result)


def _approval_text(request: Request) -> str:
    params = request.params
    if request.method in (_COMMAND, _OLD_COMMAND):
        wish = f"run {pick(params, str, 'command') or ' '.join(map(str, pick(params, list, 'command')))}"
    elif request.method in (_EDIT, _OLD_EDIT):
        wish = f"edit files {pick(params, str, 'grantRoot')}".rstrip()
    elif request.method == _PERMISSIONS:
        wish = f"have the permissions {json.dumps(params.get('permissions'))}"
    else:
        wish = f"use the MCP server {pick(params, str, 'serverName')}: {pick(params, str, 'message')}"
    reason = pick(params, str, "reason")
    return f"The agent asks to {wish}" + (f" ({reason})" if reason else "")


def _verdict(request: Request, *, approved: bool) -> Json:
    if request.method == _PERMISSIONS:
        return {"permissions": pick(request.params, dict, "permissions") if approved else {}, "scope": "turn"}
    if request.method == _ELICITATION:
        return {"action": "accept", "content": {}} if approved else {"action": "decline"}
    if request.method in (_OLD_COMMAND, _OLD_EDIT):
        return {"decision": "approved" if approved else "abort"}
    return {"decision": "accept" if approved else "decline"}
