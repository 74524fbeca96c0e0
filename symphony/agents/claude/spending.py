"""Counts what a session spends. Claude Code's totals include sub-agents, and start anywhere after a resume."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import NamedTuple

from symphony.agents.events import Allowance, TokensSpent
from symphony.agents.pipe import Json, pick

_WINDOW_MINUTES = {"five_hour": 300, "seven_day": 10_080}


class _Totals(NamedTuple):
    input: int = 0
    cached_input: int = 0
    output: int = 0
    cost_usd: float = 0


class SessionUsage:
    """Turns totals into additions. `baseline` is by model, like every later report."""

    def __init__(self, thread: str, baseline: Json) -> None:
        self._thread = thread
        self._counted = {model: _totals(usage) for model, usage in baseline.items()}

    def additions(self, by_model: Json) -> Iterator[TokensSpent]:
        """A report may repeat, or be overtaken by a later one."""
        for model, usage in by_model.items():
            before = self._counted.get(model, _Totals())
            now = self._counted[model] = _Totals._make(map(max, before, _totals(usage)))
            if now != before:
                more = _Totals._make(map(operator.sub, now, before))
                yield TokensSpent(self._thread, more.input, more.output, False, more.cached_input, model, more.cost_usd)


def allowance(info: Json) -> Allowance:
    """A subscription's limit, as the one window that the status shows."""
    is_spent = info.get("status") == "rejected" and not info.get("isUsingOverage")
    resets_at, kind = _number(info, "resetsAt") or None, pick(info, str, "rateLimitType")
    window = {
        "usedPercent": 100 if is_spent else round(100 * _number(info, "utilization")),
        "windowDurationMins": next((size for name, size in _WINDOW_MINUTES.items() if kind.startswith(name)), None),
        "resetsAt": resets_at,
    }
    is_known = is_spent or "utilization" in info
    return Allowance({"limitId": "claude", "primary": window if is_known else None}, resets_at if is_spent else None)


def _totals(usage: object) -> _Totals:
    names = "inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens"
    fresh, written, read, output = (int(_number(usage, name)) for name in names)
    return _Totals(fresh + written + read, read, output, _number(usage, "costUSD"))


def _number(value: object, name: str) -> float:
    number = pick(value, int, name) or pick(value, float, name)
    return number if 0 < number < 2**53 else 0
