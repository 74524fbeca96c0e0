"""What an agent's commands may write, read and reach. Each agent's adapter enforces it with that agent's means."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from symphony.hosts.base import Host
from symphony.workflow.settings import SandboxSettings


class Network(Enum):
    """What an agent's commands can reach."""

    NONE = "none"
    PRIVATE = "private"  # a loopback of the command's own, and the listed domains
    OPEN = "open"


@dataclass(frozen=True)
class Grants:
    """What one job needs, before the workflow's `sandbox` section has its say. Paths are resolved already."""

    writable: tuple[str, ...] = ()  # empty for a read-only agent
    readable: tuple[str, ...] = ()  # although a hidden folder may hold them
    has_network: bool = False


@dataclass(frozen=True)
class Sandbox:
    """The rules that confine an agent's commands.

    Paths are the host's own. Whatever is not named can be read, and the deepest rule for a path wins.
    """

    workspace: str
    writable: tuple[str, ...]
    hidden: tuple[str, ...]  # none is a symlink or hidden already, so each can be mounted over. Some may be missing
    network: Network
    domains: tuple[str, ...] = ()

    def may_write(self, path: str) -> bool:
        return _deepest(path, self.writable) > _deepest(path, self.hidden)


def make_sandbox(
    host: Host, settings: SandboxSettings, workspace: str, grants: Grants, private: Iterable[str]
) -> Sandbox:
    """`private` are the resolved paths that are hidden unless the settings say otherwise."""
    writable = [*grants.writable, *_made(host, settings.writable)] if grants.writable else []
    readable = {workspace, *grants.readable, *map(host.resolve, settings.readable)}.difference(writable)
    unwanted = set(_hidden_by_settings(host, settings, workspace))
    hidden = set(private).difference(writable, readable) | unwanted
    parts = {part for path in hidden for part in _all_but(host, path, readable - unwanted, writable)}
    masks = (path for path in sorted(parts) if _needs_mask(host, path, parts, writable))
    network = Network.OPEN if grants.has_network and not settings.domains else Network.PRIVATE
    kept = dict.fromkeys(path for path in writable if path not in unwanted)
    return Sandbox(workspace, tuple(kept), tuple(masks), network, settings.domains)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _made(host: Host, writable: Iterable[str]) -> Iterator[str]:
    """A command could not create a cache that is missing, since its parent is read-only."""
    for path in map(host.resolve, writable):
        with contextlib.suppress(OSError):
            if host.kind(path) == "missing":
                host.make_folder(path)
        yield path


def _hidden_by_settings(host: Host, settings: SandboxSettings, workspace: str) -> Iterator[str]:
    for given in settings.hidden:
        path = host.resolve(posixpath.join(workspace, given) if given[0] != "~" else given)
        # An agent could have put a symlink in its workspace.
        if given[0] in "~/" or is_within(path, workspace):
            yield path


def _all_but(host: Host, path: str, readable: Collection[str], writable: Sequence[str]) -> Iterator[str]:
    """A mount hides a folder whole, so one with something readable in it is hidden entry by entry."""
    inside = [kept for kept in readable if _deepest(kept, [path]) > _deepest(kept, writable)]
    if not any(host.kind(kept) != "missing" for kept in inside):
        yield path
        return
    for name in host.names(path):
        entry = posixpath.join(path, name)
        if entry not in readable and entry not in writable and host.kind(entry) != "link":
            yield from _all_but(host, entry, inside, writable)


def _needs_mask(host: Host, path: str, hidden: Collection[str], writable: Sequence[str]) -> bool:
    parent = posixpath.dirname(path)
    if is_within(path, "/dev") and not is_within(path, "/dev/shm"):  # a link to /dev/null stands for "no such file"
        return False
    if _deepest(parent, writable) <= _deepest(parent, hidden):
        return _deepest(parent, hidden) < 0
    # In a writable folder, a mount over a missing path would create it.
    with contextlib.suppress(OSError):
        return host.kind(path) != "missing"
    return False


def _deepest(path: str, folders: Iterable[str]) -> int:
    # Every hidden path is held against every other, and `startswith` rules most out at a fraction of the cost.
    return max((len(each) for each in filter(f"{path}/".startswith, folders) if is_within(path, each)), default=-1)
