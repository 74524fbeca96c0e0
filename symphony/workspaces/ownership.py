"""Workflows may share a workspace root and have issues of the same name, so each name has an owner."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection

from symphony.hosts.base import Host


def claim(host: Host, path: str, key: str, workflow: str, formerly: Collection[str] = ()) -> bool:
    mine, file = f"{key}\n{workflow}", _owner_file(path)
    host.make_folder(posixpath.dirname(file))
    owner = host.claim(file, mine)
    if owner != mine and may_own(owner, key, workflow, formerly):
        host.remove(file)
        owner = host.claim(file, mine)
    return owner == mine


def release(host: Host, path: str) -> None:
    host.remove(_owner_file(path))


def owner_of(host: Host, path: str) -> str | None:
    return host.read(_owner_file(path))


def may_own(owner: str | None, key: str, workflow: str, formerly: Collection[str] = ()) -> bool:
    """A workflow whose file has moved still owns what it made. `formerly` has its known earlier paths."""
    owner_key, _, owner_workflow = (owner or "").partition("\n")
    is_ours = owner_workflow in (workflow, *formerly) or not os.path.exists(owner_workflow)
    return owner is None or (owner_key == key and is_ours)


def _owner_file(path: str) -> str:
    root, name = posixpath.split(path)
    return f"{root}/.owners/{name}"
