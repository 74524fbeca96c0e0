"""Makes other people's text safe to show and to store."""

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


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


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
