"""Refuses a start that would take another project's state, or begin afresh while this one's lies elsewhere."""

from __future__ import annotations

import os
import shlex

from symphony.daemon.configuration import Configuration
from symphony.errors import Refused
from symphony.journal.layout import StateFolder
from symphony.journal.registry import Registry
from symphony.status.keys import has_work_from, known_workflows, linked_workflows
from symphony.workflow.project.location import origins_in, state_homes
from symphony.workflow.project.origin import ORIGIN_FILE, Origin, folder_identity, read_origin


def require_own_state(configuration: Configuration, folder: StateFolder) -> None:
    if origin := read_origin(folder.path):
        _require_same_project(configuration, folder, origin)
    elif not os.path.exists(folder.history):  # which a daemon makes, and symphonyctl does not
        _require_none_elsewhere(configuration, folder)
        _require_not_lost(configuration.workflow.path, folder)
    elif (last := folder.published_daemon().get("workflow")) and _is_another(last, configuration.workflow.path):
        _require_no_copy(folder, known_workflows().get(last, folder), last)


def _require_not_lost(workflow: str, folder: StateFolder) -> None:
    """A folder that was moved, or whose disk is not mounted, looks just like one that was deleted on purpose."""
    for home in state_homes() if not os.path.isdir(folder.path) else ():
        last = Registry(home).find(workflow)
        if last and not os.path.isdir(last.path) and (last == folder or os.path.dirname(folder.path) == home):
            raise Refused(
                f"This workflow's state was in {last.path}, which is gone. If it was moved, set state.root to its new "
                f"place. To start afresh, with no pauses or threads, run `mkdir -p -m 700 {shlex.quote(folder.path)}`.",
                "state_missing",
            )


def _is_another(other: str, workflow: str) -> bool:
    return os.path.exists(other) and os.path.realpath(other) != os.path.realpath(workflow)


def _require_no_copy(folder: StateFolder, original: StateFolder, owner: str) -> None:
    """Its journals name the original's workspaces and threads."""
    if os.path.isdir(original.path) and not _is_same(folder, original):
        raise Refused(
            f"{folder.path} is a copy of the state of {owner}. "
            f"Delete the copy to start afresh. To go on with it instead, first delete {owner} and {original.path}.",
            "state_of_another",
        )


def _take_over(folder: StateFolder) -> str:
    return f"To go on with that state here, delete {folder.path}/{ORIGIN_FILE}."


def _require_same_project(configuration: Configuration, folder: StateFolder, origin: Origin) -> None:
    workflow = configuration.workflow.path
    is_same_folder = origin.folder == folder_identity(configuration.workflow.folder)
    if is_same_folder and os.path.basename(origin.workflow) == os.path.basename(workflow):
        return
    take_over = _take_over(folder)
    if _is_another(owner := origin.renamed_to() or origin.workflow, workflow):
        _require_no_copy(folder, StateFolder(origin.state), owner)
        raise Refused(
            f"{folder.path} is the state of {owner}. Give this workflow a state.root of its own. {take_over}",
            "state_of_another",
        )
    if origin.workflow == workflow and folder.issue_keys() and not has_work_from(folder, configuration.tracker):
        raise Refused(
            f"{folder.path} has unfinished work of an earlier project at this path. If that project was moved, "
            f"start it once in its new place. If it is gone, empty that state folder. {take_over}",
            "state_of_another",
        )


def _require_none_elsewhere(configuration: Configuration, folder: StateFolder) -> None:
    workflow, tracker = configuration.workflow.path, configuration.tracker
    for other, state in linked_workflows(workflow, lambda: tracker):
        if not _is_same(state, folder):
            raise Refused(
                f"{workflow} is the same file as {other}, on the same issues, and that has its state in {state.path}. "
                f"Run `symphony {shlex.quote(other)}`.",
                "state_elsewhere",
            )
    beside = origins_in([parent := os.path.dirname(folder.path)])
    known = [*known_workflows().items(), *((origin.workflow, StateFolder(root)) for root, origin in beside.items())]
    for other, state in known:
        origin = read_origin(state.path)
        if _is_same(state, folder) or (origin and origin.workflow != other):
            continue
        now_at = (origin and origin.renamed_to()) or other
        if other == workflow != now_at:
            _require_apart(configuration, state, now_at)
        elif (now_at == workflow or not os.path.lexists(now_at)) and has_work_from(state, tracker):
            steps = [f"stop its daemon with `kill {pid}`"] if (pid := state.daemon_pid()) else []
            steps += [f"remove {folder.path}"] if os.path.lexists(folder.path) else []
            steps += [] if os.path.isdir(parent) else [f"make the folder {parent}"]
            steps += [f"run `mv {shlex.quote(state.path)} {shlex.quote(folder.path)}`"]
            raise Refused(
                f"{state.path} has unfinished work on these issues, from {other}. To go on with it, "
                f"{', then '.join(steps)}; or set state.root to it. "
                "To start afresh, delete it or move it into another folder.",
                "state_elsewhere",
            )


def _require_apart(configuration: Configuration, state: StateFolder, renamed: str) -> None:
    """The project that had this path has yet to start under its new one, so its owner files still name this path."""
    settings = configuration.settings
    may_share_root = state.issue_keys() and not settings.workspace.root.startswith(f"{settings.state.root}/")
    if may_share_root or has_work_from(state, configuration.tracker):
        raise Refused(
            f"The project that was here is now {renamed}, and has unfinished work in {state.path}. "
            f"If this is another project, first start that one once in its new place. {_take_over(state)}",
            "state_of_another",
        )


def _is_same(one: StateFolder, other: StateFolder) -> bool:
    return os.path.realpath(one.path) == os.path.realpath(other.path)
