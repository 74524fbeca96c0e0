"""The text of one issue on the local board: reading it, and changing it without disturbing what people wrote."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from symphony.errors import Refused, WorkflowError
from symphony.http.payload import label_names, utc
from symphony.issue import Comment, Issue, normalized
from symphony.trackers.local import comments as local_comments
from symphony.workflow.front_matter import Document, split

KEYS = ("title", "state", "priority", "labels", "blocked_by", "created", "filed_by")
PRIORITIES = {"none": None, "urgent": 1, "high": 2, "medium": 3, "low": 4}
# Within these, the memory that a file takes follows its size.
MAX_NAMES = 1000
MAX_VALUE_CHARS = 20_000
MAX_FRONT_LINES = 20_000

_FRONT = re.compile(r"\s*---[^\S\n]*$.*?^---[^\S\n]*$", re.MULTILINE | re.DOTALL)
_STATE_OR_LABELS = re.compile(r"^(?:state|labels)[^\S\n]*:.*", re.MULTILINE | re.IGNORECASE)
_NO_BREAK_SPACES = str.maketrans("\xa0\u2007\u202f", "   ")
_PLAIN = re.compile(r"[A-Za-z][\w .()/-]*(?<! )")


@dataclass(frozen=True, slots=True)
class Card:
    """One file. Its issue has no blockers yet, since those depend on other files."""

    issue: Issue
    blocked_by: tuple[str, ...]
    filed_by: str | None
    body: str
    other_keys: tuple[str, ...]
    digest: str

    def comments(self) -> list[Comment]:
        """Oldest first. They are not kept, since as objects they take many times the room of their text."""
        return local_comments.comments_of(self.body, self.issue.updated_at or "")


def plain_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def digest_of(id: str, text: str) -> str:
    """Names one version of one issue's file, whichever line ends git has given it."""
    digest = hashlib.sha256(f"{id}\n".encode())
    digest.update(plain_lines(text).removeprefix("\ufeff").encode())
    return digest.hexdigest()[:24]


def _front_and_rest(text: str, path: str) -> tuple[str, str]:
    found = _FRONT.match(text)
    end = found.end() if found else 0
    if text.count("\n", 0, end) > MAX_FRONT_LINES:
        raise WorkflowError(f"{path}:1: the front matter has over {MAX_FRONT_LINES:,} lines. Move text below it.")
    # YAML takes a no-break space for a letter, also after a colon or before a comment.
    return _STATE_OR_LABELS.sub(lambda line: line[0].translate(_NO_BREAK_SPACES), text[:end]), text[end:]


def parse(text: str, path: str, modified_at: str) -> Card:
    front, rest = _front_and_rest(plain_lines(text).removeprefix("\ufeff"), path)
    document = split(front + rest, path)
    fields = _Fields(document, path)
    fields.refuse_lost_numbers(front)
    identifier, description = Path(path).stem, local_comments.description_of(document.body)
    if not (state := " ".join((fields.text("state") or "").split())):
        what = "the file is empty" if not text.strip() else "the front matter has no state"
        raise WorkflowError(f"{path}:1: {what}. Start the file with three lines: ---, state: Todo, and --- again.")
    heading = re.match(r"#+[^\S\n]+(.{1,500})", description)
    issue = Issue(
        id=identifier,
        identifier=identifier,
        title=fields.text("title") or (heading[1].strip() if heading else identifier),
        state=state,
        description=description or None,
        priority=fields.priority(),
        branch_name=re.sub(r"\W+", "-", identifier).strip("-").lower() or None,
        url=f"file://{quote(bytes(Path(path)))}",  # as_uri() would import in a worker
        labels=label_names(fields.names("labels")),
        created_at=fields.created(),
        updated_at=modified_at,
        native_ref={"path": path},
        activity=hashlib.sha256(document.body.encode()).hexdigest()[:16],
    )
    others = tuple(key for key in document.fields if _spelling(key) not in map(_spelling, KEYS))
    blockers = tuple(fields.names("blocked_by"))
    return Card(issue, blockers, fields.text("filed_by"), document.body, others, digest_of(identifier, text))


def _spelling(key: str) -> str:
    """`blocked-by`, `blockedBy` and their synonyms must not be ignored: the issue would start too early."""
    plain = re.sub(r"[-_\s]", "", key)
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
        if len(items) > MAX_NAMES:
            raise self._error(key, f"has more than the limit of {MAX_NAMES:,} names. Remove some.")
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

    def refuse_lost_numbers(self, front: str) -> None:
        """YAML drops the end of `title: Fix #12` and of `blocked_by: #3` as a comment."""
        lines = front.split("\n")
        for key in ("title", "blocked_by"):
            written, value = _written_key(self._document, key), self._values.get(_spelling(key))
            if written not in self._document.fields:
                continue
            places = range(len(value) if isinstance(value, list) else 0)
            numbers = {self._document.line(written), *(self._document.line(written, index) for index in places)}
            kept = {"#", *(found[0] for found in re.finditer(r"#\d+", str(value)))}
            for number in sorted(numbers):
                found = re.search(r"\s(#\d*)", "".join(lines[number - 1 : number]))
                if found and found[1] not in kept:
                    raise WorkflowError(
                        f"{self._path}:{number}: YAML takes {found[1][:20]} for a comment. Put the value in quotes, "
                        "or a space after the # if it is one."
                    )

    def _scalar(self, key: str, value: object) -> str:
        if isinstance(value, dict | list):
            raise self._error(key, "holds a list or map where text belongs. Put the text in quotes.")
        if len(str(value)) > MAX_VALUE_CHARS:
            raise self._error(key, f"is longer than the limit of {MAX_VALUE_CHARS:,} characters. Shorten it.")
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


def new_text(fields: Mapping[str, Any], description: str) -> str:
    front = "".join(f"{key}: {_yaml(value)}\n" for key, value in fields.items() if value)
    body = local_comments.as_description(description)
    return f"---\n{front}---\n\n{body}\n" if body else f"---\n{front}---\n"


def _yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    plain = isinstance(value, str) and (_PLAIN.fullmatch(value) or re.fullmatch(local_comments.TIME, value))
    if plain and str(value).lower() not in ("null", "true", "false"):
        return str(value)
    return json.dumps(value, ensure_ascii=False)


def with_field(text: str, path: str, key: str, value: str | list[str]) -> str:
    """Sets one key of the front matter. A list must extend the one that is there."""
    front, rest = _front_and_rest(text, path)
    before = split(front, path)
    key, lines = _written_key(before, key), front.split("\n")
    for edited in _edits(before, lines, key, value):
        try:
            after = split(edited, path)
        except WorkflowError:
            continue
        fields = _Fields(after, path)
        found = fields.names(key) if isinstance(value, list) else fields.text(key)
        if found == value and after.fields | {key: None} == before.fields | {key: None} and after.body == before.body:
            return edited + rest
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
