"""A change's diff, file by file, as the mirror has it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from symphony.errors import Refused
from symphony.journal.layout import StateFolder
from symphony.model.progress import Stage
from symphony.model.routing import Routing
from symphony.status.review.change import Found
from symphony.status.review.rows import head_and_size
from symphony.status.shapes.changes import Diff, FileDiff, FileStatus
from symphony.workflow.project.origin import read_origin
from symphony.workspaces.git import diffs
from symphony.workspaces.git.mirror import Mirror, mirror_of

MOST_SENT_CHARACTERS = 2 << 20
_STATUSES: dict[str, FileStatus] = {"A": "added", "M": "modified", "D": "deleted", "R": "renamed", "T": "retyped"}
_SECTION = re.compile(r"^(?=diff --git )", re.M)  # a file's own lines all have a prefix
_HUNK = re.compile(r"^@@ ", re.M)
_MODE = re.compile(r"^new (?:mode|file mode(?! 100644)) (\d+)$", re.M)


class Comparison(NamedTuple):
    """What is compared, and which of its files need a person, each with why."""

    mirror: Mirror
    head: str
    since: str | None  # an earlier head, or None for the base
    guarded: Mapping[str, str]
    base: str


def compare(folder: StateFolder, workflow_path: str, found: Found, *, since_review: bool) -> Comparison:
    change, name = found.change, found.record.identifier
    if not (change.submission and (mirror := _mirror(folder, workflow_path, found.record.routing))):
        where = found.record.workspace or "its workspace"
        raise Refused(f"Symphony has a diff only under repository.url. The work of {name} is in {where}.", "no_diff")
    head, size = head_and_size(change)
    if not head:
        raise Refused(f"{name} is a report with no commits. `symphonyctl show {name}` has its summary.", "no_diff")
    if since_review and not change.sent_back_head:
        raise Refused(f"{name} has never been sent back, so all of it is new. Ask for the whole diff.", "no_diff")
    base = size.fork if size.fork and change.stage is Stage.MERGED else mirror.tips().base
    return Comparison(mirror, head, change.sent_back_head if since_review else None, change.submission.guarded, base)


def _mirror(folder: StateFolder, workflow_path: str, routing: Routing | None) -> Mirror | None:
    """The workflow is slow to load, and needed only if it may have given the run's repository another url or base."""
    origin, target = read_origin(folder.path), routing.target if routing else None
    if origin and target and target.url and [target.url, target.base] in origin.targets:
        return mirror_of(target.url, target.base, folder.path, os.path.dirname(origin.workflow))
    from symphony.workflow.loader import load_workflow
    from symphony.workflow.router import Router

    workflow = load_workflow(workflow_path)
    own = Router(workflow.settings).recall(routing).settings.repository
    return mirror_of(own.url, own.base, folder.path, workflow.folder) if own.url else None


def listing(compared: Comparison) -> Diff:
    """The files with no text: the guarded ones first, and the generated ones last."""
    stats = diffs.stats(compared.mirror, compared.head, compared.since, compared.base)
    files: list[FileDiff] = [
        {
            "path": file.path,
            "renamed_from": file.renamed_from,
            "status": _STATUSES[file.status],
            "insertions": file.insertions,
            "deletions": file.deletions,
            "binary": file.is_binary,
            "generated": file.is_generated,
            "guarded": compared.guarded.get(file.path) or compared.guarded.get(file.renamed_from or ""),
            "mode": None,
            "patch": None,
            "cut": False,
        }
        for file in stats.files
    ]
    files.sort(key=lambda file: (not file["guarded"], file["generated"]))
    return {
        "head": compared.head,
        "since": compared.since,
        "insertions": stats.insertions,
        "deletions": stats.deletions,
        "files": files,
    }


def whole_patch(compared: Comparison, files: list[FileDiff]) -> tuple[str, bool]:
    """Git's text, with these files first and in their order, and whether it is whole."""
    order = tuple(file["path"] for file in files if "\n" not in file["path"])
    return diffs.patch(compared.mirror, compared.head, compared.since, order, compared.base)


def read_diff(compared: Comparison, path: str | None = None) -> Diff:
    """What would be slow to send or to draw has no text, unless `path` asks for that file alone."""
    body = listing(compared)
    files = body["files"] = [file for file in body["files"] if path in (None, file["path"])]
    text, is_whole = whole_patch(compared, files)
    sections: dict[str, list[str]] = {}
    for section in _SECTION.split(text)[1:]:
        sections.setdefault(_path_of(section), []).append(section)  # a retyped file has two
    last, room = None if is_whole else next(reversed(sections), None), MOST_SENT_CHARACTERS
    for file in files:
        parts = [_split(section) for section in sections.get(file["path"], ())]
        hunks = "".join(hunks for _, hunks in parts)
        file["mode"] = mode[1] if parts and (mode := _MODE.search(parts[-1][0])) else None
        is_folded = path is None and (file["generated"] or len(hunks) > room)
        if parts and not file["binary"] and not is_folded:
            file["patch"], file["cut"] = hunks, file["path"] == last
            room -= len(hunks)
    return body


def _split(section: str) -> tuple[str, str]:
    """The header, and the hunks."""
    start = found.start() if (found := _HUNK.search(section)) else len(section)
    return section[:start], section[start:]


def _path_of(section: str) -> str:
    header = _split(section)[0]
    if renamed := re.search(r"^rename to (.*)$", header, re.M):
        return _unquoted(renamed[1])
    names = header.partition("\n")[0].removeprefix("diff --git ")
    return _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")


def _unquoted(name: str) -> str:
    """Git writes an unusual name as C does."""
    if not (name.startswith('"') and name.endswith('"')):
        return name
    return os.fsdecode(name[1:-1].encode().decode("unicode_escape").encode("latin-1"))
