"""The `symphonyctl` command. It imports only the module of the command that is asked for."""

from __future__ import annotations

import importlib
from typing import Any

import click

from symphony import __version__
from symphony.cli import exit_codes
from symphony.cli.output import terminal
from symphony.cli.project import workflow_option
from symphony.errors import SymphonyError

# Under each heading of the help, the commands with their modules.
_SECTIONS = {
    "Watch": {"status": "status", "show": "show", "logs": "logs", "usage": "usage", "dashboard": "controls"},
    "Review": dict.fromkeys(("review", "diff", "merge", "rework", "attach"), "review"),
    "Steer": dict.fromkeys(("say", "approve", "deny", "pause", "resume", "retry", "restore"), "controls"),
    "Issues": {"issue": "board", "task": "task"},
    "The daemon": {**dict.fromkeys(("refresh", "restart", "stop"), "controls"), "adopt": "adopt", "service": "service"},
    "Set up": {name: name for name in ("init", "check", "prompt", "completion")},
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _MODULES else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(10), _load(name).get_short_help_str(100)) for name in names])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (SymphonyError, OSError) as error:
            terminal.remark(f"symphonyctl: {error}")
            ctx.exit(exit_codes.of(error))
        except KeyboardInterrupt:
            ctx.exit(exit_codes.INTERRUPTED)


def _load(name: str) -> click.Command:
    command: click.Command = getattr(importlib.import_module(f"symphony.cli.commands.{_MODULES[name]}"), name)
    return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@workflow_option
@click.version_option(__version__, message="%(prog)s %(version)s")
def main() -> None:
    """Watches and steers a Symphony daemon."""
