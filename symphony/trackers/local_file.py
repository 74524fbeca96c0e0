"""The text of one issue on the local board: reading it, and changing it without disturbing what people wrote.

Each comment that Symphony writes is a heading followed by a block quote. Every line of it is quoted, so its text
cannot pass for anything else, and whatever stands outside such a block was typed by a person.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from symphony.errors import Refused, WorkflowError
from symphony.issue import Comment, Issue, normalized, short_hash
from symphony.text import one_line, printable
from symphony.trackers.payload import label_names, utc, utc_at
from symphony.workflow.front_matter import Document, split

KEYS = ("title", "state", "priority", "labels", "blocked_by", "created", "filed_by")
PRIORITIES = {"none": None, "urgent": 1, "high": 2, "medium": 3, "low": 4}

_TIME = r"[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
_MARK = re.compile(
    (
        rf"^#+_(?P<author>[^\n·]{{1,80}})_·_(?P<at>{_TIME})_<!--_symphony_(?P<role>\w+)_(?P<ref>\w+)_-->_*$"
        r"(?P<quote>(?:\n_*(?=\n>))?(?:\n>.*)*)"  # a Markdown formatter may put an empty line below the heading
        rf"|^<!--_symphony_typed_(?P<typed>{_TIME})_-->_*$"
    ).replace("_", r"[^\S\n]"),  # any space: with its heading unread, a question would pass for an answer
    re.MULTILINE,
)
_PLAIN = re.compile(r"[A-Za-z][\w .()/-]*(?<! )")


@dataclass(frozen=True, slots=True)
class Card:
    """One file. Its issue has no blockers yet, since those depend on other files."""

    issue: Issue
    blocked_by: tuple[str, ...]
    filed_by: str | None
    comments: tuple[Comment, ...]
    other_keys: tuple[str, ...]


def parse(text: str, path: str, modified_at: str) -> Card:
    document = split(text, path)
    fields = _Fields(document, path)
    fields.refuse_lost_numbers(text)
    identifier, first = Path(path).stem, _MARK.search(document.body)
    description = document.body[: first.start() if first else None].strip()
    if not (state := fields.text("state")):
        what = "the file is empty" if not text.strip() else "the front matter has no state"
        raise WorkflowError(f"{path}:1: {what}. Start the file with three lines: ---, state: Todo, and --- again.")
    comments = sorted(_comments(document.body, modified_at), key=lambda comment: comment.created_at)
    heading = re.match(r"#+ +(.+)", description)
    issue = Issue(
        id=identifier,
        identifier=identifier,
        title=fields.text("title") or (heading[1].strip() if heading else identifier),
        state=state,
        description=description or None,
        priority=fields.priority(),
        branch_name=re.sub(r"\W+", "-", identifier).strip("-").lower() or None,
        url=Path(path).as_uri(),
        labels=label_names(fields.names("labels")),
        created_at=fields.created(),
        updated_at=modified_at,
        native_ref={"path": path},
        activity=short_hash([comment.id for comment in comments]),
    )
    others = tuple(key for key in document.fields if _spelling(key) not in map(_spelling, KEYS))
    return Card(issue, tuple(fields.names("blocked_by")), fields.text("filed_by"), tuple(comments), others)


def _spelling(key: str) -> str:
    """`blocked-by`, `blockedBy` and their synonyms must not be ignored: the issue would start too early."""
    plain = re.sub(r"[-_ ]", "", key)
    return "blockedby" if plain in ("blockers", "dependson") else plain


def _written_key(document: Document, key: str) -> str:
    return next((name for name in document.fields if _spelling(name) == _spelling(key)), key)


class _Fields:
    def __init__(self, document: Document, path: str) -> None:
        self._document, self._path = document, path
        self._values = {_spelling(key): value for key, value in document.fields.items()}
        if len(self._values) < len(document.fields):
            for key in KEYS:
                if sum(_spelling(name) == _spelling(key) for name in document.fields) > 1:
                    raise self._error(key, "is set twice, in two spellings. Keep one.")

    def text(self, key: str) -> str | None:
        return self._scalar(key, self._values.get(_spelling(key))) or None

    def names(self, key: str) -> list[str]:
        value = self._values.get(_spelling(key))
        items = value if isinstance(value, list) else self._scalar(key, value).split(",")
        return list(dict.fromkeys(filter(None, (self._scalar(key, item) for item in items))))

    def priority(self) -> int | None:
        try:
            return priority_of(self.text("priority"))
        except Refused as error:
            raise self._error("priority", str(error).removeprefix("priority ")) from None

    def created(self) -> str | None:
        written = self.text("created")
        if written and not utc(written):
            raise self._error("created", "is not a time such as 2026-01-31 or 2026-01-31T12:00:00Z.")
        return utc(written)

    def refuse_lost_numbers(self, text: str) -> None:
        """YAML drops the end of `title: Fix #12` and of `blocked_by: #3` as a comment."""
        lines = re.split(r"\r\n?|\n", text, maxsplit=self._document.body_line)
        for key in ("title", "blocked_by"):
            written, value = _written_key(self._document, key), self._values.get(_spelling(key))
            places = range(len(value) if isinstance(value, list) else 0)
            numbers = {self._document.line(written), *(self._document.line(written, index) for index in places)}
            kept = {"#", *re.findall(r"#\d+", str(value))}
            for number in sorted(numbers):
                found = re.search(r"\s(#\d*)", lines[number - 1])
                if found and found[1] not in kept:
                    raise WorkflowError(
                        f"{self._path}:{number}: YAML takes {found[1][:20]} for a comment. Put the value in quotes, "
                        "or a space after the # if it is one."
                    )

    def _scalar(self, key: str, value: object) -> str:
        if isinstance(value, dict | list):
            raise self._error(key, "holds a list or map where text belongs. Put the text in quotes.")
        return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value).strip()

    def _error(self, key: str, complaint: str) -> WorkflowError:
        return WorkflowError(
            f"{self._path}:{self._document.line(_written_key(self._document, key))}: {key} {complaint}"
        )


def priority_of(value: object) -> int | None:
    word = "none" if value is None else normalized(str(value))
    if word in PRIORITIES:
        return PRIORITIES[word]
    if not re.fullmatch(r"0*[0-4](\.0+)?", word):
        raise Refused(f"priority is {word[:40]!r}. Use 1 to 4, or one of: {', '.join(PRIORITIES)}.")
    return int(float(word)) or None


def after(earlier: str | None, now: str) -> str:
    """Clocks are coarse and can go back, yet an answer must not seem older than its question."""
    if not earlier or now > earlier or not utc(earlier.replace("Z", "+00")):
        return now
    return utc_at(datetime.fromisoformat(earlier.replace("Z", "+00:00")).timestamp() + 0.0015)


def _typed(body: str, modified_at: str) -> Iterator[tuple[int, Comment, bool]]:
    """Each stretch that a person typed among the comments: where it ends, and whether its time is in the file."""
    marks = list(_MARK.finditer(body))
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        stretch = body[mark.end() : following.start() if following else None].rstrip()
        if stretch:
            above = utc(mark["at"] or mark["typed"]) or modified_at
            dated = utc(following["typed"]) if following else None
            at = dated or after(above, modified_at)
            comment = Comment(f"typed-{short_hash(above, stretch.strip())}", stretch.strip(), None, at, True)
            yield mark.end() + len(stretch), comment, bool(dated)


def _comments(body: str, modified_at: str) -> Iterator[Comment]:
    for mark in _MARK.finditer(body):
        if mark["ref"]:
            words = re.sub(r"(?m)^>[^\S\n]?", "", mark["quote"]).strip()
            yield Comment(mark["ref"], words, mark["author"], mark["at"], mark["role"] == "person")
    yield from (comment for _, comment, _ in _typed(body, modified_at))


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
    quote = "\n".join(f"> {line}" if line else ">" for line in comment.body.split("\n"))
    gap = "\n" * (2 - min(2, len(text) - len(text.rstrip("\n"))))
    return f"{text}{gap}{heading}\n{quote}\n\n"


def author_of(name: str) -> str:
    return one_line(name.replace("·", " "))[:80].strip() or "someone"


def cleaned(text: str) -> str:
    return printable(re.sub(r"\r\n?", "\n", text)).strip()


def new_text(fields: Mapping[str, Any], description: str) -> str:
    front = "".join(f"{key}: {_yaml(value)}\n" for key, value in fields.items() if value)
    body = re.sub(r"<!--(?=\ssymphony)", "<!-- ", cleaned(description))  # so that it holds no mark
    return f"---\n{front}---\n\n{body}\n" if body else f"---\n{front}---\n"


def _yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    plain = isinstance(value, str) and (_PLAIN.fullmatch(value) or re.fullmatch(_TIME, value))
    if plain and str(value).lower() not in ("null", "true", "false"):
        return str(value)
    return json.dumps(value, ensure_ascii=False)


def with_field(text: str, path: str, key: str, value: str | list[str]) -> str:
    """Sets one key of the front matter. A list must extend the one that is there."""
    before = split(text, path)
    key, lines = _written_key(before, key), text.split("\n")
    for edited in _edits(before, lines, key, value):
        try:
            after = split(edited, path)
        except WorkflowError:
            continue
        fields = _Fields(after, path)
        found = fields.names(key) if isinstance(value, list) else fields.text(key)
        if found == value and after.fields | {key: None} == before.fields | {key: None} and after.body == before.body:
            return edited
    raise Refused(f"{path}:{before.line(key)}: {key} cannot be changed safely as it is laid out. Put it on one line.")


def _edits(document: Document, lines: list[str], key: str, value: str | list[str]) -> Iterator[str]:
    """Ways to make the change, the gentlest first. The caller keeps the first that reads back right."""

    def spliced(start: int, end: int, *new: str) -> str:
        return "\n".join([*lines[:start], *new, *lines[end:]])

    closing = next(index for index in range(document.line("state"), len(lines)) if lines[index].rstrip() == "---")
    if key not in document.fields:
        indent = re.split(r"\S", lines[document.line("state") - 1])[0]
        yield spliced(closing, closing, f"{indent}{key}: {_yaml(value)}")
        return
    at, old = document.line(key) - 1, document.fields[key]
    if isinstance(old, list) and old:
        last = document.line(key, len(old) - 1) - 1
        if dash := re.match(r" *- +", lines[last]):
            yield spliced(last + 1, last + 1, *(dash[0] + _yaml(item) for item in value[len(old) :]))
    label, _, rest = lines[at].partition(":")
    gap = re.split(r"[^ \t]", rest)[0] or " "
    remark = re.search(r"""[ \t]+#[^"']*$|(?<=["'\]])[ \t]+#.*""", rest) or re.search(r"[ \t]+#.*", rest)
    line = f"{label}:{gap}{_yaml(value)}{remark[0] if remark else ''}"
    for end in range(at + 1, min(closing, at + 200) + 1):
        yield spliced(at, end, line, *(kept for kept in lines[at + 1 : end] if kept.lstrip().startswith("#")))
