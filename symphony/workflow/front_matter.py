"""The one reader of Markdown files with YAML front matter, and of plain YAML files.

Nothing that a person typed is reinterpreted: a plain value is a number only if that number prints as the same text.
`no`, `010`, `1e3`, `1.10` and `2026-01-31` all stay text.
"""

from __future__ import annotations

import os
import re
import stat
from dataclasses import dataclass
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.resolver import BaseResolver

from symphony.errors import WorkflowError

MAX_DEPTH = 32
MAX_VALUES = 50_000  # an alias counts for all that it repeats
MAX_ALIASED_CHARACTERS = 1_000_000

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_OPENING = re.compile(r"\s*---[^\S\n]*$", re.MULTILINE)
_CLOSING = re.compile(r"^---[^\S\n]*$", re.MULTILINE)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
# YAML takes a no-break space for a letter, so the dash or the key before one would be part of a text.
_NO_BREAK_GAP = re.compile(r"( *)(?:-|[\w-]+:)[\xa0\u2007\u202f]")
_NO_BREAK_ADVICE = "a no-break space follows the colon or the dash on this line. Use a plain one."
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_TEXT_TAG, _MERGE_TAG, _UNQUOTED_TAG = "tag:yaml.org,2002:str", "tag:yaml.org,2002:merge", "!unquoted"


@dataclass(frozen=True, slots=True)
class Document:
    """A file's YAML values, the line of each, and the text that follows them."""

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
    reader = _Reader(path)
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
    reader = _Reader(path)
    return Document(reader.read(_with_plain_lines(text)), "", 1, reader.lines)


def _with_plain_lines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _unquoted(_: SafeConstructor, node: yaml.ScalarNode) -> Any:
    text = node.value
    if len(text) <= 5 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        if str(number) == text:
            return number
    return text


