"""Where git keeps a workspace's history, found without running git."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from symphony.hosts.base import Host

# Not all of `logs`: its HEAD tells Symphony when the owner has switched branches.
_SHARED_BY_WORKTREES = ("objects", "refs", "logs/refs")


def worktree_roots(host: Host, workspace: str) -> list[str]:
    """What a commit writes outside the workspace: nothing, unless `.git` is a file that points elsewhere."""
    pointer = (host.read(f"{workspace}/.git") or "").strip()
    if not pointer.startswith("gitdir:"):
        return []
    git_folder = host.resolve(posixpath.join(workspace, pointer.removeprefix("gitdir:").strip()))
    if not (common := host.read(f"{git_folder}/commondir")):
        return [git_folder] if host.kind(f"{git_folder}/HEAD") == "file" else []
    common = host.resolve(posixpath.join(git_folder, common.strip()))
    host.make_folder(f"{common}/logs/refs")
    return [git_folder, *(f"{common}/{name}" for name in _SHARED_BY_WORKTREES)]


def shared_git_folders(roots: Sequence[str]) -> tuple[str, ...]:
    """The repository that a worktree with these roots belongs to. Git reads its settings."""
    return tuple(map(posixpath.dirname, roots[1:2]))
