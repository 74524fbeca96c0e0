"""The repository that `repository.url` names: how to reach it, and what its refusals mean."""

from __future__ import annotations

import base64
import functools
import os
import re
import time
from urllib.parse import unquote, urlsplit

from symphony.text import redacted
from symphony.workspaces.git.commands import CommandResult, configured, environment, run
from symphony.workspaces.git.errors import AccessRefused, BaseMissing, GitError, RemoteUnreachable

ASK_S = 60.0
_TOKEN_USER = "oauth2"  # GitHub, GitLab and Gitea all take a token under this name
_HELPER = (
    '!answer() { test "$1" != get || '
    'printf "username=%s\\npassword=%s\\n" "$SYMPHONY_GIT_USER" "$SYMPHONY_GIT_TOKEN"; }; answer'
)
_SSH = "ssh -oBatchMode=yes -oConnectTimeout=30 -oServerAliveInterval=15 -oServerAliveCountMax=4"
_SETTINGS = [
    ("core.hooksPath", os.devnull),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "120"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
]
_REFUSED = re.compile(
    r"Authentication failed|could not read (Username|Password)|returned error: 40[134]|Permission denied"
    r"|Permission to .* denied|[Rr]epository .*not found|does not appear to be a git repo|dubious ownership"
    r"|Host key verification failed|not allowed to|Access denied|Authorization error|credentials for .* not found"
)


class Remote:
    """The repository that Symphony fetches from and pushes to.

    `url` is a git URL or an absolute path. `token` is for HTTP(S). A password in the URL is taken out, and serves
    in its place.
    """

    def __init__(self, url: str, token: str = "", token_user: str = _TOKEN_USER) -> None:
        self._origin = self._user = ""
        if url.startswith("-") or not url.isprintable():
            raise GitError("repository.url is neither a git URL nor a path. Correct it.")
        if web := re.fullmatch(r"(https?://)(?:([^/:]*)(?::([^/]*))?@)?([^/]+)(.*)", url, re.I):
            scheme, user, password, host, rest = web.groups("")
            self._origin, self._user, url = scheme + host, unquote(user), scheme + host + rest
            if password and not token:
                token, token_user = unquote(password), self._user
        if not (token + token_user).isprintable():
            raise AccessRefused("repository.token holds a line break or another control character. Correct it.")
        self.url, self._token, self._token_user = url, token if web else "", token_user
        self.path = url if url.startswith("/") else unquote(urlsplit(url).path) if url.startswith("file://") else None

    @property
    def is_checkout(self) -> bool:
        """Whether it is somebody's working copy on this machine. Such a one gets no branches, only merges."""
        return bool(self.checkout)

    @property
    def checkout(self) -> str | None:
        folder = self.path and self.path.rstrip("/").removesuffix("/.git")
        return folder if folder and os.path.exists(f"{folder}/.git") else None

    def submodule(self, url: str) -> Remote:
        """The token goes along only to the same server."""
        if url.startswith(("./", "../")):
            origin = self.checkout and run(["git", "-C", self.checkout, "config", "remote.origin.url"], environment())
            parent, joint = (origin.text if origin and origin.text else self.url).rstrip("/"), "/"
            while step := re.match(r"\.\.?/", url):
                url = url[step.end() :]
                if step[0] == "../" and (cut := max(parent.rfind("/"), parent.rfind(":"))) >= 0:
                    parent, joint = parent[:cut], parent[cut]
            url = parent + joint + url
        other = Remote(url)
        if not (self.path and other.path) and not re.match(r"(https?|ssh|git)://|[\w.@-]+:(?!:|//)", other.url):
            raise GitError(f"The submodule at {other.url} is not on a git server. Correct .gitmodules on the base.")
        return Remote(url, self._token, self._token_user) if other._origin == self._origin else other

    def environment(self) -> dict[str, str]:
        """With the user's own git settings, for their proxy, certificates and keys."""
        env, settings = environment(), list(_SETTINGS)
        if self._token:
            env |= {"SYMPHONY_GIT_USER": self._token_user, "SYMPHONY_GIT_TOKEN": self._token}
            # The empty value drops the user's helpers, which would store the token.
            settings += [("credential.helper", ""), (f"credential.{self._origin}.helper", _HELPER)]
        elif self._user:
            settings.append((f"credential.{self._origin}.username", self._user))
        elif not self._origin and not self.path and not self._has_own_ssh:
            settings.append(("core.sshCommand", _SSH))
        return configured(env, settings)

    @functools.cached_property
    def _has_own_ssh(self) -> bool:
        return "GIT_SSH" in os.environ or bool(run(["git", "config", "core.sshCommand"], environment()).output)

    @property
    def secrets(self) -> list[str]:
        in_name = [self._user] if len(self._user) >= 20 else []  # a token in the place of a user's name
        return [*in_name, self._token] if self._token else in_name

    def cleaned(self, done: CommandResult) -> CommandResult:
        """A server may repeat what it was sent."""
        secrets = self.secrets
        if self._token:
            secrets.insert(0, base64.b64encode(f"{self._token_user}:{self._token}".encode()).decode())
        output, complaint = (os.fsencode(redacted(os.fsdecode(part), secrets)) for part in done[1:])
        return CommandResult(done.status, output if done.status else done.output, complaint)

    def failure(self, done: CommandResult, doing: str) -> GitError:
        done = self.cleaned(done)
        problem = f"Cannot {doing} {self.url}: {done.said}."
        if b"No space left on device" in done.complaint:
            return GitError(f"{problem} Free some disk.")
        if not _REFUSED.search(os.fsdecode(done.complaint)):
            return RemoteUnreachable(f"{problem} Check the network and repository.url.")
        if self._origin:
            return AccessRefused(f"{problem} Check repository.url, and that repository.token may read and write it.")
        return AccessRefused(f"{problem} Check repository.url, and that `git ls-remote` on it asks nothing.")

    def list_refs(self, *options: str, patterns: tuple[str, ...] = ()) -> list[tuple[str, str]]:
        """Pairs of a value and a name."""
        done = run(["git", "ls-remote", *options, "--", self.url, *patterns], self.environment(), ASK_S)
        if done.status != 0:
            raise self.failure(done, "read")
        return [(value, name) for value, _, name in (line.partition("\t") for line in done.text.splitlines())]

    def default_base(self) -> str:
        """The default branch. For a checkout it is `main` or `master`, whatever is checked out."""
        rows = self.list_refs("--symref", patterns=("HEAD", "refs/heads/main", "refs/heads/master"))
        names = {name for value, name in rows if not value.startswith("ref: ")}
        if "HEAD" in names and not self.is_checkout:
            for value, name in rows:
                if name == "HEAD" and value.startswith("ref: refs/heads/"):
                    return value.removeprefix("ref: refs/heads/")
        for base in ("main", "master"):
            if f"refs/heads/{base}" in names:
                return base
        raise BaseMissing(f"{self.url} has neither main nor master. Set repository.base, or make a first commit.")

    def signature(self, *refs: str) -> object:
        """Stays equal while these refs, or folders of refs, stay as they are. None where files cannot tell."""
        folder = f"{self.checkout}/.git" if self.checkout else self.path
        if not folder or not os.path.isdir(f"{folder}/refs/heads"):
            return None
        marks = []
        for name in ("packed-refs", *refs):
            try:
                found = os.stat(f"{folder}/{name}")
            except OSError:
                continue
            if abs(time.time() - found.st_mtime) < 2:  # a second change could get the same time
                return None
            marks.append((name, found.st_ino, found.st_mtime_ns))
        return marks
