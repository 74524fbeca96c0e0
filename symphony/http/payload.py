"""Checks on the parts of a tracker's reply. Each raises one of MALFORMED for a part of the wrong shape."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from symphony.issue import normalized

Node = dict[str, Any]
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

_CANONICAL = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:\.(\d+))? ?(?:Z|([+-])(\d\d):?(\d\d)?)?)?")


def text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{type(value).__name__} in place of text")
    # JSON can hold half of a surrogate pair, which no file or pipe accepts.
    return value if value.isascii() else value.encode(errors="replace").decode()


def optional_text(value: object) -> str | None:
    return None if value is None else text(value) or None


def name(value: object) -> str:
    """An id or a state: text that is not blank, or a whole number."""
    found = str(value) if type(value) is int else text(value)
    if not found.strip():
        raise ValueError("a blank name")
    return found


def rows(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError(f"{type(value).__name__} in place of a list")
    return value


def take(value: object, key: str, path: str = "data") -> Iterator[tuple[str, Any]]:
    """Removes a key at every depth. Yields where it was, and its value."""
    if isinstance(value, dict) and key in value:
        yield path, value.pop(key)
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for place, inner in entries:
        yield from take(inner, key, f"{path}.{place}")


def label_names(names: Iterable[object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (normalized(text(label)) for label in names))))


def utc(value: object) -> str | None:
    """An ISO 8601 time in the form that `Issue` uses, or None for anything else."""
    if not isinstance(value, str):
        return None
    if _CANONICAL.fullmatch(value):
        return value
    if not (found := _TIME.fullmatch(value)):
        return None
    day, clock, fraction, sign, hours, minutes = found.groups("")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    try:
        moment = datetime.fromisoformat(f"{day}T{clock or '00:00'}") + (offset if sign == "-" else -offset)
    except (ValueError, OverflowError):
        return None
    return f"{moment.isoformat()}.{fraction:0<3.3}Z"


def fault(error: BaseException) -> str:
    return f"it has no {error}" if isinstance(error, KeyError) else str(error)
