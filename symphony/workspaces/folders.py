"""Where an issue's workspace lies: directly under the root, by a safe name, with no symlink on the way."""

from __future__ import annotations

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
