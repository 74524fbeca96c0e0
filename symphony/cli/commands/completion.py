"""`symphonyctl completion`."""

from __future__ import annotations

import click
from click.shell_completion import get_completion_class

from symphony.cli.output import terminal


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Prints the script that completes commands and identifiers in a shell.

    \b
    bash:  eval "$(symphonyctl completion bash)"
    zsh:   eval "$(symphonyctl completion zsh)"   (after compinit)
    fish:  symphonyctl completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    terminal.echo(completer(context.find_root().command, {}, "symphonyctl", "_SYMPHONYCTL_COMPLETE").source())
