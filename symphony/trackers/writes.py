"""The pieces from which each tool's `Write` is put together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from symphony.issue import PARTS, STATE
from symphony.trackers.base import Write

NOTHING = Write()
ANYTHING = Write(None, frozenset(PARTS))
CLOSES_ANY = Write(None, frozenset({STATE}))  # a merge or a commit, whose text can name issues to close
ONE_NEW = Write(new_issues=1)
IMPORT = Write(new_issues=1000)  # a call that does not show how many issues it makes


def change(issues: object, *parts: str) -> Write:
    """`issues` is an id or a list of ids. Anything else stands for issues that the call does not show."""
    names = issues if isinstance(issues, list) else [issues]
    shown = all(isinstance(name, str | int) for name in names)
    return Write(frozenset(map(str, names)) if shown else None, frozenset(parts)) if parts else NOTHING


def edit(issues: object, fields: Iterable[str], parts: Mapping[str, str]) -> Write:
    """An edit of these fields, where `parts` holds each field that is or changes a part."""
    return change(issues, *(parts[field] for field in fields if field in parts))


def together(writes: Iterable[Write]) -> Write:
    total = NOTHING
    for write in writes:
        issues = None if total.issues is None or write.issues is None else total.issues | write.issues
        total = Write(issues, total.parts | write.parts, total.new_issues + write.new_issues)
    return total
