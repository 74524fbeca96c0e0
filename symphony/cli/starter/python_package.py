"""What a Python project declares about itself, in pyproject.toml, setup.cfg or setup.py."""

from __future__ import annotations

import configparser
import contextlib
import re
import sys
from collections.abc import Collection
from typing import Any

from symphony.cli.starter.checkout import UserCheckout

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class PythonPackage:
    """A file that cannot be parsed declares nothing."""

    def __init__(self, checkout: UserCheckout) -> None:
        project: dict[str, Any] = {}
        with contextlib.suppress(tomllib.TOMLDecodeError):
            project = tomllib.loads(checkout.text("pyproject.toml"))
        self.is_installable = "setup.py" in checkout.files or not project.keys().isdisjoint(("project", "build-system"))
        extras = [*_keys(project, "project", "optional-dependencies"), *_setuptools_extras(checkout)]
        self.test_extras = _for_tests(extras)
        self.test_groups = _for_tests(_keys(project, "dependency-groups"))


def _for_tests(names: Collection[str]) -> list[str]:
    """`dev` is the last resort, as it often holds linters and documentation tools too."""
    return [name for name in ("test", "tests", "testing") if name in names] or ["dev"] * ("dev" in names)


def _keys(table: object, *path: str) -> list[str]:
    for key in path:
        table = table.get(key) if isinstance(table, dict) else None
    return list(table) if isinstance(table, dict) else []


def _setuptools_extras(checkout: UserCheckout) -> list[str]:
    """setup.py is searched, since running it would run the project's code."""
    script = checkout.text("setup.py")
    extras: list[str] = re.findall(r"""["'](\w+)["']\s*:""", script.partition("extras_require")[2])
    with contextlib.suppress(configparser.Error):
        (parser := configparser.RawConfigParser()).read_string(checkout.text("setup.cfg"))
        extras += parser.options("options.extras_require")
    return extras
