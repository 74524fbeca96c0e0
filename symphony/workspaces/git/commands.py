"""Runs git and shell scripts: on this machine, on a host, or through a caller's sandbox."""

from __future__ import annotations

import contextlib
import io
import os
import re
import selectors
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import IO, NamedTuple, Protocol

from symphony.hosts.base import Host
from symphony.hosts.shell import bash, last_words
from symphony.workspaces.git.errors import GitUnusable

OLDEST_GIT = (2, 38)  # the first that merges without a work tree
LOCAL_S = 600.0  # for a command that only reads and writes the disk
TRANSFER_S = 3600.0  # for one that may move a whole repository

# What a git hook or alias that started Symphony leaves behind, and what would print a token.
_UNWANTED = re.compile(
    r"BASH_ENV|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|\w*OBJECT_DIRECTOR\w+|QUARANTINE_PATH"
    r"|AUTHOR_\w+|COMMITTER_\w+|\w+_PATHSPECS|EXTERNAL_DIFF|DIFF_OPTS|TRACE\w*|CURL_VERBOSE)"
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
# Ends the command once its caller is gone, and holds the caller's lock until then. So whoever has that lock knows
# that git's own lock files are stale. The status goes over the line, as a worker may reap any child of its own.
_SUPERVISE = """
line=$1 lock=$2 grace=$3; shift 3
{ trap '' TERM; read -r _ <&"$line"; sleep "$grace"; kill -TERM 0; sleep 1; kill -KILL 0; } </dev/null &>/dev/null &
eval '"$@"' "$line>&- ${lock:+$lock>&-}"
status=$?
{ kill -KILL $!; wait $!; } 2>/dev/null
echo $status >&"$line"
"""


class CommandResult(NamedTuple):
    """How a command ended, and what it wrote."""

    status: int | None  # None after a timeout
    output: bytes
    complaint: bytes

    @property
    def text(self) -> str:
        return os.fsdecode(self.output).rstrip("\n")

    @property
    def said(self) -> str:
        """Why it failed, on one printable line."""
        if self.status is None:
            return "it did not finish in time"
        return last_words(self.complaint) or f"it exited with status {self.status}"


class Execute(Protocol):
    """Runs a bash script on a host, outside any sandbox. It reads `source`, and writes to `into` or `output`."""

    def __call__(
        self, script: str, timeout_s: float, source: IO[bytes] | None = None, into: IO[bytes] | None = None
    ) -> CommandResult: ...


# Runs a bash script in a workspace's sandbox, given a timeout in seconds. It returns the status, or None after the
# timeout, and the end of both outputs. The sandbox must read the mirror, and write the workspace and its `.git`,
# also where that was a linked worktree's file at an earlier call.
Sandboxed = Callable[[str, float], tuple[int | None, str]]


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not _UNWANTED.fullmatch(name)}
    return kept | _NO_PROMPTS | {"LC_ALL": "C", "GIT_DEFAULT_REF_FORMAT": "files"}


