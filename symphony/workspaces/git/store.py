"""A bare repository of Symphony's own on this machine. It never drops an object, since workspaces borrow them."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

from symphony.issue import short_hash
from symphony.journal import durable
from symphony.journal.locks import hold_lock
from symphony.workspaces.git.commands import (
    LOCAL_S,
    TRANSFER_S,
    CommandResult,
    configured,
    environment,
    require_git,
    run,
)
from symphony.workspaces.git.errors import GitError
from symphony.workspaces.git.remote import Remote

CONFIG = """\
[core]
	fsync = committed
[gc]
	auto = 0
	pruneExpire = never
[maintenance]
	auto = false
[repack]
	writeBitmaps = false
"""
MOST_PACKS = 40
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_FETCH = ("fetch", "--quiet", "--prune", "--no-prune-tags", "--update-shallow", "--no-recurse-submodules")


def object_id(text: str) -> str:
    """Ids come from journals, forges and agents, and must never be read as an option or an expression."""
    if not _OBJECT_ID.fullmatch(text):
        raise GitError(f"{text[:80]!r} is not the full id of a commit.")
    return text


class ObjectStore:
    """A bare repository on this machine, and the git commands that run in it.

    Agents read `path`. `private` is a folder for locks and notes that they cannot, the same for all its users.
    """

    def __init__(self, path: str, private: str, remote: Remote) -> None:
        self.path, self.remote = path, remote
        self.private = os.path.join(private, os.path.basename(path))

    def attempt(
        self,
        *words: str,
        source: IO[bytes] | bytes | None = None,
        into: IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
        lock: int | None = None,
    ) -> CommandResult:
        """Runs git with none of the user's settings, so that results are the same for everyone."""
        plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        inherited = {name: value for name, value in environment().items() if not name.startswith("GIT_CONFIG")}
        settings = [("core.attributesFile", os.devnull), ("core.quotePath", "false")]
        full = configured({**inherited, **plain, **(env or {})}, settings)
        return run(["git", f"--git-dir={self.path}", *words], full, source=source, into=into, lock=lock)

    def git(
        self,
        *words: str,
        source: IO[bytes] | bytes | None = None,
        into: IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
        lock: int | None = None,
    ) -> str:
        done = self.attempt(*words, source=source, into=into, env=env, lock=lock)
        if done.status != 0:
            raise self.failure(words[0], done)
        return done.text

    def failure(self, command: str, done: CommandResult) -> GitError:
        return GitError(f"git {command} failed in {self.path}: {done.said}. Check the disk and its permissions.")

    def reach(self, *words: str, lock: int | None = None, grace_s: int = 0) -> CommandResult:
        """Runs a git command that talks to the remote."""
        command = ["git", "-C", self.path, f"--git-dir={self.path}", *words]
        return self.remote.cleaned(run(command, self.remote.environment(), TRANSFER_S, lock=lock, grace_s=grace_s))

    def download(self, lock: int, *refspecs: str) -> CommandResult:
        return self.reach(*_FETCH, "--no-write-fetch-head", "--", self.remote.url, *refspecs, lock=lock)

    @contextlib.contextmanager
    def turn(self, name: str) -> Iterator[int]:
        """Waits until no other thread or process has the turn of this name."""
        durable.make_folder(self.private)
        lock = hold_lock(f"{self.private}/{name}.lock", TRANSFER_S)
        if lock is None:
            raise GitError(f"Another process has been busy with {self.path} for an hour. Check the disk and network.")
        try:
            yield lock
        finally:
            os.close(lock)

    @contextlib.contextmanager
    def writing(self) -> Iterator[int]:
        """The turn to change refs. Every git that does runs under it, so a lock file found now is stale."""
        with self.turn("refs") as lock:
            for pattern in ("*.lock", "packed-refs.new", "refs/**/*.lock", "objects/info/**/*.lock"):
                for stale in glob.glob(f"{glob.escape(self.path)}/{pattern}", recursive=True):
                    os.unlink(stale)
            yield lock

    @property
    def exists(self) -> bool:
        return os.path.isfile(f"{self.path}/config")

    def make(self, lock: int) -> None:
        if self.exists:
            return
        require_git()
        is_sha256 = any(len(value) == 64 for value, _ in self.remote.list_refs("--heads")[:1])
        draft = f"{self.path}.draft"
        shutil.rmtree(draft, ignore_errors=True)
        durable.make_folder(draft)
        hashing = f"--object-format={'sha256' if is_sha256 else 'sha1'}"
        done = run(["git", "init", "--quiet", "--bare", "--template=", hashing, draft], environment(), lock=lock)
        if done.status != 0:
            raise self.failure("init", done)
        with open(f"{draft}/config", "rb") as file:
            durable.replace_file(f"{draft}/config", file.read() + CONFIG.encode())
        durable.sync(f"{draft}/HEAD")
        durable.move(draft, self.path)

    def refs(self, *prefixes: str) -> dict[str, str]:
        rows = self.git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).split("\n")
        return dict(row.split(" ") for row in rows if row)

    def set_refs(self, values: Mapping[str, str | None]) -> None:
        """None deletes a ref."""
        lines = (
            f"update {name} {object_id(value)}\n" if value else f"delete {name}\n" for name, value in values.items()
        )
        with self.writing() as lock:
            self.git("update-ref", "--stdin", source=os.fsencode("".join(lines)), lock=lock)

    def known(self, *ids: str) -> list[str]:
        """Those of the objects that are here."""
        asked = "".join(f"{object_id(each)}\n" for each in ids).encode()
        rows = self.git("cat-file", "--batch-check=%(objectname)", source=asked).splitlines() if ids else []
        return [row for row in rows if not row.endswith(" missing")]

    def contains(self, commit: str, ancestor: str) -> bool:
        """Whether `ancestor` is `commit` or in its history. A commit that is not here is in no history."""
        done = self.attempt("merge-base", "--is-ancestor", object_id(ancestor), object_id(commit))
        if done.status not in (0, 1) and self.known(ancestor):
            raise self.failure("merge-base", done)
        return done.status == 0

    def scratch(self) -> IO[bytes]:
        """A nameless file for something that may be too large for /tmp."""
        durable.make_folder(self.private)
        return tempfile.TemporaryFile(dir=self.private, buffering=0)

    @contextlib.contextmanager
    def quarantine(self, name: str) -> Iterator[ObjectStore]:
        """A store that borrows this one's objects, and that no agent can read. One caller at a time has a `name`."""
        folder = f"{self.private}/quarantine/{short_hash(name)}"
        shutil.rmtree(folder, ignore_errors=True)
        held = ObjectStore(f"{folder}/held.git", f"{folder}/private", self.remote)
        try:
            for part in ("refs", "objects/info"):
                os.makedirs(f"{held.path}/{part}")
            for part in {"HEAD", "config", "shallow"}.intersection(os.listdir(self.path)):
                shutil.copy(f"{self.path}/{part}", held.path)
            Path(held.path, "objects/info/alternates").write_bytes(os.fsencode(f"{self.path}/objects\n"))
            yield held
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def tidy(self) -> None:
        """Joins small packs and loose objects, reachable or not, once there are many. Cheap when there are few."""
        objects = f"{glob.escape(self.path)}/objects"
        if len(glob.glob(f"{objects}/pack/*.pack")) <= MOST_PACKS and len(glob.glob(f"{objects}/17/*")) <= 8:
            return
        with self.turn("tidy") as lock:
            self.git("repack", "-dqn", "--geometric=2", lock=lock)
            for leftover in glob.glob(f"{objects}/pack/tmp_*") + glob.glob(f"{objects}/pack/.tmp-*"):
                with contextlib.suppress(FileNotFoundError):
                    if os.path.getmtime(leftover) < os.path.getmtime(f"{objects}/pack") - TRANSFER_S - LOCAL_S:
                        os.unlink(leftover)
        with self.writing() as lock:
            self.git("pack-refs", "--all", lock=lock)
            self.git("commit-graph", "write", "--reachable", "--split", lock=lock)
