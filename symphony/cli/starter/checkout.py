"""Reads the user's checkout: its files, its remote, that remote's forge and the base branch."""

from __future__ import annotations

import functools
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from symphony.errors import SymphonyError
from symphony.forges.location import TOKEN_VARIABLES, locate
from symphony.model.location import Location
from symphony.workspaces.git.commands import environment, run
from symphony.workspaces.git.remote import Remote

# A word in a server's name, and a file that only repositories on such a server have.
_SIGNS = {
    "github": (r"github|\.ghe\.com$", ()),
    "gitlab": (r"gitlab", (".gitlab-ci.yml", ".gitlab/")),
    "gitea": (r"gitea|forgejo|^codeberg\.org$", (".gitea/", ".forgejo/")),
}
_SSH_ALIAS = re.compile(r"(github|gitlab)\.com[-_.]\w+")  # the usual way to keep two accounts' keys apart
_PUBLIC_APIS = {"github": "https://api.github.com", "gitlab": "https://gitlab.com/api/v4"}


@dataclass(frozen=True)
class LandingRemote:
    """Where changes land."""

    url: str
    base: str | None  # None where only the remote knows
    forge: Location | None  # with a placeholder for its token
    is_remote: bool


class UserCheckout:
    """The git repository around the folder of a new WORKFLOW.md. It asks no server."""

    def __init__(self, folder: str) -> None:
        self.root = self._folder = Path(os.path.realpath(folder))
        self.root = Path(self._ask("rev-parse", "--show-toplevel") or self._folder)
        self.exists = (self.root / ".git").exists()

    @functools.cached_property
    def files(self) -> frozenset[str]:
        """Those that git tracks, since a workspace has no others."""
        return frozenset(self._ask("ls-files", "-z").split("\0")) - {""}

    @property
    def has_commits(self) -> bool:
        return bool(self._ask("for-each-ref", "--count=1", "refs/heads", "refs/remotes"))

    def text(self, name: str) -> str:
        path = self.root / name
        return path.read_text("utf-8", "replace") if name in self.files and path.is_file() else ""

    def origin(self, tracker_kind: str) -> LandingRemote:
        remotes = self._ask("remote").split()
        if not (remote := "origin" if "origin" in remotes else next(iter(remotes), None)):
            usual = (name for name in ("main", "master") if self._ask("for-each-ref", f"refs/heads/{name}"))
            base = next(usual, None) or self._ask("branch", "--show-current") or None
            return LandingRemote(os.path.relpath(self.root, self._folder), base, None, is_remote=False)
        # A token that the user keeps in the remote's address must not get into a file that agents read.
        url = Remote(self._ask("config", f"remote.{remote}.url")).url
        if not re.match(r"[^/]+:", url):
            url = os.path.normpath(self.root / os.path.expanduser(url))
        refs = f"refs/remotes/{remote}"
        base = self._ask("symbolic-ref", "--quiet", f"{refs}/HEAD").removeprefix(f"{refs}/") or None
        return LandingRemote(url, base, self._forge(url, tracker_kind), is_remote=True)

    def _forge(self, url: str, tracker_kind: str) -> Location | None:
        if not (anywhere := _located(url, "gitea")):
            return None
        host = urlsplit(anywhere.api_url).hostname or ""
        if alias := _SSH_ALIAS.fullmatch(host):
            return _located(url, alias[1], _PUBLIC_APIS[alias[1]])
        by_name = (kind for kind, (word, _) in _SIGNS.items() if re.search(word, host))
        by_files = (kind for kind, (_, own) in _SIGNS.items() if any(name.startswith(own) for name in self.files))
        kind = next(by_name, None) or (tracker_kind if tracker_kind in TOKEN_VARIABLES else next(by_files, None))
        return _located(url, kind) if kind else None

    def _ask(self, *arguments: str) -> str:
        done = run(["git", "-C", str(self.root), *arguments], environment()) if shutil.which("git") else None
        return done.text if done and done.status == 0 else ""


def _located(url: str, kind: str, api_url: str | None = None) -> Location | None:
    try:
        return locate(url, kind, api_url, token="placeholder")
    except SymphonyError:
        return None
