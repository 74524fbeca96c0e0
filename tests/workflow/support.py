from dataclasses import replace

from symphony.issue import Blocker, Issue
from symphony.workflow.prompt import Prompt
from symphony.workflow.settings import Settings, Workflow

ISSUE = Issue(
    id="id-7",
    identifier="ENG-7",
    title="Fix the login page",
    state="In Progress",
    priority=2,
    labels=("bug", "ui"),
    blocked_by=(Blocker("id-2", "ENG-2", "Done", done=True), Blocker("id-1", "ENG-1", None)),
    created_at="2026-01-31T12:00:00.000Z",
    native_ref={"number": 7},
)


def prompt(source, settings=None):
    """A prompt that starts on line 10 of its file."""
    return Prompt(Workflow("WORKFLOW.md", ".", settings or Settings(), source, 10, ()))


def render(source, attempt=None, **fields):
    return prompt(source).render(replace(ISSUE, **fields), attempt)
