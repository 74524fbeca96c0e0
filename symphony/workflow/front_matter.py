"""The one reader of Markdown files with YAML front matter, and of plain YAML files.

Values are built straight from the parser's events, so that limits apply before memory is spent and nothing that a
person typed is reinterpreted: a plain value is a number only if that number prints as the same text. `no`, `010`,
`1e3`, `1.10` and `2026-01-31` all stay text. Workers load this module, so it imports only yaml.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import yaml

from symphony.errors import WorkflowError

MAX_DEPTH = 32
MAX_VALUES = 50_000  # an alias counts for all that it repeats
MAX_ALIASED_CHARACTERS = 1_000_000

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_OPENING = re.compile(r"\s*---[^\S\n]*$", re.MULTILINE)
_CLOSING = re.compile(r"^---[^\S\n]*$", re.MULTILINE)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")


@dataclass(frozen=True, slots=True)
class Document:
    fields: dict[str, Any]  # top-level keys are in lower case; deeper ones are as written, and always text
    body: str  # trimmed, with "\n" line ends
    body_line: int
    lines: dict[tuple[str, ...], int]

    def line(self, *keys: str | int) -> int:
        """The line of a key or list item, as in `line("agent", "max_turns")`, or else of its nearest parent."""
        place = tuple(str(key).lower() for key in keys)
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)


def read_text(path: str, limit: int) -> str:
    """The text of a UTF-8 file of at most `limit` bytes."""
    try:
        # Without O_NONBLOCK, opening a FIFO would wait for a writer.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise WorkflowError(f"{path}: this is not a regular file.", "missing_workflow_file")
            if status.st_size > limit:
                raise WorkflowError(f"{path}: the file is larger than the limit of {limit:,} bytes. Shorten it.")
            data = file.read(status.st_size)
    except OSError as error:
        raise WorkflowError(f"{path}: cannot be read: {error.strerror}.", "missing_workflow_file") from None
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise WorkflowError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def split(text: str, path: str) -> Document:
    """Front matter and body. Without front matter, all of the text is the body."""
    text = _with_plain_lines(text)
    reader = _Reader(path, 1)
    fields: dict[str, Any] = {}
    rest = text
    if opening := _OPENING.match(text):
        reader.first_line += text.count("\n", 0, opening.end())
        closing = _CLOSING.search(text, opening.end())
        if not closing:
            raise reader.error(0, "the front matter that starts here never ends. Close it with a line of just ---")
        fields = reader.read(text[opening.end() : closing.start()])
        rest = text[closing.end() :]
    body = rest.lstrip()
    return Document(fields, body.rstrip(), text.count("\n", 0, len(text) - len(body)) + 1, reader.lines)


def parse_yaml(text: str, path: str) -> Document:
    """A YAML file that holds one map. The body is empty."""
    reader = _Reader(path, 1)
    return Document(reader.read(_with_plain_lines(text)), "", 1, reader.lines)


def _with_plain_lines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _scalar(text: str) -> Any:
    if len(text) <= 5 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        if str(number) == text:
            return number
    return text


@dataclass(frozen=True, slots=True)
class _Anchor:
    value: Any
    values: int
    characters: int
    depth: int


class _Reader:
    next_event: Callable[[], Any]

    def __init__(self, path: str, first_line: int) -> None:
        self.path = path
        self.first_line = first_line
        self.lines: dict[tuple[str, ...], int] = {}
        self.anchors: dict[str, _Anchor] = {}
        self.values = self.characters = self.aliased_characters = self.deepest = 0

    def error(self, offset: int, message: str, code: str | None = None) -> WorkflowError:
        return WorkflowError(f"{self.path}:{self.first_line + offset}: {message}", code)

    def read(self, text: str) -> dict[str, Any]:
        if match := _UNPRINTABLE.search(text):
            message = f"the character U+{ord(match[0]):04X} is not allowed. Remove it, and save the file as UTF-8."
            raise self.error(text.count("\n", 0, match.start()), message)
        self.next_event = _Parser(text).get_event
        try:
            return self.document()
        except yaml.MarkedYAMLError as error:
            raise self.syntax_error(error, text.split("\n")) from None

    def syntax_error(self, error: yaml.MarkedYAMLError, lines: list[str]) -> WorkflowError:
        """Quotes no line, since that could hold a secret."""
        offset = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
        if "\t" in lines[offset].removesuffix(lines[offset].lstrip()):
            return self.error(offset, "this line is indented with a tab, which YAML forbids. Use spaces.")
        context = ""
        if error.context and error.context_mark and error.context_mark.line != offset:
            context = f" ({error.context} from line {self.first_line + error.context_mark.line})"
        return self.error(
            offset,
            f"invalid YAML: {error.problem}{context}. Check the indentation, put a space after each key's colon, "
            "and quote a value that holds ': ' or starts with punctuation.",
        )

    def document(self) -> dict[str, Any]:
        self.next_event()  # the start of the stream
        if isinstance(self.next_event(), yaml.StreamEndEvent):
            return {}
        first = self.next_event()
        fields = self.value(first, ())
        if not isinstance(fields, dict | None):
            message = "expected lines of the form 'key: value', with a space after the colon."
            raise self.error(first.start_mark.line, message, "workflow_front_matter_not_a_map")
        self.next_event()  # the end of the document
        if not isinstance(last := self.next_event(), yaml.StreamEndEvent):
            raise self.error(last.start_mark.line, "a second YAML document starts here. Keep only one.")
        return fields or {}

    def value(self, event: Any, place: tuple[str, ...]) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, len(place))
        if event.anchor is None:
            return self.written(event, place)
        values, characters, deepest = self.values, self.characters, self.deepest
        self.deepest = 0
        value = self.written(event, place)
        size = self.values - values, self.characters - characters, self.deepest - len(place)
        self.anchors[event.anchor] = _Anchor(value, *size)
        self.deepest = max(self.deepest, deepest)
        return value

    def alias(self, event: Any, depth: int) -> Any:
        anchor = self.anchors.get(event.anchor)
        if anchor is None:
            message = "a value that starts with * is an alias, and no anchor of that name ends above. Quote the value."
            raise self.error(event.start_mark.line, message)
        self.count(event, anchor.values, depth + anchor.depth)
        self.characters += anchor.characters
        self.aliased_characters += anchor.characters
        if self.aliased_characters > MAX_ALIASED_CHARACTERS:
            message = f"aliases repeat more than the limit of {MAX_ALIASED_CHARACTERS:,} characters. Use fewer."
            raise self.error(event.start_mark.line, message)
        return anchor.value

    def count(self, event: Any, values: int, depth: int) -> None:
        self.values += values
        self.deepest = max(self.deepest, depth)
        if self.values > MAX_VALUES:
            message = f"there are more than the limit of {MAX_VALUES:,} values, counting what aliases repeat."
            raise self.error(event.start_mark.line, message)
        if depth > MAX_DEPTH:
            raise self.error(event.start_mark.line, f"values are nested deeper than the limit of {MAX_DEPTH} levels.")

    def written(self, event: Any, place: tuple[str, ...]) -> Any:
        self.count(event, 1, len(place))
        if event.tag is not None and event.tag not in _TEXT_TAGS:
            message = "a value that starts with ! is a YAML tag, and those are not supported. Quote the value."
            raise self.error(event.start_mark.line, message)
        if isinstance(event, yaml.ScalarEvent):
            self.characters += len(event.value)
            return event.value if event.style or event.tag else _scalar(event.value)
        return self.sequence(place) if isinstance(event, yaml.SequenceStartEvent) else self.mapping(place)

    def sequence(self, place: tuple[str, ...]) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := self.next_event(), yaml.SequenceEndEvent):
            here = (*place, str(len(items)))
            self.lines[here] = self.first_line + event.start_mark.line
            items.append(self.value(event, here))
        return items

    def mapping(self, place: tuple[str, ...]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        seen: dict[str, int] = {}
        while not isinstance(event := self.next_event(), yaml.MappingEndEvent):
            offset = event.start_mark.line
            if not isinstance(event, yaml.ScalarEvent):
                raise self.error(offset, "a key must be plain text. Quote a value that starts with { or [.")
            key = event.value if place else event.value.lower()
            if key[:1].isspace() and not event.style:
                raise self.error(offset, "this line is indented with no-break or other special spaces. Use plain ones.")
            if key in seen:
                raise self.error(offset, f"the key {key[:80]!r} is already set on line {seen[key]}. Keep one of them.")
            here = (*place, key.lower())
            seen[key] = self.lines[here] = self.first_line + offset
            self.characters += len(key)
            value = self.value(self.next_event(), here)
            if key != "<<" or event.style:
                fields[key] = value
                continue
            for source in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self.error(offset, "<< must be followed by a map, or by a list of maps.")
                merged.update(source if place else {name.lower(): item for name, item in source.items()})
        return merged | fields
