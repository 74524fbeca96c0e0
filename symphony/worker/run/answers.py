"""Answers what an agent asks of its client: tool calls, approvals and questions. None is left waiting for ever."""

from __future__ import annotations

import logging
import math
import time

from symphony.agents.events import Approval, ToolCall, describe_call
from symphony.model.entries.people import ApprovalRequested, ApprovalSettled
from symphony.text import one_line, visible
from symphony.trackers.base import ToolResult
from symphony.worker.process.context import Context
from symphony.worker.run.tools import QUESTION_CHARACTERS, Toolbox

APPROVAL_WAIT_S = 600
APPROVAL_CHARACTERS = 200_000


class Answers:
    """What the agent is waiting for us to say."""

    def __init__(self, context: Context, toolbox: Toolbox) -> None:
        self._context, self._toolbox = context, toolbox
        self._approvals: dict[str, tuple[Approval, float]] = {}
        self._approvals_asked = self._calls_open = 0
        self._answered_at = -math.inf
        self.results_in_transit = 0  # sent, and not yet in the thread

    @property
    def owed_until(self) -> float:
        """When the agent stopped waiting for us, or infinity while it does."""
        return math.inf if self._approvals or self._calls_open else self._answered_at

    def call_tool(self, call: ToolCall) -> None:
        def finish(result: ToolResult) -> None:
            self._calls_open -= 1
            self.results_in_transit += 1
            self._answered_at = time.monotonic()
            call.reply(result)
            self._context.tell("output", result.text if result.success else f"{result.text}\n(failed)")

        self._calls_open += 1
        self._context.tell("tool", describe_call(call.name, call.arguments))
        self._toolbox.call(call.name, call.arguments, finish)

    def ask_people(self, question: str) -> bool:
        """Whether there was a question, and it ends the run."""
        if not question:
            return False
        # A secret is taken out before a cut could hide it from the search. The end is where a model asks.
        question, half = self._context.redact(question), QUESTION_CHARACTERS // 2 - 50
        if len(question) > QUESTION_CHARACTERS:
            question = f"{question[:half]}\n[The middle is in the transcript.]\n{question[-half:]}"
        self._context.tell("question", question)
        result = self._toolbox.ask(question)
        if not result.success:
            self._context.log(logging.WARNING, f"question not posted: {one_line(question)[:500]} ({result.text})")
        return result.success

    def ask_operator(self, request: Approval) -> None:
        """A request is never cut, since a yes would allow the part that nobody saw."""
        text = visible(self._context.redact(request.text))
        if not request.may_ask or len(text) > APPROVAL_CHARACTERS:
            why = f", as it has over {APPROVAL_CHARACTERS:,} characters" if request.may_ask else ""
            self._context.tell("approval", f"Declined without asking{why}: {text}")
            request.reply(False)
            return
        self._approvals_asked += 1
        name = f"{self._context.record.run.number}.{self._approvals_asked}"
        self._approvals[name] = request, time.monotonic() + APPROVAL_WAIT_S
        self._context.note(ApprovalRequested(id=name, text=text, until=time.time() + APPROVAL_WAIT_S))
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
                self._context.note(ApprovalSettled(id=name, approved=False, lapsed=True))
                self._context.tell("approval", "Declined, since nobody answered in time.")
                self._context.log(logging.WARNING, "approval declined, since nobody answered in time")
            else:
                continue
            del self._approvals[name]
            self._answered_at = time.monotonic()
            request.reply(verdicts.get(name, False))
        return min((deadline for _, deadline in self._approvals.values()), default=math.inf)
