"""A Sandbox as a bubblewrap command, and the proof that it holds.

There is no proxy: a command has the whole network or only its own loopback, and `sandbox.domains` opens nothing.
"""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Iterator, Sequence

from symphony.agents import checks
from symphony.agents.base import Place
from symphony.errors import AgentError, AgentUnavailable
from symphony.text import one_line
from symphony.workspaces.sandbox import Network, Sandbox, is_within

PROOF_WAIT_S = 60.0
_CODE = "agent_sandbox"
IS_COVERED = 'if [ -d "$path" ]; then [ "$(stat -f -c %T "$path")" = tmpfs ]; else [ ! -f "$path" ]; fi'
_BASE = "--ro-bind / / --dev /dev --proc /proc --unshare-pid --unshare-ipc --new-session --die-with-parent"
# A read-only mount does not close a socket, and these would run a command outside the sandbox.
_SERVICES = (
    '"${XDG_RUNTIME_DIR-}" "/run/user/$UID" "/tmp/tmux-$UID" /tmp/.X11-unix /run/dbus /run/systemd/private '
    "/run/screen /run/docker.sock /run/containerd /run/podman /run/libvirt /run/munge "
    '"${SSH_AUTH_SOCK-}"'
)
_KEEP_SSH_AGENT = (
    '[[ ! -S ${SSH_AUTH_SOCK-} ]] || { path=$(realpath "$SSH_AUTH_SOCK"); mounts+=(--ro-bind "$path" "$path"); }'
)
# The host looks at each path as the command starts. That saves round trips, and a cluster's node has its own /tmp.
_FUNCTIONS = (
    'cover() { if [[ -d $1 ]]; then mounts+=(--tmpfs "$1"); elif [[ -e $1 ]]; then mounts+=(--ro-bind /dev/null "$1"); '
    'fi; }; hide() { cover "$1"; [[ ! -d $1 ]] || seals+=(--remount-ro "$1"); }'
)


def wrap(sandbox: Sandbox, command: Sequence[str], *, opens_network: bool = False) -> str:
    """A plain command that runs `command` in the workspace and the sandbox. Nothing that it starts outlives it.

    `opens_network` is for an agent that is wrapped whole, and must reach its model.
    """
    return _wrap(sandbox, shlex.join(command), opens_network)


def prove(place: Place, sandbox: Sandbox) -> None:
    """Raises unless bubblewrap is there and enforces the rules. It costs no token."""
    script = shlex.quote(checks.script(sandbox, place.temp, IS_COVERED))
    command = _wrap(sandbox, f"/bin/sh -c {script} sh {checks.NAMESPACE}", opens_network=False)
    status, said = place.run_confined(command, PROOF_WAIT_S)
    if status != 0:
        raise _failure(status, one_line(said)[-300:], sandbox.workspace)


def _wrap(sandbox: Sandbox, words: str, opens_network: bool) -> str:
    is_open = sandbox.network is Network.OPEN
    options = f"{_BASE} --cap-drop ALL" + ("" if is_open or opens_network else " --unshare-net")
    steps = [
        "mounts=() seals=()",
        _FUNCTIONS,
        f'for path in {_SERVICES}; do [[ ! -e $path ]] || cover "$(realpath "$path")"; done',
        *([_KEEP_SSH_AGENT] if is_open else []),  # such an agent pushes for itself
        *_mounts(sandbox),
        f'exec bwrap {options} "${{mounts[@]}}" "${{seals[@]}}" --chdir {shlex.quote(sandbox.workspace)} -- "$@"',
    ]
    return f"bash --norc -c {shlex.quote('; '.join(steps))} bash {words}"


def _mounts(sandbox: Sandbox) -> Iterator[str]:
    """Parents come first, since a later mount covers an earlier one."""
    for path in sorted({*sandbox.writable, *sandbox.hidden}):
        quoted = shlex.quote(path)
        if path in sandbox.hidden:
            yield f"hide {quoted}"
        # In a writable folder it needs no mount, and an agent could have made it a symlink to anywhere.
        elif path == "/" or not sandbox.may_write(posixpath.dirname(path)):
            yield f"mounts+=({'--dev-bind-try' if is_within(path, '/dev') else '--bind-try'} {quoted} {quoted})"


def _failure(status: int | None, said: str, workspace: str) -> AgentError:
    if status == 127 and "bwrap" in said:
        advice = "Install the package `bubblewrap`, which exists only for Linux. No agent runs without its sandbox."
        return AgentUnavailable(f"bubblewrap (bwrap) is not on PATH. {advice}", _CODE)
    if workspace in said:
        return AgentError(f"The sandbox cannot start in this workspace: {said}", _CODE)
    if breach := said.partition(checks.BREACH)[2]:
        advice = "Check the `sandbox` settings, and which bwrap is on PATH."
        return AgentUnavailable(f"{checks.BREACH}{breach}. {advice}", _CODE)
    return AgentUnavailable(
        f"bubblewrap cannot start ({said or 'it gave no answer'}). It {checks.NEEDS_NAMESPACES}", _CODE
    )
