"""Turns Codex's notifications into events, and follows what a turn is waiting for."""

from __future__ import annotations

from collections.abc import Callable

from symphony.agents import events
from symphony.agents.codex import failures, payloads
from symphony.agents.codex.protocol import DELTA, Notification
from symphony.agents.codex.questions import Questions
from symphony.agents.pipe import Json, pick

_ItemName = tuple[str, str]  # thread and id
_FROM_MODEL = events.Alive(answered=True)


class CodexStream:
    """The notifications of one thread and its sub-agents."""

    def __init__(self, emit: Callable[[events.Event], None]) -> None:
        self._emit, self.questions = emit, Questions(emit)
        self.thread = self.turn = ""
        self.model: str | None = None
        self.in_turn = self.has_tokens = self.owes_tokens = self.has_goals = False
        self.sub_agent_turns: dict[str, str] = {}  # under way, by thread
        self._sub_agent_models: dict[str, str] = {}  # by thread
        self.quiet_items: dict[_ItemName, str] = {}  # the kinds of those that Codex waits for
        self.background_commands: set[_ItemName] = set()  # these outlive their turn
        self.edits: dict[_ItemName, list[object]] = {}  # those under way; a request to approve one omits its changes

    def begin_turn(self, turn: str = "") -> None:
        self.turn, self.in_turn, self.quiet_items = turn, True, {}

    def on_notification(self, notification: Notification) -> None:
        if notification is DELTA:
            self._emit(_FROM_MODEL)
            return
        method, params = notification
        thread = pick(params, str, "threadId")
        # Codex's own retries can go on for ever, so `error` is not among the signs of life.
        if method.startswith(("item/", "turn/", "hook/", "thread/tokenUsage/")):
            self._emit(events.Alive())
        if method in ("item/started", "item/completed"):
            self._on_item(thread, pick(params, dict, "item"), started=method == "item/started")
        elif method == "item/fileChange/patchUpdated":
            self.edits[thread, pick(params, str, "itemId")] = pick(params, list, "changes")
        elif method == "thread/tokenUsage/updated" and (totals := payloads.token_totals(params)):
            self.has_tokens, self.owes_tokens = True, self.owes_tokens and thread != self.thread
            cached = payloads.token_total(params, "cachedInputTokens")
            model = self._sub_agent_models.get(thread, self.model)
            # Sub-agents count too, each under its own thread.
            self._emit(events.TokensSpent(thread or self.thread, *totals, cached_input=cached, model=model))
            self._on_step_end(thread or self.thread)
        elif method == "account/rateLimits/updated":
            limits = pick(params, dict, "rateLimits")
            self._emit(events.Allowance(limits, payloads.reset_time(limits)))
        elif method == "turn/started":
            self._on_turn_start(thread, pick(params, str, "turn", "id"))
        elif method == "turn/completed":
            self._on_turn_end(thread, pick(params, dict, "turn"))
        elif method == "thread/goal/updated" and pick(params, str, "goal", "status") == "complete":
            self._emit(events.Alive(worked=self.has_goals))  # the model's tool for this leaves no item
        elif method == "error" and params.get("willRetry"):
            self._emit(events.Retrying(pick(params, str, "error", "message")))

    def _on_item(self, thread: str, item: Json, *, started: bool) -> None:
        kind, name, is_own = pick(item, str, "type"), (thread, pick(item, str, "id")), thread == self.thread
        if kind in payloads.MODEL_ITEMS:
            self._emit(events.Alive(answered=True, worked=kind in payloads.WORK_ITEMS))
        elif kind == "userMessage" and is_own and not started:
            text = "".join(pick(part, str, "text") for part in pick(item, list, "content"))
            self._emit(events.InputTaken(text, is_in_thread=True))
        self._sub_agent_models |= payloads.sub_agent_models(item)
        if started and kind == "mcpToolCall":
            self._emit(events.ForeignToolUsed())
        if started and kind == "fileChange":
            self.edits[name] = pick(item, list, "changes")
        if started and kind in payloads.QUIET_ITEMS:
            self.quiet_items[name] = kind
        elif not started:
            self.quiet_items.pop(name, None)
            self.edits.pop(name, None)
            self.background_commands.discard(name)
            if kind == "dynamicToolCall":
                self.owes_tokens = is_own
                self._emit(events.ResultTaken())
        if told := payloads.describe_start(item) if started else payloads.describe_end(item):
            self._emit(events.Activity(told[0], told[1] if is_own else f"[sub-agent] {told[1]}"))
        self.questions.on_item(item, started=started, is_from_sub_agent=not is_own)

    def _on_step_end(self, thread: str) -> None:
        """Codex counts a response's tokens once its tool calls have all returned, and then asks the model again."""
        for name, kind in list(self.quiet_items.items()):
            if name[0] == thread and kind == "commandExecution":
                del self.quiet_items[name]
                self.background_commands.add(name)
        self.questions.ask(is_idle=False)

    def _on_turn_start(self, thread: str, turn: str) -> None:
        if thread != self.thread:
            self.sub_agent_turns[thread] = turn
        elif self.has_goals and not self.in_turn and turn != self.turn:
            self.begin_turn(turn)
            self._emit(events.TurnBegun(turn))

    def _on_turn_end(self, thread: str, ended: Json) -> None:
        self.sub_agent_turns.pop(thread, None)
        self._on_step_end(thread)
        self.quiet_items = {name: kind for name, kind in self.quiet_items.items() if name[0] != thread}
        if thread == self.thread and self.in_turn and self.turn in ("", ended.get("id", self.turn)):
            self.in_turn = False
            match pick(ended, str, "status"):
                case "" | "completed":
                    self._emit(events.TurnOver("completed"))
                case "interrupted":
                    self._emit(events.TurnOver("interrupted"))
                case _:
                    self._emit(events.TurnOver("failed", failures.turn_failure(pick(ended, dict, "error"))))
