"""`~` and environment variables in the paths of a workflow. Faults are ValueErrors that finish a sentence."""

from __future__ import annotations

import os
import re

_VARIABLE = re.compile(r"\$(?:(?P<bare>[A-Za-z_]\w*)|\{(?P<braced>[A-Za-z_]\w*)(?::-(?P<fallback>[^${}]*))?\})", re.A)


def is_unset_variable(path: str) -> bool:
    """Whether the path is nothing but one variable that has no value."""
    match = _VARIABLE.fullmatch(path)
    return match is not None and not _value(match)


def with_variables(path: str) -> str:
    if re.search(r"\$[{(]|`", _VARIABLE.sub("", path)):
        raise ValueError("uses shell syntax. A path can use only ~, $VAR, ${VAR} and ${VAR:-fallback}")
    return _VARIABLE.sub(_required_value, path)


def with_home(path: str) -> str:
    expanded = os.path.expanduser(path)
    if expanded.startswith("~"):
        raise ValueError("starts with the home folder of an unknown user. Write ~/ for your own")
    return expanded


def absolute(path: str, folder: str) -> str:
    return in_folder(with_variables(path), folder)


def in_folder(path: str, folder: str) -> str:
    return os.path.normpath(os.path.join(folder, with_home(path)))


def on_host(path: str) -> str:
    """For an SSH host, which knows its own `~`."""
    return path if path[0] in "~/" else f"~/{path}"


def literal(path: str) -> str:
    """With its variables filled in. A pattern is refused, since it would match nothing without a word."""
    if not path:
        raise ValueError('has an empty entry. Write "~" in quotes')
    if "*" in path:
        raise ValueError("has a pattern. Name each file, or the folder that holds them")
    return with_variables(path)


def _value(match: re.Match[str]) -> str | None:
    return os.environ.get(match["bare"] or match["braced"]) or match["fallback"]


def _required_value(match: re.Match[str]) -> str:
    if value := _value(match):
        return value
    raise ValueError(f"uses ${match['bare'] or match['braced']}, which is unset or empty. Set it, or write the path")
