"""Whether a state folder holds a tracker's issues, and under which keys. Nothing here writes."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from symphony.errors import JournalError, TrackerError, WorkflowError
from symphony.journal.layout import TRASHED, StateFolder, scope_prefix
from symphony.journal.reader import read_record
from symphony.journal.registry import Registry
from symphony.workflow.project.location import state_homes
from symphony.workflow.project.origin import folder_identity, read_origin

if TYPE_CHECKING:
    from symphony.trackers.base import Tracker

_LOCAL = "local:"
_ISSUES_COMPARED = 200


def board_folder(scope: str) -> str | None:
    """None for a tracker that is no local board."""
    return scope.removeprefix(_LOCAL) if scope.startswith(_LOCAL) else None


def key_prefix(folder: StateFolder, tracker: Tracker) -> str:
    """A scope holds a board's path or a project's name. Its issues keep their keys when that changes."""
    scope, usual = tracker.scope, scope_prefix(tracker.scope)
    origin = read_origin(folder.path)
    prefixes, boards = (origin.prefixes, origin.boards) if origin else ({}, {})
    unused = scope_prefix(f"{scope} {sorted(prefixes)}") if usual in prefixes.values() else usual
    if not (board := board_folder(scope)):
        renamed = _matching_prefix(folder, tracker) if may_be_renamed(folder, tracker) else None
        return prefixes.get(scope) or renamed or unused
    identity = folder_identity(board)
    for former, known in boards.items():
        if identity and known == identity:
            return prefixes[former]
    if scope in prefixes:
        return prefixes[scope]
    if unused == usual and _has_live(folder, usual):
        return usual
    if identity is None and (busy := [former for former in boards if _has_live(folder, prefixes[former])]):
        raise WorkflowError(
            f"The board {board} does not exist, and there is unfinished work from {board_folder(busy[-1])}. "
            "Move that board there, or make an empty folder for a new one. Then save the workflow again."
        )
    return _matching_prefix(folder, tracker) or unused


def may_be_renamed(folder: StateFolder, tracker: Tracker) -> bool:
    """Whether `key_prefix` has to ask a hosted tracker: it is new here, and another of its kind has unfinished work."""
    origin, scope = read_origin(folder.path), tracker.scope
    if not origin or scope in origin.prefixes or board_folder(scope):
        return False
    kind = scope.partition(":")[0]
    return any(_has_live(folder, prefix) for name, prefix in origin.prefixes.items() if name.startswith(f"{kind}:"))


def has_work_from(folder: StateFolder, tracker: Tracker) -> bool:
    """Whether the state has unfinished issues of this tracker."""
    origin, scope = read_origin(folder.path), tracker.scope
    known = (origin.prefixes if origin else {}).get(scope) or scope_prefix(scope)
    prefix = _matching_prefix(folder, tracker) if board_folder(scope) else known
    return prefix is not None and _has_live(folder, prefix)


def known_workflows() -> dict[str, StateFolder]:
    return {workflow: state for home in reversed(state_homes()) for workflow, state in Registry(home).all().items()}


def linked_workflows(workflow: str, tracker: Callable[[], Tracker]) -> Iterator[tuple[str, StateFolder]]:
    """The other paths that lead to this file and have run on the same issues, each with its state."""
    for other, state in known_workflows().items():
        if other != workflow and os.path.realpath(other) == os.path.realpath(workflow):
            origin, scope = read_origin(state.path), tracker().scope
            if scope in origin.prefixes if origin else _has_live(state, scope_prefix(scope)):
                yield other, state


def _has_live(folder: StateFolder, prefix: str) -> bool:
    return any(key.startswith(prefix) for key in folder.issue_keys())


def _matching_prefix(folder: StateFolder, board: Tracker) -> str | None:
    """Every board has a TASK-1, so it is the titles that tell whether the recorded issues are this board's."""
    files = [
        *map(folder.issue, folder.issue_keys()),
        *(folder.issue(key, TRASHED) for key in folder.issue_keys(TRASHED)),
    ]
    records = {}
    for each in files[:_ISSUES_COMPARED]:
        with contextlib.suppress(JournalError):
            records[each.key] = read_record(each)
    try:
        if board_folder(board.scope):
            issues = board.find([record.identifier for record in records.values()]) if records else []
        else:  # Jira's identifiers change with the project's key
            issues = list(board.fetch({record.id for record in records.values() if record.id}).issues)
    except TrackerError as error:
        if board_folder(board.scope):
            return None
        # A guess would start every issue afresh.
        doubt = "The tracker's project has a new name or address, and must be asked whether it is the same one"
        raise TrackerError(f"{doubt}: {error}", error.code) from error
    titles = {issue.id: issue.title[:300] for issue in issues}
    alike: Counter[str] = Counter()
    unlike: Counter[str] = Counter()
    for key, record in records.items():
        if record.id in titles:
            (alike if titles[record.id] == record.title else unlike)[key[: key.index("-") + 1]] += 1
    return next((prefix for prefix, count in alike.most_common() if count >= unlike[prefix]), None)
