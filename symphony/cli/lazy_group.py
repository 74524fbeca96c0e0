"""A group of commands that imports only the one that is asked for."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

import click


class LazyGroup(click.Group):
    """`modules` has each command's module in `symphony.cli.commands`."""

    def __init__(self, modules: Mapping[str, str], **options: Any) -> None:
        super().__init__(**options)
        self._modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.load(cmd_name) if cmd_name in self._modules else None

    def load(self, name: str) -> click.Command:
        command: click.Command = getattr(importlib.import_module(f"symphony.cli.commands.{self._modules[name]}"), name)
        return command
