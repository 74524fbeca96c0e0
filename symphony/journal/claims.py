"""Who works for a workflow, as locks on its own folder.

They need no file and no right to write, follow the folder through a rename, and outlast the state folder. Each process
has a shared lock on one byte of the workflow's range. The byte tells its role and its pid.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

from symphony.issue import short_hash

_PIDS = 2**24
_DAEMONS, _WORKERS = 0, _PIDS
# These locks belong to the descriptor. An ordinary one would be lost whenever its process listed the folder.
if sys.platform == "darwin":
    _GET, _SET, _LAYOUT, _FIELDS = 92, 90, "qqihh", ("start", "length", "pid", "type", "whence")
else:
    _GET, _SET, _LAYOUT, _FIELDS = 36, 37, "hhqqi4x", ("type", "whence", "start", "length", "pid")


class ByteRange(NamedTuple):
    """A workflow's range of bytes in a folder."""

    folder: str
    start: int


def places(workflow: str, scope: str) -> list[ByteRange]:
    """A file is one workflow under each name that it has. So are all symlinks to it that lead to the same issues."""

    def place(path: str, *more: str) -> ByteRange:
        folder, name = os.path.split(path)
        return ByteRange(folder, int(short_hash(os.fsencode(name), *more), 16) * 2 * _PIDS)

    return [place(workflow), place(os.path.realpath(workflow), scope)]


def mark_daemon(where: list[ByteRange]) -> None:
    _mark(where, _DAEMONS)


def mark_worker(where: list[ByteRange]) -> None:
    _mark(where, _WORKERS)


def daemons(where: list[ByteRange]) -> set[int]:
    return _pids(where, _DAEMONS)


def workers(where: list[ByteRange]) -> set[int]:
    return _pids(where, _WORKERS)


def _mark(where: list[ByteRange], role: int) -> None:
    """Lasts as long as the process. Where a folder cannot be locked, the state folder's own lock has to do."""
    for folder, start in where:
        with contextlib.suppress(OSError):
            _control(os.open(folder, os.O_RDONLY), _SET, fcntl.F_RDLCK, start + role + os.getpid(), 1)


def _pids(where: list[ByteRange], role: int) -> set[int]:
    """Of other processes."""
    found: set[int] = set()
    for folder, start in where:
        with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
            cleanup.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            first = start + role
            found.update(byte - first for byte in _locked_bytes(descriptor, first, first + _PIDS))
    return found - {os.getpid()}


def _locked_bytes(descriptor: int, start: int, end: int) -> Iterator[int]:
    """The kernel names one lock of a range at a time, so the ranges on both sides of that are asked for next."""
    ranges = [(start, end)]
    while ranges:
        start, end = ranges.pop()
        if start < end:
            lock = _control(descriptor, _GET, fcntl.F_WRLCK, start, end - start)
            if lock["type"] != fcntl.F_UNLCK and lock["length"] == 1:
                yield lock["start"]
                ranges += [(start, lock["start"]), (lock["start"] + 1, end)]


def _control(descriptor: int, command: int, type: int, start: int, length: int) -> dict[str, int]:
    lock = {"type": type, "whence": os.SEEK_SET, "start": start, "length": length, "pid": 0}
    answer = fcntl.fcntl(descriptor, command, struct.pack(_LAYOUT, *(lock[name] for name in _FIELDS)))
    return dict(zip(_FIELDS, struct.unpack(_LAYOUT, answer), strict=True))
