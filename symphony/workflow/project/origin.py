"""What a state folder knows of its project, so that the two find each other again after either has moved."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import itertools
import json
import os
import struct
import sys
from dataclasses import dataclass, field

ORIGIN_FILE = "origin.json"
_STAMPED_BYTES = 2**20
_SIBLINGS_SEARCHED = 10_000
# From <linux/fcntl.h> and <linux/stat.h>. The layout of struct statx is the same on every architecture.
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _BTIME_OFFSET = -100, 0x800, 256, 80


@dataclass(frozen=True)
class Origin:
    """The content of origin.json. Only the daemon that holds the state folder writes it."""

    workflow: str
    folder: str | None  # the identity of the workflow's folder
    stamp: str | None  # of the workflow's file
    state: str  # the real path of the state folder
    prefixes: dict[str, str] = field(default_factory=dict)  # of the issues' keys, by the tracker's scope
    boards: dict[str, str | None] = field(default_factory=dict)  # the identities of local boards, by scope
    former_workflows: list[str] = field(default_factory=list)
    former_states: list[str] = field(default_factory=list)
    targets: list[list[str | None]] = field(default_factory=list)  # url and base of the repositories in force

    def encode(self) -> bytes:
        return json.dumps(dataclasses.asdict(self), indent=2).encode()

    def is_at(self, workflow: str) -> bool:
        """Whether this is the very project, and not another that has since taken its path."""
        return self.workflow == workflow and self.folder == folder_identity(os.path.dirname(workflow))

    def renamed_to(self) -> str | None:
        """The workflow's path now, if its folder has another name in the same parent."""
        folder, name = os.path.split(self.workflow)
        inode = (self.folder or "").partition(":")[0]
        with contextlib.suppress(OSError), os.scandir(os.path.dirname(folder)) as siblings:
            for sibling in itertools.islice(siblings, _SIBLINGS_SEARCHED):
                if sibling.path != folder and sibling.is_dir(follow_symlinks=False):
                    is_same = str(sibling.stat().st_ino) == inode and folder_identity(sibling.path) == self.folder
                    if is_same and os.path.lexists(moved := os.path.join(sibling.path, name)):
                        return moved
        return None


def read_origin(state: str) -> Origin | None:
    """None where no daemon of this release or a later one has run."""
    with contextlib.suppress(OSError, ValueError, TypeError), open(os.path.join(state, ORIGIN_FILE), "rb") as file:
        stored = json.load(file)
        return Origin(**{item.name: stored[item.name] for item in dataclasses.fields(Origin) if item.name in stored})
    return None


def folder_identity(path: str) -> str | None:
    """Survives a rename and no copy. An inode's number is soon used again, so its time of birth goes with it."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_ino}:{_linux_birth(path) if sys.platform == 'linux' else getattr(status, 'st_birthtime', '')}"


def file_stamp(path: str) -> str | None:
    """Survives a move to another disk, and no edit, checkout or plain copy."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                digest = hashlib.sha256(file.read(_STAMPED_BYTES)).hexdigest()[:16]
                return f"{digest}:{os.fstat(file.fileno()).st_mtime_ns}"
    return None


def _linux_birth(path: str) -> str:
    """Empty where the C library or the file system has none. `os.stat` does not report it on Linux."""
    import ctypes

    answer, statx = ctypes.create_string_buffer(_STATX_SIZE), getattr(ctypes.CDLL(None), "statx", None)
    if not statx or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer):
        return ""
    has_birth = struct.unpack_from("I", answer)[0] & _STATX_BTIME
    return "{}.{:09}".format(*struct.unpack_from("qI", answer, _BTIME_OFFSET)) if has_birth else ""
