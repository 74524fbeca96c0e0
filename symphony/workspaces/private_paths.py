"""The files that no agent reads by default: Symphony's own, other issues' work, and the user's credentials."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator

from symphony.hosts.base import Host
from symphony.journal.layout import SECTIONS
from symphony.journal.registry import Registry
from symphony.workflow.project.location import state_home
from symphony.workflow.settings import Settings
from symphony.workspaces.mirror_folder import PRIVATE_NAME, USUAL_HOME, mirrors_home
from symphony.workspaces.sandbox import is_within

SEARCHED_BYTES = 1024 * 1024  # of each file that may hold a secret
_REMOTE_READ_BYTES = 4096
_MOST_START_UP_FILES = 200

# Each usual place, with the variable that names another.
_CREDENTIALS = {
    "~/.config/symphony": "",
    "~/.aws": "AWS_SHARED_CREDENTIALS_FILE",
    "~/.gnupg": "GNUPGHOME",
    "~/.docker": "DOCKER_CONFIG",
    "~/.kube": "KUBECONFIG",
    "~/.azure": "AZURE_CONFIG_DIR",
    "~/.config/gcloud": "CLOUDSDK_CONFIG",
    "~/.vault-token": "",
    "~/.password-store": "PASSWORD_STORE_DIR",
    "~/.local/share/keyrings": "",
    "~/.codex/auth.json": "",
}
# An agent that has the network pushes and installs for itself.
_PUSH_CREDENTIALS = {
    "~/.ssh": "",
    "~/.netrc": "NETRC",
    "~/.git-credentials": "",
    "~/.config/git/credentials": "",
    "~/.config/gh": "GH_CONFIG_DIR",
    "~/.config/glab-cli": "GLAB_CONFIG_DIR",
    "~/Library/Application Support/glab-cli": "",
    "~/.config/tea": "",
    "~/.npmrc": "NPM_CONFIG_USERCONFIG",
    "~/.pypirc": "",
    "~/.cargo/credentials.toml": "",
    "~/.gem/credentials": "",
}
_XDG_HOMES = {"~/.config": "XDG_CONFIG_HOME", "~/.local/share": "XDG_DATA_HOME"}
_START_UP_FILE = re.compile(r"\.(bash|zsh|zprofile|zlogin|profile|t?csh|ksh|login|env|pam_env|xprofile|.*_history).*")
_START_UP_FOLDERS = (
    ".bashrc.d",
    ".profile.d",
    ".zshrc.d",
    ".config/environment.d",
    ".config/fish",
    ".config/fish/conf.d",
    ".config/zsh",
    ".config/systemd/user",
)
_SOURCED = re.compile(r"""(?:^|\s)(?:\.|source)\s+["']?(~|\$HOME|\$\{HOME\})?"?(/[^\s"';&|)\0]+)""")
_STATE_ENTRIES = (
    *SECTIONS,
    *("journal.jsonl", "history", "logs", "tokens", "status.json", "board.json", "spool.log"),
    *(PRIVATE_NAME, "saved", "queues", "agents", "proofs"),
)


class PrivatePaths:
    """Finds them on one host, and gives them resolved. Each question to an SSH host is a round trip, so it asks few."""

    def __init__(self, host: Host, workflow_folder: str) -> None:
        self._host, self._workflow_folder = host, workflow_folder
        self._home = host.resolve("~")
        self._in_home = self._names(self._home)
        self._environment = {} if host.name else os.environ

    def of_symphony(self, settings: Settings, workspace: str) -> Iterator[str]:
        """Its state and mirrors for every workflow, and all workspaces with their trash."""
        others = (state.path for state in Registry(state_home()).all().values())
        for root in self._resolved({"~/.local/state/symphony", state_home(), settings.state.root, *others}):
            yield from self._whole_or(root, _STATE_ENTRIES)
        yield from self._resolved({USUAL_HOME} if self._host.name else {USUAL_HOME, mirrors_home()})
        # A workspace stays where it is after `workspace.root` has changed.
        for root in {self._host.resolve(settings.workspace.root), posixpath.dirname(workspace)}:
            yield from self._whole_or(root, self._workspace_names(root))

    def credentials(self, logins: Iterable[tuple[str, str]] = (), *, agent_pushes: bool) -> Iterator[str]:
        """`logins` are further places, each with its variable."""
        places = (_CREDENTIALS if agent_pushes else _CREDENTIALS | _PUSH_CREDENTIALS) | dict(logins)
        paths = set(places)
        for place, variable in places.items():
            paths.update(filter(os.path.isabs, self._environment.get(variable, "").split(os.pathsep)))
            for usual, name in _XDG_HOMES.items():
                if place.startswith(f"{usual}/") and (home := self._environment.get(name)):
                    paths.add(home + place.removeprefix(usual))
        for path in self._resolved(paths):
            if not self._is_shared(path):
                yield path
                yield from self._linked_files(path)

    def holding(self, secrets: Collection[str], variables: Collection[str]) -> Iterator[str]:
        """Files beside the workflow and start-up files with a secret, and start-up files that set a variable."""
        with contextlib.suppress(OSError):
            beside = [entry.path for entry in os.scandir(self._workflow_folder)] if secrets else []
            yield from self._resolved(path for path in beside if _has_any(_read_here(path), secrets))
        signs = [*secrets, *(f"{name}=" for name in variables)]
        start_up = list(self._start_up_files()) if signs else []
        pending = list(start_up)
        for path in pending:
            text = self._read(path)
            # What is sourced is more often a tool's long script, which commands may need.
            is_unread = self._host.name and path in start_up and len(os.fsencode(text)) >= _REMOTE_READ_BYTES
            if is_unread or _has_any(text, signs):
                yield self._host.resolve(path)
            if not path.endswith("_history") and len(pending) < _MOST_START_UP_FILES:
                sourced = {self._home + name if in_home else name for in_home, name in _SOURCED.findall(text)}
                pending += sorted(sourced.difference(pending))

    def _start_up_files(self) -> Iterator[str]:
        yield from (f"{self._home}/{name}" for name in self._in_home if _START_UP_FILE.fullmatch(name))
        yield from filter(os.path.isabs, (self._environment.get(name, "") for name in ("BASH_ENV", "ENV")))
        folders = [f"{self._home}/{name}" for name in _START_UP_FOLDERS if name.partition("/")[0] in self._in_home]
        for folder in filter(None, [*folders, self._environment.get("ZDOTDIR")]):
            yield from (f"{folder}/{name}" for name in self._names(folder))

    def _whole_or(self, folder: str, names: Iterable[str]) -> Iterable[str]:
        if not self._is_shared(folder):
            return [folder]
        return self._resolved(posixpath.join(folder, name) for name in names)

    def _is_shared(self, folder: str) -> bool:
        """Whether it holds much else that an agent needs, as a root of `~` or `/tmp` does."""
        needed = (self._home, self._workflow_folder, "/tmp", "/private/tmp", "/usr")
        return any(is_within(path, folder) for path in needed)

    def _workspace_names(self, root: str) -> Iterator[str]:
        yield from (".trash", ".owners", ".spare", ".outbox")
        yield from (name for name in self._names(root) if name.startswith(".queue-"))
        yield from (name for name in self._names(f"{root}/.owners") if self._host.kind(f"{root}/{name}") == "folder")

    def _linked_files(self, folder: str) -> Iterator[str]:
        """Tools that manage dotfiles leave links in such a folder, and keep the files elsewhere."""
        for name in () if self._is_absent(folder) else self._names(folder):
            with contextlib.suppress(OSError):
                target = self._host.resolve(f"{folder}/{name}")
                if not is_within(target, folder) and self._host.kind(target) == "file":
                    yield target

    def _resolved(self, paths: Iterable[str]) -> Iterator[str]:
        for given in paths:
            path = self._home.rstrip("/") + given[1:] if given.startswith("~/") else given
            yield path if self._is_absent(path) else self._host.resolve(path)

    def _is_absent(self, path: str) -> bool:
        first = path.removeprefix(f"{self._home}/").partition("/")[0]
        return bool(first and self._in_home) and first not in self._in_home

    def _names(self, folder: str) -> list[str]:
        with contextlib.suppress(OSError):
            return self._host.names(folder)
        return []

    def _read(self, path: str) -> str:
        with contextlib.suppress(OSError):
            return (self._host.read(path) or "") if self._host.name else _read_here(path)
        return ""


def _read_here(path: str) -> str:
    """The end of a regular file, which is where a long history has its news."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                file.seek(max(os.path.getsize(path) - SEARCHED_BYTES, 0))
                return os.fsdecode(file.read(SEARCHED_BYTES))
    return ""


def _has_any(text: str, signs: Iterable[str]) -> bool:
    return any(sign in text for sign in signs)
