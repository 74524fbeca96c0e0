"""Refuses a start that would take another project's state, or begin afresh while this one's lies elsewhere."""

from __future__ import annotations

import os
import shlex

from symphony.daemon.configuration import Configuration
from symphony.errors import Refused
from symphony.journal.layout import StateFolder
from symphony.status.keys import has_work_from, known_workflows, linked_workflows
from symphony.workflow.location import origins_in
from symphony.workflow.origin import ORIGIN_FILE, Origin, folder_identity, read_origin


def require_right_state(configuration: Configuration, folder: StateFolder) -> None:
    if origin := read_origin(folder.path):
        _require_own(configuration, folder, origin)
    elif not os.path.exists(folder.history):  # which a daemon makes, and symphonyctl does not
        _require_none_elsewhere(configuration, folder)


def _require_own(configuration: Configuration, folder: StateFolder, origin: Origin) -> None:
    workflow = configuration.workflow.path
    is_same_folder = origin.folder == folder_identity(configuration.workflow.folder)
    if is_same_folder and os.path.basename(origin.workflow) == os.path.basename(workflow):
        return
    take_over = f"To go on with it here, delete {folder.path}/{ORIGIN_FILE}."
    owner = origin.renamed_to() or origin.workflow
    if os.path.exists(owner) and os.path.realpath(owner) != os.path.realpath(workflow):
        is_copy = os.path.realpath(folder.path) != origin.state and os.path.isdir(origin.state)
        raise Refused(
            f"{folder.path} is {'a copy of ' if is_copy else ''}the state of {owner}. "
            + ("Delete the copy to start afresh. " if is_copy else "Give this workflow a state.root of its own. ")
            + take_over,
            "state_of_another",
        )
    if origin.workflow == workflow and folder.shelved() and not has_work_from(folder, configuration.tracker):
        raise Refused(
            f"{folder.path} has unfinished work of an earlier project at this path. If that project was moved, "
            f"start it once in its new place. If it is gone, delete that state folder. {take_over}",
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
    beside = origins_in([os.path.dirname(folder.path)])
    known = [*known_workflows().items(), *((origin.workflow, StateFolder(root)) for root, origin in beside.items())]
    for other, state in known:
        origin = read_origin(state.path)
        if origin and origin.workflow != other:
            continue
        now_at = (origin and origin.renamed_to()) or other
        may_be_ours = now_at == workflow or not os.path.lexists(now_at)
        if may_be_ours and not _is_same(state, folder) and has_work_from(state, tracker):
            raise Refused(
                f"{state.path} has unfinished work on these issues, from {other}. To go on with it, run "
                f"`mv {shlex.quote(state.path)} {shlex.quote(folder.path)}`"
                + (" after removing the latter" if os.path.lexists(folder.path) else "")
                + ", or set state.root to it. To start afresh, delete it or move it into another folder.",
                "state_elsewhere",
            )


def _is_same(one: StateFolder, other: StateFolder) -> bool:
    return os.path.realpath(one.path) == os.path.realpath(other.path)
