"""Finds the name that someone probably meant."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

from symphony.issue import normalized


def suggestion(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence to append to a message, or nothing. A dotted name is also looked for under other parents."""
    parent, _, leaf = normalized(name[:80]).rpartition(".")
    parts = {other: normalized(other).rpartition(".") for other in known}
    by_leaf = {end: other for other, (_, _, end) in parts.items()}
    siblings = {end: other for other, (start, _, end) in parts.items() if start == parent}
    for candidates, cutoff in ((siblings, 0.8), (by_leaf, 0.9), (siblings, likeness)):
        if close := get_close_matches(leaf, candidates, 1, max(cutoff, likeness)):
            return f" Did you mean {candidates[close[0]]}?"
    return ""
