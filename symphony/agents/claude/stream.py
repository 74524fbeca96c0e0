"""Turns what Claude Code says during turns into events. It does no input or output."""

from __future__ import annotations

from collections.abc import Callable

from symphony.agents import events
from symphony.agents.claude import blocks, failures
from symphony.agents.claude.spending import SessionUsage, allowance
from symphony.agents.mcp import SERVER_NAME
from symphony.agents.pipe import Json, pick

OUR_TOOLS = f"mcp__{SERVER_NAME}"
_FROM_MODEL = events.Alive(answered=True)


class ClaudeStream:
    """The messages of one session and its sub-agents. `on_step` is called whenever more may have been spent."""

    def __init__(self, emit: Callable[[events.Event], None], on_step: Callable[[], None]) -> None:
        self._emit, self._on_step = emit, on_step
        self.spending: SessionUsage | None = None  # once there is a baseline
        self.in_turn = self.is_interrupted = self.is_compacting = False
        self.untaken: dict[str, str] = {}  # our inputs that the session has not yet, by id
        self.open_calls: dict[str, str] = {}  # the names of the tools, by the call's id
        self.refusal = ""  # why it took no turn at all
        self._cause = ""
        self._is_allowance_spent = False

    def begin_turn(self) -> None:
        self.in_turn, self.is_interrupted, self._cause, self.untaken = True, False, "", {}

    def count(self, by_model: Json) -> None:
        for spent in self.spending.additions(by_model) if self.spending else ():
            self._emit(spent)

    def on_message(self, message: Json) -> None:
        match message.get("type"):
            case "stream_event":
                self._on_part(pick(message, str, "event", "type"))
            case "assistant" if cause := pick(message, str, "error"):  # Claude Code's own words, not the model's
                self._cause = cause
            case "assistant":
                self._on_assistant(message)
            case "user" if message.get("isReplay"):
                self._take(pick(message, str, "uuid"))
            case "user":
                self._on_tool_results(message)
            case "system":
                self._on_system(message)
            case "rate_limit_event":
                info = pick(message, dict, "rate_limit_info")
                self._is_allowance_spent = info.get("status") == "rejected"
                self._emit(allowance(info))
            case "result":
                self._on_result(message)

    def _on_part(self, kind: str) -> None:
        # A stream that breaks at once, again and again, still has its start.
        if kind == "content_block_delta":
            self._emit(_FROM_MODEL)
        elif kind == "message_stop":
            self._on_step()

    def _on_assistant(self, message: Json) -> None:
        for block in _blocks_of(message):
            name = pick(block, str, "name")
            self._emit(events.Alive(answered=True, worked=bool(name)))
            if name:
                self.open_calls[pick(block, str, "id")] = name
            if not name.startswith(f"{OUR_TOOLS}__"):  # the worker tells of those
                self._tell(message, *blocks.describe(block))
            if name.startswith("mcp__") and not name.startswith(f"{OUR_TOOLS}__"):
                self._emit(events.ForeignToolUsed())
        if message.get("parent_tool_use_id"):
            self._on_step()

    def _on_tool_results(self, message: Json) -> None:
        for block in _blocks_of(message):
            if tool := self.open_calls.pop(pick(block, str, "tool_use_id"), ""):
                self._emit(events.Alive())
                if tool.startswith(f"{OUR_TOOLS}__"):
                    self._emit(events.ResultTaken())
                else:
                    self._tell(message, "output", blocks.describe_result(block, tool))
        self._on_step()

    def _on_system(self, message: Json) -> None:
        match message.get("subtype"):
            case "api_retry":
                status = pick(message, int, "error_status")
                self._emit(events.Retrying(pick(message, str, "error") + (f" (HTTP {status})" if status else "")))
            case "status" if (is_compacting := message.get("status") == "compacting") != self.is_compacting:
                self.is_compacting = is_compacting
                self._emit(events.Alive())
            case "compact_boundary":
                self._emit(events.Activity("run", "Claude Code compacted the session."))

    def _on_result(self, result: Json) -> None:
        self.count(pick(result, dict, "modelUsage"))
        self.open_calls, self.is_compacting = {}, False
        if not self.in_turn:
            self.refusal = failures.said_in(result)
        elif pick(result, str, "terminal_reason").startswith("aborted"):
            self._end(events.TurnOver("interrupted"))
        elif result.get("is_error"):
            error = failures.turn_failure(result, self._cause, is_allowance_spent=self._is_allowance_spent)
            self._end(events.TurnOver("failed", error))
        else:
            for name in pick(result, list, "user_message_uuids"):
                self._take(str(name))
            # An input that came too late for this answer gets one of its own, unless an interrupt has dropped it.
            if not self.untaken or self.is_interrupted:
                self._end(events.TurnOver("completed"))

    def _end(self, ending: events.TurnOver) -> None:
        self.in_turn = False
        self._emit(ending)

    def _take(self, name: str) -> None:
        if (text := self.untaken.pop(name, None)) is not None:
            self._emit(events.InputTaken(text, is_in_thread=True))

    def _tell(self, message: Json, kind: str, text: str) -> None:
        if text:
            self._emit(events.Activity(kind, f"[sub-agent] {text}" if message.get("parent_tool_use_id") else text))


def _blocks_of(message: Json) -> list[Json]:
    return [pick(block, dict) for block in pick(message, list, "message", "content")]
