"""Readies the fork server's memory for sharing.

A worker gets its own copy of each page that it writes to, and Python writes a reference count into every object that
it uses. So a worker is the smaller, and starts the sooner, the fewer pages hold what it uses.
"""

from __future__ import annotations

import functools
import gc
import hashlib
import json
import mmap
import os
import sys
import time
from collections.abc import Callable
from types import CodeType, FunctionType

# Their fork hooks mend locks that other threads may hold. The fork server has no second thread, and that of a worker
# that forks only renews an SSH lease.
_THREAD_MENDERS = ("threading", "logging", "asyncio.", "filelock.")
# What every run goes through.
_BUSY_PACKAGES = ("codex", "hosts", "journal", "loop", "scheduler", "worker")
_BUSY_MODULES = (*(f"symphony.{name}" for name in _BUSY_PACKAGES), "contextlib", "json", "subprocess")
_BATCH_PAGES = 4
_MOST_BATCHES = 16  # under another allocator, no batch may ever lie close enough together
# One for each size of Python's pools, and the last for malloc.
_FILLER_MAKERS: list[Callable[[], object]] = [object, complex]
_FILLER_MAKERS += [functools.partial(bytes, size - sys.getsizeof(b"")) for size in range(48, 529, 16)]
_fillers: list[object] = []


def before_loading() -> None:
    gc.disable()
    register = os.register_at_fork

    def register_if_needed(**hooks: Callable[[], object]) -> None:
        if not any(str(getattr(hook, "__module__", "")).startswith(_THREAD_MENDERS) for hook in hooks.values()):
            register(**hooks)

    os.register_at_fork = register_if_needed  # type: ignore[assignment]


def settle() -> None:
    """Call it whenever more has been loaded."""
    _fillers.clear()
    _fill_gaps()
    _gather_busy_code()
    gc.freeze()  # a collection writes to every object that it looks at
    gc.collect()  # with nothing left to look at, it empties the lists of spare tuples and the like
    sys._clear_type_cache()  # or each new entry would push out an old one, and write to its name
    _warm_up()
    _fill_gaps()


def _warm_up() -> None:
    """Each of these sets itself up at its first use, which would otherwise come in every worker."""
    hashlib.sha256().hexdigest()
    time.strftime("%Y", time.gmtime())
    json.loads(json.dumps([{"at": round(time.time(), 3)}]))
    isinstance([], os.PathLike)


def _fill_gaps() -> None:
    """New objects would otherwise land in the gaps that loading has left, each on a page of its own."""
    for make_filler in _FILLER_MAKERS:
        count = _BATCH_PAGES * mmap.PAGESIZE // sys.getsizeof(make_filler())
        for _ in range(_MOST_BATCHES):
            batch = [make_filler() for _ in range(count)]
            if len({id(filler) // mmap.PAGESIZE for filler in batch}) <= _BATCH_PAGES + 2:
                break
            _fillers.append(batch)


def _gather_busy_code() -> None:
    """Loading has spread it among the code of the libraries. Copies that are made in one go lie side by side."""
    for function in gc.get_objects():  # which leaves out what has been frozen
        if isinstance(function, FunctionType) and str(function.__module__).startswith(_BUSY_MODULES):
            _fillers.append(function.__code__)
            function.__code__ = _copied(function.__code__)


def _copied(code: CodeType) -> CodeType:
    return code.replace(co_consts=tuple(_copied(c) if isinstance(c, CodeType) else c for c in code.co_consts))
