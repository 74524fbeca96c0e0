"""Changes as text: the list of those in review, and their diffs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from symphony.cli.output import figures
from symphony.cli.output.columns import GAP, INDENT, fitted, paragraph
from symphony.cli.output.terminal import BLANK, BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW, Line, Span
from symphony.text import one_line, visible

if TYPE_CHECKING:
    from symphony.status.shapes.changes import Diff, FileDiff, ReviewRow

SUMMARY_LINES = 4
NAMED_CHECKS = 5  # a test matrix has dozens
_STYLES = {"+": GREEN, "-": RED, "@": CYAN, " ": PLAIN, "\\": DIM}


def size(row: ReviewRow) -> str:
    if not row["head"]:
        return "a report" if row["branch"] else ""
    return _size(row["files"] or 0, row["insertions"] or 0, row["deletions"] or 0)


def _size(files: int, insertions: int, deletions: int) -> str:
    return f"{figures.counted(files, 'file')}, +{insertions:,} -{deletions:,}"


def proof(row: ReviewRow) -> str:
    parts = [f"verify {row['verify']}"] if row["verify"] else []
    for state in ("failed", "pending", "passed"):
        if names := [one_line(check["name"]) for check in row["checks"] or () if check["state"] == state]:
            are_named = state != "passed" and len(names) <= NAMED_CHECKS
            parts.append(f"{', '.join(names) if are_named else figures.counted(len(names), 'check')} {state}")
    return "; ".join(parts) or ("nothing has tested it" if row["head"] else "")


def entry(row: ReviewRow, width: int | None) -> list[Line]:
    name, indent = one_line(row["issue_identifier"]), [Span(INDENT)]
    cost, age = figures.cost(row), f"{figures.since(row['since'])} ago"
    summary = paragraph(indent, row["summary"].strip(), width) if row["summary"].strip() else []
    if len(summary) > SUMMARY_LINES:
        summary[SUMMARY_LINES - 1 :] = [[Span(f"{INDENT}… `symphonyctl show {name}` has more", DIM)]]
    return [
        fitted([Span(name + GAP, BOLD), Span(one_line(row["title"]))], width),
        *summary,
        *paragraph(indent, Span(" | ".join(filter(None, [size(row), proof(row), cost, age])), DIM), width),
        *paragraph(indent, Span(row["reason"], YELLOW if row["stage"] == "review" else DIM), width),
        *([[Span(INDENT + one_line(url), CYAN)]] if (url := row["pull_request_url"]) else []),
        BLANK,
    ]


def stat(diff: Diff) -> list[Line]:
    lines: list[Line] = []
    for file in diff["files"]:
        counts = [Span(f"+{file['insertions']}".rjust(7), GREEN), Span(f"-{file['deletions']}".rjust(7), RED)]
        renamed = f"from {_name(file['renamed_from'])}" if file["renamed_from"] else ""
        marks = [renamed or file["status"], "binary" * file["binary"], "generated" * file["generated"]]
        about = Span(GAP + ", ".join(filter(None, marks)), DIM)
        lines.append([*counts, Span(GAP + _name(file["path"])), about, *_guard(file)])
    return [*lines, [Span(f"{_size(len(diff['files']), diff['insertions'], diff['deletions'])} at {diff['head']}")]]


def guards(diff: Diff) -> list[Line]:
    """Git skips these lines, so the output still applies as a patch."""
    return [[Span(f"# {_name(file['path'])}", BOLD), *_guard(file)] for file in diff["files"] if file["guarded"]]


def patch(text: str) -> Iterator[Line]:
    """A control character is spelt out: dropped, it could take code out of sight with it."""
    for line in text.removesuffix("\n").split("\n") if text else ():
        yield [Span(visible(line), _STYLES.get(line[:1], BOLD))]


def _name(path: str) -> str:
    return visible(path).replace("\n", "\\n")


def _guard(file: FileDiff) -> list[Span]:
    return [Span(f"{GAP}needs a person: {file['guarded']}", YELLOW)] if file["guarded"] else []
