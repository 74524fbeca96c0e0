"""The account's allowance, out of the agent's own payload, of which any part may be missing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple


class Window(NamedTuple):
    """A span of time with an allowance of its own."""

    name: str
    used_percent: float
    minutes: float | None
    resets_at: float | None


def windows(limits: Mapping[str, object] | None) -> Iterator[Window]:
    for name in ("primary", "secondary"):
        if limits and isinstance(window := limits.get(name), dict):
            known = {field: value for field, value in window.items() if isinstance(value, int | float)}
            if "usedPercent" in known:
                yield Window(name, known["usedPercent"], known.get("windowDurationMins"), known.get("resetsAt"))
