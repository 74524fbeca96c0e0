"""The mirror as a host has it, and the spare checkouts that are kept ready there."""

from __future__ import annotations

import os
import shlex
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from symphony.hosts.base import Host
from symphony.issue import short_hash
from symphony.workspaces.git import lfs
from symphony.workspaces.git.checkout.contents import Part, fetch_contents
from symphony.workspaces.git.commands import TRANSFER_S, CommandResult, Execute, call, here, on_host, require_git
from symphony.workspaces.git.errors import GitError, GitUnusable
from symphony.workspaces.git.mirror import LANDING, PUSHED, Mirror
from symphony.workspaces.git.store import CONFIG, MOST_PACKS, ObjectStore
from symphony.workspaces.mirror_folder import folder_on

COMMON = Path(__file__).with_name("common.sh").read_text("utf-8")
_OUTSIDE = COMMON + Path(__file__).with_name("outside.sh").read_text("utf-8")
_NO_LFS = 97  # the status of `need_lfs`
_LFS_SETTINGS = """\
[filter "lfs"]
	process = git-lfs filter-process
	clean = git-lfs clean -- %f
	smudge = git-lfs smudge -- %f
	required = true
"""


def config_value(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


class HostMirror:
    """The mirror as one host has it.

    On this machine and a cluster it is the mirror itself: `HostMirror(mirror)`.

    An SSH host has a copy at `path`, which is fed through `run`, so that no token leaves this machine.
    """

    def __init__(self, mirror: Mirror, run: Execute = here, host: str = "", path: str | None = None) -> None:
        self.mirror, self.host, self.path = mirror, host, path or mirror.path
        self._run = run

    @classmethod
    def on(cls, host: Host, mirror: Mirror, tag: str) -> HostMirror:
        """The processes that it starts on an SSH host carry `tag`."""
        if not host.name:
            return cls(mirror)
        folder, name = os.path.split(mirror.path)
        # Machines may share a home folder.
        path = f"{folder_on(host, folder)}/hosts/{short_hash(host.name)}/{name}"
        return cls(mirror, on_host(host, tag), host.name, path)

    def path_of(self, store: ObjectStore) -> str:
        return self.path + store.path.removeprefix(self.mirror.path)

    def provide(self, base: str, *commits: str) -> list[Part]:
        """Gives the host all that checking out the base or these commits needs."""
        parts: dict[tuple[str, str], Part] = {}
        for commit in dict.fromkeys((base, *commits)):
            for part in fetch_contents(self.mirror, base, commit):
                if part.uses_lfs or (part.parent, part.path) not in parts:
                    parts[part.parent, part.path] = part
        for part in parts.values():
            self.feed(part.store)
        return list(parts.values())

    def feed(self, store: ObjectStore) -> None:
        if not self.host:
            return
        path = self.path_of(store)
        with store.turn(f"feed-{short_hash(self.host, path)}"):
            version, *rows = self.perform("read the mirror", call("survey", path)).text.split("\n")
            require_git(version, self.host)
            theirs = {name: value for value, _, name in (row.partition(" ") for row in rows) if name}
            ours = {name: value for name, value in store.refs().items() if not name.startswith((LANDING, PUSHED))}
            if ours != theirs:
                self._send_commits(store, ours, theirs)
            if missing := lfs.held(store).difference(rows):
                with store.scratch() as files:
                    with tarfile.open(fileobj=files, mode="w", dereference=True) as archive:
                        for oid in missing:
                            archive.add(f"{store.path}/{lfs.file_of(oid)}", oid)
                    files.seek(0)
                    self.perform("copy LFS files", call("receive_lfs", path), source=files)

    def stock(self, root: str, count: int, most_mb: int) -> int:
        """Keeps up to `count` checkouts of the base ready for workspaces in `root`, within `most_mb` of disk.

        Returns how many there are; a count of 0 removes them. It is slow and of low priority: call it when idle.
        They lie in `root`/.spare, which no agent may write.
        """
        base = self.mirror.tips().base
        with self.mirror.turn(f"stock-{short_hash(self.host, root)}"):
            script = self.variables(base, self.provide(base)[0]) + call("stock", root, str(count), str(most_mb << 10))
            return int(self.perform("prepare checkouts", script).text)

    def variables(self, base: str, part: Part, settings: str = "") -> str:
        """What the functions of common.sh expect to be set."""
        values = {"mirror": self.path, "base": base, "settings": self.settings(part) + settings}
        values["stock_name"] = short_hash(self.path)  # workflows may share a root and a repository
        return (
            "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items()) + "need_lfs\n" * part.uses_lfs
        )

    def settings(self, part: Part) -> str:
        """Git settings under which a checkout needs no network and no key."""
        path = self.path_of(part.store)
        text = (
            f'[remote "origin"]\n\turl = {config_value(path)}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n'
            '[protocol "file"]\n\tallow = always\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n'
            "[commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n"
        )
        return text + f"{_LFS_SETTINGS}[lfs]\n\turl = {config_value(f'file://{path}')}\n" * part.uses_lfs

    def perform(
        self, doing: str, script: str, source: IO[bytes] | None = None, into: IO[bytes] | None = None
    ) -> CommandResult:
        """Runs functions of outside.sh."""
        done = self._run(_OUTSIDE + script, TRANSFER_S, source, into)
        self.require_success(doing, done)
        return done

    def require_success(self, doing: str, done: CommandResult) -> None:
        where = self.host or "this machine"
        if done.status == _NO_LFS:
            raise GitUnusable(f"The repository uses Git LFS, and {where} has no git-lfs. Install it.")
        if done.status != 0:
            raise GitError(f"Cannot {doing} on {where}: {done.said}. Put that right there, and retry.")

    def _send_commits(self, store: ObjectStore, ours: dict[str, str], theirs: dict[str, str]) -> None:
        revisions = [*ours.values(), *(f"^{value}" for value in store.known(*set(theirs.values())))]
        with store.scratch() as stream:
            stream.write(_lines([f"{value} {name}" for name, value in ours.items()]))
            shallow = Path(store.path, "shallow")
            stream.write(_lines(shallow.read_text().split() if shallow.exists() else []))
            options = ("--revs", "--stdout", "--quiet", "--thin", "--delta-base-offset")
            store.git("pack-objects", *options, source=_lines(revisions), into=stream)
            stream.seek(0)
            hashing = "sha256" if len(revisions[0]) == 64 else "sha1"
            script = call("receive", self.path_of(store), hashing, CONFIG, str(MOST_PACKS))
            self.perform("feed the mirror", script, source=stream)


def _lines(rows: Sequence[str]) -> bytes:
    """Ended by an empty one."""
    return os.fsencode("".join(f"{row}\n" for row in (*rows, "")))
