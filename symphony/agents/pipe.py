"""An agent's program that speaks one JSON object a line. Nothing here blocks on its pipes."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
from collections.abc import Callable
from typing import Any, TypeVar

from symphony.errors import AgentError
from symphony.loop import Loop
from symphony.text import one_line

T = TypeVar("T")
Json = dict[str, Any]
EXIT_WAIT_S = 2.0
LINE_BYTES = 32 * 2**20
READ_BYTES = 65536
_STDERR_KEPT = 4096
_NOT_RUNNABLE = (126, 127)
_COMPACT = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)


def pick(value: object, kind: type[T], *path: str) -> T:
    """What is at the path if it is of that kind, else the kind's empty value. Agents' shapes drift."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def parse(line: bytes) -> Json:
    """Empty for a line that is no JSON object."""
    try:
        return pick(json.loads(line.decode(errors="replace")), dict)
    except (ValueError, RecursionError):
        return {}


class Lines:
    """Bytes in, whole lines out."""

    def __init__(self, name: str) -> None:
        self._name, self._partial = name, bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if len(self._partial) + len(lines[0] if lines else rest) > LINE_BYTES:
            self._partial.clear()
            raise AgentError(f"{self._name} sent a line of more than {LINE_BYTES >> 20} MiB.", "line_too_long")
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        return lines


class Pipe:
    """The three pipes of the program called `name`. `on_lines` gets what each read completes."""

    def __init__(
        self, name: str, process: subprocess.Popen[bytes], loop: Loop, on_lines: Callable[[list[bytes]], None]
    ) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._name, self._process, self._loop, self._on_lines = name, process, loop, on_lines
        self._stdin = process.stdin
        self._out, self._err = process.stdout.fileno(), process.stderr.fileno()
        self._lines, self._unsent, self._stderr = Lines(name), bytearray(), b""
        self._at_end = False
        self._fault: AgentError | None = None
        self.on_stderr: Callable[[bytes], None] = lambda _: None
        os.set_blocking(self._stdin.fileno(), False)
        loop.on_readable(self._out, self._read)
        loop.on_readable(self._err, self._read_stderr)

    def write(self, message: Json) -> None:
        if not self._stdin.closed:
            self._unsent += _COMPACT.encode(message).encode(errors="replace") + b"\n"
            self._flush()

    def is_broken(self) -> bool:
        if not self._at_end and self._process.poll() is not None:
            # A command that the program left behind may keep the pipe open. What it wrote itself is all there by now.
            for _ in range(64):
                if not self._read():
                    break
            self._at_end = True
        return self._at_end

    def raise_if_broken(self, not_runnable: Callable[[str], AgentError] | None = None) -> None:
        """`not_runnable` makes the error, from the shell's complaint, for a program that may be missing."""
        if not self.is_broken():
            return
        if self._fault:
            raise self._fault
        self._await_exit()
        self._read_stderr()
        said, status = one_line(self._stderr.decode(errors="replace"))[-500:], self._process.returncode
        if status in _NOT_RUNNABLE and not_runnable:
            raise not_runnable(said)
        how = "closed its output" if status is None else f"exited with status {status}"
        raise AgentError(f"{self._name} {how}." + (f" Its last words: {said}" if said else ""), "port_exit")

    def close(self) -> None:
        """Ends the program's input, and waits briefly for its exit."""
        if not self._stdin.closed:
            self._loop.forget(self._stdin.fileno())
            self._stdin.close()
            self._await_exit()
            self.is_broken()
            self._loop.forget(self._out)
            self._loop.forget(self._err)

    def _await_exit(self) -> None:
        self._loop.wait(lambda: self._process.poll() is not None, EXIT_WAIT_S, poll=True)

    def _flush(self) -> None:
        descriptor = self._stdin.fileno()
        try:
            del self._unsent[: os.write(descriptor, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # the program is gone, as its output is about to show
        self._loop.forget(descriptor)
        if self._unsent:
            self._loop.on_writable(descriptor, self._flush)

    def _read(self) -> bool:
        try:
            data = os.read(self._out, READ_BYTES)
            lines = self._lines.feed(data)
        except BlockingIOError:
            return False
        except AgentError as fault:
            self._fault, data, lines = fault, b"", []
        if not data:
            self._at_end = True
            self._loop.forget(self._out)
        self._on_lines(lines)
        return bool(data)

    def _read_stderr(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if data := os.read(self._err, READ_BYTES):
                self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
                self.on_stderr(data)
            else:
                self._loop.forget(self._err)
