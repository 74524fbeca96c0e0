"""All that symphonyctl prints goes through here, so that nobody's text can carry an escape to the terminal."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TextIO

import click

from symphony.text import printable

# Parameters of the terminal's "select graphic rendition" sequence.
PLAIN, BOLD, DIM, RED, GREEN, YELLOW, CYAN, ALARM = "", "1", "2", "31", "32", "33", "36", "1;31"


class Span(NamedTuple):
    """A stretch of a line in one style."""

    text: str
    style: str = PLAIN


Line = Sequence[Span]
BLANK: Line = ()

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def size() -> os.terminal_size | None:
    """None where the output goes to a file or a pipe, which take lines of any length."""
    found = os.get_terminal_size(sys.stdout.fileno()) if sys.stdout.isatty() else None
    return found if found and found.columns else None


def width() -> int | None:
    return found.columns if (found := size()) else None


def is_screen() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def rendered(lines: Iterable[Line]) -> list[str]:
    in_colour = is_screen() and not os.environ.get("NO_COLOR")

    def painted(span: Span) -> str:
        text = printable(span.text)
        return f"\x1b[{span.style}m{text}\x1b[0m" if in_colour and span.style and text else text

    return ["".join(map(painted, line)) for line in lines]


def show(lines: Iterable[Line]) -> None:
    write("".join(f"{line}\n" for line in rendered(lines)), sys.stdout)


def echo(text: str) -> None:
    show([[Span(text)]])


def remark(text: str) -> None:
    """On standard error, apart from what a script reads."""
    write(f"{printable(text)}\n", sys.stderr)


def echo_json(body: object, *, compact: bool = False) -> None:
    """In ASCII, with every control character escaped. A `compact` body takes one line."""
    write(json.dumps(body, indent=2 if sys.stdout.isatty() and not compact else None) + "\n", sys.stdout)


def write(ready: str, stream: TextIO) -> None:
    """For text that is already safe. What the locale cannot encode becomes a question mark."""
    stream.buffer.write(ready.encode(stream.encoding, errors="replace"))
    stream.buffer.flush()
