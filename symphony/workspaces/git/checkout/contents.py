"""Fetches what a checkout needs besides its commit: submodules and LFS files. The sandbox has no network for that."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

from symphony.journal import durable
from symphony.workspaces.git import lfs
from symphony.workspaces.git.errors import GitError, RemoteUnreachable
from symphony.workspaces.git.mirror import Mirror, mirror_name
from symphony.workspaces.git.store import ObjectStore

_DEEPEST = 8


@dataclass(frozen=True)
class Part:
    """The repository itself, or one of its submodules."""

    store: ObjectStore
    uses_lfs: bool
    parent: str = ""  # the folder of the repository that holds it, relative to the workspace
    path: str = ""  # relative to that
    name: str = ""


def fetch_contents(mirror: Mirror, base: str, commit: str) -> list[Part]:
    """The repository, then its submodules, each after its parent. Their URLs are the base's, never a change's."""
    if os.path.exists(plain := f"{mirror.private}/plain/{commit}"):
        return [Part(mirror, False)]
    parts = [Part(mirror, _fetch_lfs(mirror, commit)), *_submodules(mirror, mirror, base, commit, ".", 0)]
    if commit == base and parts == [Part(mirror, False)]:
        _remember(plain)
    return parts


def unpublished_submodules(mirror: Mirror, base: str, head: str) -> list[str]:
    """The paths at which the head points to a commit that the submodule's remote does not have."""
    return [path for path, _, store, pinned in _links(mirror, mirror, base, head) if not _fetch_commit(store, pinned)]


def nested_repositories(mirror: Mirror, fork: str, head: str) -> list[str]:
    """What `git add` made a link to a commit of, though it is no submodule."""
    fields = mirror.git("diff-tree", "-r", "-z", "--no-renames", fork, head).split("\0")
    links = [path for modes, path in zip(fields[::2], fields[1::2], strict=False) if modes.split()[1] == "160000"]
    declared = _declarations(mirror, head).values() if links else ()
    return [path for path in links if path not in declared]


def _declarations(store: ObjectStore, commit: str) -> dict[str, str]:
    listed = store.attempt("config", "-z", "--no-includes", f"--blob={commit}:.gitmodules", "--list").text
    return dict(row.partition("\n")[::2] for row in listed.split("\0"))


def _submodules(
    mirror: Mirror, holder: ObjectStore, trusted: str, commit: str, parent: str, depth: int
) -> Iterator[Part]:
    for path, name, store, pinned in _links(mirror, holder, trusted, commit):
        if depth == _DEEPEST or not _fetch_commit(store, pinned):
            problem = "is nested too deeply" if depth == _DEEPEST else f"needs {pinned[:12]}, which its remote lacks"
            raise GitError(f"The submodule {path} ({store.remote.url}) {problem}. Correct it in the repository.")
        yield Part(store, _fetch_lfs(store, pinned), parent, path, name)
        yield from _submodules(mirror, store, pinned, pinned, f"{parent}/{path}", depth + 1)


def _links(
    mirror: Mirror, holder: ObjectStore, trusted: str, commit: str
) -> Iterator[tuple[str, str, ObjectStore, str]]:
    values = _declarations(holder, trusted)
    for key, path in values.items():
        section, _, field = key.rpartition(".")
        url = values.get(f"{section}.url")
        if (
            field != "path"
            or not section.startswith("submodule.")
            or not url
            or values.get(f"{section}.update") == "none"
        ):
            continue
        found = holder.attempt("--literal-pathspecs", "ls-tree", "-z", commit, "--", path).text.rstrip("\0")
        if found.startswith("160000 ") and found.partition("\t")[2] == path:
            remote = holder.remote.submodule(url)
            store = ObjectStore(f"{mirror.path}/modules/{mirror_name(remote.url)}", mirror.private, remote)
            yield path, section.removeprefix("submodule."), store, found.split()[2]


def _fetch_commit(store: ObjectStore, commit: str) -> bool:
    """A ref proves that the whole of its history has arrived."""
    pin = f"refs/symphony/pinned/{commit}"
    with store.writing() as lock:
        store.make(lock)
        if store.refs(pin):
            return True
        if (done := store.download(lock, "+refs/heads/*:refs/heads/*")).status != 0:
            raise store.remote.failure(done, "fetch the submodule")
        if store.known(commit):
            store.git("update-ref", pin, commit, lock=lock)
        elif (done := store.download(lock, f"{commit}:{pin}")).status is None:
            raise RemoteUnreachable(f"Fetching from {store.remote.url} did not finish in time. Check the network.")
        return done.status == 0


def _fetch_lfs(store: ObjectStore, commit: str) -> bool:
    if not lfs.is_used(store, commit):
        return False
    if not os.path.exists(done := f"{store.path}/lfs/fetched/{commit}"):
        lfs.download(store, commit)
        _remember(done)
    return True


def _remember(mark: str) -> None:
    """Only the latest few are kept."""
    durable.make_folder(folder := os.path.dirname(mark))
    with durable.writing(mark):
        if len(earlier := os.listdir(folder)) > 100:
            for name in earlier:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(f"{folder}/{name}")
        os.close(os.open(mark, os.O_CREAT | os.O_WRONLY, 0o600))
