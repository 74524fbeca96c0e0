"""`symphonyctl task`: the people's side of the GitLab task workflow, whose code loads only with a subcommand."""

import click

from symphony.cli.lazy_group import LazyGroup

_MODULES = {
    **dict.fromkeys(("new", "propose", "authorize", "decide", "publish"), "task.steering"),
    **dict.fromkeys(("show", "verify"), "task.reading"),
    **dict.fromkeys(("keygen", "sign"), "task.signing"),
}


@click.group(cls=LazyGroup, modules=_MODULES)
def task() -> None:
    """Proposes, authorizes, steers and accepts GitLab tasks.

    Notes are posted with the token that the workflow names, so give that variable your own.
    """
