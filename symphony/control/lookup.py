"""Finds the issue that a person names, asking the tracker where the state folder does not know it."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import TYPE_CHECKING, Protocol

from symphony.errors import Refused, SymphonyError, UnknownIssue
from symphony.journal import durable
from symphony.journal.layout import IssueFolder, StateFolder, issue_key
from symphony.journal.reader import read_record
from symphony.model.entries.runs import Described
from symphony.status.keys import key_prefix
from symphony.status.names import Ambiguous, find_named, spelling_meant

if TYPE_CHECKING:
    from symphony.issue import Issue
    from symphony.trackers.base import Tracker


class Sources(Protocol):
    """Where issues are looked for. The tracker is slow to open, so it is touched only when it must be asked."""

    @property
    def state(self) -> StateFolder: ...

    @property
    def tracker(self) -> Tracker: ...


def find_on_tracker(sources: Sources, identifier: str) -> Issue:
    found = {issue.identifier: issue for issue in reversed(sources.tracker.find([identifier]))}
    if not found:
        raise UnknownIssue(f"The tracker has no issue {identifier} that this workflow can see. Check the identifier.")
    return found[spelling_meant(identifier, found)]


def _find_unseen(sources: Sources, identifier: str) -> tuple[Issue, str]:
    """An issue and its key. The daemon keeps nothing of one that has never been active."""
    try:
        issue = find_on_tracker(sources, identifier)
    except (UnknownIssue, Ambiguous):
        raise
    except SymphonyError as error:
        raise SymphonyError(f"{identifier} has never run, and the tracker cannot be asked: {error}") from error
    return issue, issue_key(key_prefix(sources.state, sources.tracker), issue.id)


def look_up(sources: Sources, identifier: str) -> tuple[Issue, str] | None:
    """The issue and its key, if only the tracker knows it. After None, the state folder finds it by `identifier`.

    Unless the state has this very spelling, the tracker is asked: it may have a closer one, or a new name.
    """
    folder, known = sources.state, None
    with contextlib.suppress(UnknownIssue):
        known = find_named(folder, identifier)
    if known and known.identifier == identifier:
        return None
    try:
        issue, key = _find_unseen(sources, identifier)
    except SymphonyError as error:
        if not known or isinstance(error, Ambiguous):
            raise
        return None
    if known and known.key == key:
        return None
    if not (files := folder.find(key)):
        return issue, key
    # It was renamed while no daemon watched it. The state stays as recorded, since a change of that is news.
    _describe(folder, files, dataclasses.replace(issue, state=read_record(files).state))
    return None


def require_known(sources: Sources, identifier: str) -> None:
    """For a command that means nothing to an issue that the daemon has never seen, and must not hit its namesake."""
    try:
        unseen = look_up(sources, identifier)
    except Ambiguous:
        raise
    except SymphonyError:
        return  # the command itself says that the state has no such issue
    if unseen:
        raise UnknownIssue(f"Symphony has yet to work on {unseen[0].identifier}. `symphonyctl show` says why.")


def introduce(sources: Sources, identifier: str) -> None:
    """Gives an issue that the daemon has yet to see a journal, so that a message or a pause precedes its first turn."""
    folder = sources.state
    if not (unseen := look_up(sources, identifier)):
        return
    issue, key = unseen
    if sources.tracker.rules.is_terminal(issue.state):
        raise Refused(f"{issue.identifier} has ended. To work on it again, reopen it on the tracker.")
    files = folder.find(key) or folder.issue(key)
    durable.make_folder(folder.path)
    durable.make_folder(files.path)
    _describe(folder, files, issue)


def _describe(folder: StateFolder, files: IssueFolder, issue: Issue) -> None:
    from symphony.journal.issue_journal import IssueJournal  # a lookup that only reads needs no locks

    IssueJournal(files).append([Described.of(issue)])
    folder.link_name(issue.identifier, files.key)
