"""Follows Codex's notifications: the state of the turn, the tokens, and what goes into the transcript."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from symphony.agents.codex import events
from symphony.agents.codex.protocol import DELTA, Json, Notification, pick
from symphony.model.entries.turns import Progressed, RateLimits, Tokens, UsedMcp
from symphony.worker.process.context import Context
from symphony.worker.run.delivery import Delivery
from symphony.worker.run.questions import Questions

RATE_LIMIT_CHARACTERS = 4000
_ItemName = tuple[str, str]  # thread and id


@dataclass
class Turn:
    id: str = ""
    status: str | None = None  # None while it runs
    error: Json = field(default_factory=dict)
    worked: bool = False
    started_at: float = field(default_factory=time.monotonic)
    last_sign_at: float = field(default_factory=time.monotonic)
    retried_at: float = 0  # when Codex last said that it could not reach the model
    quiet_items: dict[_ItemName, str] = field(default_factory=dict)  # the kinds of those that Codex waits for


class Observer:
    def __init__(self, context: Context, questions: Questions) -> None:
        self._context, self.questions = context, questions
        self.thread = ""
        self.turn = Turn(status="completed")
        self.rate_limits: Json = {}
        self.delivery = Delivery(context)
        self.tool_calls_ended = 0
        self.has_tokens = False
        self.sub_agent_turns: dict[str, str] = {}  # under way, by thread
        self.background_commands: set[_ItemName] = set()  # these outlive their turn
        self._has_progressed = False

    def on_notification(self, notification: Notification) -> None:
        method, params = notification
        thread = pick(params, str, "threadId")
        # Codex's own retries can go on for ever, so `error` is not among the signs of life.
        if method.startswith(("item/", "turn/", "hook/", "thread/tokenUsage/")):
            self.turn.last_sign_at = time.monotonic()
        if notification is DELTA:
            self._progress()
            self._context.live.show()
        elif method in ("item/started", "item/completed"):
            self._on_item(thread, pick(params, dict, "item"), started=method == "item/started")
        elif method == "thread/tokenUsage/updated" and (totals := events.token_totals(params)):
            self.has_tokens = True
            # Sub-agents count too, each under its own thread.
            self._context.note(Tokens(thread=thread or self.thread, input=totals[0], output=totals[1]))
            self._on_step_end(thread or self.thread)
        elif method == "account/rateLimits/updated":
            self._on_rate_limits(pick(params, dict, "rateLimits"))
        elif method == "turn/started" and thread != self.thread:
            self.sub_agent_turns[thread] = pick(params, str, "turn", "id")
        elif method == "turn/completed":
            self._on_turn_end(thread, pick(params, dict, "turn"))
        elif method == "error" and params.get("willRetry"):
            self.turn.retried_at = time.monotonic()
            self._context.tell("error", f"Codex is retrying: {pick(params, str, 'error', 'message')}")

    def _on_item(self, thread: str, item: Json, *, started: bool) -> None:
        kind, name = pick(item, str, "type"), (thread, pick(item, str, "id"))
        self.turn.worked |= kind in events.WORK_ITEMS
        if kind in events.MODEL_ITEMS:
            self._progress()
        elif kind == "userMessage" and thread == self.thread and not started:
            self.delivery.on_user_message("".join(pick(part, str, "text") for part in pick(item, list, "content")))
        if started and kind == "mcpToolCall" and not self._context.record.run.used_mcp:
            self._context.note(UsedMcp())  # an MCP server may write to the tracker unseen
        if started and kind in events.QUIET_ITEMS:
            self.turn.quiet_items[name] = kind
        elif not started:
            self.turn.quiet_items.pop(name, None)
            self.background_commands.discard(name)
            self.tool_calls_ended += kind == "dynamicToolCall"
        if told := events.describe_start(item) if started else events.describe_end(item):
            self._context.tell(told[0], told[1] if thread == self.thread else f"[sub-agent] {told[1]}")
        self.questions.on_item(item, started=started, is_from_sub_agent=thread != self.thread)

    def _on_step_end(self, thread: str) -> None:
        """Codex counts a response's tokens once its tool calls have all returned, and then asks the model again."""
        for name, kind in list(self.turn.quiet_items.items()):
            if name[0] == thread and kind == "commandExecution":
                del self.turn.quiet_items[name]
                self.background_commands.add(name)
        self.questions.ask_gathered()

    def _on_rate_limits(self, limits: Json) -> None:
        if limits != self.rate_limits and len(str(limits)) < RATE_LIMIT_CHARACTERS:
            self.rate_limits = limits
            self._context.note(RateLimits(limits=limits))

    def _on_turn_end(self, thread: str, ended: Json) -> None:
        turn = self.turn
        self.sub_agent_turns.pop(thread, None)
        self._on_step_end(thread)
        turn.quiet_items = {name: kind for name, kind in turn.quiet_items.items() if name[0] != thread}
        if thread == self.thread and turn.status is None and turn.id in ("", ended.get("id", turn.id)):
            turn.status, turn.error = pick(ended, str, "status") or "completed", pick(ended, dict, "error")
            if turn.status == "completed":
                self._progress()
                self.delivery.on_turn_completed()

    def _progress(self) -> None:
        self.delivery.on_model_output()
        if not self._has_progressed:
            self._has_progressed = True
            self._context.note(Progressed())
