"""An issue's workspace from its making to the trash, and the chores that tend it."""

from __future__ import annotations

from msgspec.structs import replace

from symphony.model.entries.base import IssueEntry, OptionalEntry
from symphony.model.record import Record


class WorkspaceMade(IssueEntry, tag="workspace", frozen=True):
    """The workspace is being made there, or is `ready`."""

    path: str
    host: str
    ready: bool

    def apply(self, record: Record) -> None:
        if (record.workspace, record.host) != (self.path, self.host) or not self.ready:
            record.git_roots = record.thread = None
            record.is_on_repository = False
        record.workspace, record.host, record.workspace_ready = self.path, self.host, self.ready


class GitRoots(IssueEntry, tag="git_roots", frozen=True):
    """A worktree's git folders, read before an agent could have edited them."""

    paths: list[str]

    def apply(self, record: Record) -> None:
        record.git_roots = self.paths


class Trashing(IssueEntry, tag="trashing", frozen=True):
    """The workspace is about to move to the trash."""

    path: str
    to: str
    host: str
    git_roots: list[str] | None
    ready: bool

    def apply(self, record: Record) -> None:
        record.trash.append(self)
        record.trash_routing[self.at] = record.routing


class Relocated(OptionalEntry, tag="relocated", frozen=True):
    """Folders were moved by hand. It is the same work, so the thread stays."""

    workspace: str | None
    git_roots: list[str] | None
    trash: list[Trashing]
    repository: str | None = None  # its new path, if it is the project's own and has gone with that

    def apply(self, record: Record) -> None:
        record.workspace, record.git_roots, record.trash = self.workspace, self.git_roots, list(self.trash)
        if self.repository and (routing := record.routing):
            record.routing = replace(routing, target=replace(routing.target, url=self.repository))


class MovedHost(IssueEntry, tag="moved", frozen=True):
    """The issue starts afresh on another host."""

    host: str

    def apply(self, record: Record) -> None:
        record.host, record.move_to, record.unswept = self.host, None, False
        record.is_on_repository = record.is_worked_in = False
        record.workspace = record.git_roots = record.thread = record.chore_error = None


class Removed(IssueEntry, tag="removed", frozen=True):
    """The issue has no workspace any more."""

    def apply(self, record: Record) -> None:
        record.workspace = record.host = record.git_roots = record.thread = record.chore_error = None
        record.is_on_repository = record.is_worked_in = False


class Restored(IssueEntry, tag="restored", frozen=True):
    """The workspace is about to come back from the trash."""

    path: str
    host: str
    git_roots: list[str] | None
    trashed_at: float = 0

    def apply(self, record: Record) -> None:
        record.workspace, record.host, record.git_roots = self.path, self.host, self.git_roots
        record.workspace_ready = record.kept = record.is_worked_in = True
        record.routing = record.trash_routing.get(self.trashed_at, record.routing)
        record.may_leave_repository = False


class Purged(IssueEntry, tag="purged", frozen=True):
    """This folder is no longer in the trash."""

    path: str

    def apply(self, record: Record) -> None:
        record.trash = [item for item in record.trash if item.to != self.path]
        record.trash_routing = {item.at: record.trash_routing.get(item.at) for item in record.trash}


class ThreadsDeleted(IssueEntry, tag="threads_deleted", frozen=True):
    """The agent on this host no longer has the issue's threads."""

    host: str

    def apply(self, record: Record) -> None:
        record.threads = [(host, thread) for host, thread in record.threads if host != self.host]


class Swept(IssueEntry, tag="swept", frozen=True):
    """What the last run left behind is proved gone."""

    def apply(self, record: Record) -> None:
        record.unswept, record.chore_error = False, None


class ChoreFailed(IssueEntry, tag="chore_failed", frozen=True):
    """A sweep or a removal failed, and is tried again then."""

    error: str
    until: float

    def apply(self, record: Record) -> None:
        record.chore_failures = record.chore_failures + 1 if record.chore_error else 1
        record.chore_error = self
