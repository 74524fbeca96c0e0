"""The git working tree that holds a path: what its files tell without running git, and what only git can tell."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

GIT_WAIT_S = 20
MOST_REFLOG_ENTRIES = 5000
MOST_LINKS = 40
# git writes the working files, then the index, and moves HEAD last. This is the time it gets for that last step.
HEAD_LAG_S = 1.0
LOCK_WAIT_S = 3.0
STALE_LOCK_S = 600

Signature = tuple[int, ...] | None


class GitFailed(Exception):
    """git is missing, or refuses the repository."""


class ReflogEntry(NamedTuple):
    """One move of a ref."""

    commit: str
    at: int
    action: str


def signature(path: str) -> Signature:
    """Differs after any change to the file, or to the names in the folder."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def changed_at(path: str) -> float:
    """0 if there is no such file."""
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return 0


def links_and_target(path: str) -> Iterator[str]:
    """Each symlink on the way to the path, and then where it leads. A switch can change any of them."""
    folder, names, links = "/", path.split("/"), 0
    while names and links < MOST_LINKS:
        here = os.path.normpath(os.path.join(folder, names.pop(0)))
        try:
            target = os.readlink(here)
        except OSError:
            folder = here
        else:
            yield here
            folder, names, links = "/" if os.path.isabs(target) else folder, target.split("/") + names, links + 1
    yield folder


def _first_line(path: str) -> str:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.readline(4096)).strip()
    return ""


@dataclass(frozen=True)
class WorkingTree:
    """A user's git checkout."""

    root: str
    git_folder: str  # a linked worktree has its own, with its own HEAD

    @staticmethod
    def holding(path: str) -> WorkingTree | None:
        folder = os.path.dirname(path) if os.path.islink(path) else path
        while True:
            entry = os.path.join(folder, ".git")
            if os.path.isfile(entry):
                entry = os.path.normpath(os.path.join(folder, _first_line(entry).removeprefix("gitdir: ")))
            if os.path.isfile(f"{entry}/HEAD"):
                return WorkingTree(folder, entry)
            if folder == os.path.dirname(folder):
                return None
            folder = os.path.dirname(folder)

    def stamp(self) -> str:
        """Differs after HEAD has moved, a rebase has begun, stopped or ended, or the stash has changed."""
        stash = os.path.join(_first_line(f"{self.git_folder}/commondir"), "logs/refs/stash")
        names = "HEAD", "logs/HEAD", "reftable/tables.list", "rebase-merge", "rebase-apply", stash
        return str([signature(os.path.join(self.git_folder, name)) for name in names])

    def await_head(self, written_at: float) -> str | None:
        """Waits until HEAD accounts for a file that git may have written then. Returns a lock that outlasts that."""
        deadline = time.monotonic() + LOCK_WAIT_S
        while lock := self._lock(written_at):
            if time.monotonic() > deadline:
                return lock
            time.sleep(0.02)
        indexed_at = max(changed_at(f"{self.git_folder}/{name}") for name in ("index.lock", "index"))
        if written_at <= indexed_at >= changed_at(f"{self.git_folder}/logs/HEAD"):
            time.sleep(min(max(indexed_at + HEAD_LAG_S - time.time(), 0), HEAD_LAG_S))
        return None

    def _lock(self, written_at: float) -> str | None:
        for name in ("index.lock", "HEAD.lock"):
            with contextlib.suppress(OSError):
                status = os.stat(lock := f"{self.git_folder}/{name}")
                # The index's lock is empty while git writes files. `git commit` holds a full one for its editor.
                if (name == "HEAD.lock" or not status.st_size) and written_at < status.st_ctime + STALE_LOCK_S:
                    return lock
        return None

    def rebase_origin(self) -> str | None:
        """While a rebase is in progress, a commit that has the files as they were before it."""
        names = (f"rebase-{kind}/{name}" for name in ("autostash", "orig-head") for kind in ("merge", "apply"))
        return next(filter(None, (_first_line(f"{self.git_folder}/{name}") for name in names)), None)

    def branch(self) -> str | None:
        """None on a detached HEAD."""
        return os.fsdecode(self._git("branch", "--show-current")).strip() or None

    def reflog(self, ref: str = "HEAD") -> list[ReflogEntry]:
        """Where the ref has been, oldest first."""
        options = "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd %gs", "--ignore-missing"
        listing = self._git("log", *options, f"--max-count={MOST_REFLOG_ENTRIES}", ref, "--")
        found = re.findall(r"(?m)^(\w+) \S*@\{(\d+)\} (.*)", listing.decode(errors="replace"))
        return [ReflogEntry(commit, int(at), action) for commit, at, action in reversed(found)]

    def object_ids(self, names: Iterable[str]) -> dict[str, str | None]:
        """For names such as HEAD or HEAD:board. None for one that does not exist."""
        asked = list(dict.fromkeys(names))
        lines = self._git("cat-file", "--batch-check=%(objectname)", given=asked).decode(errors="replace").split("\n")
        return {name: None if " " in line else line for name, line in zip(asked, lines, strict=False)}

    def history(self, name: str, most: int) -> list[str]:
        """The latest commits that changed the file, since it was added."""
        options = "--remove-empty", "--ignore-missing", f"--max-count={most}"
        return self._git("rev-list", *options, "HEAD", "--", name).decode().split()

    def content(self, commit: str, name: str) -> bytes | None:
        """An empty `commit` stands for the index."""
        answer = self._git("cat-file", "--batch=%(objecttype)", "--follow-symlinks", given=[f"{commit}:{name}"])
        kind, _, content = answer.partition(b"\n")
        return content[:-1] if kind == b"blob" else None

    def unedited_files(self, name: str) -> list[str]:
        """The tracked files at or below `name` that are as HEAD has them."""
        tracked, edited = (
            set(os.fsdecode(self._git(*command, "--", name or ".")).split("\0"))
            for command in (("ls-files", "-z"), ("diff-index", "--name-only", "-z", "HEAD"))
        )
        return [os.path.join(self.root, file) for file in tracked - edited]

    def _git(self, *arguments: str, given: Iterable[str] = ()) -> bytes:
        # Under a git hook, these would point at another repository.
        redirections = "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"
        try:
            done = subprocess.run(
                ["git", "--literal-pathspecs", "-C", self.root, *arguments],
                input=os.fsencode("".join(f"{line}\n" for line in given)),
                env={name: value for name, value in os.environ.items() if name not in redirections},
                capture_output=True,
                timeout=GIT_WAIT_S,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitFailed(str(error)) from error
        if done.returncode:
            raise GitFailed(done.stderr.decode(errors="replace").strip()[:300])
        return done.stdout
