"""What happened in an issue's runs, for people to read: JSON lines of `at`, `kind` and `text`, in two bounded files."""

from __future__ import annotations

import contextlib
import json
import os
import time
from typing import TypedDict, cast

from symphony.text import clipped

FILE_BYTES = 4 * 2**20
TEXT_CHARACTERS = 16_000


class TranscriptEvent(TypedDict):
    """One thing that happened in a run."""

    at: float
    kind: str
    text: str


def append(path: str, kind: str, text: str) -> None:
    """Best effort: no run fails for want of a transcript."""
    line = json.dumps({"at": round(time.time(), 3), "kind": kind, "text": clipped(text, TEXT_CHARACTERS)})
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            # Starting with the line break keeps this event apart from one that a full disk cut short.
            os.write(descriptor, f"\n{line}".encode())
            if os.lseek(descriptor, 0, os.SEEK_CUR) > FILE_BYTES:
                os.replace(path, f"{path}.1")
        finally:
            os.close(descriptor)


def read(path: str, cursor: str | None = None, last: int | None = None) -> tuple[list[TranscriptEvent], str]:
    """The events after `cursor` (or all), at most the `last` ones, and the cursor for the next call."""
    identity, _, position = (cursor or "").partition(":")
    lines: list[bytes] = []
    newest = None
    for name in (path, f"{path}.1"):
        with contextlib.suppress(FileNotFoundError), open(name, "rb") as file:
            inode = str(os.fstat(file.fileno()).st_ino)
            start = int(position) if inode == identity and position.isdecimal() and len(position) < 12 else 0
            file.seek(start)
            data = file.read()
            # An event that is still being written is left for the next call.
            tail = data[max(data.rfind(b"\n"), 0) :]
            if not _decode(tail):
                data = data[: len(data) - len(tail)]
            newest = newest or f"{inode}:{start + len(data)}"
            lines[:0] = filter(None, data.split(b"\n"))
            if inode == identity or (last and len(lines) >= last):
                break
    events = filter(None, map(_decode, lines[-last:] if last else lines))
    return list(events), newest or cursor or ""


def _decode(line: bytes) -> TranscriptEvent | None:
    try:
        event = json.loads(line.decode())
    except ValueError:
        return None
    return cast(TranscriptEvent, event) if isinstance(event, dict) and event.keys() >= {"at", "kind", "text"} else None
