"""Finds the name that someone probably meant."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing. A dotted name is also looked for under other parents."""
    names = list(known)
    parent, _, leaf = name[:80].rpartition(".")
    by_leaf = {other.rpartition(".")[2]: other for other in names}
    siblings = {other.rpartition(".")[2]: other for other in names if other.rpartition(".")[0] == parent}
    for candidates, cutoff in ((siblings, 0.8), (by_leaf, 0.9), (siblings, 0.6)):
        if close := get_close_matches(leaf, candidates, 1, cutoff):
            return f" Did you mean {candidates[close[0]]}?"
    return ""
