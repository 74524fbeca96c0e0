"""The journal's format: a header line with the version, then one JSON array of entries per decision."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Sequence
from typing import Any

from symphony.errors import JournalError

Entry = dict[str, Any]
FORMAT = 1
_COMPACT = json.JSONEncoder(separators=(",", ":"))
HEADER = b'{"format":%d}\n' % FORMAT


class JournalGone(JournalError):
    """A journal that has been read is no longer there. A worker must not go on where nobody can stop it."""


def entry(type: str, at: float, /, **fields: object) -> Entry:
    return {"type": type, "at": round(at, 3), **fields}


def encode(entries: Sequence[Entry]) -> bytes:
    return _COMPACT.encode(entries).encode() + b"\n"


class JournalReader:
    """Follows a journal without a lock: it takes whole lines only, and a writer never changes one."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.offset = 0
        self._lines = 0

    def read(self) -> list[Entry]:
        """The entries added since the last call."""
        try:
            if os.stat(self.path).st_size == self.offset:
                return []
            with io.FileIO(self.path) as file:
                file.seek(self.offset)
                data = file.readall()
        except FileNotFoundError:
            if self.offset:
                raise JournalGone(f"{os.path.dirname(self.path)} was deleted or moved while in use.") from None
            return []
        except OSError as error:
            raise JournalError(f"Cannot read {self.path}: {error.strerror}. Fix that, then restart.") from error
        entries, size = self._parse(data)
        self.offset += size
        self._lines += data.count(b"\n", 0, size)
        return entries

    def read_again(self) -> list[Entry]:
        self.offset = self._lines = 0
        return self.read()

    def _parse(self, data: bytes) -> tuple[list[Entry], int]:
        """The entries in what follows `offset`, and their size without a torn last line."""
        entries: list[Entry] = []
        size = 0
        for number, line in enumerate(data.split(b"\n")[:-1], self._lines + 1):
            try:
                value = json.loads(line.decode())
            except (ValueError, RecursionError):
                if size + len(line) + 1 == len(data):
                    break
                value = None
            if number == 1:
                self._check_header(value)
            elif isinstance(value, list) and all(map(_is_entry, value)):
                entries += value
            else:
                raise self._damage(number)
            size += len(line) + 1
        return entries, size

    def _check_header(self, header: object) -> None:
        version = header.get("format") if isinstance(header, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise JournalError(
                f"{self.path} has format {version}, and this release reads format {FORMAT}. Upgrade Symphony.",
                "journal_too_new",
            )
        if version != FORMAT:
            raise self._damage(1)

    def _damage(self, line: int) -> JournalError:
        return JournalError(f"{self.path}:{line} is damaged. Repair or delete that line, then run symphonyctl restart.")


def _is_entry(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("type"), str) and isinstance(value.get("at"), int | float)
