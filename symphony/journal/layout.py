"""The names of everything in the state directory."""

from __future__ import annotations

import contextlib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from symphony.issue import short_hash
from symphony.journal import fifo

# An issue's folder moves from the first shelf to the last, and back if the issue is reopened.
LIVE, TRASHED, ENDED = SECTIONS = ("issues", "trashed", "ended")
# A worker takes this byte on its doorbell as a stop, which a full disk could keep out of its journal.
STOP_BYTE = b"S"
KEYS_PER_NAME = 8  # as many of the longest as a symlink holds on macOS
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]|^\.")


def safe_name(text: str) -> str:
    """A file name that differs for different texts, and never starts with a dot."""
    name = _UNSAFE.sub("_", text)[:100]
    return name if name == text and name else f"{name}-{short_hash(text)}"


def scope_prefix(scope: str) -> str:
    return f"{short_hash(scope, length=6)}-"


def issue_key(prefix: str, issue_id: str) -> str:
    """Ids repeat between repositories, so the key tells their scopes apart."""
    return prefix + safe_name(issue_id)


def linked_keys(link: str) -> list[str]:
    """The newest comes first."""
    try:
        return os.readlink(link).split("/")
    except OSError:
        return []


def read_json(path: str) -> Any:
    """A file that can be rebuilt, or None if it is missing or was cut short."""
    with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
        return json.load(file)
    return None


@dataclass(frozen=True)
class IssueFolder:
    """The paths of one issue's files."""

    path: str

    @property
    def key(self) -> str:
        return os.path.basename(self.path)

    @property
    def journal(self) -> str:
        return f"{self.path}/journal.jsonl"

    @property
    def execution_lock(self) -> str:
        return f"{self.path}/execution.lock"

    @property
    def alive(self) -> str:
        return f"{self.path}/alive.fifo"

    @property
    def doorbell(self) -> str:
        return f"{self.path}/doorbell.fifo"

    @property
    def live(self) -> str:
        return f"{self.path}/live.json"

    @property
    def transcript(self) -> str:
        return f"{self.path}/transcript.log"

    @property
    def evidence(self) -> str:
        return f"{self.path}/evidence"


@dataclass(frozen=True)
class StateFolder:
    """The paths of one workflow's state."""

    path: str

    @property
    def journal(self) -> str:
        return f"{self.path}/journal.jsonl"

    @property
    def history(self) -> str:
        return f"{self.path}/history"

    @property
    def names(self) -> str:
        return f"{self.path}/names"

    @property
    def lock(self) -> str:
        return f"{self.path}/daemon.lock"

    @property
    def doorbell(self) -> str:
        return f"{self.path}/doorbell.fifo"

    @property
    def snapshot(self) -> str:
        return f"{self.path}/status.json"

    @property
    def board(self) -> str:
        return f"{self.path}/board.json"

    @property
    def logs(self) -> str:
        return f"{self.path}/logs"

    @property
    def spool(self) -> str:
        """What workers logged while no daemon listened, or kept up."""
        return f"{self.path}/spool.log"

    @property
    def janitor(self) -> IssueFolder:
        """The lock and FIFOs of the one job that belongs to no issue."""
        return IssueFolder(f"{self.path}/janitor")

    @property
    def proofs(self) -> str:
        return f"{self.path}/proofs"

    def saved(self, key: str) -> str:
        """For an issue's unmerged work. Its own folder moves, which would break the command that gets the work back."""
        return f"{self.path}/saved/{key}"

    def segment(self, number: int) -> str:
        """An earlier part of the daemon's journal."""
        return f"{self.history}/{number:08}.jsonl"

    def section(self, name: str) -> str:
        return f"{self.path}/{name}"

    def issue(self, key: str, section: str = LIVE) -> IssueFolder:
        return IssueFolder(f"{self.path}/{section}/{key}")

    def issue_keys(self, section: str = LIVE) -> list[str]:
        try:
            return [name for name in os.listdir(self.section(section)) if not name.startswith(".")]
        except FileNotFoundError:
            return []

    def find(self, key: str) -> IssueFolder | None:
        folders = (self.issue(key, section) for section in SECTIONS)
        return next((folder for folder in folders if os.path.isdir(folder.path)), None)

    def name_link(self, identifier: str) -> str:
        """A symlink whose text lists the keys of the issues that have had this identifier, in any letter case."""
        return f"{self.names}/{safe_name(identifier.casefold())}"

    def keys_of(self, identifier: str) -> list[str]:
        return linked_keys(self.name_link(identifier))

    def key_of(self, identifier: str) -> str | None:
        """The issue that took the identifier last."""
        return next(iter(self.keys_of(identifier)), None)

    def link_name(self, identifier: str, key: str) -> None:
        keys = self.keys_of(identifier)
        if keys[:1] != [key]:
            link = self.name_link(identifier)
            os.makedirs(self.names, 0o700, exist_ok=True)
            draft = f"{self.names}/.{os.urandom(8).hex()}"
            os.symlink("/".join(list(dict.fromkeys([key, *keys]))[:KEYS_PER_NAME]), draft)
            os.replace(draft, link)

    def wake_daemon(self, key: str = "") -> bool:
        """Tells the daemon of news in an issue's journal, or in its own. False if there is no daemon."""
        return fifo.ring(self.doorbell, f"{key}\n".encode())

    def ask_daemon(self, request: str) -> bool:
        """For requests that mean nothing to a later daemon, and so need no journal."""
        return fifo.ring(self.doorbell, f"!{request}\n".encode())

    def has_daemon(self) -> bool:
        return fifo.ring(self.doorbell)

    def published_daemon(self) -> dict[str, Any]:
        """What the last daemon published about itself, whether or not it still runs."""
        about: dict[str, Any] = (read_json(self.snapshot) or {}).get("daemon", {})
        return about

    def daemon_pid(self) -> int | None:
        pid = read_json(self.lock) if self.has_daemon() else None
        return pid if isinstance(pid, int) else None
