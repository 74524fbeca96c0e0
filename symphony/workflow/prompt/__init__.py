"""Renders a workflow's prompt for an issue.

Jinja2 would import `textwrap` and its `debug` module while it renders, and a worker must import nothing.
"""

from __future__ import annotations

import textwrap  # noqa: F401
import traceback
from dataclasses import replace
from typing import Any

import jinja2.debug  # noqa: F401
from jinja2 import Template, TemplateRuntimeError, TemplateSyntaxError

from symphony.errors import TemplateError
from symphony.issue import Blocker, Issue
from symphony.workflow.prompt.compiler import compile_template
from symphony.workflow.prompt.environment import variables
from symphony.workflow.prompt.limits import MAX_MEMORY_MB, OutOfTime, time_and_memory_limits
from symphony.workflow.prompt.liquid import VARIABLES
from symphony.workflow.settings import Workflow

MAX_CHARACTERS = 1_000_000  # Codex refuses a little more than this
DEFAULT_PROMPT = """\
Work on this issue until it is done.

{{ issue.identifier }}: {{ issue.title }}

{{ issue.description | default: "The issue has no description." }}"""

_PLAIN_FIELDS = (
    *("id", "identifier", "title", "description", "priority", "state", "branch_name", "url"),
    *("created_at", "updated_at", "assignee_id"),
)
# Its native_ref is null, because each tracker has its own keys there and any field of a null is null.
_SAMPLE = Issue(
    id="1",
    identifier="SAMPLE-1",
    title="A sample issue",
    state="Todo",
    description="What should change, and why.",
    priority=2,
    branch_name="sample-1",
    url="https://tracker.example/SAMPLE-1",
    labels=("bug", "ui"),
    blocked_by=(Blocker("2", "SAMPLE-2", "Done", done=True),),
    created_at="2026-01-31T12:00:00.000Z",
    updated_at="2026-01-31T12:00:00.000Z",
    assignee_id="3",
)
_MAX_SAMPLED_STATES = 12
_CAUSES: dict[type, str] = {
    MemoryError: f"the prompt needs more than the limit of {MAX_MEMORY_MB} MB of memory",
    RecursionError: "values or calls are nested too deeply",
}


class Prompt:
    """A workflow's compiled template. A fault in its syntax is raised by each rendering, for a run to report."""

    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self._template = self._compile()

    def render(self, issue: Issue, attempt: int | None) -> str:
        template = self._template
        if isinstance(template, str):
            raise TemplateError(template, "template_parse_error")
        try:
            with time_and_memory_limits():
                text = template.render({VARIABLES: variables(issue=_fields(issue), attempt=attempt)})
            if len(text) > MAX_CHARACTERS:
                raise TemplateRuntimeError(f"the result would exceed the limit of {MAX_CHARACTERS:,} characters")
        except OutOfTime as error:  # Jinja2 maps only an Exception's lines back to the template
            line = template.get_corresponding_lineno(_last_line(template, error))
            raise TemplateError(self._located(line, str(error))) from None
        except Exception as error:  # a template can misuse any operator or filter, and each has its own exceptions
            cause = _CAUSES.get(type(error), str(error))
            raise TemplateError(self._located(_last_line(template, error), cause)) from None
        return text

    def check(self) -> None:
        """Renders a full issue in each active state and a bare one, on a first and on a later attempt."""
        states = (self._workflow.settings.tracker.active_states or ("Todo", "In Progress"))[:_MAX_SAMPLED_STATES]
        bare = Issue(_SAMPLE.id, _SAMPLE.identifier, _SAMPLE.title, states[0])
        for issue in (*(replace(_SAMPLE, state=state) for state in states), bare):
            for attempt in (None, 2):
                self.render(issue, attempt)

    def _compile(self) -> Template | str:
        """The template, or why there is none."""
        try:
            return compile_template(self._workflow.prompt_source or DEFAULT_PROMPT)
        except TemplateSyntaxError as error:
            return self._located(error.lineno, str(error.message))
        except (RecursionError, MemoryError, IndentationError):
            return self._located(1, "tags or expressions are nested too deeply")
        except SyntaxError as error:  # Python's own compiler refuses a few things that Jinja2 lets through
            return self._located(1, error.msg)
        except ValueError:
            return self._located(1, "a number has too many digits")

    def _located(self, line: int, cause: str) -> str:
        cause = cause[:400] if cause.endswith((".", "?")) else f"{cause[:400]}."
        return f"{self._workflow.path}:{self._workflow.prompt_line + line - 1}: in the prompt: {cause}"


def _last_line(template: Template, error: BaseException) -> int:
    frames = traceback.walk_tb(error.__traceback__)
    return [1, *(line for frame, line in frames if line and frame.f_code.co_filename == template.filename)][-1]


def _fields(issue: Issue) -> dict[str, Any]:
    return {
        **{name: getattr(issue, name) for name in _PLAIN_FIELDS},
        "dispatchable": issue.refusal is None and not issue.open_blockers,
        "labels": list(issue.labels),
        "blocked_by": [
            {"id": each.id, "identifier": each.identifier, "state": each.state} for each in issue.blocked_by
        ],
        "native_ref": None if issue.native_ref is None else dict(issue.native_ref),
    }
