"""Makes a tool's result fit, by leaving out whole rows and the middle of long texts. The newest comment goes last."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from symphony.http.payload import Node, utc
from symphony.trackers.jira import adf

MAX_CUTS = 200
SHORTEST_TEXT = 300
_NOTE_ROOM = 1500
_GAP = "\n[… left out …]\n"


@dataclass
class _Cut:
    """A list or a text that could be shorter, and by how many characters."""

    holder: Any
    key: str | int
    path: str
    gain: int
    is_newest: bool


def shortened(payload: Node, limit: int) -> Node | None:
    """Changes `payload`. None if it has too many small parts to be made to fit."""
    notes: dict[str, str] = {}
    lengths: dict[str, int] = {}
    for _ in range(MAX_CUTS):
        cuts: list[_Cut] = []
        excess = sum(_measure(payload, key, key, cuts, False) for key in payload) + _NOTE_ROOM - limit
        if excess <= 0:
            return payload | {"truncated": " ".join(notes.values())[: _NOTE_ROOM - 300]}
        if not cuts:
            break
        cut = max(cuts, key=lambda cut: (not cut.is_newest, cut.gain))
        value = cut.holder[cut.key]
        if isinstance(value, list):
            total, end = lengths.setdefault(cut.path, len(value)), _end_to_keep(value)
            kept = cut.holder[cut.key] = _fewer(value, end, excess)
            notes[cut.path] = (
                f"{cut.path} shows the {'last' if end else 'first'} {len(kept)} of {total} rows. For the others, "
                f"ask for fewer fields, or go through pages of {len(kept)} rows from the first page on."
            )
        else:
            cut.holder[cut.key] = _shorter(value, excess) if isinstance(value, str) else adf.to_markdown(value)
            notes[""] = "Long texts were shortened. Do not write one back: ask for it alone first."
    return None


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False))


def _measure(holder: Any, key: str | int, path: str, cuts: list[_Cut], is_newest: bool) -> int:
    """At least the length of an entry as JSON. Adds the ways to shorten it to `cuts`."""
    value, gain = holder[key], 0
    if isinstance(value, list) and value:
        end = _end_to_keep(value) % len(value)
        sizes = [
            _measure(value, place, f"{path}.{place}", cuts, is_newest or (place == end and _is_comment(row)))
            for place, row in enumerate(value)
        ]
        size = sum(sizes) + 2
        gain = (sum(sizes) - sizes[end]) // 2
    elif isinstance(value, dict) and value.get("type") != "doc":
        size = sum(_measure(value, inner, f"{path}.{inner}", cuts, is_newest) for inner in value) + 2
    else:
        size = _size(value)
        if size > SHORTEST_TEXT and (isinstance(value, dict) or len(str(value)) > SHORTEST_TEXT):
            gain = size // 2
    if gain:
        cuts.append(_Cut(holder, key, path, gain, is_newest))
    return size + 2 + (_size(key) + 2 if isinstance(key, str) else 0)


def _comment_in(row: Any) -> Node:
    """The comment that a row is, or that ends a thread or an edge. Empty for any other row."""
    if not isinstance(row, dict):
        return {}
    if isinstance(notes := row.get("notes"), list) and notes:
        return _comment_in(notes[-1])
    if "node" in row:
        return _comment_in(row["node"])
    return row if row.keys() & {"body", "text", "html_text"} and "title" not in row else {}


def _is_comment(row: Any) -> bool:
    return bool(_comment_in(row))


def _end_to_keep(rows: list[Any]) -> int:
    """-1 for comments that have the newest last, and otherwise 0."""
    first, last = _comment_in(rows[0]), _comment_in(rows[-1])
    for key in ("created_at", "createdAt", "created", "submitted_at", "at"):
        start, end = utc(first.get(key)), utc(last.get(key))
        if start and end and start != end:
            return -1 if start < end else 0
    if type(first.get("id")) is int and type(last.get("id")) is int:
        return -1 if first["id"] < last["id"] else 0
    return -1 if "gid" in last else 0  # Asana's are always in that order


def _fewer(rows: list[Any], end: int, excess: int) -> list[Any]:
    """At most half go at once, since the bulk may lie elsewhere."""
    kept = rows[::-1] if end else list(rows)
    while excess > 0 and len(kept) > max(len(rows) // 2, 1):
        excess -= _size(kept.pop())
    return kept[::-1] if end else kept


def _shorter(text: str, excess: int) -> str:
    half = max(len(text) - excess - 2 * len(_GAP), len(text) // 2) // 2
    return text[:half] + _GAP + text[-half:]
