"""Where a workflow's mirrors are. Agents must read them, so they cannot lie in its state or among its workspaces."""

from __future__ import annotations

import contextlib
import os

from symphony.hosts.base import Host
from symphony.journal import durable

USUAL_HOME = "~/.local/share/symphony/mirrors"
PRIVATE_NAME = "git"


def mirrors_home() -> str:
    """Holds a folder for each workflow on this machine."""
    base = os.environ.get("XDG_DATA_HOME", "")
    return os.path.realpath(f"{base}/symphony/mirrors" if os.path.isabs(base) else os.path.expanduser(USUAL_HOME))


def private_folder(state_root: str) -> str:
    """For the mirrors' locks and notes, which no agent may read."""
    return f"{state_root}/{PRIVATE_NAME}"


def mirror_folder(state_root: str) -> str:
    """A link in the state names it, so that it is found under any environment, and after the state has moved."""
    link = f"{private_folder(state_root)}/mirrors"
    if os.path.isdir(link):
        return os.path.realpath(link)
    durable.make_folder(private_folder(state_root))
    with durable.writing(link):
        # A new state gets new mirrors: the branches in the old ones belong to issues that it does not know.
        with contextlib.suppress(FileExistsError):
            os.symlink(f"{mirrors_home()}/{os.path.basename(state_root)[:50]}-{os.urandom(3).hex()}", link)
        # Where the link leads nowhere, the home folder may have moved.
        folder = f"{mirrors_home()}/{os.path.basename(os.readlink(link))}"
        durable.make_folder(folder)
        os.symlink(folder, draft := f"{link}.{os.urandom(4).hex()}")
        os.replace(draft, link)
        durable.sync(private_folder(state_root))
    return os.path.realpath(link)


def folder_on(host: Host, folder: str) -> str:
    """Where that host has what this machine has in a workflow's `folder`."""
    return host.resolve(f"{USUAL_HOME}/{os.path.basename(folder)}") if host.name else folder


def copies_on(host: Host, mirror: str) -> list[str]:
    """Wherever that host may see this machine's `mirror`, or an SSH host's copy of it. Machines may share a home."""
    folder, name = folder_on(host, os.path.dirname(mirror)), os.path.basename(mirror)
    return [f"{folder}/{name}", *(f"{folder}/hosts/{each}/{name}" for each in host.names(f"{folder}/hosts"))]
