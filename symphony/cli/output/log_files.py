"""Reads the daemon's rotated JSON log as if it were one file."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from typing import BinaryIO

from symphony.daemon.logs import FILE_NAME, FILES_KEPT

LogEvent = dict[str, object]  # time, level, message, and whatever fields its writer added
_BATCH_BYTES = 2**18


def read_log(folder: str, last: int) -> Iterator[list[LogEvent]]:
    """Batches of events, from the `last` ones (0 for all) on. They never end, and are empty while there is no news."""
    newest = os.path.join(folder, FILE_NAME)
    paths = [newest, *(f"{newest}.{age}" for age in range(1, FILES_KEPT))]
    file, unfinished = _open_backlog(paths, last), b""
    while True:
        # Looked for before the read: once a file has a successor, nothing more is added to it.
        successor = _open_successor(paths, file)
        data = file.read(_BATCH_BYTES) if file else b""
        if successor and not data:
            if file:
                file.close()
            file, unfinished = successor, b""
            continue
        if successor:
            successor.close()
        *lines, unfinished = (unfinished + data).split(b"\n")
        if (events := list(filter(None, map(_decode, lines)))) or not data:
            yield events


def _existing(paths: list[str]) -> Iterator[BinaryIO]:
    """The newest first. The caller closes them."""
    for path in paths:
        try:
            file = open(path, "rb")  # noqa: SIM115
        except FileNotFoundError:
            continue
        yield file


def _open_backlog(paths: list[str], last: int) -> BinaryIO | None:
    oldest = None
    for file in _existing(paths):
        if oldest:
            oldest.close()
        oldest = file
        if last:
            lines = file.readlines()
            file.seek(sum(map(len, lines[:-last])))
            if (last := last - len(lines)) <= 0:
                break
    return oldest


def _open_successor(paths: list[str], current: BinaryIO | None) -> BinaryIO | None:
    """The next newer file, or the oldest where the current one has been rotated out."""
    newer = None
    for file in _existing(paths):
        if current and os.path.sameopenfile(file.fileno(), current.fileno()):
            file.close()
            break
        if newer:
            newer.close()
        newer = file
    return newer


def _decode(line: bytes) -> LogEvent | None:
    """A full disk can cut a line short."""
    with contextlib.suppress(ValueError):
        event = json.loads(line)
        if isinstance(event, dict) and event.keys() >= {"time", "level", "message"}:
            return event
    return None
