"""Keeps Symphony from acting on what a switch of branches did to WORKFLOW.md or to the local board.

An agent's branch can hold any hooks, and an older board. So the daemon notes where HEAD was when it last accepted a
path, and whoever reads that path first compares HEAD with the note. The note is kept in the repository's git folder,
where no setting of the file in question can move it.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from symphony.errors import Refused, StorageError, SymphonyError
from symphony.issue import short_hash
from symphony.journal import durable
from symphony.journal.layout import read_json
from symphony.workflow.front_matter import read_text
from symphony.workflow.project.working_tree import (
    GitFailed,
    ReflogEntry,
    WorkingTree,
    changed_at,
    links_and_target,
    signature,
)

T = TypeVar("T")
CLOCK_TICK_S = 0.05  # two changes to a file within this time may leave the same signature
SWITCH_S = 2  # how long before its reflog entry a switch may have written a file

# The reflog's actions that stay on a branch. The steps of `pull --rebase` are named in brackets, and do not.
_WORK = re.compile(r"(?:commit|merge|reset|cherry-pick|revert|am)\b|pull(?!.*\): )")
_STASHING = "reset: moving to HEAD"
_ARRIVAL = re.compile(
    r"checkout: moving from \S+ to (\S+)"
    r"|(?:rebase|pull)(?:(?!: ).)* \((?:finish|abort)\): returning to refs/heads/(\S+)"
)


class Switched(SymphonyError):
    """A path is not to be acted on. `earlier` fetches a file's content from before the switch, if git has it."""

    code = "branch_switched"

    def __init__(self, message: str, earlier: Callable[[], bytes | None] = lambda: None) -> None:
        super().__init__(message)
        self.earlier = earlier


class _Position(NamedTuple):
    stamp: str
    branch: str | None
    commit: str | None
    entry: str | None  # the hash of the reflog's last entry


