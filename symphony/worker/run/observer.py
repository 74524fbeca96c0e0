"""Follows an agent's events: the state of the turn, the tokens, and what goes into the transcript."""

from __future__ import annotations

import logging
import time
from collections import deque
from dataclasses import dataclass, field

from symphony.agents import events
from symphony.errors import AgentError
from symphony.model.entries.turns import Progressed, RateLimits, UsedMcp
from symphony.text import one_line
from symphony.worker.process.context import Context
from symphony.worker.run.answers import Answers
from symphony.worker.run.delivery import InputDelivery
from symphony.worker.run.spending import Spending
from symphony.worker.run.tools import Toolbox

RATE_LIMIT_CHARACTERS = 4000


@dataclass
class Turn:
    """One turn, as far as the agent has told of it."""

    id: str = ""
    status: str | None = None  # None while it runs
    error: AgentError | None = None
    worked: bool = False
    started_at: float = field(default_factory=time.monotonic)
    last_sign_at: float = field(default_factory=time.monotonic)
    retried_at: float = 0  # when the agent last said that it could not reach the model


class Observer:
    """Takes every event of the agent called `name`."""

    def __init__(self, context: Context, name: str, toolbox: Toolbox) -> None:
        self._context, self._name, self._toolbox = context, name, toolbox
        self.turn = Turn(status="completed")
        self.goal_turns: deque[Turn] = deque()  # started by a Goal, and not yet followed
        self.allowance = events.Allowance({})
        self.delivery, self.answers = InputDelivery(context), Answers(context, toolbox)
        self.last_words = ""
        self.spending = Spending(context)
        self._has_progressed = False

    def on_event(self, event: events.Event) -> None:
        context, turn = self._context, self.turn
        match event:
            case events.Alive(answered, worked):
                turn.last_sign_at, turn.worked = time.monotonic(), turn.worked or worked
                if answered:
                    self._progress()
                    context.live.show()
            case events.Activity(kind, text):
                context.tell(kind, text)
                if kind == "message" and not text.startswith("[sub-agent]"):
                    self.last_words = text
            case events.TokensSpent():
                self.spending.count(event)
            case events.Allowance(limits) if event != self.allowance and len(str(limits)) < RATE_LIMIT_CHARACTERS:
                self.allowance = event
                context.note(RateLimits(limits=limits))
            case events.Retrying(reason):
                turn.retried_at = time.monotonic()
                context.tell("error", f"{self._name} is retrying: {reason}")
            # Once a tool has ended the run, the agent can no longer act on a note, which is therefore still owed.
            case events.InputTaken() if not self._toolbox.ends_run:
                self.delivery.on_input_taken(event)
            case events.ForeignToolUsed() if not context.record.run.used_mcp:
                context.note(UsedMcp())
            case events.ToolCall():
                self.answers.call_tool(event)
            case events.ResultTaken():
                self.answers.results_in_transit -= 1
            case events.Approval():
                self.answers.ask_operator(event)
            case events.Question(text):
                self.answers.ask_people(text)
            case events.AttentionWanted(text):
                context.log(logging.WARNING, f"the agent wants attention: {one_line(context.redact(text))[:500]}")
            case events.TurnBegun():
                self.turn = Turn(event.id)
                self.goal_turns.append(self.turn)
            case events.TurnOver(status, error) if turn.status is None:
                turn.status, turn.error = status, error
                if status == "completed":
                    self._progress()
                    if not self._toolbox.ends_run:
                        self.delivery.on_turn_completed()

    def _progress(self) -> None:
        self.delivery.on_model_output()
        if not self._has_progressed:
            self._has_progressed = True
            self._context.note(Progressed())
