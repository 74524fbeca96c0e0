"""The mirror: the remote's base, its tags and the issues' branches, under the names that they have there."""

from __future__ import annotations

import json
import os
import re
import time
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from symphony.issue import short_hash
from symphony.journal import durable
from symphony.journal.layout import read_json
from symphony.workspaces.git.commands import environment, require_git, run
from symphony.workspaces.git.errors import AccessRefused, BaseMissing, GitError, RemoteUnreachable
from symphony.workspaces.git.remote import Remote
from symphony.workspaces.git.store import ObjectStore
from symphony.workspaces.mirror_folder import mirror_folder, private_folder

HEADS = "refs/heads/"
BRANCHES = f"{HEADS}symphony"
COLLECTED = "refs/symphony/collected/"  # + branch: the head that its workspace last handed in
PUSHED = "refs/symphony/pushed/"  # + branch+head: written before a push, so that it is known as ours after a kill
LANDING = "refs/symphony/landing/"  # + head/commit: likewise, before the commit that holds a head goes to the base
QUEUE_BRANCH = "symphony/--queue"  # no identifier gives this
_DEFAULT_BASE_KEPT_S = 600
_PLAIN = re.compile(r"[A-Za-z0-9_]+([.-][A-Za-z0-9_]+)*(?<!\.lock)")
_ILLEGAL_BRANCH = re.compile(r"^[-/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$")
_SHARED_FAILURES = {kind.code: kind for kind in (RemoteUnreachable, AccessRefused)}


def branch_name(identifier: str) -> str:
    """`symphony/ID`. Any other identifier than letters, digits and single dots or dashes gets a hash of itself."""
    if len(identifier) <= 100 and _PLAIN.fullmatch(identifier):
        return f"symphony/{identifier}"
    words = "-".join(re.findall(r"[A-Za-z0-9_]+", identifier))[:60].rstrip("-")
    return f"symphony/{words or 'issue'}--{short_hash(identifier, length=12)}"


def mirror_name(url: str) -> str:
    """A folder's name for the mirror of `url` as it is written, so that a project can move with a relative one."""
    url = Remote(url).url.rstrip("/").removesuffix(".git")
    return f"{(re.findall(r'[A-Za-z0-9_]+', url) or ['repository'])[-1][:40]}-{short_hash(url)}.git"


def mirror_of(url: str, base: str | None, state: str, workflow_folder: str, remote: Remote | None = None) -> Mirror:
    # The project's own repository moves with the project, and keeps its mirror.
    is_own = PurePath(url).is_relative_to(workflow_folder) or PurePath(workflow_folder).is_relative_to(url)
    name = mirror_name(f"./{os.path.relpath(url, workflow_folder)}" if is_own else url)
    return Mirror(f"{mirror_folder(state)}/{name}", private_folder(state), remote or Remote(url), base)


@dataclass(frozen=True)
class Identity:
    """The author and committer of the commits that Symphony makes."""

    name: str = "Symphony"
    email: str = "symphony@localhost"


def user_identity(folder: str = "/") -> Identity:
    """Whom the user's own git commits as in that folder, else Symphony."""
    done = run(["git", "-C", folder, "config", "-z", "--get-regexp", r"^user\.(name|email)$"], environment())
    found = dict(row.partition("\n")[::2] for row in done.text.split("\0"))
    return Identity(found.get("user.name") or Identity.name, found.get("user.email") or Identity.email)


@dataclass(frozen=True)
class Tips:
    """Where the remote's branches were when last seen."""

    base_name: str
    base: str
    branches: dict[str, str]  # by full name, such as `symphony/TASK-1`


