"""What an agent reports. Each adapter puts its program's messages in these words."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from symphony.errors import AgentError
from symphony.trackers.base import ToolResult


@dataclass(frozen=True)
class Alive:
    """A sign of life, which restarts the stall timer. No other event does."""

    answered: bool = False  # it comes from the model
    worked: bool = False  # it is a command, an edit or a tool call


@dataclass(frozen=True)
class Activity:
    """Text for the transcript. `kind` is message, reasoning, command, output, edit, tool or run."""

    kind: str
    text: str


@dataclass(frozen=True)
class Retrying:
    """The agent could not reach its model, and tries again."""

    reason: str


@dataclass(frozen=True)
class TokensSpent:
    """Tokens, as the totals of one `counter` so far or as an addition to them. Totals may repeat, and may restart."""

    counter: str  # a thread, a sub-agent, or whatever else counts apart
    input: int
    output: int
    is_total: bool = True
    # Each is None where the agent does not say.
    cached_input: int | None = None  # a part of `input`
    model: str | None = None
    cost_usd: float | None = None


@dataclass(frozen=True)
class Allowance:
    """The account's rate limits in the agent's own form, and when the spent ones open again."""

    limits: dict[str, Any]
    resets_at: float | None = None


@dataclass(frozen=True)
class InputTaken:
    """The agent has this input. One that is only queued counts as told once the turn completes."""

    text: str
    is_in_thread: bool


@dataclass(frozen=True)
class ToolCall:
    """A call of one of Symphony's tools. Both the event and `reply` belong to the loop's thread."""

    name: str
    arguments: object
    reply: Callable[[ToolResult], None]


@dataclass(frozen=True)
class ResultTaken:
    """The thread has the result of one ToolCall, and would keep it through an interrupt."""


@dataclass(frozen=True)
class ForeignToolUsed:
    """The agent calls an MCP server that is not Symphony's, and so may write to the tracker unseen."""


@dataclass(frozen=True)
class Approval:
    """The agent waits for leave to do what `text` says."""

    text: str
    reply: Callable[[bool], None]
    may_ask: bool = True  # if not, it is declined at once


@dataclass(frozen=True)
class Question:
    """The agent needs a person, as if it had called `ask_human`."""

    text: str


@dataclass(frozen=True)
class AttentionWanted:
    """The agent wants a person's attention, and works on."""

    text: str


@dataclass(frozen=True)
class TurnBegun:
    """A Goal has started a turn by itself."""

    id: str


@dataclass(frozen=True)
class TurnOver:
    """Comes once for a turn, after all that was steered into it, and never for a sub-agent's."""

    status: Literal["completed", "interrupted", "failed"]
    error: AgentError | None = None  # an AgentUnavailable holds dispatch


Event = (
    Alive
    | Activity
    | Retrying
    | TokensSpent
    | Allowance
    | InputTaken
    | ToolCall
    | ResultTaken
    | ForeignToolUsed
    | Approval
    | Question
    | AttentionWanted
    | TurnBegun
    | TurnOver
)


def describe_call(tool: str, arguments: object) -> str:
    """A tool call, for the transcript."""
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}"
