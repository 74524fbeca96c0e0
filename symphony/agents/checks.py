"""The script that shows from inside whether a sandbox holds."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Sequence

from symphony.workspaces.sandbox import Network, Sandbox, is_within

NAMESPACE = '"$(readlink /proc/self/ns/net 2>/dev/null)"'  # empty on macOS
NEEDS_NAMESPACES = (
    "needs unprivileged user namespaces: ask for user.max_user_namespaces above 0, "
    "and on Ubuntu for an AppArmor profile that allows them to bwrap."
)
BREACH = "The sandbox does not hold:"


def script(sandbox: Sandbox, temp: str, is_hidden: str, covers: Sequence[str] = ()) -> str:
    """It exits 0 only if the rules hold. Its argument is the NAMESPACE outside the sandbox.

    `is_hidden` is the shell's test of a `$path`. `covers` are folders that may take writes, which go nowhere.
    """
    nearby = (posixpath.dirname(sandbox.workspace), posixpath.normpath(f"{temp}/../.."))
    uncovered = (path for path in nearby if not any(is_within(path, cover) for cover in covers))
    closed = shlex.join(path for path in (sandbox.workspace, *uncovered) if not sandbox.may_write(path))
    lines = [
        f'fail() {{ echo "{BREACH} $1" >&2; exit 1; }}',
        f'for path in {shlex.join(sandbox.hidden)}; do {is_hidden} || fail "$path is readable"; done',
        f'for path in {closed}; do [ ! -w "$path" ] || fail "$path is writable"; done',
    ]
    if sandbox.may_write(sandbox.workspace):
        lines.append(f'path={shlex.quote(sandbox.workspace)}; [ -w "$path" ] || fail "$path is read-only"')
    if sandbox.network is not Network.OPEN:
        lines.append(f'[ -z "$1" ] || [ "$1" != {NAMESPACE} ] || fail "the network is open"')
    return "\n".join(lines)
