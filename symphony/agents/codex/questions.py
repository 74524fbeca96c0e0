"""Turns what a model puts to its user into a question on the issue, as if it had called `ask_human`.

Codex tells the model that such a message was accepted and lets it go on, but here nobody is watching.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from symphony.agents import events
from symphony.agents.codex import payloads
from symphony.agents.pipe import Json, pick

_QUESTION_MARK = re.compile(r"\?[*_\"')]*(\s|$)|\uff1f")  # not the one in a URL or in code


class Questions:
    """A question ends the run. A statement does so only if the model then waits."""

    def __init__(self, emit: Callable[[events.Event], None]) -> None:
        self._emit = emit
        self._statements: list[str] = []  # since the model last worked or heard from a person
        self._questions: list[str] = []  # one response can hold several

    def on_item(self, item: Json, *, started: bool, is_from_sub_agent: bool) -> None:
        kind = item.get("type")
        if kind == "agentMessage" and item.get("delivery") == "async":
            if not started:
                self._on_message(item, is_from_sub_agent)
        elif started and not is_from_sub_agent:
            self.ask(is_idle=kind == "sleep")
            if kind in payloads.WORK_ITEMS or kind == "userMessage":
                self._statements = []

    def _on_message(self, item: Json, is_from_sub_agent: bool) -> None:
        text = pick(item, str, "text").strip()
        if questions := pick(item, list, "questions"):
            self._questions.append(payloads.describe_questions(questions))
        elif _QUESTION_MARK.search(text):
            self._questions.append(text)
        elif text and not is_from_sub_agent:
            self._statements.append(text)
            self._emit(events.AttentionWanted(text))

    def ask(self, *, is_idle: bool) -> None:
        if text := self.take(is_idle=is_idle):
            self._emit(events.Question(text))

    def take(self, *, is_idle: bool) -> str:
        if not (is_idle or self._questions):
            return ""
        texts, self._statements, self._questions = [*self._statements, *self._questions], [], []
        return "\n\n".join(texts)
