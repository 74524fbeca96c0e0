"""Starts and ends a job's processes on its host: hooks and Codex."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Mapping
from typing import NamedTuple

from symphony.agents.codex.connection import Connection, Wait
from symphony.errors import HookError, HostUnreachable
from symphony.hosts import processes
from symphony.hosts.base import Host
from symphony.loop import Loop
from symphony.worker.secrets import Hidden

OUTPUT_KEPT_BYTES = 64 * 1024
AGENT = ".agent"
_STARTED = "symphony-command-started"
_STARTED_LINE = f"{_STARTED}\n".encode()
_NEVER_RAN = "The shell ended before it ran the command. Check the login profile (~/.bash_profile or ~/.profile)."
_NEVER_RAN_STATUS = 125
_NOTHING = Hidden()


class Finished(NamedTuple):
    status: int | None  # None after a timeout
    output: str


class Shell:
    """Only a main thread can make one, since it learns of exits by signal."""

    def __init__(
        self,
        host: Host,
        tag: str,
        loop: Loop,
        hidden: Hidden = _NOTHING,
        on_queue: Callable[[bool], None] = lambda _: None,
    ) -> None:
        self._hidden = hidden
        self.host, self._tag, self._loop, self._on_queue = host, tag, loop, on_queue
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self._is_here = not host.name and not host.queues
        self._adopts = False
        self.has_spawned = False
        loop.on_signal(signal.SIGCHLD, self._reap)

    def adopt_orphans(self) -> None:
        """For a process that spawns nothing but this shell's commands."""
        if self._is_here:
            processes.adopt_orphans(self._tag)
            self._adopts = True

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while self._adopts and hasattr(os, "waitid"):
                exited = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                if not exited:
                    break
                if child := self._children.pop(exited.si_pid, None):
                    child.poll()
                else:
                    os.waitpid(exited.si_pid, 0)

    def end(self, part: str = "") -> None:
        self._reap()
        self.host.end(self._tag + part)

    def run(self, name: str, script: str, cwd: str, env: Mapping[str, str], timeout_s: float, wait: Wait) -> Finished:
        """The script's own exit ends the wait, whatever it left running. The end of its output is kept."""
        part = f".hook.{name}"
        process = self._spawn(script, cwd, env, part, wait)
        assert process.stdout
        stdout, output = process.stdout, bytearray()
        has_started = self.host.queues  # the wait in the queue saw to that

        def read() -> bool:
            nonlocal has_started
            try:
                data = os.read(stdout.fileno(), OUTPUT_KEPT_BYTES)
            except BlockingIOError:
                return False
            if not data:
                self._loop.forget(stdout.fileno())
            output.extend(data)
            if not has_started and _STARTED_LINE in output:
                has_started = True
                output[:] = output.replace(_STARTED_LINE, b"", 1)
            if len(output) > 2 * OUTPUT_KEPT_BYTES:
                # Cut at a line break where there is one, so that no secret is halved and escapes redaction.
                del output[: output.find(b"\n", len(output) - OUTPUT_KEPT_BYTES) + 1 or -OUTPUT_KEPT_BYTES]
            return bool(data)

        self._loop.on_readable(stdout.fileno(), read)
        try:
            wait(lambda: process.poll() is not None, timeout_s)
        finally:
            if (status := process.poll()) is None:
                self.end(part)
        for _ in range(16):
            if not read():
                break
        if status:
            self.host.confirm_connection(process)
        if status == 0 and not has_started:
            return Finished(_NEVER_RAN_STATUS, output.decode(errors="replace") + _NEVER_RAN)
        return Finished(status, output.decode(errors="replace"))

    def start_codex(self, command: str, cwd: str, env: Mapping[str, str], wait: Wait) -> Connection:
        hidden = self._hidden if self._is_here else _NOTHING  # no secret is sent to another machine
        process = self._spawn(hidden.search + command, cwd, env, AGENT, wait)
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):  # the connection reports what ended the shell
            process.stdin.write(hidden.search_input)
        return Connection(process, self._loop, wait)

    def _spawn(
        self,
        script: str,
        cwd: str,
        env: Mapping[str, str],
        part: str,
        wait: Wait,
    ) -> subprocess.Popen[bytes]:
        self.has_spawned = True
        interactive = part == AGENT
        hide = self._hidden.names if interactive or self.host.queues else ()  # secrets stay on the daemon's machine
        if self.host.queues or not interactive:  # Codex proves that it runs by answering
            script = f"echo {_STARTED}; {script}"
        process = self.host.spawn(script, cwd=cwd, env=env, tag=self._tag + part, hide=hide, interactive=interactive)
        self._children[process.pid] = process
        if self.host.queues:
            try:
                self._wait_in_queue(process, wait)
            except BaseException:
                with contextlib.suppress(HostUnreachable):  # the run's own end insists on proof
                    self.end(part)
                raise
        return process

    def _wait_in_queue(self, process: subprocess.Popen[bytes], wait: Wait) -> None:
        assert process.stdout
        descriptor, seen = process.stdout.fileno(), bytearray()

        def read() -> None:
            with contextlib.suppress(BlockingIOError):
                # Byte by byte, since what follows the marker belongs to the next reader.
                while not seen.endswith(_STARTED_LINE):
                    if not (byte := os.read(descriptor, 1)):
                        self._loop.forget(descriptor)
                        break
                    seen.extend(byte)
                    del seen[:-1000]

        self._loop.on_readable(descriptor, read)
        self._on_queue(True)
        try:
            wait(lambda: seen.endswith(_STARTED_LINE) or process.poll() is not None, None)
            read()
        finally:
            self._loop.forget(descriptor)
            self._on_queue(False)
        if not seen.endswith(_STARTED_LINE):
            self.host.confirm_connection(process)
            said = seen.decode(errors="replace").strip()
            if process.returncode == 0:
                said = f"{said} {_NEVER_RAN}".strip()
            raise HookError(f"worker.launcher exited with status {process.returncode} while queued. {said}".strip())
