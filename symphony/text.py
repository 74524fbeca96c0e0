"""Other people's text: making it safe to show and to store, and comparing it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECRET_ENDINGS = ("TOKEN", "_KEY", "SECRET", "PASSWORD", "_PAT")
_SHORTEST_GUESSED_SECRET = 12


def printable(text: str) -> str:
    """Nothing that a terminal would obey, apart from line breaks and tabs."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def visible(text: str) -> str:
    """For what a person vouches for: where `printable` would drop something, this spells it out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def clipped(text: str, limit: int) -> str:
    """Keeps both ends: a command's start says what it is, and its end how it went."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[… {len(text) - limit} characters left out …]\n{text[-limit // 2 :]}"


def words_added(before: str, after: str) -> str:
    """The stretch of `after` from its first word that differs to its last."""
    old, new = re.split(r"(\s+)", before), re.split(r"(\s+)", after)
    start = _shared_length(old, new)
    end = _shared_length(old[start:][::-1], new[start:][::-1])
    return "".join(new[start : len(new) - end]).strip()


def _shared_length(one: list[str], other: list[str]) -> int:
    differences = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def known_secrets(of_tracker: Iterable[str]) -> tuple[str, ...]:
    """The tracker's, and the values of variables that are named like secrets. The longest come first."""
    guessed = (
        value
        for name, value in os.environ.items()
        if name.upper().endswith(_SECRET_ENDINGS) and len(value) >= _SHORTEST_GUESSED_SECRET and value[0] != "/"
    )
    return tuple(sorted({*filter(None, of_tracker), *guessed}, key=len, reverse=True))


def redacted(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[redacted]")
    return text
