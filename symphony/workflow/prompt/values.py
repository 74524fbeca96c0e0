"""How a prompt prints, tests, compares and loops over values."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable
from enum import Enum
from typing import Any

from jinja2 import StrictUndefined


class Nothing(Enum):
    """Liquid's `blank` and `empty`, which exist to be compared with."""

    BLANK = "blank"
    EMPTY = "empty"

    def describes(self, value: Any) -> bool:
        if self is Nothing.BLANK and (value is None or value is False or isinstance(value, str)):
            return not value or not value.strip()
        return value in ("", [], (), {})


def defined(value: Any) -> Any:
    if isinstance(value, StrictUndefined):
        str(value)  # raises the error that names it
    return value


def text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if defined(value) is None or isinstance(value, Nothing):
        return ""
    if isinstance(value, list | tuple):
        return ", ".join(map(text, value))
    if isinstance(value, bool | int | float | dict):
        return json.dumps(value, ensure_ascii=False)
    raise TypeError("this is a function or a helper, not a value that can be printed")


def is_truthy(value: Any) -> bool:
    """Liquid's rule, under which 0, empty text and an empty list are true."""
    return defined(value) is not None and value is not False


def listed(value: Any) -> list[Any]:
    if isinstance(defined(value), list | tuple):
        return list(value)
    return [] if value is None or value == "" else [value]


def equal(left: Any, right: Any) -> bool:
    if isinstance(left, Nothing):
        return left.describes(right)
    return right.describes(left) if isinstance(right, Nothing) else bool(left == right)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, str):
        return part is not None and text(part) in whole
    return isinstance(whole, list | tuple | dict) and part in whole


def _ordered(holds: Callable[[Any, Any], Any]) -> Callable[[Any, Any], bool]:
    return lambda left, right: left is not None and right is not None and holds(left, right)


_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": equal,
    "ne": lambda left, right: not equal(left, right),
    "lt": _ordered(operator.lt),
    "lteq": _ordered(operator.le),
    "gt": _ordered(operator.gt),
    "gteq": _ordered(operator.ge),
    "contains": _contains,
    "in": lambda part, whole: _contains(whole, part),
    "notin": lambda part, whole: not _contains(whole, part),
}


def compare(*chain: Any) -> bool:
    """Values with the names of comparisons between them, as in `1, "lt", attempt, "lt", 4`."""
    steps = zip(chain[::2], chain[1::2], chain[2::2], strict=False)
    return all(_COMPARISONS[comparison](defined(left), defined(right)) for left, comparison, right in steps)


def loop_items(value: Any, liquid: bool, offset: Any = None, limit: Any = None, backwards: bool = False) -> list[Any]:
    if isinstance(value, dict):
        items = [list(pair) for pair in value.items()] if liquid else list(value)
    elif isinstance(value, str) and not liquid:
        items = list(value)
    else:
        items = listed(value)
    items = items[max(int(offset or 0), 0) :]
    if limit is not None:
        items = items[: max(int(limit), 0)]
    return items[::-1] if backwards else items
