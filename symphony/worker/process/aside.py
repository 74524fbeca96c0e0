"""Keeps a worker small by making its tracker calls in a process that lasts only as long as the call.

One call writes to about 3 MiB of the pages that a worker shares with the fork server, and the copies would stay for as
long as its agent runs. The price is a new connection each time, which an agent's rare calls do not notice.
"""

from __future__ import annotations

import _thread
import contextlib
import gc
import os
import pickle
import select
import signal
import sys
from collections.abc import Callable
from typing import NoReturn, TypeVar

from symphony.errors import TrackerError
from symphony.http.allowance import Allowance
from symphony.loop import Loop

T = TypeVar("T")
# The system libraries of macOS are not safe in the fork of a process that has threads, as an SSH host's worker does.
IS_AVAILABLE = sys.platform == "linux"


def call(loop: Loop, allowance: Allowance, work: Callable[[], T], then: Callable[[T | Exception], object]) -> None:
    """Like `Loop.in_thread`. Of all that the work changes in memory, only a rate limit comes back."""
    reading, writing = os.pipe()
    try:
        pid = os.fork()
    except OSError as error:
        os.close(reading)
        then(TrackerError(f"No process can be started to ask the tracker: {error.strerror}."))
        return
    else:
        if not pid:
            _serve(work, allowance, writing)
    finally:
        os.close(writing)
    answer = bytearray()

    def read() -> None:
        if data := os.read(reading, 65536):
            answer.extend(data)
            return
        loop.forget(reading)
        os.close(reading)
        try:
            outcome, limits = pickle.loads(answer)
            allowance.adopt_limits(*limits)
        except (EOFError, pickle.UnpicklingError):
            outcome = TrackerError("The process that was asking the tracker was killed.")
        then(outcome)
        with contextlib.suppress(ChildProcessError):  # a worker also reaps its agent's orphans
            os.waitpid(pid, 0)

    loop.on_readable(reading, read)


def _serve(work: Callable[[], object], allowance: Allowance, writing: int) -> NoReturn:
    try:
        gc.disable()  # a collected file would close a descriptor whose number is in use again
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        # The worker's lock, its sign of life and its agent's pipes must end with the worker.
        os.closerange(3, writing)
        os.closerange(writing + 1, max(map(int, os.listdir("/dev/fd"))) + 1)
        _thread.start_new_thread(_end_with_worker, (writing,))  # `threading` has locks, which a fork may find held
        try:
            outcome = work()
        except Exception as error:
            outcome = error
        with open(writing, "wb") as pipe:
            pickle.dump((outcome, allowance.limits()), pipe)
    finally:
        os._exit(0)


def _end_with_worker(writing: int) -> NoReturn:
    """A request that outlived its run could change the issue under the next one."""
    watch = select.poll()
    watch.register(writing, 0)  # reports only that the reader has gone
    watch.poll()
    os._exit(0)
