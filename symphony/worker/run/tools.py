"""The agent's tools: the tracker's own, and the two that end a run without ending the work."""

from __future__ import annotations

import functools
import math
import time
import uuid
from collections import deque
from collections.abc import Callable

from symphony.agents.pipe import pick
from symphony.hosts.commands import Wait
from symphony.issue import STATE, Issue
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.people import Asked, Snoozed
from symphony.model.entries.turns import TrackerWrite
from symphony.trackers.base import Tool, ToolResult, Write
from symphony.worker.process.context import Context
from symphony.worker.run.filing import file_within_limit

Reply = Callable[[ToolResult], None]
AroundTracker = Callable[[str, object, Write, Callable[[], ToolResult]], ToolResult]
QUESTION_CHARACTERS = 10_000
LONGEST_CALL_S = 300
NOTICED_WITHIN_S = 15
LONGEST_SNOOZE_MINUTES = 7 * 24 * 60
ASK_HUMAN = Tool(
    "ask_human",
    "Ask the people who own this issue a question that you cannot go on without. It is posted on the issue, your run "
    "ends at once, and this conversation resumes with their answer. Save your work first.",
    {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
)
SNOOZE = Tool(
    "snooze",
    "Wait for something slow, such as CI or a deploy, at no cost. Your run ends at once, and this conversation "
    "resumes when the time is up or the issue changes. Processes that you started do not survive it.",
    {
        "type": "object",
        "properties": {"minutes": {"type": "number"}, "reason": {"type": "string"}},
        "required": ["minutes", "reason"],
    },
)


class Toolbox:
    """The tools of one run. Others are added before its thread is opened."""

    def __init__(self, context: Context, issue: Issue) -> None:
        self._context, self._issue = context, issue
        self._tools: dict[str, tuple[Tool, Callable[[object, Reply], None]]] = {}
        self.slow_calls: deque[Callable[[Wait], None]] = deque()  # for the supervisor to make
        self.ask: Callable[[str], ToolResult] = self._ask  # takes every question, from `ask_human` or not
        self.ends_run = False  # a tool may set it, before it replies
        self.tracker_used_at = self._moved_at = -math.inf
        # Makes each call of the tracker's tools, in that call's thread.
        self.around_tracker: AroundTracker = lambda name, arguments, write, call: call()
        for tool in context.tracker.tools:
            self.add(tool, functools.partial(self._call_tracker, tool.name))
        self.add(ASK_HUMAN, lambda given, then: then(self.ask(pick(given, str, "question"))))
        self.add(SNOOZE, lambda given, then: then(self._snooze(pick(given, dict))))

    def add(self, tool: Tool, handler: Callable[[object, Reply], None]) -> None:
        """The handler gets the arguments and must not wait. It replies once, now or later."""
        self._tools[tool.name] = tool, handler

    def add_slow(self, tool: Tool, work: Callable[[object, Wait], ToolResult]) -> None:
        """`work` may take long. It waits through its Wait, which raises at a stop. No timeout runs meanwhile."""
        self.add(tool, lambda given, then: self.slow_calls.append(lambda wait: then(work(given, wait))))

    def keep_only(self, *tools: Tool) -> None:
        self._tools = {tool.name: self._tools[tool.name] for tool in tools}

    @property
    def has_just_moved(self) -> bool:
        """Whether the agent has set a state so lately that the daemon may only now have seen it."""
        return time.monotonic() - self._moved_at < self._context.settings.polling.interval_ms / 1000 + NOTICED_WITHIN_S

    def offered(self) -> list[Tool]:
        return [tool for tool, _ in self._tools.values()]

    def call(self, name: str, arguments: object, then: Reply) -> None:
        if name in self._tools:
            self._tools[name][1](arguments, then)
        else:
            then(ToolResult(False, f"There is no tool {name!r}. The tools are: {', '.join(self._tools)}."))

    def _call_tracker(self, name: str, arguments: object, then: Reply) -> None:
        context, tracker = self._context, self._context.tracker
        write = tracker.write_of(name, arguments, self._issue)
        work = functools.partial(tracker.call_tool, name, arguments, self._issue)
        if write.new_issues:
            work = functools.partial(file_within_limit, context.setup.state, self._issue.id, write.new_issues, work)

        def note_write(lasts_s: float) -> None:
            if write.parts:
                issues = None if write.issues is None else sorted(write.issues)
                context.note(TrackerWrite(issues=issues, parts=sorted(write.parts), until=time.time() + lasts_s))

        def finish(result: ToolResult) -> None:
            note_write(0)
            if result.success and STATE in write.parts:
                self._moved_at = time.monotonic()
            then(result)

        # On disk before the call, or the daemon could see the change first and take it for a person's.
        note_write(LONGEST_CALL_S)
        context.flush()
        self.start_call(functools.partial(self.around_tracker, name, arguments, write, work), finish)

    def start_call(self, work: Callable[[], ToolResult], then: Reply) -> None:
        """For a tool that waits on the tracker."""

        def finish(result: ToolResult | Exception) -> None:
            self.tracker_used_at = time.monotonic()
            then(result if isinstance(result, ToolResult) else ToolResult(False, self._context.redact(repr(result))))

        self.tracker_used_at = time.monotonic()
        self._context.loop.in_thread(work, finish)

    def _ask(self, question: str) -> ToolResult:
        question = self._context.redact(question.strip())
        if not 0 < len(question) <= QUESTION_CHARACTERS:
            return ToolResult(False, f"`question` must be text of 1 to {QUESTION_CHARACTERS} characters.")
        told = "The question goes to the issue. Stop now: you are resumed with the answer."
        return self.end_run(told, Asked(question, str(uuid.uuid4())))

    def _snooze(self, arguments: dict[str, object]) -> ToolResult:
        minutes, reason = arguments.get("minutes"), pick(arguments, str, "reason")
        if (
            isinstance(minutes, bool)
            or not isinstance(minutes, int | float)
            or not 0 < minutes <= LONGEST_SNOOZE_MINUTES
        ):
            return ToolResult(False, f"`minutes` must be a number above 0 and at most {LONGEST_SNOOZE_MINUTES}.")
        told = f"Stop now: you are resumed in {minutes:g} minutes, or when the issue changes."
        reason = self._context.redact(reason.strip())[:500] or "no reason given"
        return self.end_run(told, Snoozed(time.time() + minutes * 60, reason))

    def end_run(self, told: str, entry: IssueEntry) -> ToolResult:
        """The result of a tool that ends the run, with the entry that says why."""
        if self.ends_run:
            return ToolResult(False, "This run is already ending. Call the tool again once you are resumed.")
        self.ends_run = True
        self._context.note(entry)
        self._context.flush()
        return ToolResult(True, told)
