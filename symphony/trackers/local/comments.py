"""The comments in an issue's file on the local board.

Each comment that Symphony writes is a heading followed by a block quote. Every line of it is quoted, so its text
cannot pass for anything else, and whatever stands outside such a block was typed by a person.

A file can have millions of lines, so nothing here makes an object, or a step of a pattern, for each line.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from symphony.http.payload import utc
from symphony.issue import Comment, short_hash
from symphony.text import one_line, printable
from symphony.times import exact_time, moment_of

TIME = r"[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
_MARK = re.compile(
    (
        rf"^#+_(?P<author>[^\n·]{{1,80}})_·_(?P<at>{TIME})_<!--_symphony_(?P<role>\w+)_(?P<ref>\w+)_-->_*$"
        r"(?:\n_*(?=\n>))?"  # a Markdown formatter may put an empty line below the heading
        rf"|^<!--_symphony_typed_(?P<typed>{TIME})_-->_*$"
    ).replace("_", r"[^\S\n]"),  # any space: with its heading unread, a question would pass for an answer
    re.MULTILINE,
)
_END_OF_QUOTE = re.compile(r"\n(?!>)|\Z")
_LIKE_A_HEADING = re.compile(r"^(?= {0,3}#[^\n·]{1,100}·\s*\d{4}-\d\d-\d\d)", re.MULTILINE)


class _Block(NamedTuple):
    mark: re.Match[str]
    end: int  # of the mark's quote


def _blocks(body: str) -> Iterator[_Block]:
    for mark in _MARK.finditer(body):
        quote_end = _END_OF_QUOTE.search(body, mark.end()) if mark["ref"] else None
        yield _Block(mark, quote_end.start() if quote_end else mark.end())


def description_of(body: str) -> str:
    first = _MARK.search(body)
    return body[: first.start() if first else None].strip()


def comments_of(body: str, modified_at: str) -> list[Comment]:
    """Oldest first."""
    typed = (comment for _, comment, _ in _typed(body, modified_at))
    return sorted([*_quoted(body), *typed], key=lambda comment: comment.created_at)


def _quoted(body: str) -> Iterator[Comment]:
    for mark, end in _blocks(body):
        if mark["ref"]:
            quote = body[mark.end() : end].replace("\n>\xa0", "\n> ").replace("\n>\t", "\n> ")
            words = quote.replace("\n> ", "\n>").replace("\n>", "\n").strip()
            yield Comment(mark["ref"], words, mark["author"], mark["at"], mark["role"] == "person")


def _typed(body: str, modified_at: str) -> Iterator[tuple[int, Comment, bool]]:
    """Each stretch that a person typed among the comments: where it ends, and whether its time is in the file."""
    for block, following in itertools.pairwise(itertools.chain(_blocks(body), [None])):
        assert block
        if stretch := body[block.end : following.mark.start() if following else None].rstrip():
            above = utc(block.mark["at"] or block.mark["typed"]) or modified_at
            dated = utc(following.mark["typed"]) if following else None
            at = dated or after(above, modified_at)
            comment = Comment(f"typed-{short_hash(above, stretch.strip())}", stretch.strip(), None, at, True)
            yield block.end + len(stretch), comment, bool(dated)


def after(earlier: str | None, now: str) -> str:
    """Clocks are coarse and can go back, yet an answer must not seem older than its question."""
    if not earlier or now > earlier or not utc(earlier.replace("Z", "+00")):
        return now
    return exact_time(moment_of(earlier) + 0.0015)


def with_times(text: str, modified_at: str) -> str:
    """Writes down when people typed their comments, which until now only the file's time has told."""
    pieces, start = [], 0
    for end, comment, dated in _typed(text, modified_at):
        if not dated:
            pieces += [text[start:end], f"\n\n<!-- symphony typed {comment.created_at} -->"]
            start = end
    return "".join(pieces) + text[start:]


def with_comment(text: str, comment: Comment, role: str) -> str:
    heading = f"### {comment.author} · {comment.created_at} <!-- symphony {role} {comment.id} -->"
    # Twice, since neighbouring empty lines share a line break.
    quote = comment.body.replace("\n", "\n> ").replace("\n> \n", "\n>\n").replace("\n> \n", "\n>\n")
    gap = "\n" * (2 - min(2, len(text) - len(text.rstrip("\n"))))
    return f"{text}{gap}{heading}\n> {quote}\n\n"


def author_of(name: str) -> str:
    return one_line(name.replace("·", " "))[:80].strip() or "someone"


def cleaned(text: str) -> str:
    """With one kind of line break: an editor may turn any other into this one, and leave a line unquoted."""
    for line_break in ("\r\n", "\r", "\u2028", "\u2029"):
        text = text.replace(line_break, "\n")
    return printable(text).strip()


def as_description(text: str) -> str:
    """Holds nothing that Symphony would take for a comment's heading, or that a reader would."""
    return _LIKE_A_HEADING.sub(r"\\", re.sub(r"<!--(?=\s+symphony)", r"<\\!--", cleaned(text)))