class _Tracked:
    """One name in one repository, and the position at which it was last accepted."""

    def __init__(self, repository: WorkingTree, path: str, is_board: bool) -> None:
        self.repository, self._path, self._is_board = repository, path, is_board
        self._name = os.path.relpath(path, repository.root) if path != repository.root else ""
        self._note = f"{repository.git_folder}/symphony-{short_hash(self._name)}.json"
        self._unwritten: _Position | None = None
        self._judged: tuple[object, _Position | Switched] | None = None

    def accepted(self) -> _Position | None:
        note = read_json(self._note)
        is_whole = isinstance(note, dict) and note.keys() == set(_Position._fields)
        return self._unwritten or (_Position(**note) if is_whole else None)

    def verify(self, written_at: float) -> _Position | None:
        """The present position, or None if no daemon has accepted one yet."""
        if not (accepted := self.accepted()):
            return None
        if lock := self.repository.await_head(written_at):
            raise Switched(f"git may be changing {self._path}. If no git command is running, delete {lock}.")
        stamp, judged = self.repository.stamp(), self._judged
        if stamp == accepted.stamp:
            return accepted
        if not judged or judged[0] != (stamp, accepted):
            try:
                self._judged = judged = (stamp, accepted), self._judge(accepted, stamp)
            except GitFailed as error:
                raise Switched(f"git cannot tell whether a switch of branches changed {self._path}: {error}") from None
        if isinstance(judged[1], Switched):
            raise judged[1].with_traceback(None)
        return judged[1]

    def follow(self, written_at: float) -> None:
        position = self.verify(written_at)
        if not position and not self.repository.rebase_origin():
            with contextlib.suppress(GitFailed):  # where git does not work, nobody switches
                position = self._position(self.repository.stamp())[0]
        if position and position != self.accepted():
            try:
                self._write(position)
            except StorageError:
                self._unwritten = position  # a full disk or a read-only repository must not stop the daemon

    def adopt(self) -> None:
        if self.repository.rebase_origin():
            raise Refused(f"A rebase is in progress in {self.repository.root}. Finish or abort it first.")
        try:
            self._write(self._position(self.repository.stamp())[0])
        except GitFailed as error:
            raise Refused(f"git fails in {self.repository.root}: {error}") from None

    def _write(self, position: _Position) -> None:
        durable.replace_file(self._note, json.dumps(position._asdict()).encode())
        self._unwritten = None

    def _position(self, stamp: str) -> tuple[_Position, list[ReflogEntry]]:
        repository = self.repository
        reflog, commit = repository.reflog(), repository.object_ids(["HEAD"])["HEAD"]
        return _Position(stamp, repository.branch(), commit, short_hash(*reflog[-1]) if reflog else None), reflog

    def _versions(self, *commits: str | None) -> dict[str | None, str | None]:
        """What each commit has under this name."""
        ids = self.repository.object_ids(f"{commit}:{self._name}" for commit in commits if commit)
        return {commit: ids.get(f"{commit}:{self._name}") for commit in commits}

    def _judge(self, accepted: _Position, stamp: str) -> _Position | Switched:
        now, reflog = self._position(stamp)
        entries = _since(accepted.entry, reflog)
        # With no reflog, the branch itself is all that tells of the commits that were made on it.
        trusted = accepted.commit if entries or not accepted.branch else f"refs/heads/{accepted.branch}"
        origin = self.repository.rebase_origin()
        versions = self._versions(trusted, now.commit, *(entry.commit for entry in entries))
        last, is_reset = trusted, False
        for entry in entries:
            arrival = _ARRIVAL.fullmatch(entry.action)
            if entry.action == f"checkout: moving from {accepted.branch} to {accepted.branch}":
                is_reset = versions[entry.commit] != versions[trusted]  # as `git checkout -B` does
            elif (arrival and accepted.branch in filter(None, arrival.groups())) or (
                _WORK.match(entry.action) and versions[last] == versions[trusted]
            ):
                trusted = entry.commit
            last = entry.commit
        if origin:
            rebased = self._versions(origin, "HEAD", "REBASE_HEAD")
            if {rebased["HEAD"], rebased["REBASE_HEAD"] or rebased["HEAD"]} != {rebased[origin]}:
                return self._switched("A rebase in progress has changed", "Finish or abort the rebase", trusted)
        is_home = now.branch and now.branch == accepted.branch and not is_reset
        if not is_home:
            here = f"the branch {now.branch}" if now.branch else f"the commit {now.commit!s:.10}"
            back = accepted.branch if accepted.branch and not is_reset else f"{trusted!s:.10}"
            fix = f"back to {back}, or read what is there now and run `symphonyctl adopt`"
            if versions[now.commit] != versions[trusted]:
                return self._switched(f"The switch to {here} changed", f"Switch {fix}", trusted)
            if self._has_dropped_edits(reflog, len(entries), versions, now.commit, "checkout:"):
                cause = f"The switch to {here} dropped uncommitted changes to"
                return self._switched(cause, f"Restore them and switch {fix}", trusted)
        if self._is_board and self._is_stashed(entries):
            fix = "Run `git stash pop`, or `symphonyctl adopt` to go on without them"
            return self._switched("`git stash` has taken changes out of", fix, trusted)
        if self._is_board and self._has_dropped_edits(reflog, len(entries), versions, now.commit, "reset:"):
            fix = "Give its issues their states again, so that none that has finished runs, and run `symphonyctl adopt`"
            return self._switched("`git reset` has dropped uncommitted changes to", fix, trusted)
        return accepted if origin else now

    def _is_stashed(self, entries: list[ReflogEntry]) -> bool:
        """git asks for a stash before it switches with a changed board, and the stash alone rewinds that."""
        # All worktrees share the stash. One that was made here has an entry in this HEAD's reflog too.
        times = [entry.at for entry in entries if entry.action == _STASHING]
        for stash in self.repository.reflog("refs/stash") if times else ():
            if any(abs(stash.at - at) <= SWITCH_S for at in times):
                edited, committed, untracked = commits = stash.commit, f"{stash.commit}^1", f"{stash.commit}^3"
                versions = self._versions(*commits)
                if versions[edited] != versions[committed] or versions[untracked]:
                    return True
        return False

    def _has_dropped_edits(
        self, reflog: list[ReflogEntry], new: int, versions: dict[str | None, str | None], head: str | None, action: str
    ) -> bool:
        """A hard reset, a forced switch or a stash before one rewrites files although both commits agree on them."""
        moves = [entry for entry in reflog if entry.action != _STASHING or entry.action.startswith(action)]
        recent = set(reflog[len(reflog) - new :])
        # A visit to another version in the same second explains the files' times just as well.
        visits = {entry.at for entry in recent if versions[entry.commit] != versions[head]}
        spans = [
            (max(before.at + 1, entry.at - SWITCH_S), entry.at + 1)
            for before, entry in itertools.pairwise(moves)
            if entry in recent and entry.action.startswith(action) and entry.at not in visits
            if versions.get(before.commit, "") == versions[entry.commit] == versions[head] is not None
        ]
        times = map(changed_at, self.repository.unedited_files(self._name) if spans else ())
        return any(start <= at < end for at in times for start, end in spans)

    def _switched(self, cause: str, fix: str, trusted: str | None) -> Switched:
        message = f"{cause} {self._path}, so Symphony does not act on it. {fix}."
        return Switched(message, lambda: self.repository.content(trusted, self._name) if trusted else None)


