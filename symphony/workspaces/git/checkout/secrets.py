"""Looks for known secrets in all that a push would publish."""

from __future__ import annotations

import mmap
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import IO

from symphony.text import redacted
from symphony.workspaces.git import lfs
from symphony.workspaces.git.store import ObjectStore, object_id

_MOST_LEAKS = 20


@dataclass(frozen=True)
class Leak:
    """Where a secret is. It never holds the secret itself."""

    commit: str
    place: str  # a file's path, "its message" or "a file's name"


def find_secrets(store: ObjectStore, head: str, published: Collection[str], secrets: Collection[str]) -> list[Leak]:
    """Searches every commit that the remote lacks, so a secret that a later commit removed is found too."""
    needles = [os.fsencode(secret) for secret in secrets if secret]
    span = (object_id(head), "--not", *published)
    if not needles or not (listed := store.git("rev-list", "--objects", *span)):
        return []
    paths = dict(row.partition(" ")[::2] for row in listed.split("\n"))
    leaks: dict[Leak, None] = {}
    with store.scratch() as contents:
        store.git("cat-file", "--batch", source="\n".join([*paths, ""]).encode(), into=contents)
        for name, kind in _objects_with(store, contents, needles):
            if kind == "commit":
                leaks[Leak(name, "its message")] = None
            else:
                adding = store.git("log", "--format=%H", "-s", "-t", f"--find-object={name}", *span).split() or [head]
                place = redacted(paths[name], filter(None, secrets)) if kind == "blob" else "a file's name"
                leaks[Leak(adding[-1], place)] = None
            if len(leaks) == _MOST_LEAKS:
                break
    return list(leaks)


def _objects_with(store: ObjectStore, contents: IO[bytes], needles: list[bytes]) -> Iterator[tuple[str, str]]:
    with mmap.mmap(contents.fileno(), 0, access=mmap.ACCESS_READ) as view:
        while header := view.readline():
            name, kind, size = header.decode().split()
            start, end = view.tell(), view.tell() + int(size)
            pointer = lfs.POINTER.match(view[start : min(end, start + 1024)])
            if any(view.find(needle, start, end) >= 0 for needle in needles) or (
                pointer and file_holds(f"{store.path}/{lfs.file_of(pointer[1].decode())}", needles)
            ):
                yield name, kind
            view.seek(end + 1)


def file_holds(path: str, needles: list[bytes]) -> bool:
    if not os.path.exists(path) or not os.path.getsize(path):
        return False
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
        return any(view.find(needle, 0) >= 0 for needle in needles)
