"""The `symphonyctl` command."""

from __future__ import annotations

from typing import Any

import click

from symphony import __version__
from symphony.cli import exit_codes
from symphony.cli.lazy_group import LazyGroup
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


class _Commands(LazyGroup):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(10), self.load(name).get_short_help_str(100)) for name in names])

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


@click.group(cls=_Commands, modules=_MODULES, context_settings={"help_option_names": ["-h", "--help"]})
@workflow_option
@click.version_option(__version__, message="%(prog)s %(version)s")
def main() -> None:
    """Watches and steers a Symphony daemon."""