def _since(last: str | None, reflog: list[ReflogEntry]) -> list[ReflogEntry]:
    """The entries after the one with this hash. Empty if git has forgotten that one."""
    if last is None:
        return reflog
    places = (place for place in reversed(range(len(reflog))) if short_hash(*reflog[place]) == last)
    return reflog[next(places, len(reflog)) + 1 :]


class Checkout:
    """A file or a folder that git may manage. Its methods may run git, or wait a few seconds for one."""

    def __init__(self, path: str, *, is_board: bool = False) -> None:
        self.path, self._is_board = path, is_board
        self._tracked: dict[str, _Tracked] = {}
        self._verified: object = ()
        # Folders that change when `follow` may have news: git takes its locks in one, and `git init` makes that.
        self.watched = [os.path.dirname(path)]

    def read(self, look: Callable[[], T]) -> T:
        """What `look` reads from the path. Raises Switched if a switch has changed that."""
        if (before := signature(self.path)) == self._verified:
            try:
                found = look()
            except SymphonyError:
                if signature(self.path) == before:
                    raise
            else:
                if signature(self.path) == before:
                    return found
        while True:
            parts, before = self._parts(), signature(self.path)
            stamps = [part.repository.stamp() for part in parts]
            is_settled = not before or abs(time.time() - before[-1] / 1e9) > CLOCK_TICK_S
            try:
                found = look()
            finally:
                self.verify()  # a switch also explains a file that is missing or broken
            # HEAD may have been elsewhere for just the time of the look.
            if stamps == [part.repository.stamp() for part in parts]:
                self._verified = before if is_settled else ()
                return found

    def verify(self) -> None:
        """Raises Switched if a switch has changed the path."""
        self._each(_Tracked.verify)

    def follow(self) -> None:
        """The daemon's `verify`, which also accepts the present position."""
        self._each(_Tracked.follow)

    def adopt(self) -> bool:
        """Accepts the path as it is now. False if it is in no repository."""
        parts = self._parts()
        for part in parts:
            part.adopt()
        return bool(parts)

    def _each(self, step: Callable[[_Tracked, float], object]) -> None:
        # git replaces a file rather than write into it, so a folder's time also tells of the files in it.
        written_at = max(changed_at(path) or changed_at(os.path.dirname(path)) for path in links_and_target(self.path))
        try:
            for part in self._parts():
                step(part, written_at)
        except Switched:
            self._verified = ()
            raise

    def _parts(self) -> list[_Tracked]:
        parts = {}
        for path in links_and_target(self.path):
            if repository := WorkingTree.holding(path):
                part = self._tracked.get(path)
                if not part or part.repository != repository:
                    part = _Tracked(repository, path, self._is_board)
                parts[path] = part
        self._tracked = parts
        self.watched = sorted({part.repository.git_folder for part in parts.values()}) or [os.path.dirname(self.path)]
        return list(parts.values())


def accepted_text(path: str, limit: int) -> str:
    """The file's text or, while a switch has changed it, the text that was committed before the switch."""
    try:
        return Checkout(path).read(lambda: read_text(path, limit))
    except Switched as switch:
        with contextlib.suppress(GitFailed, UnicodeDecodeError):
            if (content := switch.earlier()) and len(content) <= limit:
                return content.decode("utf-8-sig")
        raise
