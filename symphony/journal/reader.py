"""The journal's format: a header line with the version, then one JSON array of entries per decision."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Sequence
from typing import Any, Generic

import msgspec

from symphony.errors import JournalError
from symphony.journal.layout import IssueFolder
from symphony.model.entries.base import E, Entry, IssueEntry
from symphony.model.record import Record

FORMAT = 1
_LATEST_TIME = 2**36  # the calendar functions fail somewhere beyond it
_COMPACT = json.JSONEncoder(separators=(",", ":"))
HEADER = b'{"format":%d}\n' % FORMAT


class JournalGone(JournalError):
    """A journal that has been read is no longer there. A worker must not go on where nobody can stop it."""


def encode(entries: Sequence[Entry]) -> bytes:
    return _COMPACT.encode([entry.to_wire() for entry in entries]).encode() + b"\n"


class JournalReader(Generic[E]):
    """Follows a journal without a lock: it takes whole lines only, and a writer never changes one."""

    def __init__(self, path: str, family: type[E]) -> None:
        self.path, self._family = path, family
        self.offset = 0
        self._lines = 0

    def read(self) -> list[E]:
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

    def read_again(self) -> list[E]:
        self.offset = self._lines = 0
        return self.read()

    def _parse(self, data: bytes) -> tuple[list[E], int]:
        """The entries in what follows `offset`, and their size without a torn last line."""
        entries: list[E] = []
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
                entries += filter(None, (self._decode(item, number) for item in value))
            else:
                raise self._damage(number)
            size += len(line) + 1
        return entries, size

    def _decode(self, wire: dict[str, Any], line: int) -> E | None:
        """None for an entry of a later release that is marked as safe to skip."""
        try:
            entry = self._family.from_wire(wire)
        except msgspec.ValidationError as error:
            raise self._damage(line, f" ({error})") from error
        if entry is None and wire.get("optional") is not True:
            raise JournalError(
                f"{self.path}:{line} has a {wire['type'][:40]!r} entry, which this release does not know. "
                "Upgrade Symphony, then run symphonyctl restart.",
                "journal_too_new",
            )
        return entry

    def _check_header(self, header: object) -> None:
        version = header.get("format") if isinstance(header, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise JournalError(
                f"{self.path} has format {version}, and this release reads format {FORMAT}. Upgrade Symphony.",
                "journal_too_new",
            )
        if version != FORMAT:
            raise self._damage(1)

    def _damage(self, line: int, detail: str = "") -> JournalError:
        advice = "Repair or delete that line, then run symphonyctl restart."
        return JournalError(f"{self.path}:{line} is damaged{detail}. {advice}")


def _is_entry(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    at = value.get("at")
    return isinstance(value.get("type"), str) and isinstance(at, int | float) and 0 <= at < _LATEST_TIME


def read_record(files: IssueFolder) -> Record:
    return Record().fold(JournalReader(files.journal, IssueEntry).read())
