"""Keeps workers small by making their HTTPS requests in a process that lasts only as long as the request.

One request writes to about 3 MiB of the pages that a worker shares with the fork server, and the copies would stay
for as long as its agent runs. The price is a new connection each time, which an agent's rare calls do not notice.
"""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable
from typing import NoReturn, TypeVar, cast

T = TypeVar("T")

_fork_server: int | None = None


def mark_fork_server() -> None:
    global _fork_server
    _fork_server = os.getpid()


def is_wanted() -> bool:
    """True in a worker. The system libraries of macOS are not safe in the fork of a process that has threads."""
    return _fork_server not in (None, os.getpid()) and sys.platform == "linux"


def run(work: Callable[[], T], if_killed: Exception) -> T:
    """What `work` returns or raises."""
    reading, writing = os.pipe()
    try:
        pid = os.fork()
    except OSError:
        pid = None
    if pid == 0:
        _serve(work, writing)
    os.close(writing)
    with open(reading, "rb") as pipe:
        if pid is None:
            return work()  # at a limit on processes, memory matters less than the request
        try:
            outcome = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            outcome = if_killed
    with contextlib.suppress(ChildProcessError):  # a worker reaps the orphans of its agent, and may have been quicker
        os.waitpid(pid, 0)
    if isinstance(outcome, Exception):
        raise outcome
    return cast(T, outcome)


def _serve(work: Callable[[], object], writing: int) -> NoReturn:
    try:
        gc.disable()  # a collected file would close a descriptor whose number is in use again
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # The worker's lock, its sign of life and its agent's pipes must end with the worker.
        os.closerange(3, writing)
        os.closerange(writing + 1, max(map(int, os.listdir("/dev/fd"))) + 1)
        try:
            outcome = work()
        except Exception as error:
            outcome = error
        with open(writing, "wb") as pipe:
            pickle.dump(outcome, pipe)
    finally:
        os._exit(0)
