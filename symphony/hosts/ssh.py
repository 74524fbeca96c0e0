"""A host that is reached over SSH.

One bash there (remote.sh) does the file work and guards the runs that were spawned through it: it ends them when the
worker hangs up or stops renewing its lease. Each hook and agent has a session of its own.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import cast

from symphony.errors import HostUnreachable
from symphony.hosts.base import GRACE_S, PATIENCE_S, TAG_VARIABLE, Host, Kind
from symphony.hosts.openssh import SshClient, hang_up, receive, send
from symphony.hosts.shell import (
    INPUT,
    REMOVE_TREE,
    after_profile,
    login_shell,
    mark_of,
    refusal,
    relayed,
    run_of,
    taking_streams,
)

SILENCE_S = 45  # after which the guard ends its runs
RENEW_S = 5.0
_ANSWER_S = 60
_REMOVE_S = 3600
_GUARD = Path(__file__).with_name("remote.sh").read_text("utf-8") + f"remove() {{ {REMOVE_TREE}; }}\n"
# The script follows on the input, so that it shows in no process list. A profile may replace sshd's PATH.
_READ_SCRIPT = f"""'IFS= read -rd "" -u {INPUT} symphony_script && PATH=$PATH:$1 && shift && eval "$symphony_script"'"""


class _Guard:
    """Once lost it stays lost, and so do the sessions that it guarded."""

    def __init__(self, client: SshClient) -> None:
        self.runs: set[str] = set()
        self.sessions: list[subprocess.Popen[bytes]] = []
        self._boundary = os.urandom(12).hex().encode()
        self._lost = threading.Event()
        self._sending, self._asking = threading.Lock(), threading.Lock()
        self._shell = client.open(f"{_GUARD}serve {self._boundary.decode()} {SILENCE_S}")
        threading.Thread(target=self._renew, name="lease", daemon=True).start()

    @property
    def is_lost(self) -> bool:
        return self._lost.is_set() or self._shell.poll() is not None

    def ask(self, request: str, timeout_s: float) -> tuple[bytes, bytes | None]:
        """The output, and the complaint if it failed. Raises ConnectionError."""
        try:
            with self._asking:  # git's work goes on in a thread
                if self.is_lost:
                    raise ConnectionError("the connection was cut")
                with self._sending:
                    send(self._shell, request)
                reply = receive(self._shell, lambda output: output.count(self._boundary) == 3, timeout_s)
        except BaseException:  # an interrupted request too, whose answer the next one would get
            self.close()
            raise
        output, status, complaint, _ = reply.split(self._boundary)
        return output, None if status == b"0" else complaint

    def close(self) -> None:
        self._give_up()
        with self._sending:
            hang_up(self._shell)

    def _give_up(self) -> None:
        self._lost.set()
        for session in self.sessions:
            session.kill()

    def _renew(self) -> None:
        while not self._lost.wait(RENEW_S):
            with self._sending:
                try:
                    if not self._lost.is_set():
                        send(self._shell, "")
                except OSError:
                    self._give_up()


class SshHost(Host):
    """A machine that is reached through ssh."""

    lease_s = SILENCE_S + 15  # room to ask, kill and look again

    def __init__(self, name: str, folder: str) -> None:
        """`folder` is on this machine, for the connections' sockets."""
        self.name = name
        self._client = SshClient(name, folder)
        self._guards: list[_Guard] = []  # all but the last are lost

    def resolve(self, path: str) -> str:
        return self._call("resolve", path)

    def kind(self, path: str) -> Kind:
        return cast(Kind, self._call("kind", path))

    def make_folder(self, path: str, *, private: bool = False) -> None:
        self._call("mkdir", "-p", *(["-m700"] if private else []), "--", path)

    def names(self, folder: str) -> list[str]:
        return self._call("names", folder).split("/")[:-1]

    def read(self, path: str) -> str | None:
        found = self._call("contents", path)
        return found[1:] if found else None

    def claim(self, path: str, text: str) -> str:
        return self._call("claim", path, text)[1:]

    def move(self, source: str, target: str) -> None:
        self._call("move", source, target)

    def remove(self, path: str) -> None:
        self._call("remove", path, timeout_s=_REMOVE_S)

    def free_mb(self, path: str) -> int:
        table = self._call("free_space", path)
        if not (row := re.search(r" (-?\d+) +(\d+%|-) +/", table)):
            raise OSError(f"df on {self.name} names no free space for {path}")
        return max(int(row[1]), 0) >> 10

    def spawn(
        self,
        script: str,
        *,
        cwd: str,
        env: Mapping[str, str],
        tag: str,
        hide: Collection[str] = (),
        interactive: bool = False,
    ) -> subprocess.Popen[bytes]:
        run = run_of(tag)
        # A run keeps its first guard even if that is lost: it may yet end whatever the run starts now.
        guard = next((guard for guard in self._guards if run in guard.runs), None) or self._connected()
        note = "" if run in guard.runs else f"guarded+=({shlex.quote(shlex.join(_to_end(run)))}); "
        self._ask(guard, f"{note}answer true")
        guard.runs.add(run)
        login = login_shell(tag, f'{_READ_SCRIPT} bash "$PATH"', keeps_path=False)
        text = f"{relayed(login, interactive)}\0{taking_streams(interactive)}{after_profile(script, cwd, env, hide)}"
        session = self._client.open(text, tag=tag, merged=not interactive)
        guard.sessions.append(session)
        if guard.is_lost:  # during the login
            guard.close()
        if session.stdin and not interactive:
            session.stdin.close()
            session.stdin = None
        return session

    def terminal_command(self, script: str) -> list[str]:
        return self._client.terminal_command(script)

    def _end(self, tag: str) -> None:
        try:
            self._call("end", *_to_end(tag))
        except OSError as error:
            raise HostUnreachable(
                f"An earlier run may still be alive on {self.name}: {error}. Put that right there, and work goes on."
            ) from error

    def confirm_connection(self, process: subprocess.Popen[bytes]) -> None:
        # The exit status cannot tell: ssh gives 255 for its own failures, for a signal, and for `exit 255`.
        self._ask(next(guard for guard in self._guards if process in guard.sessions), "answer true")

    def close(self) -> None:
        for guard in self._guards:
            guard.close()
        self._client.close()

    def _connected(self) -> _Guard:
        if self._guards and self._guards[-1].is_lost:
            self._guards[-1].close()
        elif self._guards:
            return self._guards[-1]
        self._guards.append(_Guard(self._client))
        return self._guards[-1]

    def _ask(self, guard: _Guard, request: str, timeout_s: float = _ANSWER_S) -> tuple[bytes, bytes | None]:
        try:
            return guard.ask(request, timeout_s)
        except ConnectionError as error:
            raise self._client.unreachable("the connection was cut" if error.errno else str(error)) from error

    def _call(self, *words: str, timeout_s: float = _ANSWER_S) -> str:
        if any("\0" in word for word in words):
            raise ValueError("embedded null byte")
        output, complaint = self._ask(self._connected(), f"answer {shlex.join(words)}", timeout_s)
        if complaint is not None:
            raise refusal(complaint, next(word for word in words[1:] if not word.startswith("-")))
        return os.fsdecode(output)


def _to_end(tag: str) -> list[str]:
    return [f"{TAG_VARIABLE}={tag}", str(mark_of(tag)), str(GRACE_S), str(PATIENCE_S)]
