"""Git LFS. The mirror keeps the large files, and workspaces copy them from there."""

from __future__ import annotations

import glob
import hashlib
import os
import re
import shutil
import tempfile
from typing import IO

from symphony.journal import durable
from symphony.workspaces.git.commands import CommandResult
from symphony.workspaces.git.errors import GitUnusable
from symphony.workspaces.git.store import ObjectStore

POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n"
)


def is_used(store: ObjectStore, commit: str) -> bool:
    search = ("grep", "--quiet", "-E", "^[^#]*filter=lfs", commit, "--", ".gitattributes", "*/.gitattributes")
    return store.attempt(*search).status == 0


def file_of(oid: str) -> str:
    """Relative to a git folder."""
    return f"lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"


def held(store: ObjectStore) -> set[str]:
    return {os.path.basename(path) for path in glob.glob(f"{glob.escape(store.path)}/lfs/objects/*/*/*")}


def added(store: ObjectStore, head: str, *known: str) -> set[str]:
    """The files that commits in `head`, and in none of `known`, point to."""
    if not is_used(store, head):
        return set()
    small = ("--objects", "--no-object-names", "--filter=blob:limit=1k", head, "--not", *known)
    ids = store.git("rev-list", *small)
    contents = store.git("cat-file", "--batch", source=f"{ids}\n".encode()) if ids else ""
    return {oid.decode() for oid in POINTER.findall(os.fsencode(f"{contents}\n"))}


def download(store: ObjectStore, commit: str) -> None:
    with store.turn("lfs") as lock:
        done = _reach(store, "fetch", "origin", commit, lock=lock)
    if done.status != 0:
        raise store.remote.failure(done, "fetch the LFS files of")


def upload(store: ObjectStore, head: str, base: str) -> None:
    # What is not here came with somebody else's push, so the remote has it.
    oids = sorted(oid for oid in added(store, head, base) if os.path.exists(f"{store.path}/{file_of(oid)}"))
    for first in range(0, len(oids), 500):
        if (done := _reach(store, "push", "--object-id", "origin", *oids[first : first + 500])).status != 0:
            raise store.remote.failure(done, "push LFS files to")


def take(store: ObjectStore, content: IO[bytes]) -> None:
    """Stores a file under its true hash, whatever an agent called it."""
    durable.make_folder(folder := f"{store.path}/lfs/tmp")
    with durable.writing(folder), tempfile.NamedTemporaryFile(dir=folder) as draft:
        digest = hashlib.sha256()
        while chunk := content.read(1 << 20):
            digest.update(chunk)
            draft.write(chunk)
        draft.flush()
        if not os.path.exists(target := f"{store.path}/{file_of(digest.hexdigest())}"):
            durable.sync(draft.name)
            durable.make_folder(os.path.dirname(target))
            os.link(draft.name, f"{draft.name}.whole")
            durable.move(f"{draft.name}.whole", target)


def _reach(store: ObjectStore, *words: str, lock: int | None = None) -> CommandResult:
    if not shutil.which("git-lfs"):
        raise GitUnusable(f"{store.remote.url} uses Git LFS, and this machine has no git-lfs. Install it.")
    # The storage is relative, since a remote on this machine gets the same settings.
    settings = (f"remote.origin.url={store.remote.url}", "lfs.storage=lfs", "lfs.transfer.maxretries=2")
    return store.reach(*(word for setting in settings for word in ("-c", setting)), "lfs", *words, lock=lock)
