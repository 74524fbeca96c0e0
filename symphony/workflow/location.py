"""Where a workflow and its state are, without reading it."""

from __future__ import annotations

import os

from symphony.issue import short_hash

FILE_NAME = "WORKFLOW.md"


def workflow_path(given: str) -> str:
    """One name for a workflow from any directory. A symlinked file stays where the user put the link."""
    path = os.path.abspath(os.path.expanduser(given))
    if os.path.isdir(path):
        path = os.path.join(path, FILE_NAME)
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def state_home() -> str:
    base = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(os.path.abspath(base), "symphony")


def default_state_root(workflow: str) -> str:
    folder = os.path.basename(os.path.dirname(workflow))
    return os.path.join(state_home(), f"{folder[:40]}-{short_hash(os.fsencode(workflow))}")
