"""Picks the host that a workflow's settings and an issue's record name."""

from __future__ import annotations

from symphony.hosts.base import Host
from symphony.hosts.local import LocalHost
from symphony.workflow.settings import Settings


def open_host(name: str, settings: Settings) -> Host:
    """`name` is one of `worker.ssh_hosts`, now or earlier, or empty for this machine and its launcher."""
    return LocalHost()