class Mirror(ObjectStore):
    """Symphony's own bare copy of the remote.

    Making one touches nothing. `base` is `repository.base`, or None for the remote's default.
    """

    def __init__(self, path: str, private: str, remote: Remote, base: str | None = None) -> None:
        super().__init__(path, private, remote)
        if base and _ILLEGAL_BRANCH.search(base):
            raise BaseMissing(f"repository.base is {base!r}, which git allows as no branch's name. Correct it.")
        self._base = base
        self._note = f"{self.private}/fetched-{short_hash(remote.url, base)}.json"
        self._polled: tuple[object, Tips] | None = None

    @property
    def base_name(self) -> str:
        """Known without the network once there has been a fetch."""
        name: str = self._base or self._last_fetch().get("base") or self.remote.default_base()
        return name

    def tips(self) -> Tips:
        """As last fetched or pushed. Only a mirror that never had the base reaches for the network."""
        return self._tips() or self.fetch()

    def fetch(self, since: float | None = None) -> Tips:
        """Brings the mirror up to date, unless a fetch has begun since that wall time; by default, since this call.

        Starts that pass the time at which they were decided on therefore share one fetch, and its failure.
        """
        asked = time.time()
        with self.writing() as lock:
            last, began = self._last_fetch(), time.time()
            if last.get("failure") and asked <= last["ended"] <= began:
                raise _SHARED_FAILURES[last["code"]](last["failure"])
            is_fresh = not last.get("failure") and (since or asked) <= last.get("began", 0) <= began
            if not is_fresh or not self.exists:
                self._fetch(lock, last, began)
        if tips := self._tips():
            return tips
        raise BaseMissing(f"{self.remote.url} has no branch {self.base_name}. Correct repository.base, or push it.")

    def poll(self) -> Tips:
        """For each tick. It fetches only if a tip has moved. For a path on this machine, the files' times tell."""
        base = HEADS + self.base_name
        signature = self.remote.signature(base, BRANCHES)
        if signature is not None and self._polled and self._polled[0] == signature:
            return self.tips() if self.remote.is_checkout else self._polled[1]  # its branches are only here
        tips = self._tips()
        if not tips or not self._is_as_on_remote(tips):
            tips = self.fetch()
        self._polled = signature, tips
        return tips

    def _is_as_on_remote(self, tips: Tips) -> bool:
        ours = {tips.base_name: tips.base, **({} if self.remote.is_checkout else tips.branches)}
        patterns = (HEADS + tips.base_name, *([] if self.remote.is_checkout else [f"{BRANCHES}/*"]))
        listed = self.remote.list_refs("--heads", patterns=patterns)
        return ours == {name.removeprefix(HEADS): value for value, name in listed}

    def _last_fetch(self) -> dict[str, Any]:
        return read_json(self._note) or {}

    def _tips(self) -> Tips | None:
        if not self.exists:
            return None
        name = self.base_name
        found = {ref.removeprefix(HEADS): value for ref, value in self.refs(HEADS + name, f"{BRANCHES}/").items()}
        return Tips(name, found.pop(name), found) if name in found else None

    def _fetch(self, lock: int, last: dict[str, Any], began: float) -> None:
        note = {"base": self._base or last.get("base"), "resolved": last.get("resolved", 0), "began": began}
        try:
            if not 0 <= began - note["resolved"] < _DEFAULT_BASE_KEPT_S or not note["base"]:
                require_git()
                note |= {"base": self._base or self.remote.default_base(), "resolved": began}
            self.make(lock)
            self._download(lock, note["base"])
        except (RemoteUnreachable, AccessRefused) as error:
            note |= {"failure": str(error), "code": error.code, "ended": time.time()}
            raise
        except BaseException:
            note |= {"began": 0, "resolved": 0}
            raise
        finally:
            durable.replace_file(self._note, json.dumps(note).encode(), durable=False)

    def _download(self, lock: int, base: str) -> None:
        wanted = [HEADS + base, *([] if self.remote.is_checkout else [f"{BRANCHES}/*"])]
        done = self.download(lock, *(f"+{ref}:{ref}" for ref in wanted))
        if b"couldn't find remote ref" in done.complaint:
            raise BaseMissing(f"{self.remote.url} has no branch {base}. Correct repository.base, or push it.")
        if b"unable to update local ref" in done.complaint:
            raise GitError(f"Cannot update {self.path}: {done.said}. Check the disk and its permissions.")
        if done.status != 0:
            raise self.remote.failure(done, "fetch")
        head = os.fsencode(f"ref: {HEADS}{base}\n")
        with open(f"{self.path}/HEAD", "rb") as file:
            if file.read() != head:
                durable.replace_file(f"{self.path}/HEAD", head)
