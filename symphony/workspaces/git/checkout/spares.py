"""Keeps checkouts of the base ready on each host, so that a new issue waits for none."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from symphony.hosts.registry import open_host
from symphony.issue import short_hash
from symphony.workflow.settings import Settings
from symphony.workspaces.git.checkout.host_mirror import HostMirror
from symphony.workspaces.git.mirror import Mirror

MOST_SPARES = 10
_STARTS_OVER_S = 10  # issues come in bursts, which need the processors and the disk for themselves


def note_taken(mirror: Mirror, host: str) -> None:
    """Tells the daemon's `Spares` that this host has a new workspace."""
    with contextlib.suppress(OSError):
        _mark(mirror, host).touch()


def _mark(mirror: Mirror, host: str) -> Path:
    return Path(mirror.private, f"taken-{short_hash(host)}")


class Spares:
    """Knows what each host was last stocked for."""

    def __init__(self, mirror: Mirror, settings: Settings) -> None:
        self._mirror, self._settings = mirror, settings
        self._stocked: dict[str, tuple[str, float]] = {}

    def keep(self, base: str) -> None:
        """A host that fails is tried again when its next workspace is made, or the base moves."""
        for host in self._settings.worker.ssh_hosts or ("",):
            mark = _mark(self._mirror, host)
            taken_at = mark.stat().st_mtime if mark.exists() else 0
            is_busy = host in self._stocked and 0 <= time.time() - taken_at < _STARTS_OVER_S
            if self._stocked.get(host) != (base, taken_at) and not is_busy:
                self._stocked[host] = base, taken_at
                self._stock(host)

    def _stock(self, name: str) -> None:
        settings = self._settings
        count = min(settings.worker.max_concurrent_agents_per_host or MOST_SPARES, settings.agent.max_concurrent_agents)
        with contextlib.closing(open_host(name, settings)) as host:
            root = host.resolve(settings.workspace.root)
            # Spares are never the reason for a full disk.
            most_mb = min(settings.workspace.spare_mb, (host.free_mb(root) - settings.workspace.min_free_mb) // 2)
            wanted = min(count, MOST_SPARES) if most_mb > 0 else 0
            HostMirror.on(host, self._mirror, os.urandom(10).hex()).stock(root, wanted, max(most_mb, 0))
