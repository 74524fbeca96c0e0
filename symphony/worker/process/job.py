"""What the daemon hands to one worker. It travels through a socket, as the settings do, and is never stored."""

from __future__ import annotations

from typing import NamedTuple

from symphony.issue import Issue
from symphony.journal.layout import IssueFolder
from symphony.model.enums import JobKind
from symphony.model.routing import Routing
from symphony.scheduler.state import Attention


class PromptCheck(NamedTuple):
    """Asks a worker to try the prompt on sample issues."""


class Job(NamedTuple):
    """A run or a chore, and the issue's folder that it works on."""

    kind: JobKind
    files: IssueFolder
    issue: Issue | None = None
    attention: Attention | None = None
    workspace: str | None = None  # for the announcer, which reads no journal
    live_with_trash: tuple[str, ...] = ()  # for the janitor: the keys of issues that were reopened, say
    commit: str | None = None  # for a `verify` job: the batch, in the mirror
    queue: str = ""  # and the name of its queue
    routing: Routing | None = None  # for those two, which do not read the issue's journal
