"""Splits source code into coloured pieces. It runs as a process of its own, which a slow pattern cannot outlast."""

from __future__ import annotations

import json
import sys

from pygments import lexers, token
from pygments.util import ClassNotFound

_KINDS = {
    token.Comment.Preproc: "keyword",
    token.Comment: "comment",
    token.Keyword.Type: "type",
    token.Keyword.Constant: "number",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "number",
    token.Name.Constant: "number",
    token.Name.Class: "type",
    token.Name.Builtin: "type",
    token.Name.Exception: "type",
    token.Name.Attribute: "type",
    token.Name.Function: "name",
    token.Name.Decorator: "name",
    token.Name.Tag: "name",
    token.Generic.Heading: "name",
    token.Generic.Subheading: "name",
}
Line = list[tuple[str, str]]


def plain_lines(text: str) -> list[Line]:
    return [[("", line)] for line in text.removesuffix("\n").split("\n")] if text else []


def coloured_lines(path: str, text: str) -> list[Line]:
    """Lines end only at line feeds, as in git, and their pieces add up to exactly their text."""
    plain = plain_lines(text)
    try:
        lexer = lexers.get_lexer_for_filename(path, text, stripnl=False)
    except ClassNotFound:
        return plain
    lines: list[Line] = [[]]
    # Pygments would take a lone carriage return for the end of a line.
    for sort, value in lexer.get_tokens(text.replace("\r\n", "\n").replace("\r", " ")):
        kind = next((kind for parent, kind in _KINDS.items() if sort[: len(parent)] == parent), "")
        first, *rest = value.split("\n")
        _extend(lines[-1], kind, first)
        lines += [[(kind, piece)] if piece else [] for piece in rest]
    return [_if_true_to(line, whole) for line, [(_, whole)] in zip(lines, plain, strict=False)] + plain[len(lines) :]


def _extend(line: Line, kind: str, piece: str) -> None:
    if line and line[-1][0] == kind:
        line[-1] = kind, line[-1][1] + piece
    elif piece:
        line.append((kind, piece))


def _if_true_to(line: Line, whole: str) -> Line:
    if whole.endswith("\r"):
        _extend(line, "", "\r")
    return line if "".join(piece for _, piece in line) == whole else [("", whole)]


def main() -> None:
    """Reads `{side: [path, text]}`, and writes `{side: lines}`."""
    json.dump({side: coloured_lines(*file) for side, file in json.load(sys.stdin).items()}, sys.stdout)
