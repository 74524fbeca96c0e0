"""The one interface to a workflow that has its own rules for what may run, and its own kind of run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from symphony.issue import Comment
    from symphony.trackers.base import Tracker, Update
    from symphony.worker.process.context import Context
    from symphony.workflow.settings import Settings


class Reconciler:
    """Stands between the tracker and the scheduler. This one changes nothing, and an extension brings its own."""

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker

    def followed(self) -> Collection[str]:
        """The ids that a full poll has to account for, besides the scheduler's."""
        return ()

    def reconcile(self, update: Update, *, is_poll: bool) -> Update:
        """The step after each read of issues. It may write to the tracker, so only the lock's holder takes it."""
        return update

    def comments(self, issue_id: str, since: str | None) -> list[Comment]:
        return self.tracker.comments(issue_id, since)

    def post(self, issue_id: str, text: str, marker: str) -> Comment:
        return self.tracker.post(issue_id, text, marker)


class Extension(ABC):
    """What the daemon and its workers call. It is pickled for the fork server, which so imports its code."""

    @abstractmethod
    def reconciler(self, tracker: Tracker, settings: Settings) -> Reconciler:
        """Makes no request, and refuses settings that cannot work."""

    @abstractmethod
    def run(self, context: Context) -> None:
        """Takes the place of the ordinary run."""

    @abstractmethod
    def before_chore(self, context: Context) -> None:
        """Raises if a sweep or a removal must wait."""


# Given by the command line, and asked once for each version of the workflow.
ChooseExtension = Callable[["Settings"], Extension | None]