class _Reader(Composer, SafeConstructor, BaseResolver):
    """PyYAML's loader, with each node checked as it is read, so that limits apply before memory is spent."""

    def __init__(self, path: str) -> None:
        for part in (Composer, SafeConstructor, BaseResolver):
            part.__init__(self)
        self.path, self.first_line = path, 1
        self.place: tuple[str, ...] = ()
        self.lines: dict[tuple[str, ...], int] = {}
        self.key_lines: dict[tuple[yaml.Node, str], int] = {}
        self.gaps: dict[int, int] = {}  # the indentation of each line that starts with _NO_BREAK_GAP
        self.values = self.aliased_characters = 0

    def error(self, offset: int, message: str, code: str | None = None) -> WorkflowError:
        return WorkflowError(f"{self.path}:{self.first_line + offset}: {message}", code)

    def read(self, text: str) -> dict[str, Any]:
        if match := _UNPRINTABLE.search(text):
            message = f"the character U+{ord(match[0]):04X} is not allowed. Remove it, and save the file as UTF-8."
            raise self.error(text.count("\n", 0, match.start()), message)
        lines = text.split("\n")
        self.gaps = {offset: len(gap[1]) for offset, gap in enumerate(map(_NO_BREAK_GAP.match, lines)) if gap}
        parser: Any = _Parser(text)  # for its events alone: the composer in C has no limit on depth
        self.check_event, self.peek_event, self.get_event = parser.check_event, parser.peek_event, parser.get_event
        try:
            return self.document()
        except yaml.MarkedYAMLError as error:
            raise self.syntax_error(error, lines) from None

    def syntax_error(self, error: yaml.MarkedYAMLError, lines: list[str]) -> WorkflowError:
        """Quotes no line, since that could hold a secret."""
        offset = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
        if "\t" in lines[offset].removesuffix(lines[offset].lstrip()):
            return self.error(offset, "this line is indented with a tab, which YAML forbids. Use spaces.")
        # The error can show only where the text that such a line began runs into the next key.
        for near in (offset, error.context_mark.line if error.context_mark else offset - 1):
            if near in self.gaps:
                return self.error(near, _NO_BREAK_ADVICE)
        context = ""
        if error.context and error.context_mark and error.context_mark.line != offset:
            context = f" ({error.context} from line {self.first_line + error.context_mark.line})"
        return self.error(
            offset,
            f"invalid YAML: {error.problem}{context}. Check the indentation, put a space after each key's colon, "
            "and quote a value that holds ': ' or starts with punctuation.",
        )

    def document(self) -> dict[str, Any]:
        fields = self.construct_document(self.get_node()) if self.check_node() else None
        if self.check_node():
            raise self.error(self.peek_event().start_mark.line, "a second YAML document starts here. Keep only one.")
        return {key.lower(): value for key, value in (fields or {}).items()}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        """`index` is an item's number, a value's key, or None for a key and for the root."""
        if parent is not None and index is None:
            return self.key(parent, self.get_event())
        event, outer = self.peek_event(), self.place
        if parent is not None:
            is_item = isinstance(index, int)
            self.place += (str(index) if is_item else index.value.lower(),)
            self.lines[self.place] = self.first_line + (event if is_item else index).start_mark.line
        if isinstance(event, yaml.AliasEvent):
            self.check_alias(event)
        else:
            self.check_written(event)
        node: Any = super().compose_node(parent, index)
        if isinstance(event, yaml.ScalarEvent) and not event.style and not event.tag:
            node.tag = _UNQUOTED_TAG
        if isinstance(index, yaml.Node) and index.tag == _MERGE_TAG:
            sources = node.value if isinstance(node, yaml.SequenceNode) else [node]
            if not all(isinstance(source, yaml.MappingNode) for source in sources):
                raise self.error(index.start_mark.line, "<< must be followed by a map, or by a list of maps.")
        if parent is None and not isinstance(node, yaml.MappingNode) and self.construct_object(node) is not None:
            message = "expected lines of the form 'key: value', with a space after the colon."
            raise self.error(event.start_mark.line, message, "workflow_front_matter_not_a_map")
        self.place = outer
        return node

    def key(self, parent: yaml.Node, event: Any) -> yaml.ScalarNode:
        start, offset = event.start_mark, event.start_mark.line
        if not isinstance(event, yaml.ScalarEvent):
            raise self.error(offset, "a key must be plain text. Quote a value that starts with { or [.")
        key = event.value if self.place else event.value.lower()
        if key[:1].isspace() and not event.style:
            raise self.error(offset, "this line is indented with no-break or other special spaces. Use plain ones.")
        if line := self.key_lines.get((parent, key)):
            raise self.error(offset, f"the key {key[:80]!r} is already set on line {line}. Keep one of them.")
        self.key_lines[parent, key] = self.first_line + offset
        return yaml.ScalarNode(_MERGE_TAG if key == "<<" and not event.style else _TEXT_TAG, key, start)

    def check_written(self, event: Any) -> None:
        self.count(event.start_mark.line, len(self.place))
        if event.tag not in (None, "!", _TEXT_TAG):
            message = "a value that starts with ! is a YAML tag, and those are not supported. Quote the value."
            raise self.error(event.start_mark.line, message)
        if self.gaps.get(event.start_mark.line) == event.start_mark.column:
            raise self.error(event.start_mark.line, _NO_BREAK_ADVICE)
        self.anchors.pop(event.anchor, None)  # YAML lets a name be used again, and PyYAML would not

    def check_alias(self, event: Any) -> None:
        node = self.anchors.get(event.anchor)
        if node is None or node.end_mark is None:
            message = "a value that starts with * is an alias, and no anchor of that name ends above. Quote the value."
            raise self.error(event.start_mark.line, message)
        self.count_repeated(node, event.start_mark.line, len(self.place))
        if self.aliased_characters > MAX_ALIASED_CHARACTERS:
            message = f"aliases repeat more than the limit of {MAX_ALIASED_CHARACTERS:,} characters. Use fewer."
            raise self.error(event.start_mark.line, message)

    def count_repeated(self, node: yaml.Node, offset: int, depth: int) -> None:
        self.count(offset, depth)
        if isinstance(node, yaml.ScalarNode):
            self.aliased_characters += len(node.value)
            return
        for child in node.value:
            if isinstance(node, yaml.MappingNode):
                key, child = child
                self.aliased_characters += len(key.value)
            self.count_repeated(child, offset, depth + 1)

    def count(self, offset: int, depth: int) -> None:
        self.values += 1
        if self.values > MAX_VALUES:
            message = f"there are more than the limit of {MAX_VALUES:,} values, counting what aliases repeat."
            raise self.error(offset, message)
        if depth > MAX_DEPTH:
            raise self.error(offset, f"values are nested deeper than the limit of {MAX_DEPTH} levels.")


_Reader.add_constructor(_UNQUOTED_TAG, _unquoted)  # type: ignore[type-var]
