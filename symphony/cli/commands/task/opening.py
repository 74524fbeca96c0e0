"""What the task commands share: their arguments, and the task that those name."""

from __future__ import annotations

import re

import click

from symphony.cli.project import Project
from symphony.tasks.handle import TaskHandle, TaskSetup
from symphony.tasks.reducer import Task


def _issue_number(_: click.Context, __: click.Parameter, given: str) -> int:
    if not (found := re.fullmatch(r"(?i:gl-|#)?([1-9][0-9]{0,8})", given.strip())):
        raise click.BadParameter("give the issue's number, as in 12 or GL-12")
    return int(found[1])


issue_argument = click.argument("issue", callback=_issue_number)
message_option = click.option("-m", "--message", default="", help="The explanation that people and the agent read.")


def task_setup(project: Project) -> TaskSetup:
    return TaskSetup(project.tracker, project.workflow.settings)


def open_task(project: Project, issue: int) -> tuple[TaskHandle, Task]:
    handle = TaskHandle(task_setup(project), issue)
    return handle, handle.peek(handle.read())
