"""Where a removed workspace goes, and for how long it stays there."""

from __future__ import annotations

import os
import posixpath
import time

from symphony.errors import WorkspaceError
from symphony.hosts.base import Host
from symphony.model.entries.workspaces import Trashing
from symphony.model.usage import DAY_S
from symphony.workflow.settings import WorkspaceSettings


def place_in_trash(host: Host, path: str) -> str:
    """A new path to move the workspace to. It is under the same root, so that the move is one rename."""
    root, name = posixpath.split(path)
    if host.resolve(root) != root:
        raise WorkspaceError(f"{root} has become a symlink, so {name} is left alone. Put the folder back.")
    host.make_folder(f"{root}/.trash")
    return f"{root}/.trash/{name}.{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}.{os.urandom(2).hex()}"


def is_expired(item: Trashing, settings: WorkspaceSettings, host: Host) -> bool:
    """On a disk that is short of room it goes early, but never within a day."""
    age_s = time.time() - item.at
    if age_s >= settings.trash_days * DAY_S:
        return True
    return age_s >= DAY_S and host.free_mb(posixpath.dirname(item.to)) < settings.min_free_mb
