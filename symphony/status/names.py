"""Which issue a person means by an identifier."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from typing import NamedTuple

from symphony.errors import JournalError, Refused, UnknownIssue
from symphony.journal.layout import StateFolder
from symphony.journal.reader import read_record
from symphony.status.model import read_board, read_snapshot
from symphony.status.shapes.issues import StartedRow, WaitingRow


class Ambiguous(Refused):
    """Several issues have this identifier in some letter case, and none has it exactly."""

    code = "ambiguous_identifier"


class Named(NamedTuple):
    """An issue, with the identifier that it has now."""

    key: str
    identifier: str


def spelling_meant(typed: str, spellings: Collection[str]) -> str:
    """The exact spelling wins. Any other must leave no choice."""
    if typed in spellings:
        return typed
    if len(spellings) > 1:
        raise Ambiguous(f"{typed} could mean {' or '.join(sorted(spellings))}. Spell it exactly as one of them.")
    return next(iter(spellings))


def find_key(folder: StateFolder, identifier: str) -> str:
    return find_named(folder, identifier).key


def find_named(folder: StateFolder, identifier: str) -> Named:
    """An identifier that an issue had before a rename finds it too, until another issue takes that."""
    candidates = _candidates(folder, identifier)
    if not candidates:
        raise UnknownIssue(f"Symphony knows no issue {identifier}. `symphonyctl status` lists those that it does.")
    present = [item for item in candidates if item.identifier.casefold() == identifier.casefold()] or candidates
    spelling = spelling_meant(identifier, {item.identifier for item in present})
    return next(item for item in present if item.identifier == spelling)


def _candidates(folder: StateFolder, identifier: str) -> list[Named]:
    """Those on the board come first: an issue that has never run may have taken over an ended one's identifier."""
    linked, is_fresh = folder.keys_of(identifier), folder.has_daemon()
    snapshot = read_snapshot(folder)
    rows: list[StartedRow | WaitingRow] = [
        *(snapshot.get("running", ()) if snapshot else ()),
        *(read_board(folder) or ()),
    ]
    published = {row["key"]: row for row in rows}
    spelt_alike = [key for key, row in published.items() if row["issue_identifier"].casefold() == identifier.casefold()]
    ranked = []
    for key in dict.fromkeys([*linked, *spelt_alike]):
        row, files = published.get(key), folder.find(key)
        if not (row or files):
            continue
        name = row["issue_identifier"] if row else identifier
        if files and not (row and is_fresh):
            with contextlib.suppress(JournalError):  # the issue's row names the damage
                name = read_record(files).identifier or name
        if name == key:  # a journal that is too damaged to give the identifier
            name = identifier
        has_ended, is_gone = not row and files != folder.issue(key), bool(row and row.get("kind") == "gone")
        ranked.append(((has_ended, is_gone), Named(key, name)))
    return [item for _, item in sorted(ranked, key=lambda pair: pair[0])]
