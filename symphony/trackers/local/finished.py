"""Tells an issue that git has taken back from one that a person has reopened.

When Symphony moves an issue out of the active states, it notes the versions of the file that git can bring back.
It also writes the time into the file, so that no edit of the state alone makes one of those versions again.
"""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from itertools import chain

from symphony.errors import StorageError
from symphony.issue import Issue, short_hash
from symphony.journal import durable
from symphony.times import exact_time
from symphony.trackers.local.file import digest_of
from symphony.workflow.project.working_tree import GitFailed, WorkingTree

MOVED_KEY = "symphony_moved"
MOST_VERSIONS = 100


class FinishedVersions:
    """One empty file for each version, in the git folder, where no git command takes it back."""

    def __init__(self, board: str) -> None:
        board = os.path.realpath(board)
        self._tree = tree = WorkingTree.holding(board)
        self._name = os.path.relpath(board, tree.root) if tree else ""
        self._notes = f"{tree.git_folder}/symphony-{short_hash(self._name)}.finished" if tree else ""

    def noted(self) -> set[str]:
        with contextlib.suppress(OSError):
            return set(os.listdir(self._notes))
        return set()

    def in_git(self, id: str) -> set[str]:
        """The digests of the issue's staged and committed versions. Empty if git does not track its file."""
        name = os.path.normpath(f"{self._name}/{id}.md")
        with contextlib.suppress(GitFailed):  # where git does not work, it takes nothing back
            if self._tree and (staged := self._tree.content("", name)):
                # One at a time, as each may have 4 MiB.
                committed = (self._tree.content(commit, name) for commit in self._tree.history(name, MOST_VERSIONS))
                return {digest_of(id, each.decode(errors="replace")) for each in chain([staged], committed) if each}
        return set()

    def carry_over(self, digest: str, id: str, text: str) -> None:
        """For a write that reopens nothing: an issue that git has taken back still waits with this text."""
        if digest in self.noted():
            self.note({digest_of(id, text)})

    def note(self, digests: set[str]) -> None:
        with contextlib.suppress(StorageError):  # the move itself has been made
            durable.make_folder(self._notes)
            for digest in digests - self.noted():
                durable.replace_file(f"{self._notes}/{digest}", b"")


def taken_back(issue: Issue) -> Issue:
    """It is an old version, and its time says so: a later one would pass for a person's sending its change back."""
    why = (
        "its file is again as it was before the issue was finished, as after `git restore` or `git reset`. "
        f"To run it again, edit the file or run `symphonyctl issue move {issue.identifier} {issue.state}`. "
        "Otherwise move it to the state that it had reached"
    )
    return replace(issue, refusal=why, updated_at=issue.created_at or exact_time(0))
