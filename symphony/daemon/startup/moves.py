"""Notes in the state folder where its project is, and catches up when either has moved."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import os

from symphony.daemon.configuration import Configuration
from symphony.daemon.logs import log
from symphony.daemon.startup.lock import mark_as_daemon
from symphony.daemon.store import Store
from symphony.errors import Refused, StorageError
from symphony.hosts.local import LocalHost
from symphony.issue import short_hash
from symphony.journal import durable, fifo
from symphony.journal.layout import StateFolder
from symphony.journal.registry import Registry
from symphony.scheduler.state import State
from symphony.status.keys import board_folder
from symphony.workflow import routes
from symphony.workflow.project.location import links_folder, state_home, state_homes, usual_state_home
from symphony.workflow.project.origin import ORIGIN_FILE, Origin, file_stamp, folder_identity, read_origin
from symphony.workspaces.relocation import Relocation

_FORMER_KEPT = 20


def record_location(configuration: Configuration, store: Store, state: State) -> None:
    """Call it once the state is loaded, and before any job starts."""
    workflow, folder = configuration.workflow.path, store.folder
    before = read_origin(folder.path)
    has_moved = not before or (before.workflow, before.state) != (workflow, os.path.realpath(folder.path))
    former = before.workflow if before else folder.published_daemon().get("workflow", workflow)
    _write_origin(configuration, folder, before or Origin(former, None, None, os.path.realpath(folder.path)))
    _register(workflow, folder, former)
    if has_moved:
        _follow_workspaces(configuration, store, state)


class ProjectWatch:
    """Keeps the origin true while the daemon runs, and notices when another folder takes the project's path."""

    def __init__(self, configuration: Configuration, folder: StateFolder) -> None:
        self._folder = folder
        self._inode = _inode(configuration.workflow.folder)

    def check(self, configuration: Configuration) -> None:
        """Call it before the workflow is read again, since the file may now be another project's."""
        if (inode := _inode(configuration.workflow.folder)) in (None, self._inode):
            return
        if (origin := read_origin(self._folder.path)) and (renamed := origin.renamed_to()):
            raise Refused(
                f"This project is now {renamed}, and another folder has its old path. Start it again in its new place.",
                "project_moved",
            )
        self._inode = inode
        mark_as_daemon(configuration)

    def record(self, configuration: Configuration) -> None:
        origin = read_origin(self._folder.path)
        if origin and _inode(configuration.workflow.folder) == self._inode:
            _write_origin(configuration, self._folder, origin)


def _inode(path: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.stat(path).st_ino
    return None


def _write_origin(configuration: Configuration, folder: StateFolder, before: Origin) -> None:
    workflow, state = configuration.workflow.path, os.path.realpath(folder.path)
    scope, prefix = configuration.tracker.scope, configuration.scheduling.prefix
    prefixes = {name: known for name, known in before.prefixes.items() if known != prefix} | {scope: prefix}
    boards = {name: known for name, known in before.boards.items() if name in prefixes}
    if board := board_folder(scope):
        boards[scope] = folder_identity(board) or boards.get(scope)
    origin = dataclasses.replace(
        before,
        workflow=workflow,
        folder=folder_identity(os.path.dirname(workflow)),
        stamp=file_stamp(workflow) or before.stamp,
        state=state,
        prefixes=prefixes,
        boards=boards,
        former_workflows=_others([before.workflow, *before.former_workflows], workflow),
        former_states=_others([before.state, *before.former_states], state),
        targets=[[each.url, each.base] for each in map(routes.target_of, routes.variants(configuration.settings))],
    )
    if origin != before:
        try:
            durable.replace_file(os.path.join(folder.path, ORIGIN_FILE), origin.encode())
        except StorageError as error:
            log(logging.WARNING, f"a move of the project may not be followed: {error}")


def _others(paths: list[str], present: str) -> list[str]:
    return [path for path in dict.fromkeys(paths) if path != present][:_FORMER_KEPT]


def _register(workflow: str, folder: StateFolder, former: str) -> None:
    """Failing that, symphonyctl reads state.root from the workflow."""
    for registry in map(Registry, state_homes()):
        known = registry.find(former) if former != workflow else None
        if known and (known == folder or not os.path.isdir(known.path)):
            registry.remove(former)
    with contextlib.suppress(StorageError, OSError):
        Registry(state_home()).add(workflow, folder)
    if os.path.dirname(folder.path) == state_home() != usual_state_home():
        with contextlib.suppress(StorageError, OSError):
            Registry(usual_state_home()).add(workflow, folder)
            durable.make_folder(links_folder())
            os.symlink(folder.path, os.path.join(links_folder(), short_hash(os.fsencode(folder.path), length=16)))


def _follow_workspaces(configuration: Configuration, store: Store, state: State) -> None:
    """Each job does this for its own issue too. But until then, `show` and git would have the old paths."""
    relocation = Relocation(LocalHost(), configuration.workflow.path, configuration.settings)
    for key, record in list(state.records.items()):
        with contextlib.suppress(OSError):
            if record.workspace and not record.host:
                relocation.renew_claim(key, record.workspace)
            is_free = key not in state.journals.damaged and not fifo.is_held(store.folder.issue(key).alive)
            if is_free and (found := relocation.of(key, record)):
                store.append(key, [found])
