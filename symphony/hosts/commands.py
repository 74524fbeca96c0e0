"""Starts and ends a job's processes on its host: hooks, the agent, and scripts in its sandbox."""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import IO, NamedTuple

from symphony.errors import HookError, HostUnreachable
from symphony.hosts import processes
from symphony.hosts.base import Host
from symphony.loop import Loop

Wait = Callable[[Callable[[], object], float | None], bool]
OUTPUT_KEPT_BYTES = 64 * 1024
AGENT, _SCRIPT = ".agent", ".script"
_STARTED = "symphony-command-started"
_STARTED_LINE = f"{_STARTED}\n".encode()
_NEVER_RAN = "The shell ended before it ran the command. Check the login profile (~/.bash_profile or ~/.profile)."
_NEVER_RAN_STATUS = 125


class Hidden(NamedTuple):
    """What is kept out of the environment of an agent and its scripts."""

    names: frozenset[str] = frozenset()
    forget: str = ""  # shell text that keeps later shells from reading start-up files
    # A login profile may export a secret under a name that the daemon has never seen. This shell text finds those. It
    # reads the secrets from its input, since a command line is there for every user to see.
    search: str = ""
    search_input: bytes = b""


_NOTHING = Hidden()


class Finished(NamedTuple):
    """How a script ended, and the end of what it wrote."""

    status: int | None  # None after a timeout
    output: str


class Shell:
    """A job's processes. Only a main thread can make one, since it learns of exits by signal."""

    def __init__(
        self,
        host: Host,
        tag: str,
        loop: Loop,
        hidden: Hidden = _NOTHING,
        packaged_folders: Sequence[str] = (),
        on_queue: Callable[[bool], None] = lambda _: None,
    ) -> None:
        self.host, self.tag, self.loop, self._on_queue = host, tag, loop, on_queue
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self._is_here = not host.name and not host.queues
        # No secret is sent to another machine.
        self._hidden = hidden if self._is_here else Hidden(hidden.names, hidden.forget)
        folders = "" if host.name else os.pathsep.join(packaged_folders)
        self._widen_path = f'PATH="$PATH":{shlex.quote(folders)}; ' if folders else ""
        self._agent: subprocess.Popen[bytes] | None = None
        self._adopts = False
        self.has_spawned = False
        loop.on_signal(signal.SIGCHLD, self._reap)

    def adopt_orphans(self) -> None:
        """For a process that spawns nothing but this shell's commands."""
        if self._is_here:
            processes.adopt_orphans(self.tag)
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
        self.host.end(self.tag + part)

    def run(self, name: str, script: str, cwd: str, env: Mapping[str, str], timeout_s: float, wait: Wait) -> Finished:
        """The script's own exit ends the wait, whatever it left running. The end of its output is kept."""
        part = f".hook.{name}"
        return self._follow(self._spawn(script, cwd, env, part, wait), part, timeout_s, wait)

    def run_confined(self, preamble: str, command: str, timeout_s: float, wait: Wait) -> Finished:
        """Runs a command with an agent's environment, and ends all that it leaves. Its stderr shows if it fails."""
        hidden = self._hidden
        script = f"{hidden.search}{hidden.forget}{preamble}{{ said=$({command} </dev/null 2>&1 >&3) || "
        script += '{ status=$?; printf %s "$said"; exit $status; }; } 3>&1'
        # This first shell is outside the sandbox, so it stays out of the workspace.
        process = self._spawn(script, "/", {}, _SCRIPT, wait)
        assert process.stdin and process.stderr
        # The pipe stays open, since its end tells a remote host that the worker has gone.
        self.loop.in_thread(functools.partial(_feed, process.stdin, hidden.search_input), lambda _: None)
        self.loop.in_thread(process.stderr.read, lambda _: None)
        finished = self._follow(process, _SCRIPT, timeout_s, wait)
        self.end(_SCRIPT)
        return finished

    def _follow(self, process: subprocess.Popen[bytes], part: str, timeout_s: float, wait: Wait) -> Finished:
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
                self.loop.forget(stdout.fileno())
            output.extend(data)
            if not has_started and _STARTED_LINE in output:
                has_started = True
                output[:] = output.replace(_STARTED_LINE, b"", 1)
            if len(output) > 2 * OUTPUT_KEPT_BYTES:
                # Cut at a line break where there is one, so that no secret is halved and escapes redaction.
                del output[: output.find(b"\n", len(output) - OUTPUT_KEPT_BYTES) + 1 or -OUTPUT_KEPT_BYTES]
            return bool(data)

        self.loop.on_readable(stdout.fileno(), read)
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

    def start_agent(self, command: str, cwd: str, wait: Wait) -> subprocess.Popen[bytes]:
        self._agent = process = self._spawn(self._hidden.search + self._hidden.forget + command, cwd, {}, AGENT, wait)
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):  # the adapter reports what ended the shell
            process.stdin.write(self._hidden.search_input)
        return process

    @property
    def has_agent(self) -> bool:
        return self._agent is not None and self._agent.poll() is None

    def confirm_agents_host(self) -> None:
        """Raises HostUnreachable if that is why the agent failed."""
        if self._agent:
            self.host.confirm_connection(self._agent)

    def _spawn(
        self,
        script: str,
        cwd: str,
        env: Mapping[str, str],
        part: str,
        wait: Wait,
    ) -> subprocess.Popen[bytes]:
        self.has_spawned = True
        script, interactive = self._widen_path + script, part in (AGENT, _SCRIPT)
        hide = self._hidden.names if interactive or self.host.queues else ()  # secrets stay on the daemon's machine
        if self.host.queues or part != AGENT:  # an agent proves that it runs by answering
            script = f"echo {_STARTED}; {script}"
        process = self.host.spawn(script, cwd=cwd, env=env, tag=self.tag + part, hide=hide, interactive=interactive)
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
                        self.loop.forget(descriptor)
                        break
                    seen.extend(byte)
                    del seen[:-1000]

        self.loop.on_readable(descriptor, read)
        self._on_queue(True)
        try:
            wait(lambda: seen.endswith(_STARTED_LINE) or process.poll() is not None, None)
            read()
        finally:
            self.loop.forget(descriptor)
            self._on_queue(False)
        if not seen.endswith(_STARTED_LINE):
            self.host.confirm_connection(process)
            said = seen.decode(errors="replace").strip()
            if process.returncode == 0:
                said = f"{said} {_NEVER_RAN}".strip()
            raise HookError(f"worker.launcher exited with status {process.returncode} while queued. {said}".strip())


def _feed(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[pipe.write(rest) :]
