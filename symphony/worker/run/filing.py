"""Bounds the issues that agents file. Filed issues start agents, which file issues, so a whole tree has one count."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable

from symphony.journal import durable
from symphony.journal.layout import StateFolder, safe_name
from symphony.journal.writer import Journal
from symphony.model.entries.base import Entry
from symphony.trackers.base import ToolResult

MOST_FILED = 50


class Filed(Entry, tag="filed", frozen=True):
    """Issues that a call may file. One that fails counts too, since it may have filed them all the same."""

    count: int


def file_within_limit(state: StateFolder, parent_id: str, count: int, call: Callable[[], ToolResult]) -> ToolResult:
    """Makes a call that files up to `count` issues. They are counted first, so that no crash loses one."""
    folder = f"{state.path}/filed"
    durable.make_folder(folder)
    # The count's file of a filed issue is a link to that of the issue which a person filed.
    tree = Journal(os.path.realpath(f"{folder}/{safe_name(parent_id)}"), Filed)
    with tree.locked():
        if sum(item.count for item in tree.read()) + count > MOST_FILED:
            return ToolResult(
                False,
                f"Agents may file {MOST_FILED} issues in all for one that a person filed, and this would pass that. "
                "Do the work here, or describe it in a comment so that a person can file it.",
            )
        tree.append([Filed(count)])
    result = call()
    for child in result.filed:
        with contextlib.suppress(FileExistsError):
            os.symlink(os.path.basename(tree.path), f"{folder}/{safe_name(child)}")
    return result
