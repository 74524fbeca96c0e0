"""Where an issue's workspace lies: directly under the root, by a safe name, with no symlink on the way."""

from __future__ import annotations

import os
import posixpath
import time

from symphony.errors import WorkspaceError
from symphony.hosts.base import Host
from symphony.issue import short_hash
from symphony.journal.layout import safe_name
from symphony.workspaces.ownership import claim


def claim_folder(host: Host, root: str, identifier: str, key: str, workflow: str) -> str:
    """Named after the issue, with a hash added if another workflow has that name."""
    usual = f"{host.resolve(root)}/{safe_name(identifier)}"
    for path in (usual, f"{usual}-{short_hash(key, workflow)}"):
        if claim(host, path, key, workflow):
            return path
    raise WorkspaceError(f"{usual} belongs to another workflow. Give this one a workspace.root of its own.")


def require_real_folder(host: Host, path: str) -> None:
    if not host.is_real_folder(path):
        raise WorkspaceError(
            f"{path} is not a plain folder, or a symlink leads to it. Move it away, and the workspace is made anew.",
            "invalid_workspace_cwd",
        )


def place_in_trash(host: Host, path: str) -> str:
    """A new path to move the workspace to. It is under the same root, so that the move is one rename."""
    root, name = posixpath.split(path)
    if host.resolve(root) != root:
        raise WorkspaceError(f"{root} has become a symlink, so {name} is left alone. Put the folder back.")
    host.make_folder(f"{root}/.trash")
    return f"{root}/.trash/{name}.{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}.{os.urandom(2).hex()}"
