"""Liquid's standard filters. As in Liquid, null counts as empty text, an empty list or 0."""

from __future__ import annotations

import base64
import html
import json
import math
import operator
import re
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any
from urllib.parse import quote_plus, unquote_plus

from symphony.workflow.prompt.values import Nothing, equal, is_truthy, listed, text

_TAG = re.compile(r"<[^<>]*>")
_BARE_AMPERSAND = re.compile(r"&(?![a-zA-Z]{1,32};|#[0-9]{1,8};)")


def _number(value: Any) -> int | float:
    if isinstance(value, int | float):
        return value
    match = re.match(r"-?[0-9]{1,18}(\.[0-9]+)?", text(value).strip())
    return 0 if not match else float(match[0]) if match[1] else int(match[0])


def _on_text(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(text, values))


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(_number, values))


def _field(item: Any, key: str | None) -> Any:
    if key is None:
        return item
    if not isinstance(item, dict) or key not in item:
        raise ValueError(f"an item of the list has no field {text(key)[:80]!r}")
    return item[key]


def _matches(item: Any, key: str, wanted: Any) -> bool:
    return is_truthy(_field(item, key)) if wanted is None else equal(_field(item, key), wanted)


def _where(items: Any, key: str, wanted: Any = None) -> list[Any]:
    return [item for item in listed(items) if _matches(item, key, wanted)]


def _sort(items: Any, key: str | None = None, *, fold: Callable[[Any], Any] = lambda value: value) -> list[Any]:
    return sorted(listed(items), key=lambda item: ((value := _field(item, key)) is None, fold(value)))


def _uniq(items: Any, key: str | None = None) -> list[Any]:
    firsts: dict[str, Any] = {}
    for item in listed(items):
        firsts.setdefault(repr(_field(item, key)), item)
    return list(firsts.values())


def _default(value: Any, fallback: Any = "", allow_false: bool = False) -> Any:
    missing = value is None or (value is False and not allow_false) or Nothing.EMPTY.describes(value)
    return fallback if missing else value


def _split(whole: str, separator: str) -> list[str]:
    parts = whole.split() if separator == " " else whole.split(separator) if separator else list(whole)
    while parts and not parts[-1]:
        parts.pop()
    return parts


def _slice(value: Any, offset: Any, length: Any = 1) -> Any:
    whole = value if isinstance(value, list | tuple) else text(value)
    return whole[int(offset) :][: max(int(length), 0)]


def _truncate(value: Any, length: Any = 50, ending: Any = "...") -> str:
    whole, end = text(value), text(ending)
    return whole if len(whole) <= int(length) else whole[: max(int(length) - len(end), 0)] + end


def _truncatewords(value: Any, count: Any = 15, ending: Any = "...") -> str:
    count = max(int(count), 1)
    words = text(value).split(maxsplit=count)
    return text(value) if len(words) <= count else " ".join(words[:count]) + text(ending)


def _replace_last(whole: str, old: str, new: str = "") -> str:
    return whole[::-1].replace(old[::-1], new[::-1], 1)[::-1]


def _round(value: Any, digits: Any = 0) -> int | float:
    number, scale = _number(value), 10 ** max(-18, min(int(_number(digits)), 18))
    rounded = math.copysign(math.floor(abs(number) * scale + 0.5), number) / scale  # halves go away from zero
    return float(rounded) if scale > 1 and isinstance(number, float) else int(rounded)


def _date(value: Any, pattern: Any = "") -> Any:
    if value is None or not pattern:
        return value
    if value in ("now", "today"):
        moment = datetime.now(timezone.utc)
    elif isinstance(value, int | float):
        moment = datetime.fromtimestamp(value, timezone.utc)
    else:
        try:
            moment = datetime.fromisoformat(text(value).replace("Z", "+00:00"))
        except ValueError:
            return value
    return moment.strftime(text(pattern))


def first(value: Any) -> Any:
    return value[0] if isinstance(value, str | list | tuple) and value else None


def last(value: Any) -> Any:
    return value[-1] if isinstance(value, str | list | tuple) and value else None


def length(value: Any) -> int:
    return len(value) if isinstance(value, str | list | tuple | dict) else 0


FILTERS: dict[str, Callable[..., Any]] = {
    "abs": _on_numbers(abs),
    "append": _on_text(operator.add),
    "at_least": _on_numbers(max),
    "at_most": _on_numbers(min),
    "base64_decode": _on_text(lambda value: base64.b64decode(value, validate=True).decode()),
    "base64_encode": _on_text(lambda value: base64.b64encode(value.encode()).decode()),
    "capitalize": _on_text(str.capitalize),
    "ceil": _on_numbers(math.ceil),
    "compact": lambda items, key=None: [item for item in listed(items) if _field(item, key) is not None],
    "concat": lambda items, more: listed(items) + listed(more),
    "date": _date,
    "default": _default,
    "divided_by": _on_numbers(lambda a, b: a // b if isinstance(a + b, int) else a / b),
    "downcase": _on_text(str.lower),
    "escape": _on_text(lambda value: html.escape(value).replace("&#x27;", "&#39;")),
    "escape_once": _on_text(
        lambda value: _BARE_AMPERSAND.sub("&amp;", value).translate({60: "&lt;", 62: "&gt;", 34: "&quot;", 39: "&#39;"})
    ),
    "find": lambda items, key, wanted=None: first(_where(items, key, wanted)),
    "first": first,
    "floor": _on_numbers(math.floor),
    "has": lambda items, key, wanted=None: bool(_where(items, key, wanted)),
    "join": lambda items, separator=" ": text(separator).join(map(text, listed(items))),
    "json": lambda value, indent=None: json.dumps(value, indent=indent, ensure_ascii=False),
    "last": last,
    "lstrip": _on_text(str.lstrip),
    "map": lambda items, key: [_field(item, key) for item in listed(items)],
    "minus": _on_numbers(operator.sub),
    "modulo": _on_numbers(operator.mod),
    "newline_to_br": _on_text(lambda value: re.sub(r"\r?\n", "<br />\n", value)),
    "plus": _on_numbers(operator.add),
    "prepend": _on_text(lambda value, start: start + value),
    "reject": lambda items, key, wanted=None: [item for item in listed(items) if not _matches(item, key, wanted)],
    "remove": _on_text(lambda value, old: value.replace(old, "")),
    "remove_first": _on_text(lambda value, old: value.replace(old, "", 1)),
    "remove_last": _on_text(_replace_last),
    "replace": _on_text(lambda value, old, new="": value.replace(old, new)),
    "replace_first": _on_text(lambda value, old, new="": value.replace(old, new, 1)),
    "replace_last": _on_text(_replace_last),
    "reverse": lambda items: listed(items)[::-1],
    "round": _round,
    "rstrip": _on_text(str.rstrip),
    "size": length,
    "slice": _slice,
    "sort": _sort,
    "sort_natural": lambda items, key=None: _sort(items, key, fold=lambda value: text(value).casefold()),
    "split": _on_text(_split),
    "strip": _on_text(str.strip),
    "strip_html": _on_text(lambda value: _TAG.sub("", value)),
    "strip_newlines": _on_text(lambda value: re.sub(r"\r?\n", "", value)),
    "sum": lambda items, attribute=None: sum(_number(_field(item, attribute)) for item in listed(items)),
    "times": _on_numbers(operator.mul),
    "truncate": _truncate,
    "truncatewords": _truncatewords,
    "uniq": _uniq,
    "upcase": _on_text(str.upper),
    "url_decode": _on_text(lambda value: unquote_plus(value)),
    "url_encode": _on_text(lambda value: quote_plus(value)),
    "where": _where,
}
