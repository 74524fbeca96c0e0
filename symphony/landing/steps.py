"""What the daemon does for changes, each in a thread. Every step is safe to repeat, and its outcome is an entry."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from symphony.landing.facts import Trial
from symphony.model.change import Check, Method, PullRequest
from symphony.model.progress import Destination


@dataclass(frozen=True)
class Step:
    """One thing for the daemon to do for a change or a queue.

    `key` is the issue's, or for a step of the queue, the repository's name.
    """

    key: str
    subject: ClassVar[str] = "branch"  # a key has one step at a time for each subject

    @property
    def lane(self) -> tuple[str, str]:
        return self.key, self.subject


@dataclass(frozen=True)
class Link(Step):
    """Comments on the issue and replies on the pull request. Their markers keep a repeat from showing."""

    subject = "issue"
    submission: int
    comment: str
    marker: str
    pull_request: int | None = None
    reply: str = ""
    reply_marker: str | None = None  # set where the issue gets the reply


@dataclass(frozen=True)
class Move(Step):
    """Moves the issue, unless a person has ended it."""

    subject = "issue"
    to: Destination
    may_reopen: bool  # it was the agent that ended the issue


@dataclass(frozen=True)
class Publish(Step):
    """Pushes the head, and opens or updates the pull request. A repeat finds the one that a crash left."""

    submission: int
    branch: str
    head: str
    seen: str | None
    title: str
    body: str
    pull_request: int | None
    after: int
    was_overtaken: bool  # its agent has been told before that somebody pushed over this head


@dataclass(frozen=True)
class MergeBaseIn(Step):
    """Pushes a merge of the base to the branch. After a crash, the next look at the branch finds it."""

    branch: str
    head: str


@dataclass(frozen=True)
class Repeat(Step):
    """Runs a failed check again. It is recorded first, and a forge repeats no run twice."""

    check: Check


@dataclass(frozen=True)
class ReadLogs(Step):
    """Fetches the logs of failed checks, for their agent."""

    checks: tuple[Check, ...]


@dataclass(frozen=True)
class Merge(Step):
    """Has the forge merge or queue the head, if a fresh read shows the very evidence that this was decided on.

    `MergeAsked` is recorded before each try.
    """

    pull: PullRequest
    checks: tuple[Check, ...]
    base: str | None  # None where the forge's queue tests it with the base
    method: Method


@dataclass(frozen=True)
class Dequeue(Step):
    """Takes the pull request out of the forge's queue."""

    pull_request: int


@dataclass(frozen=True)
class Close(Step):
    """Ends the change of an issue that has ended, unless a fresh read shows that it was merged."""

    head: str | None
    pull_request: int | None


@dataclass(frozen=True)
class Tidy(Step):
    """Deletes a merged branch, and closes a pull request that the merge went around."""

    branch: str
    head: str | None
    pull_request: int | None
    may_close_at: float  # the base moves before the forge marks its own merge


@dataclass(frozen=True)
class Verify(Step):
    """Puts the heads on the base as one batch, and runs `command` on that. It changes nothing but its workspace."""

    front: str  # the key of the issue whose settings hold
    base: str
    messages: dict[str, str]  # by head, in order
    command: str | None
    method: Method


@dataclass(frozen=True)
class Land(Step):
    """Moves the base to a batch that has passed. After a crash, the next look at the base finds its changes there."""

    trial: Trial
    keys: tuple[str, ...]  # these two for each of its heads
    branches: tuple[str, ...]
