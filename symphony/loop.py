"""The one place where a process waits: for descriptors, signals and the results of its threads."""

from __future__ import annotations

import contextlib
import functools
import os
import queue
import select
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
Callback = Callable[[], object]
_Inbox = queue.SimpleQueue[tuple[Callback, Callable[[Any], object]]]
FREEZE_S = 1.0
LONGEST_SPIN_S = 3600.0


class Loop:
    """Waits for descriptors, signals and threads, and runs their callbacks in one thread."""

    def __init__(self) -> None:
        self._poll = select.poll()
        self._callbacks: dict[int, Callback] = {}
        self.frozen_s = 0.0
        self._earlier_handlers: dict[int, Any] = {}
        self._idle_threads: list[_Inbox] = []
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
        os.close(self._wake_read)
        os.close(self._wake_write)

    def on_readable(self, descriptor: int, callback: Callback) -> None:
        os.set_blocking(descriptor, False)
        self._watch(descriptor, select.POLLIN, callback)

    def on_writable(self, descriptor: int, callback: Callback) -> None:
        self._watch(descriptor, select.POLLOUT, callback)

    def _watch(self, descriptor: int, event: int, callback: Callback) -> None:
        self._poll.register(descriptor, event)
        self._callbacks[descriptor] = callback

    def forget(self, descriptor: int) -> None:
        """Call it before the descriptor is closed."""
        if self._callbacks.pop(descriptor, None):
            self._poll.unregister(descriptor)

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
        if self._idle_threads:
            inbox = self._idle_threads.pop()
        else:
            threading.Thread(target=self._serve, args=(inbox := queue.SimpleQueue(),), daemon=True).start()
        inbox.put((work, then))

    def _serve(self, inbox: _Inbox) -> None:
        """One thread stays for the next piece of work, since making one costs a tenth of a quiet poll."""
        stays = True
        while stays:
            work, then = inbox.get()
            try:
                result = work()
            except Exception as error:
                result = error
            if stays := not self._idle_threads:
                self._idle_threads.append(inbox)
            self.post(functools.partial(then, result))
            del work, then, result

    def spin(self, timeout_s: float) -> bool:
        """Waits once, and runs the callbacks of whatever happened. False if nothing did."""
        began = time.monotonic()
        ready = self._poll.poll(0 if self._posted else min(max(timeout_s, 0), LONGEST_SPIN_S) * 1000)
        if (spent_s := time.monotonic() - began) > timeout_s + FREEZE_S:
            self.frozen_s += spent_s
        for descriptor, callback in [(descriptor, self._callbacks[descriptor]) for descriptor, _ in ready]:
            if self._callbacks.get(descriptor) is callback:  # an earlier callback may have forgotten it
                callback()
        while self._posted:
            self._posted.popleft()()
        return bool(ready)

    def wait(self, done: Callable[[], object], timeout_s: float | None = None, *, poll: bool = False) -> bool:
        """Whether `done` came true in time. With `poll` it is also tried between events, ever less often."""
        deadline = None if timeout_s is None else self.now() + timeout_s
        pause_s = 0.001 if poll else LONGEST_SPIN_S
        while not done():
            left_s = pause_s if deadline is None else deadline - self.now()
            if left_s <= 0:
                return False
            happened = self.spin(min(left_s, pause_s))
            if poll:
                pause_s = 0.001 if happened else min(pause_s * 2, 0.1)
        return True
