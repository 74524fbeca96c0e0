"""Starts and ends a job's processes on its host: hooks and Codex."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Mapping
from typing import NamedTuple

from symphony.codex.connection import Connection, Wait
from symphony.errors import HookError, HostUnreachable
from symphony.hosts import processes
from symphony.hosts.base import Host
from symphony.loop import Loop
from symphony.worker.secrets import Hidden

OUTPUT_KEPT_BYTES = 64 * 1024
AGENT = ".agent"
_STARTED = "symphony-command-started"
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

        def read() -> bool:
            try:
                data = os.read(stdout.fileno(), OUTPUT_KEPT_BYTES)
            except BlockingIOError:
                return False
            if not data:
                self._loop.forget(stdout.fileno())
            output.extend(data)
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
        if self.host.queues:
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
        descriptor, seen, marker = process.stdout.fileno(), bytearray(), f"{_STARTED}\n".encode()

        def read() -> None:
            with contextlib.suppress(BlockingIOError):
                # Byte by byte, since what follows the marker belongs to the next reader.
                while not seen.endswith(marker):
                    if not (byte := os.read(descriptor, 1)):
                        self._loop.forget(descriptor)
                        break
                    seen.extend(byte)
                    del seen[:-1000]

        self._loop.on_readable(descriptor, read)
        self._on_queue(True)
        try:
            wait(lambda: seen.endswith(marker) or process.poll() is not None, None)
            read()
        finally:
            self._loop.forget(descriptor)
            self._on_queue(False)
        if not seen.endswith(marker):
            self.host.confirm_connection(process)
            said = seen.decode(errors="replace").strip()
            raise HookError(f"worker.launcher exited with status {process.returncode} while queued. {said}".strip())
