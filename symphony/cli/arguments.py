"""The arguments that several commands take."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from symphony.cli.project import Project
from symphony.errors import Refused, SymphonyError
from symphony.status.model import read_status, read_waiting
from symphony.text import one_line

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from symphony.status.shapes.issues import IssueRow

MAX_INPUT_BYTES = 2**20
# The shells' completion scripts split and expand what they are given.
_PLAIN_WORD = re.compile(r"\w[\w./#-]*")


def complete_identifier(context: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    """From the state directory alone: a key press does not wait for the tracker."""
    from click.shell_completion import CompletionItem

    titles = {}
    with contextlib.suppress(SymphonyError, OSError):
        folder = Project(context).state
        body = read_status(folder)
        rows: list[IssueRow] = [*body["recent_runs"], *body["running"], *read_waiting(folder)]
        titles = {row["issue_identifier"]: row["title"] for row in rows}
    return [
        CompletionItem(name, help=one_line(title))
        for name, title in titles.items()
        if name.casefold().startswith(start.casefold()) and _PLAIN_WORD.fullmatch(name)
    ]


identifier_argument = click.argument("identifier", metavar="ID", shell_complete=complete_identifier)
optional_identifier = click.argument("identifier", metavar="[ID]", required=False, shell_complete=complete_identifier)
text_argument = click.argument("words", metavar="TEXT", nargs=-1, required=True)


def text_of(words: Sequence[str]) -> str:
    """The words as one text, or standard input where they are just a dash."""
    if list(words) != ["-"]:
        return " ".join(words).encode(errors="surrogateescape").decode(errors="replace")
    data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise Refused(f"Standard input holds more than {MAX_INPUT_BYTES:,} bytes. Give a shorter text.")
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").rstrip("\n")
