"""The one place where a process waits: for descriptors, signals and the results of its threads."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
Callback = Callable[[], object]
FREEZE_S = 1.0


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self.frozen_s = 0.0
        self._earlier_handlers: dict[int, Any] = {}
        self._posted: deque[Callback] = deque()
        self._wake_read, self._wake_write = os.pipe()
        os.set_blocking(self._wake_write, False)
        self.on_readable(self._wake_read, lambda: os.read(self._wake_read, 4096))

    def now(self) -> float:
        """A clock for timeouts. It leaves out the time for which this process, and so its children, were frozen."""
        return time.monotonic() - self.frozen_s

    def close(self) -> None:
        for number, handler in self._earlier_handlers.items():
            signal.signal(number, handler)
            signal.set_wakeup_fd(-1)
        self._selector.close()
        os.close(self._wake_read)
        os.close(self._wake_write)

    def on_readable(self, descriptor: int, callback: Callback) -> None:
        os.set_blocking(descriptor, False)
        self._selector.register(descriptor, selectors.EVENT_READ, callback)

    def on_writable(self, descriptor: int, callback: Callback) -> None:
        self._selector.register(descriptor, selectors.EVENT_WRITE, callback)

    def forget(self, descriptor: int) -> None:
        with contextlib.suppress(KeyError):
            self._selector.unregister(descriptor)

    def on_signal(self, number: int, callback: Callback) -> None:
        """The handler only enqueues."""
        signal.set_wakeup_fd(self._wake_write, warn_on_full_buffer=False)
        self._earlier_handlers.setdefault(number, signal.signal(number, lambda *_: self.post(callback)))

    def post(self, callback: Callback) -> None:
        """Has the loop's thread run the callback. Any thread may call this."""
        self._posted.append(callback)
        with contextlib.suppress(BlockingIOError):
            os.write(self._wake_write, b"\0")

    def in_thread(self, work: Callable[[], T], then: Callable[[T | Exception], object]) -> None:
        """Slow work runs elsewhere and reports back. It delays no exit."""

        def run() -> None:
            result: T | Exception
            try:
                result = work()
            except Exception as error:
                result = error
            self.post(lambda: then(result))

        threading.Thread(target=run, daemon=True).start()

    def spin(self, timeout_s: float | None) -> bool:
        """Waits once, and runs the callbacks of whatever happened. False if nothing did."""
        began = time.monotonic()
        ready = self._selector.select(0 if self._posted else timeout_s)
        if timeout_s is not None and (spent_s := time.monotonic() - began) > timeout_s + FREEZE_S:
            self.frozen_s += spent_s
        for key, _ in ready:
            if self._selector.get_map().get(key.fd) is key:  # an earlier callback may have forgotten it
                key.data()
        while self._posted:
            self._posted.popleft()()
        return bool(ready)

    def wait(self, done: Callable[[], object], timeout_s: float | None = None, *, poll: bool = False) -> bool:
        """Whether `done` came true in time. With `poll` it is also tried between events, ever less often."""
        deadline = None if timeout_s is None else self.now() + timeout_s
        pause_s = 0.001 if poll else 3600.0
        while not done():
            left_s = pause_s if deadline is None else deadline - self.now()
            if left_s <= 0:
                return False
            happened = self.spin(min(left_s, pause_s))
            if poll:
                pause_s = 0.001 if happened else min(pause_s * 2, 0.1)
        return True