def configured(env: Mapping[str, str], settings: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Adds git settings to an environment, where no other user can see them."""
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    added = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings, first):
        added |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return {**env, **added}


def run(
    command: Sequence[str],
    env: Mapping[str, str],
    timeout_s: float = LOCAL_S,
    *,
    source: IO[bytes] | bytes | None = None,
    into: IO[bytes] | None = None,
    lock: int | None = None,
    grace_s: int = 0,
) -> CommandResult:
    """If the caller is killed, the command has `grace_s` to finish, and `lock` stays held until it is gone."""
    with contextlib.ExitStack() as stack:
        # Files, not pipes: a shared ssh connection or a credential cache would keep a pipe open.
        output, complaint = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        if isinstance(source, bytes):
            content, source = source, stack.enter_context(tempfile.TemporaryFile())
            source.write(content)
            source.seek(0)
        ours, theirs = map(stack.enter_context, socket.socketpair())
        held = [] if lock is None else [lock]
        process = subprocess.Popen(
            bash(_SUPERVISE, str(theirs.fileno()), "".join(map(str, held)), str(grace_s), *command),
            cwd="/",
            env=env,
            stdin=source or subprocess.DEVNULL,
            stdout=into or output,
            stderr=complaint,
            pass_fds=[theirs.fileno(), *held],
            start_new_session=True,
        )
        theirs.close()
        ours.settimeout(timeout_s)
        try:
            status: int | None = int(ours.recv(16) or -signal.SIGKILL)
        except TimeoutError:
            status = None
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()
        output.seek(0)
        complaint.seek(max(os.fstat(complaint.fileno()).st_size - 65536, 0))
        return CommandResult(status, output.read(), complaint.read())


def here(
    script: str, timeout_s: float, source: IO[bytes] | None = None, into: IO[bytes] | None = None
) -> CommandResult:
    """The `Execute` of this machine, and so of a cluster that shares its filesystem."""
    return run(bash(script), environment(), timeout_s, source=source, into=into)


def on_host(host: Host, tag: str) -> Execute:
    """The `Execute` of any host. Its processes carry `tag`, such as `RUN.git`, and a timeout ends all that do."""

    def over_pipes(
        script: str, timeout_s: float, source: IO[bytes] | None = None, into: IO[bytes] | None = None
    ) -> CommandResult:
        # A host drops what is unsent a second after the script's exit, so it waits until we have read its end.
        size, end = os.fstat(source.fileno()).st_size - source.tell() if source else 0, os.urandom(16).hex()
        feeding = f"head -c {size}" if size else "true"
        whole = f"{feeding} | (\n{script}\n); status=${{PIPESTATUS[1]}}; printf {end}; cat >/dev/null; exit $status"
        output = into or io.BytesIO()
        with host.spawn(whole, cwd="/", env={}, tag=tag, interactive=True) as process:
            try:
                complaint = _exchange(process, source, output, end.encode(), time.monotonic() + timeout_s)
            finally:
                if (status := process.poll()) is None:
                    process.kill()
                    host.end(tag)
        if status:
            host.confirm_connection(process)
        return CommandResult(status, output.getvalue() if isinstance(output, io.BytesIO) else b"", complaint)

    return over_pipes if host.name else here


def _exchange(
    process: subprocess.Popen[bytes], source: IO[bytes] | None, into: IO[bytes], end: bytes, deadline: float
) -> bytes:
    """Returns the end of the error output."""
    assert process.stdin and process.stdout and process.stderr
    unsent = held_back = complaint = b""
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        selector.register(process.stderr, selectors.EVENT_READ)
        if source:
            selector.register(process.stdin, selectors.EVENT_WRITE)
        while selector.get_map() and (left_s := deadline - time.monotonic()) > 0:
            for key, _ in selector.select(left_s):
                if source and key.fileobj is process.stdin:
                    with contextlib.suppress(BrokenPipeError):  # its status says why it stopped reading
                        if unsent := unsent or source.read(65536):
                            unsent = unsent[os.write(key.fd, unsent) :]
                            continue
                    selector.unregister(key.fileobj)
                elif not (chunk := os.read(key.fd, 65536)):
                    selector.unregister(key.fileobj)
                elif key.fileobj is process.stderr:
                    complaint = (complaint + chunk)[-65536:]
                else:
                    into.write((held_back + chunk)[: -len(end)])
                    held_back = (held_back + chunk)[-len(end) :]
            if held_back == end and not process.stdin.closed:
                with contextlib.suppress(KeyError):
                    selector.unregister(process.stdin)
                process.stdin.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(max(deadline - time.monotonic(), 0))
    return complaint


def call(*words: str) -> str:
    """One line of a script."""
    return f"{shlex.join(words)}\n"


def require_git(version: str | None = None, where: str = "This machine") -> None:
    """`version` is what `git version` printed; by default it is asked here."""
    if version is None:
        version = run(["git", "version"], environment()).text
    found = re.search(r"git version ((\d+)\.(\d+)[.\d]*)", version)
    if not found or (int(found[2]), int(found[3])) < OLDEST_GIT:
        raise GitUnusable(
            f"{where} has {f'git {found[1]}' if found else 'no git'}, and `repository` needs "
            f"{OLDEST_GIT[0]}.{OLDEST_GIT[1]} or newer. Install it; conda-forge's needs no root."
        )
