"""Moves the protocol's bytes through one app-server's pipes, and never blocks on them."""

from __future__ import annotations

import contextlib
import os
import subprocess
import time
from collections.abc import Callable

from symphony.agents.codex.protocol import DELTA, Decoder, Json, Notification, Reply, Request, encode
from symphony.errors import CodexError, CodexUnavailable
from symphony.loop import Loop
from symphony.text import one_line

Wait = Callable[[Callable[[], object], float | None], bool]
EXIT_WAIT_S = 2.0
# Deltas come one write at a time. A short nap lets one read take hundreds.
DELTA_NAP_S = 0.01
_READ_BYTES = 65536
_STDERR_KEPT = 4096
_NOT_RUNNABLE = (126, 127)


class Connection:
    """`wait` is the caller's way to spin the loop, and may raise to abandon a call."""

    def __init__(self, process: subprocess.Popen[bytes], loop: Loop, wait: Wait) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.process = process
        self.on_notification: Callable[[Notification], None] = lambda _: None
        self.on_request: Callable[[Request], None] = self.refuse
        self._loop, self.wait = loop, wait
        self._stdin = process.stdin
        self._out, self._err = process.stdout.fileno(), process.stderr.fileno()
        self._decoder = Decoder()
        self._unsent = bytearray()
        self._stderr = b""
        self._awaited: dict[int, Callable[[Reply], object]] = {}
        self._last_id = 0
        self._has_answered = self._at_end = False
        self._fault: CodexError | None = None
        os.set_blocking(self._stdin.fileno(), False)
        loop.on_readable(self._out, self._read)
        loop.on_readable(self._err, self._read_stderr)

    def notify(self, method: str) -> None:
        self._write({"method": method})

    def send(self, method: str, params: Json, then: Callable[[Reply], object] = lambda _: None) -> None:
        self._last_id += 1
        self._awaited[self._last_id] = then
        self._write({"id": self._last_id, "method": method, "params": params})

    def ask(self, calls: dict[str, Json], timeout_s: float) -> list[Reply]:
        """Makes several calls at once, and returns their replies, refusals included, in the same order."""
        replies: list[Reply] = []
        for method, params in calls.items():
            self.send(method, params, replies.append)
        self.wait(lambda: len(replies) == len(calls) or self.is_broken(), timeout_s)
        if len(replies) < len(calls):
            self.raise_if_broken()
            raise CodexError(f"Codex did not answer {', '.join(calls)} within {timeout_s:g} s.", "response_timeout")
        return sorted(replies, key=lambda reply: reply.id)

    def call(self, method: str, params: Json, timeout_s: float) -> Json:
        (reply,) = self.ask({method: params}, timeout_s)
        if reply.error:
            raise CodexError(f"Codex refused {method}: {reply.error}")
        return reply.result

    def answer(self, request: Request, result: Json) -> None:
        self._write({"id": request.id, "result": result})

    def refuse(self, request: Request) -> None:
        self._write({"id": request.id, "error": {"code": -32601, "message": f"{request.method} is not supported"}})

    def is_broken(self) -> bool:
        if not self._at_end and self.process.poll() is not None:
            # A command that Codex left behind may keep the pipe open. What Codex wrote is all there by now.
            for _ in range(64):
                if not self._read():
                    break
            self._at_end = True
        return self._at_end

    def raise_if_broken(self) -> None:
        if not self.is_broken():
            return
        if self._fault:
            raise self._fault
        self._loop.wait(lambda: self.process.poll() is not None, EXIT_WAIT_S, poll=True)
        self._read_stderr()
        said = one_line(self._stderr.decode(errors="replace"))[-500:]
        status = self.process.returncode
        if status in _NOT_RUNNABLE and not self._has_answered:
            raise CodexUnavailable(
                f"codex.command cannot be run ({said}). Install Codex on PATH, or Symphony with its `codex` extra."
            )
        how = "closed its output" if status is None else f"exited with status {status}"
        raise CodexError(f"Codex {how}." + (f" Its last words: {said}" if said else ""), "port_exit")

    def close(self) -> None:
        """The end of its input makes Codex end its commands and exit. The caller ends whatever is left."""
        if not self._stdin.closed:
            self._loop.forget(self._stdin.fileno())
            self._stdin.close()
            self._loop.wait(lambda: self.process.poll() is not None, EXIT_WAIT_S, poll=True)
            self.is_broken()
            self._loop.forget(self._out)
            self._loop.forget(self._err)

    def _write(self, message: Json) -> None:
        if not self._stdin.closed:
            self._unsent += encode(message)
            self._flush()

    def _flush(self) -> None:
        descriptor = self._stdin.fileno()
        try:
            del self._unsent[: os.write(descriptor, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # Codex is gone, as its output is about to show
        self._loop.forget(descriptor)
        if self._unsent:
            self._loop.on_writable(descriptor, self._flush)

    def _read(self) -> bool:
        try:
            data = os.read(self._out, _READ_BYTES)
            messages = self._decoder.feed(data)
        except BlockingIOError:
            return False
        except CodexError as fault:
            self._fault, data, messages = fault, b"", []
        if not data:
            self._at_end = True
            self._loop.forget(self._out)
        for message in messages:
            if isinstance(message, Notification):
                self.on_notification(message)
            elif isinstance(message, Request):
                self.on_request(message)
            elif then := self._awaited.pop(message.id, None):
                self._has_answered = True
                then(message)
        if messages == [DELTA] and len(data) < _READ_BYTES // 2:
            time.sleep(DELTA_NAP_S)
        return bool(data)

    def _read_stderr(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if data := os.read(self._err, _READ_BYTES):
                self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
            else:
                self._loop.forget(self._err)
