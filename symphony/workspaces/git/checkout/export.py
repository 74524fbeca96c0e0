"""Takes work out of a workspace: its commits into the mirror, or all that is unmerged into a file.

The sandbox packs it into one archive, which is read here as untrusted data.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import tarfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import IO

from symphony.journal import durable
from symphony.model.entries.submissions import WorkSaved
from symphony.workspaces.git import lfs
from symphony.workspaces.git.checkout.contents import Part, nested_repositories, unpublished_submodules
from symphony.workspaces.git.checkout.secrets import Leak, find_secrets
from symphony.workspaces.git.checkout.workspace import Workspace
from symphony.workspaces.git.commands import call
from symphony.workspaces.git.errors import BadCommits, GitError
from symphony.workspaces.git.merges import fork_point, merge_trees
from symphony.workspaces.git.mirror import COLLECTED, Mirror, Tips
from symphony.workspaces.git.store import ObjectStore, object_id

MOST_HANDED_IN_MB = 2048
MOST_EVIDENCE_MB = 100
_OUTBOX = ".symphony-outbox"
_MOST_LISTED_BYTES = 1 << 20


@dataclass(frozen=True)
class Collected:
    """The commits that were taken from a workspace, and what it holds besides."""

    head: str
    commits: int  # that the base lacks; none make a report
    uncommitted: tuple[str, ...]
    untracked: tuple[str, ...]  # a folder of them is named once, with a slash
    unfinished: str  # "merge", "rebase", "cherry-pick" or "revert", if one is under way
    leaks: tuple[Leak, ...] = ()  # with any, the commits are neither counted nor in the mirror


def collect(
    workspace: Workspace, evidence: Mapping[str, str] | None = None, secrets: Collection[str] = ()
) -> Collected:
    """Brings the commits of the workspace's HEAD into the mirror, and publishes nothing. The agent may be at work.

    `evidence` has files by their paths in the workspace, each with the path on this machine that it is copied to.
    They need not be committed. Commits with one of the `secrets` stay out of the mirror, which every agent can read.
    """
    mirror, ref, evidence = workspace.mirror, COLLECTED + workspace.branch, evidence or {}
    tips = mirror.tips()
    tip = tips.branches.get(workspace.branch)
    known = list(filter(None, [tips.base, tip, mirror.refs(ref).get(ref)]))
    with _outbox(workspace, tips, "hand_in", " ".join(known), str(MOST_EVIDENCE_MB << 20), *evidence) as files:
        texts = {name: _read(files, name) for name in ("head", "status", "untracked", "unfinished")}
        if (size_mb := sum(member.size for member in files) >> 20) > MOST_HANDED_IN_MB:
            raise BadCommits(f"The commits add {size_mb} MB, over {MOST_HANDED_IN_MB}. Take the large files out.")
        _take_evidence(files, evidence)
        head = object_id(texts["head"].strip())
        uncommitted = tuple(row[3:] for row in texts["status"].split("\0")[:-1] if not row.startswith("??"))
        state = uncommitted, tuple(texts["untracked"].split("\0")[:-1]), texts["unfinished"].strip()[:20]
        if secrets:
            with mirror.quarantine(workspace.branch) as held:
                _take_commits(held, files, head, tips.base, known)
                if leaks := find_secrets(held, head, [tips.base, *filter(None, [tip])], secrets):
                    return Collected(head, 0, *state, tuple(leaks))
        _take_commits(mirror, files, head, tips.base, known)
    _require_whole(mirror, head, tips.base, known)
    _require_read_only_unchanged(workspace, head, tips.base, tip)
    mirror.set_refs({ref: head})
    return Collected(head, int(mirror.git("rev-list", "--count", head, f"^{tips.base}")), *state)


def save(workspace: Workspace, target: str, landed: str | None = None) -> WorkSaved | None:
    """Saves unmerged commits, stashes and uncommitted files, but no ignored ones. None if there is nothing.

    `target` is the start of the files' paths on this machine, where no agent can read; use a new one for each trip to
    the trash. `landed` is a head that was merged. It needs no network.
    """
    name = workspace.branch.removeprefix("symphony/")
    commands = {
        "bundle": f"git fetch {{}} {shlex.quote(f'refs/saved/*:refs/heads/saved/{name}/*')}",
        # In a folder of its own, where nothing in it can pass for the clone's .git.
        "nested.tar": f"mkdir -p saved-{name} && tar -xf {{}} -C saved-{name}",
        "lfs.tar": 'tar -xf {} -C "$(git rev-parse --git-common-dir)"',
    }
    with _outbox(workspace, workspace.mirror.tips(), "save", object_id(landed) if landed else "") as files:
        members = files.getnames()
        for member, ending in (("outbox/bundle", "bundle"), ("outbox/nested", "nested.tar")):
            if member in members:
                with _replacing(f"{target}.{ending}") as file:
                    shutil.copyfileobj(_open(files, member), file)
        if "outbox/bundle" in members and (large := [each for each in files if _is_lfs_file(each)]):
            with _replacing(f"{target}.lfs.tar") as file, tarfile.open(fileobj=file, mode="w") as archive:
                for each in large:
                    archive.addfile(each, _open(files, each.name))
    kept = {f"{target}.{ending}": text for ending, text in commands.items() if os.path.exists(f"{target}.{ending}")}
    command = " && ".join(text.format(shlex.quote(path)) for path, text in kept.items())
    return WorkSaved(tuple(kept), command) if kept else None


@contextlib.contextmanager
def _outbox(workspace: Workspace, tips: Tips, function: str, *arguments: str) -> Iterator[tarfile.TarFile]:
    mirror = workspace.mirror
    with mirror.scratch() as archive:
        workspace.host.feed(mirror)
        parts = [Part(mirror, lfs.is_used(mirror, tips.base))]
        workspace.inside("pack the work", tips, parts, function, _OUTBOX, *arguments)
        workspace.host.perform("collect the work", call("take_outbox", workspace.path, _OUTBOX), into=archive)
        archive.seek(0)
        try:
            with tarfile.open(fileobj=archive, mode="r:") as files:
                yield files
        except tarfile.TarError as error:
            raise GitError(f"What {workspace.path} handed over is damaged: {error}. Try again.") from error


def _open(files: tarfile.TarFile, name: str) -> IO[bytes]:
    with contextlib.suppress(KeyError):
        if (member := files.getmember(name)).isfile() and (content := files.extractfile(member)):
            return content
    raise tarfile.TarError(f"it lacks {name!r}")


def _read(files: tarfile.TarFile, name: str) -> str:
    return os.fsdecode(_open(files, f"outbox/{name}").read(_MOST_LISTED_BYTES))


def _is_lfs_file(member: tarfile.TarInfo) -> bool:
    oid = os.path.basename(member.name)
    return oid.isalnum() and member.name == lfs.file_of(oid)


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    durable.make_folder(os.path.dirname(path))
    with durable.writing(path), open(f"{path}.draft", "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    durable.move(f"{path}.draft", path)


def _take_evidence(files: tarfile.TarFile, evidence: Mapping[str, str]) -> None:
    sizes, total = {member.name: member.size for member in files}, 0
    for number, (name, target) in enumerate(evidence.items(), 1):
        if (member := f"outbox/evidence-{number}") not in sizes:
            raise BadCommits(f"The evidence {name} is not a plain file in the workspace. No link is followed.")
        if (total := total + sizes[member]) > MOST_EVIDENCE_MB << 20:
            raise BadCommits(f"With {name}, the evidence is over {MOST_EVIDENCE_MB} MB. Show less, or smaller files.")
        with _replacing(target) as file:
            shutil.copyfileobj(_open(files, member), file)


def _require_read_only_unchanged(workspace: Workspace, head: str, base: str, tip: str | None) -> None:
    """Symphony writes them outside the sandbox, so what an agent cannot write must not come back in its commits."""
    mirror = workspace.mirror

    def changed(since: str) -> set[str]:
        return set(mirror.git("diff-tree", "-r", "--name-only", since, head, "--", *workspace.read_only).splitlines())

    if workspace.read_only and (paths := changed(fork := fork_point(mirror, base, head))):
        if tip:
            paths &= changed(merge_trees(mirror, tip, fork)[0])
        if paths:
            raise BadCommits(f"The commits change {min(paths)}, which is read-only for you. Take that change out.")


def _take_commits(store: ObjectStore, files: tarfile.TarFile, head: str, base: str, known: list[str]) -> None:
    _take_pack(store, _open(files, "outbox/pack"))
    is_commit = store.attempt("cat-file", "-t", head).text == "commit"
    if not is_commit or store.attempt("rev-list", "--objects", "--quiet", head, "--not", *known).status != 0:
        raise BadCommits(f"Part of the history of {head[:12]} is missing. Make the commits anew on the base.")
    if large := {os.path.basename(member.name): member.name for member in files if _is_lfs_file(member)}:
        # The workspace also keeps those of commits that were rewritten to take a secret out.
        for oid in large.keys() & lfs.added(store, head, base):
            lfs.take(store, _open(files, large[oid]))


def _take_pack(store: ObjectStore, content: IO[bytes]) -> None:
    with store.scratch() as pack:
        with durable.writing(store.private):
            shutil.copyfileobj(content, pack)
        if os.pread(pack.fileno(), 4, 8) == bytes(4):  # its count of objects
            return
        pack.seek(0)
        done = store.attempt("index-pack", "--stdin", "--strict", source=pack)
    if done.status is None or b"No space left" in done.complaint:
        raise store.failure("index-pack", done)
    if done.status != 0:
        raise BadCommits(f"Git finds the commits malformed: {done.said}. Make them anew.")


def _require_whole(mirror: Mirror, head: str, base: str, known: list[str]) -> None:
    if paths := nested_repositories(mirror, fork_point(mirror, base, head), head):
        raise BadCommits(
            f"{', '.join(paths)} is a repository of its own, so its files are not in the commits. "
            "Remove its .git, run `git rm --cached` on it, and add it again."
        )
    if paths := unpublished_submodules(mirror, base, head):
        raise BadCommits(
            f"The submodule {', '.join(paths)} is at a commit that its own repository does not have, and Symphony "
            "publishes only this one. Point it to a published commit."
        )
    if (large := lfs.added(mirror, head, *known)) - lfs.held(mirror):
        with contextlib.suppress(GitError):
            lfs.download(mirror, head)
        if missing := large - lfs.held(mirror):
            raise BadCommits(f"The content of the LFS file with oid {min(missing)} is missing. Add that file anew.")
