"""The agent's tools under the task workflow. They submit evidence, and none can originate a person's decision."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

from symphony.agents.pipe import Json, pick
from symphony.errors import SymphonyError
from symphony.issue import Issue
from symphony.tasks import guard, publication, wire
from symphony.tasks.run.watch import TaskWatch
from symphony.tasks.wire import Invalid
from symphony.trackers import tools
from symphony.trackers.base import Tool, ToolResult
from symphony.trackers.gitlab.tool import API_TOOL
from symphony.worker.process.context import Context
from symphony.worker.run.tools import ASK_HUMAN, Reply, Toolbox

REPORT_CHARACTERS = 500_000
_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}
_NUMBER = {"type": "integer", "description": "The merge request's number in this project"}
_STOP_NOW = "It goes to the issue. Stop now: you are resumed if there is more to do."


def _object(properties: Json, *required: str) -> Json:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


GITLAB_API = replace(API_TOOL.tool, description=f"{API_TOOL.description} You may {guard.ALLOWED}.")
REPORT = Tool(
    "task_report",
    "Post a report, in Markdown, on your issue. Returns the url and the version for its item in task_handoff.",
    _object({"body": _TEXT}, "body"),
)
PUBLISH = Tool(
    "task_publish",
    "Put a merge request up for review while other work remains, which ends your run. With continue_after you are "
    "resumed once it is merged; without, only if a person asks for more. For the last one, use task_handoff.",
    _object(
        {"merge_request": _NUMBER, "continue_after": {"type": "string", "enum": ["merged"]}, "summary": _TEXT},
        "merge_request",
    ),
)
_ITEM = {
    "id": _TEXT,
    "kind": {"type": "string", "enum": ["mr", "report"]},
    "url": _TEXT,
    "version": {"type": "string", "description": "A merge request's head commit, or what task_report returned"},
    "criteria": {"type": "array", "items": _TEXT},
    "checks": _FLAG | {"description": "For a merge request: true only if its validation has passed"},
    "review": _FLAG | {"description": "For a merge request: true only if its technical review is done"},
}
HANDOFF = Tool(
    "task_handoff",
    "Submit the final manifest, which ends your run: one item for each deliverable, together covering every "
    "criterion. If you name a merge_request, write $publication as the url and the version of its item.",
    _object(
        {
            "items": {"type": "array", "items": _object(_ITEM, "id", "kind", "url", "version", "criteria")},
            "merge_request": _NUMBER,
            "summary": _TEXT,
        },
        "items",
    ),
)


class TaskTools:
    """Takes the place of the usual tools in a toolbox."""

    def __init__(self, context: Context, issue: Issue, watch: TaskWatch, toolbox: Toolbox) -> None:
        self._context, self._issue, self._toolbox = context, issue, toolbox
        self._watch, self._handle = watch, watch.handle
        toolbox.keep_only(ASK_HUMAN)
        toolbox.ask = self._ask
        handlers = (
            (GITLAB_API, self._request),
            (REPORT, self._report),
            (PUBLISH, self._publish),
            (HANDOFF, self._hand_off),
        )
        for tool, handler in handlers:
            toolbox.add(tool, functools.partial(self._call, tool, handler))

    def _call(self, tool: Tool, handler: Callable[[Json], ToolResult], arguments: object, then: Reply) -> None:
        if self._toolbox.ends_run or self._context.stop:
            then(ToolResult(False, "This run is ending. Call the tool again once you are resumed."))
            return

        def work() -> ToolResult:
            try:
                return handler(self._read(tool, arguments))
            except SymphonyError as error:
                return tools.failure(error, self._context.tracker.secrets)

        def finish(result: ToolResult) -> None:
            self._toolbox.ends_run |= result.success and tool in (PUBLISH, HANDOFF)
            then(result)

        self._toolbox.start_call(work, finish)

    def _read(self, tool: Tool, arguments: object) -> Json:
        if not isinstance(arguments, dict):
            raise Invalid(f"{tool.name} takes an object")
        if unknown := arguments.keys() - tool.input_schema["properties"].keys():
            raise Invalid(f"{tool.name} has no argument {min(unknown)}")
        return arguments

    def _ask(self, question: str) -> ToolResult:
        try:
            request = publication.question(self._watch.task, self._context.redact(question.strip()))
        except Invalid as error:
            return tools.failure(error)
        return self._toolbox.end_run(_STOP_NOW, request)

    def _request(self, arguments: Json) -> ToolResult:
        allowed = guard.restricted(API_TOOL.read(arguments), self._handle.setup.gitlab.about, self._handle.iid)
        return self._context.tracker.call_tool(GITLAB_API.name, allowed, self._issue)

    def _text(self, arguments: Json, key: str) -> str:
        return self._context.redact(pick(arguments, str, key))

    def _report(self, arguments: Json) -> ToolResult:
        if not 0 < len(body := self._text(arguments, "body").rstrip()) <= REPORT_CHARACTERS:
            raise Invalid(f"body must be text of 1 to {REPORT_CHARACTERS:,} characters")
        note = self._handle.setup.gitlab.post(self._handle.iid, wire.marked(wire.inert(body)))
        url = f"{self._watch.task.facts.issue.url}#note_{note.id}"
        return tools.result(True, {"url": url, "version": note.body_digest})

    def _publish(self, arguments: Json) -> ToolResult:
        number = wire.positive(arguments.get("merge_request"), "merge_request")
        self._handle.publish(number, arguments.get("continue_after"), self._text(arguments, "summary"))
        return ToolResult(True, _STOP_NOW)

    def _hand_off(self, arguments: Json) -> ToolResult:
        number = arguments.get("merge_request")
        data = {"contract": self._watch.task.contract, "items": arguments.get("items")}
        number = None if number is None else wire.positive(number, "merge_request")
        self._handle.hand_off(data, number, self._text(arguments, "summary"))
        return ToolResult(True, _STOP_NOW)
