"""Fits text to a terminal's columns. A width of None stands for a pipe or a file, where nothing need be cut."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from symphony.cli.output.terminal import BOLD, DIM, Line, Span
from symphony.text import one_line, printable

Cell = Span | str
INDENT = GAP = "  "
_LABEL = 13
_NARROWEST = 10
_WIDEST_IN_A_PIPE = 50  # one long title would otherwise pad every row


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    import wcwidth  # its tables are slow to load, and most output needs none

    return wcwidth.width(text, control_codes="ignore")


def _head(text: str, width: int) -> str:
    """The longest start of the text that fits."""
    if text.isascii():
        return text[:width]
    import wcwidth

    head = ""
    for grapheme in wcwidth.iter_graphemes(text):
        if (width := width - width_of(grapheme)) < 0:
            break
        head += grapheme
    return head


def cut(text: str, width: int) -> str:
    return text if _head(text, width) == text else f"{_head(text, width - 1)}…"


def fitted(line: Line, width: int | None) -> Line:
    if width is None:
        return line
    spans = []
    for span in line:
        if width > 0:
            spans.append(Span(cut(printable(span.text), width), span.style))
        width -= width_of(span.text)
    return spans


def wrapped(text: str, width: int | None) -> Iterator[str]:
    """Breaks at spaces where it can. The text's own lines and indentation stay."""
    for line in printable(text).expandtabs(4).splitlines() or [""]:
        while width and (head := _head(line, width := max(width, 2)) or line[:1]) != line:
            end = line.rfind(" ", 1, len(head) + 1)
            yield line[:end] if end > 0 else head
            line = line[end + 1 if end > 0 else len(head) :]
        yield line


def paragraph(label: Line, body: Cell, width: int | None) -> list[Line]:
    """The body beside its label. Indented, a line of someone's text cannot pass for one of ours."""
    text, style = _span(body)
    indent = sum(width_of(span.text) for span in label)
    first, *rest = wrapped(text, width and max(width - indent, 2))
    return [[*label, Span(first, style)], *([Span(" " * indent if line else ""), Span(line, style)] for line in rest)]


def facts(pairs: Sequence[tuple[str, Cell | None]], width: int | None) -> list[Line]:
    """Labels with their values, without those that have none."""
    labelled = (paragraph([Span(label.ljust(_LABEL), BOLD)], value, width) for label, value in pairs if value)
    return [line for lines in labelled for line in lines]


def table(
    header: Sequence[str],
    rows: Sequence[Sequence[Cell | None]],
    width: int | None,
    *,
    prose: Collection[str] = (),
    numbers: Collection[str] = (),
) -> list[Line]:
    """One line a row. The `prose` columns give way on a narrow terminal, and an empty column is left out."""
    cells = [[Span(one_line(span.text), span.style) for span in map(_span, row)] for row in rows]
    columns = {
        name: [Span(name, DIM), *column]
        for name, column in zip(header, zip(*cells, strict=True), strict=False)
        if any(span.text for span in column)
    }
    widths = {name: max(width_of(span.text) for span in column) for name, column in columns.items()}
    _narrow(widths, [name for name in widths if name in prose], width)
    lines = []
    for row in zip(*columns.values(), strict=True):
        line = []
        for (name, room), span in zip(widths.items(), row, strict=True):
            text = cut(span.text, room)
            padding = " " * (room - width_of(text))
            before, after = (padding, "") if name in numbers else ("", padding)
            line += [Span(GAP + before), Span(text, span.style), Span(after)]
        while line and not line[-1].text.strip():
            line.pop()
        lines.append(fitted(line, width))
    return lines


def _narrow(widths: dict[str, int], prose: list[str], width: int | None) -> None:
    if width is None:
        widths.update({name: min(widths[name], _WIDEST_IN_A_PIPE) for name in prose if name != list(widths)[-1]})
        return
    room = width - sum(len(GAP) + (0 if name in prose else size) for name, size in widths.items())
    for done, name in enumerate(sorted(prose, key=widths.__getitem__)):
        widths[name] = min(widths[name], max(room // (len(prose) - done), _NARROWEST))
        room -= widths[name]


def _span(cell: Cell | None) -> Span:
    return cell if isinstance(cell, Span) else Span(cell or "")
