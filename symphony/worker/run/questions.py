"""Turns what a model puts to its user into a question on the issue, as if it had called `ask_human`.

Codex tells the model that such a message was accepted and lets it go on, but here nobody is watching.
"""

from __future__ import annotations

import logging
import re

from symphony.agents.codex import events
from symphony.agents.codex.protocol import Json, pick
from symphony.text import one_line
from symphony.worker.process.context import Context
from symphony.worker.run.tools import QUESTION_CHARACTERS, Toolbox

_QUESTION_MARK = re.compile(r"\?[*_\"')]*(\s|$)|\uff1f")  # not the one in a URL or in code


class Questions:
    """A question ends the run. A statement does so only if the model then waits."""

    def __init__(self, context: Context, toolbox: Toolbox) -> None:
        self._context, self._toolbox = context, toolbox
        self._statements: list[str] = []  # since the model last worked or heard from a person
        self._questions: list[str] = []  # one response can hold several

    def on_item(self, item: Json, *, started: bool, is_from_sub_agent: bool) -> None:
        kind = item.get("type")
        if kind == "agentMessage" and item.get("delivery") == "async":
            if not started:
                self._on_message(item, is_from_sub_agent)
        elif started and not is_from_sub_agent:
            self.ask_gathered()
            if kind == "sleep":
                self.ask_statements()
            elif kind in events.WORK_ITEMS or kind == "userMessage":
                self._statements = []

    def _on_message(self, item: Json, is_from_sub_agent: bool) -> None:
        text = pick(item, str, "text").strip()
        if questions := pick(item, list, "questions"):
            self._questions.append(events.describe_questions(questions))
        elif _QUESTION_MARK.search(text):
            self._questions.append(text)
        elif text and not is_from_sub_agent:
            self._statements.append(text)
            self._context.log(logging.WARNING, f"the agent wants attention: {one_line(self._fitted(text))[:500]}")

    def ask_gathered(self) -> None:
        if self._questions:
            self.ask_statements()

    def ask_statements(self) -> bool:
        """Whether there was anything to ask."""
        texts, self._statements, self._questions = [*self._statements, *self._questions], [], []
        return bool(texts) and self.ask("\n\n".join(texts))

    def ask(self, question: str) -> bool:
        question = self._fitted(question)
        self._context.tell("question", question)
        result = self._toolbox.ask(question)
        if not result.success:
            self._context.log(logging.WARNING, f"question not posted: {one_line(question)[:500]} ({result.text})")
        return result.success

    def _fitted(self, text: str) -> str:
        """A secret is taken out before a cut could hide it from the search. The end is where a model asks."""
        text, half = self._context.redact(text), QUESTION_CHARACTERS // 2 - 50
        if len(text) <= QUESTION_CHARACTERS:
            return text
        return f"{text[:half]}\n[The middle is in the transcript.]\n{text[-half:]}"
