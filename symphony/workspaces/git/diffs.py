"""What a change consists of, read from the mirror."""

from __future__ import annotations

import os
import posixpath
import tempfile
from dataclasses import dataclass
from pathlib import PurePosixPath

from symphony.model.progress import Size
from symphony.workspaces.git.merges import fork_point, merge_trees
from symphony.workspaces.git.mirror import Mirror
from symphony.workspaces.git.store import object_id

MOST_PATCH_BYTES = 8 << 20
_PATHS_AT_ONCE = 500  # on a command line
_LOCK_FILES = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "go.sum")
_GENERATED_ENDINGS = (".lock", ".min.js", ".min.css", ".pb.go", "_pb2.py")


@dataclass(frozen=True)
class FileChange:
    """What a change does to one file."""

    path: str
    status: str  # A, M, D, R (renamed) or T (its type changed)
    insertions: int
    deletions: int
    is_binary: bool
    is_generated: bool
    renamed_from: str | None = None


@dataclass(frozen=True)
class Stats:
    """The files of a change, and their totals."""

    files: tuple[FileChange, ...]

    @property
    def insertions(self) -> int:
        return sum(file.insertions for file in self.files)

    @property
    def deletions(self) -> int:
        return sum(file.deletions for file in self.files)


def size(mirror: Mirror, head: str) -> Size:
    base = mirror.tips().base
    found = stats(mirror, head, base=base)
    return Size(len(found.files), found.insertions, found.deletions, fork_point(mirror, base, head))


def stats(mirror: Mirror, head: str, since: str | None = None, base: str | None = None) -> Stats:
    """The change against its base, or against the earlier head `since`. What came with the base is left out."""
    base = base or mirror.tips().base
    words = ("diff-tree", "-r", "-z", "-M", "--raw", "--numstat", tree_before(mirror, base, head, since), head)
    fields = iter(mirror.git(*words).split("\0")[:-1])
    names: list[tuple[str, str, str | None]] = []
    counts: list[list[str]] = []
    for field in fields:
        if field.startswith(":"):
            status = field.split(" ")[-1][0]
            earlier = next(fields) if status == "R" else None
            names.append((next(fields), status, earlier))
        else:
            counts.append(field.split("\t", 2))
            if not counts[-1][2]:  # a rename's two names follow
                next(fields), next(fields)
    generated = _generated(mirror, base, [path for path, _, _ in names])
    return Stats(
        tuple(
            FileChange(
                path, status, int(more.strip("-") or 0), int(less.strip("-") or 0), more == "-", path in generated, old
            )
            for (path, status, old), (more, less, _) in zip(names, counts, strict=True)
        )
    )


def patch(
    mirror: Mirror, head: str, since: str | None = None, first: tuple[str, ...] = (), base: str | None = None
) -> tuple[str, bool]:
    """The text of what `stats` counts, with the files `first` at its start, and whether it is whole.

    It is an agent's text: make it printable before a terminal gets it.
    """
    before = tree_before(mirror, base or mirror.tips().base, head, since)
    with mirror.scratch() as text, tempfile.NamedTemporaryFile(dir=mirror.private) as order:
        literal = ("".join(f"\\{letter}" if letter in "\\*?[#" else letter for letter in path) for path in first)
        order.write(os.fsencode("".join(f"{path}\n" for path in literal)))
        order.flush()
        mirror.git("diff-tree", "-r", "-p", "-M", f"-O{order.name}", before, head, into=text)
        text.seek(0)
        return text.read(MOST_PATCH_BYTES).decode(errors="replace"), not text.read(1)


def tree_before(mirror: Mirror, base: str, head: str, since: str | None) -> str:
    """What `head` is compared with."""
    fork = fork_point(mirror, base, head)
    # The earlier head is brought up to the same base. Conflict markers stay, to show how they were resolved.
    return merge_trees(mirror, object_id(since), fork)[0] if since else fork


def _generated(mirror: Mirror, base: str, paths: list[str]) -> set[str]:
    """By name, or by the base's attributes: a change cannot mark its own files to have them overlooked."""
    found = {path for path in paths if posixpath.basename(path) in _LOCK_FILES or path.endswith(_GENERATED_ENDINGS)}
    if not (attribute_files := _attribute_files(mirror, base, paths)):
        return found
    with tempfile.TemporaryDirectory(dir=mirror.private) as folder:
        env, asked = {"GIT_INDEX_FILE": f"{folder}/index"}, os.fsencode("".join(f"{path}\0" for path in paths))
        mirror.git("update-index", "-z", "--index-info", source=attribute_files, env=env)
        words = ("check-attr", "--cached", "-z", "--stdin", "linguist-generated", "gitlab-generated")
        fields = mirror.git(*words, source=asked, env=env).split("\0")[:-1]
    for path, value in zip(fields[::3], fields[2::3], strict=True):
        if value in ("set", "true"):
            found.add(path)
        elif value in ("unset", "false"):
            found.discard(path)
    return found


def _attribute_files(mirror: Mirror, base: str, paths: list[str]) -> bytes:
    """The base's entries for those that bear on the paths. Reading its whole tree takes long in a large repository."""
    names = sorted({str(folder / ".gitattributes") for path in paths for folder in PurePosixPath(path).parents})
    rows: list[str] = []
    for first in range(0, len(names), _PATHS_AT_ONCE):
        some = names[first : first + _PATHS_AT_ONCE]
        rows += mirror.git("--literal-pathspecs", "ls-tree", "-z", base, "--", *some).split("\0")
    return os.fsencode("".join(f"{row}\0" for row in rows if row.startswith("100")))
