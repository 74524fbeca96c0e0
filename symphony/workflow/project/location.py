"""Where a workflow and its state are, without reading it."""

from __future__ import annotations

import contextlib
import os

from symphony.issue import short_hash
from symphony.workflow.project.origin import Origin, file_stamp, folder_identity, read_origin

FILE_NAME = "WORKFLOW.md"


def workflow_path(given: str) -> str:
    """One name for a workflow from any directory. A symlinked file stays where the user put the link."""
    path = os.path.abspath(os.path.expanduser(given))
    if os.path.isdir(path):
        path = os.path.join(path, FILE_NAME)
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def state_home() -> str:
    base = os.environ.get("XDG_STATE_HOME")
    return os.path.join(os.path.abspath(base), "symphony") if base else usual_state_home()


def usual_state_home() -> str:
    return os.path.abspath(os.path.expanduser("~/.local/state/symphony"))


def state_homes() -> list[str]:
    """A shell, cron and a service may each have another XDG_STATE_HOME, and all must find one state."""
    return list(dict.fromkeys([state_home(), usual_state_home()]))


def links_folder() -> str:
    """Holds a symlink to each state folder that lies in an unusual state home."""
    return os.path.join(usual_state_home(), "elsewhere")


def default_state_root(workflow: str) -> str:
    """The state that this project already has, wherever it ran before, or else the place for a new one."""
    folder = os.path.dirname(workflow)
    name, identity = f"{os.path.basename(folder)[:40]}-{short_hash(os.fsencode(workflow))}", folder_identity(folder)
    named = [os.path.join(home, name) for home in state_homes()]
    if (origin := read_origin(named[0])) and (origin.workflow, origin.folder) == (workflow, identity):
        return named[0]
    origins = origins_in(state_homes()) | _linked_origins()
    same_folder = {root: origin for root, origin in origins.items() if identity and origin.folder == identity}
    found = [
        *(root for root, origin in same_folder.items() if origin.workflow == workflow),
        *(root for root, origin in same_folder.items() if _is_same_file(origin, workflow)),
        # The last release left no origin.
        *(root for root in named if root not in origins and os.path.isdir(root)),
        *(root for root in named if root in origins and _was_put_here(origins[root], root)),
        # The folder was cloned again, or restored from a backup.
        *(root for root, origin in origins.items() if origin.workflow == workflow and not origin.renamed_to()),
        *(root for root, origin in origins.items() if _has_moved_here(origin, workflow)),
    ]
    if found:
        return found[0]
    return f"{named[0]}-{short_hash(identity, length=4)}" if named[0] in origins else named[0]


def origins_in(parents: list[str]) -> dict[str, Origin]:
    """Of the state folders that lie directly in these folders."""
    roots = [os.path.join(parent, name) for parent in parents for name in _names(parent)]
    return {root: origin for root in roots if (origin := read_origin(root))}


def _linked_origins() -> dict[str, Origin]:
    return {os.readlink(link): origin for link, origin in origins_in([links_folder()]).items() if os.path.islink(link)}


def _names(folder: str) -> list[str]:
    with contextlib.suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def _is_same_file(origin: Origin, workflow: str) -> bool:
    return os.path.basename(origin.workflow) == os.path.basename(workflow)


def _was_put_here(origin: Origin, root: str) -> bool:
    """Whether a person has given this name to the state of a workflow that is gone."""
    is_renamed = origin.state != os.path.realpath(root) and os.path.basename(origin.state) != os.path.basename(root)
    return is_renamed and not os.path.lexists(origin.workflow)


def _has_moved_here(origin: Origin, workflow: str) -> bool:
    """For a file that was renamed by itself, or a folder that went to another disk."""
    if not origin.stamp or os.path.lexists(origin.workflow):
        return False
    return origin.stamp == file_stamp(workflow) and not origin.renamed_to()
