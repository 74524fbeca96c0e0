"""What one rendering of a prompt may spend. It runs in the daemon's loop, so a runaway template must end at once."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable
from typing import Any

from jinja2 import TemplateRuntimeError, Undefined

MAX_CHARACTERS = 1_000_000  # of one value, and of the prompt; Codex refuses a little more than this
MAX_TOTAL_CHARACTERS = 30_000_000
MAX_ITERATIONS = 20_000
MAX_DEPTH = 32  # of values, and of calls
MAX_CPU_S = 0.5  # for whatever the counts do not catch
MAX_INTEGER_BITS = 256
ITEM_SIZE = 16  # what a member of a list or map counts for, beyond its text


class Budget(threading.local):
    def reset(self) -> None:
        self.characters = self.iterations = self.call_depth = 0
        self.deadline = time.thread_time() + MAX_CPU_S

    def tick(self) -> None:
        if time.thread_time() > self.deadline:
            raise TemplateRuntimeError(f"the prompt takes more than the limit of {MAX_CPU_S} s to render")

    def iterate(self) -> None:
        self.tick()
        self.iterations += 1
        require_iterations(self.iterations)

    def charge(self, value: Any) -> Any:
        """Every value that a template makes passes through here."""
        self.tick()
        self.characters += size(value)
        if self.characters > MAX_TOTAL_CHARACTERS:
            raise TemplateRuntimeError(f"the prompt handles more than the limit of {MAX_TOTAL_CHARACTERS:,} characters")
        return value


BUDGET = Budget()


def require_iterations(count: int) -> None:
    if count > MAX_ITERATIONS:
        raise TemplateRuntimeError(f"loops and ranges exceed the limit of {MAX_ITERATIONS:,} rounds")


def require_room(characters: float) -> None:
    if characters > MAX_CHARACTERS:
        raise TemplateRuntimeError(f"the result would exceed the limit of {MAX_CHARACTERS:,} characters")


def require_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TemplateRuntimeError(f"values or calls are nested deeper than the limit of {MAX_DEPTH} levels")


def require_bits(bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise TemplateRuntimeError(f"a number would exceed the limit of {MAX_INTEGER_BITS} bits")


def defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


def size(value: Any, depth: int = 0) -> int:
    """About the length of the value as text. Refuses a value that is past a limit, or holds an unknown name."""
    total = 0
    if isinstance(value, str):
        total = len(value)
    elif isinstance(value, list | tuple | dict):
        require_depth(depth)
        for item in value.items() if isinstance(value, dict) else value:
            total += ITEM_SIZE + size(item, depth + 1)
            require_room(total)
    elif isinstance(defined(value), int):
        require_bits(value.bit_length())
    require_room(total)
    return total


def _width(width: Any) -> int:
    return abs(width) if isinstance(width, int) else size(width)


def _formatted(pattern: Any, *values: Any, **named: Any) -> int:
    text = str(pattern)
    widths = [int(digits[:12]) for digits in re.findall("[1-9][0-9]*", text)]
    if "*" in text:
        widths += [abs(value) for value in values if isinstance(value, int)]
    widest = max(map(size, [*values, *named.values()]), default=0)
    return len(text) + text.count("%") * (max(widths, default=0) + widest)


def _searched(text: Any, chars: Any = None) -> int:
    return size(text) * size(chars) // 100


# For each Jinja2 filter or text method whose result or work can dwarf its arguments: its cost in characters.
COSTS: dict[str, Callable[..., float]] = {
    "batch": lambda value, linecount, fill_with=None: _width(linecount) * ITEM_SIZE,
    "center": lambda value, width=80: _width(width),
    "format": _formatted,
    "indent": lambda s, width=4, first=False, blank=False: (len(str(s).splitlines()) + 1) * _width(width),
    "join": lambda value, d="", attribute=None: len(value) * len(str(d)) if hasattr(value, "__len__") else 0,
    "replace": lambda s, old, new="", count=None: str(s).count(str(old)) * len(str(new)),
    "round": lambda value, precision=0, method="": _width(precision) * 10_000,
    "slice": lambda value, slices, fill_with=None: _width(slices) * ITEM_SIZE,
    "wordwrap": lambda s, width=79, break_long_words=True, wrapstring=None, break_on_hyphens=True: (
        size(s) * (size(wrapstring) + 4) + size(s) ** 2 // max(_width(width), 1) // 1000
    ),
    **dict.fromkeys(("trim", "strip", "lstrip", "rstrip"), _searched),
}
