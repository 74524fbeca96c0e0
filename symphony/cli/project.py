"""The workflow that a command is about. Each part is found when it is first asked for."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

import click

from symphony.cli.output import terminal
from symphony.errors import SymphonyError, WorkflowError
from symphony.journal.layout import StateFolder
from symphony.journal.registry import Registry
from symphony.workflow.project.location import FILE_NAME, state_home, state_homes, workflow_path
from symphony.workflow.project.origin import read_origin

if TYPE_CHECKING:
    from symphony.trackers.base import Tracker
    from symphony.workflow.settings import Workflow

T = TypeVar("T")
_GIVEN = "symphony.workflow"


class Project:
    """The workflow that a command is about, with its state folder and its tracker."""

    def __init__(self, context: click.Context) -> None:
        self.given: str | None = context.meta.get(_GIVEN)

    @functools.cached_property
    def found(self) -> str | None:
        """The workflow's path, or None outside any project."""
        if self.given is not None:
            return workflow_path(self.given)
        folders = [os.getcwd()]
        while (above := os.path.dirname(folders[-1])) != folders[-1]:
            folders.append(above)
        files = (os.path.join(folder, FILE_NAME) for folder in folders)
        # A switch of branches can take the file from under its daemon.
        nearest = next((file for file in files if os.path.lexists(file) or _has_daemon(file)), None)
        if nearest and _registered(nearest):
            return _owner(folders[: folders.index(os.path.dirname(nearest))]) or nearest
        # In a workspace, the nearest file is the clone's copy, which has no daemon and which an agent can rewrite.
        return _owner(folders) or nearest

    @property
    def path(self) -> str:
        if self.found is None:
            raise WorkflowError(
                f"There is no {FILE_NAME} here or above. Name one with --workflow, or run `symphonyctl init`.",
                "missing_workflow_file",
            )
        return self.found

    @functools.cached_property
    def state(self) -> StateFolder:
        """The registry knows it without the workflow, which is slow to load and may be broken for the moment."""
        for registered in _registered(self.path):
            origin = read_origin(registered.path)
            if origin.is_at(self.path) if origin else os.path.isdir(registered.path):
                return registered
        own = StateFolder(self.workflow.settings.state.root)
        if not os.path.exists(own.lock):
            from symphony.status.keys import linked_workflows

            with contextlib.suppress(SymphonyError):
                for _, shared in linked_workflows(self.path, lambda: self.tracker):
                    return shared
        return own

    @functools.cached_property
    def workflow(self) -> Workflow:
        from symphony.workflow.loader import load_workflow

        return load_workflow(self.path)

    @functools.cached_property
    def tracker(self) -> Tracker:
        from symphony.trackers.registry import open_tracker

        return open_tracker(self.workflow.settings.tracker, self.workflow.folder)


def all_workflows() -> list[tuple[str, StateFolder]]:
    """Those that this user has run, for a command that is given outside any project."""
    return sorted(Registry(state_home()).all().items())


def read_each(read: Callable[[StateFolder], T]) -> Iterator[tuple[str, T]]:
    """From every workflow. One that is damaged is named on standard error, and hides no other."""
    for workflow, folder in all_workflows():
        try:
            yield workflow, read(folder)
        except SymphonyError as error:
            terminal.remark(f"{workflow} is left out: {error}")


def _registered(workflow: str) -> list[StateFolder]:
    return [folder for home in state_homes() if (folder := Registry(home).find(workflow))]


def _has_daemon(workflow: str) -> bool:
    return any(folder.has_daemon() for folder in _registered(workflow))


def _owner(folders: list[str]) -> str | None:
    """The workflow whose workspace is one of these. It must have run here, since anyone may leave a note in /tmp."""
    for folder in folders:
        root, name = os.path.split(folder)
        if os.path.isfile(note := f"{root}/.owners/{name}"):
            with contextlib.suppress(OSError), open(note, "rb") as file:
                if _registered(workflow := os.fsdecode(file.read(4096)).partition("\n")[2]):
                    return workflow
    return None


def _remember(context: click.Context, _: click.Parameter, given: str | None) -> None:
    if given is not None:
        context.meta[_GIVEN] = given  # shared by the group and its commands, so the option fits anywhere


workflow_option = click.option(
    "--workflow",
    type=click.Path(),
    expose_value=False,
    callback=_remember,
    help=f"The workflow, or its folder. Default: this workspace's, or the nearest {FILE_NAME} here or above.",
)


def pass_project(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the option --workflow, and the project as its first argument."""

    @functools.wraps(command)
    def with_project(**arguments: object) -> None:
        command(Project(click.get_current_context()), **arguments)

    return workflow_option(with_project)
