"""Ends a runaway template. The limits bind the whole process, and can be set only in its main thread."""

from __future__ import annotations

import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import psutil

MAX_CPU_S = 0.5
MAX_MEMORY_MB = 256


class OutOfTime(BaseException):
    """The timer has run out. It is no Exception, since Jinja2 swallows those in places."""


@contextmanager
def time_and_memory_limits() -> Iterator[None]:
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    most = psutil.Process().memory_info().vms + MAX_MEMORY_MB * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (most if soft == resource.RLIM_INFINITY else min(most, soft), hard))
    handler = signal.signal(signal.SIGPROF, _out_of_time)
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_S)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)


def _out_of_time(*_: object) -> NoReturn:
    raise OutOfTime(f"the prompt takes more than the limit of {MAX_CPU_S} s to render")
