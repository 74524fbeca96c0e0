"""Reads the keys of a WORKFLOW.md into the settings classes, as their fields declare."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Annotated, Any, get_args, get_origin

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from symphony.errors import WorkflowError
from symphony.issue import normalized
from symphony.workflow.front_matter import Document
from symphony.workflow.rules import MAP, Rule
from symphony.workflow.settings import Settings, TrackerSettings
from symphony.workflow.spelling import suggestion

MAX_SUGGESTIONS = 50  # each takes about a millisecond to find

SECTIONS = [section.name for section in fields(Settings)]
KEYS = [f"{part.name}.{key.name}" for part in fields(Settings) if is_dataclass(part.type) for key in fields(part.type)]
_LIST = Rule("a list: indented lines that start with '- '", lambda value: value)


@dataclass(frozen=True)
class Key:
    """A place in the front matter, which reads the value there and names its line in errors and notes."""

    path: str
    document: Document
    is_remote: bool = False  # whether workspaces are on SSH hosts
    names: tuple[str, ...] = ()
    default: Any = None
    notes: set[tuple[int, str]] = field(default_factory=set)  # of the whole file

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    def below(self, *names: str, default: Any = None) -> Key:
        return replace(self, names=(*self.names, *names), default=default)

    def read(self, declared: Any, written: Any) -> Any:
        """`declared` is a settings class, a tuple of them, or a type annotated with its rule. None: use the default."""
        if get_origin(declared) is tuple:
            with self.checking():
                items = enumerate(self.validated(list, _LIST, written))
                return tuple(self.below(str(index)).read(get_args(declared)[0], item) for index, item in items)
        if get_origin(declared) is not Annotated:
            return declared(**self.read_keys(declared, written))
        kind, rule = get_args(declared)
        with self.checking():
            value = self.validated(kind, rule, written)
            if isinstance(value, str) and not value.strip():
                return None
            for step in rule.steps:
                value = None if value is None else step(value, self)
        return value

    def read_keys(self, section: type, written: Any) -> dict[str, Any]:
        """The values of a settings class that are written here."""
        known = {each.name: each for each in fields(section)}
        with self.checking():
            entries = self.in_lower_case(self.validated(dict, MAP, written))
        values, others = {}, {}
        for name, entry in entries.items():
            if name not in known:
                others[name] = entry
            elif entry is not None:
                values[name] = self.below(name, default=known[name].default).read(known[name].type, entry)
            if name in known and values.get(name) in (None, ()) and (problem := getattr(section, "EMPTY_KEY", None)):
                raise self.below(name).error(problem)
        if section is TrackerSettings:  # the adapter's own keys may stand beside `provider`, or in it
            values["provider"] = _without_nulls(others) | _without_nulls(values.get("provider", {}))
        elif others and (problem := getattr(section, "UNKNOWN_KEY", None)):
            raise self.below(min(others)).error(f"{problem}. Use: {', '.join(known)}")
        else:
            for name in others:
                self.below(name).note_unknown([".".join((*self.names, sibling)) for sibling in known])
        return _without_nulls(values)

    @staticmethod
    def validated(kind: Any, rule: Rule, written: Any) -> Any:
        try:
            return _validator(kind, rule).validate_python(written)
        except ValidationError:
            # The value is left out, since it could be a secret under the wrong key.
            raise ValueError(f"must be {rule.expectation}") from None

    def in_lower_case(self, entries: dict[str, Any]) -> dict[str, Any]:
        lowered = {}
        for name, value in entries.items():
            if normalized(name) in lowered:
                raise self.error(f"sets {name[:80]!r} twice, in different letter case. Keep one of them", name)
            lowered[normalized(name)] = value
        return lowered

    def error(self, problem: str, *below: str | int) -> WorkflowError:
        return WorkflowError(
            f"{self.path}:{self.document.line(*self.names, *below)}: {'.'.join(self.names)} {problem}."
        )

    @contextmanager
    def checking(self, *below: str | int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.error(str(error), *below) from None

    def note(self, remark: str, *below: str) -> None:
        self.notes.add((self.document.line(*self.names, *below), f"{'.'.join(self.names)} {remark}."))

    def note_unknown(self, siblings: list[str]) -> None:
        name = ".".join(self.names)
        hint = suggestion(name, [*SECTIONS, *KEYS, *siblings]) if len(self.notes) < MAX_SUGGESTIONS else ""
        self.notes.add((self.document.line(*self.names), f"the unknown key {name[:80]!r} is ignored.{hint}"))


@functools.cache
def _validator(kind: Any, rule: Rule) -> TypeAdapter[Any]:
    """Built only for the keys that a file has, which keeps start-up short."""
    return TypeAdapter(Annotated[kind, Field(**rule.bounds), BeforeValidator(rule.prepare)])


def _without_nulls(entries: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in entries.items() if value is not None}
