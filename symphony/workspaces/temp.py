"""An agent's private temporary folder. Its path is short, since that of a Unix socket has about 100 bytes at most."""

from __future__ import annotations

import os
import posixpath
import shlex

from symphony.hosts.base import Host
from symphony.issue import short_hash


def temp_folder(host: Host, tag: str) -> str:
    """All of one user's are in one folder, which the sandbox hides."""
    user = short_hash(host.resolve("~")) if host.name else os.getuid()
    return f"{host.resolve('/tmp')}/symphony-{user}/{tag[:8]}"


def making_temp_folder(host: Host, folder: str, *, is_shared: bool = False) -> str:
    """Shell text to put before the agent's command, since only the node that runs a cluster's job has its /tmp.

    The job also removes the folder, unless it `is_shared` with one that goes on.
    """
    own, parent = shlex.quote(folder), shlex.quote(posixpath.dirname(folder))
    complaint = shlex.quote(f"{posixpath.dirname(folder)} must be a folder that this user owns and can write")
    # Whoever owned the parent could lead the sandbox's write access anywhere.
    text = (
        f"mkdir -p -m 700 {parent} {own} && [[ -O {parent} && ! -L {parent} ]] || {{ echo {complaint} >&2; exit 1; }}; "
    )
    if host.queues and not is_shared:
        text += f"trap {shlex.quote(f'rm -rf -- {own}')} EXIT; "
    return f"{text}export TMPDIR={own}; "
