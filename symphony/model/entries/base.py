"""What all entries share, and how they are written and read."""

from __future__ import annotations

import functools
from typing import Any, Final, TypeVar

import msgspec

from symphony.model.ledger import Ledger
from symphony.model.record import Record

E = TypeVar("E", bound="Entry")
Wire = dict[str, Any]
# Begins the types of the extension's entries, and is the kind of its waits and of its calls for a person.
EXTENSION: Final = "task"


class Entry(msgspec.Struct, frozen=True, kw_only=True, tag_field="type"):
    """One fact in a journal. A reader ignores fields that it does not know, so a new one needs only a default."""

    at: float = 0  # wall time, which `stamped` fills in

    def stamped(self: E, at: float) -> E:
        return self if self.at else msgspec.structs.replace(self, at=round(at, 3))

    def to_wire(self) -> Wire:
        wire: Wire = msgspec.to_builtins(self)
        return wire

    @classmethod
    def from_wire(cls: type[E], wire: Wire) -> E | None:
        """None for a type that this kind of journal does not know."""
        kind = _types(cls).get(wire["type"])
        return msgspec.convert(wire, kind) if kind else None

    @classmethod
    def preload(cls) -> None:
        """msgspec analyses a type at its first use, which would otherwise be in every worker."""
        for kind in _types(cls).values():
            msgspec.json.Decoder(kind)


@functools.cache
def _types(family: type[Entry]) -> dict[object, type[Any]]:
    below = {tag: kind for child in family.__subclasses__() for tag, kind in _types(child).items()}
    return below or {family.__struct_config__.tag: family}


class LedgerEntry(Entry, frozen=True):
    """An entry of the daemon's own journal."""

    def apply(self, ledger: Ledger) -> None:
        """Changes the ledger, and nothing else."""


class IssueEntry(Entry, frozen=True):
    """An entry of an issue's journal."""

    def is_in_time(self, record: Record) -> bool:
        """Three processes write one journal, so an entry can come too late for its run. It is then dropped."""
        return True

    def apply(self, record: Record) -> None:
        """Changes the record, and nothing else."""

    @classmethod
    def from_wire(cls, wire: Wire) -> IssueEntry | None:
        if not wire["type"].startswith(f"{EXTENSION}_"):
            return super().from_wire(wire)
        for kind in ExtensionEntry.__subclasses__():  # not cached, since a reload can load the extension
            if kind.__struct_config__.tag == wire["type"]:
                return msgspec.convert(wire, kind)
        return ExtensionEntry(at=wire["at"])


class OptionalEntry(IssueEntry, frozen=True, kw_only=True):
    """An entry that a worker which does not know it may skip, as one does that has outlived an upgrade.

    A worker of 0.1 skips none, so the writers keep these out of a journal for as long as one holds it.
    """

    optional: bool = True


class ExtensionEntry(IssueEntry, frozen=True):
    """An entry of the extension, whose types are the direct subclasses. Where one is not loaded, its time is kept."""

    def apply(self, record: Record) -> None:
        record.extension_entries.append(self)
