"""Picks the host that a workflow's settings and an issue's record name."""

from __future__ import annotations

import os

from symphony.hosts.base import Host
from symphony.hosts.launcher import LauncherHost, launcher_words
from symphony.hosts.local import LocalHost
from symphony.hosts.slurm import SlurmHost, uses_srun
from symphony.hosts.ssh import SshHost
from symphony.workflow.settings import Settings


def open_host(name: str, settings: Settings) -> Host:
    """`name` is one of `worker.ssh_hosts`, now or earlier, or empty for this machine and its launcher."""
    if name:
        return SshHost(name, os.path.join(settings.state.root, "ssh"))
    if words := launcher_words(settings.worker.launcher or ""):
        return SlurmHost(words) if uses_srun(words) else LauncherHost(words)
    return LocalHost()
