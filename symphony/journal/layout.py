"""The names of everything in the state directory."""

from __future__ import annotations

import contextlib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from symphony.issue import short_hash
from symphony.journal import durable, fifo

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


class _Child:
    """An attribute of a folder that gives the path of one name in it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, folder: IssueFolder | StateFolder, owner: type) -> str:
        return f"{folder.path}/{self._name}"


@dataclass(frozen=True)
class IssueFolder:
    """The paths of one issue's files."""

    path: str

    journal = _Child("journal.jsonl")
    execution_lock = _Child("execution.lock")
    alive = _Child("alive.fifo")
    doorbell = _Child("doorbell.fifo")
    live = _Child("live.json")
    transcript = _Child("transcript.log")
    evidence = _Child("evidence")

    @property
    def key(self) -> str:
        return os.path.basename(self.path)


@dataclass(frozen=True)
class StateFolder:
    """The paths of one workflow's state."""

    path: str

    journal = _Child("journal.jsonl")
    history = _Child("history")
    names = _Child("names")
    lock = _Child("daemon.lock")
    doorbell = _Child("doorbell.fifo")
    snapshot = _Child("status.json")
    board = _Child("board.json")
    last_answer = _Child("last-answer")  # empty, and as new as the tracker's last answer to a poll
    logs = _Child("logs")
    spool = _Child("spool.log")  # what workers logged while no daemon listened, or kept up
    proofs = _Child("proofs")

    @property
    def janitor(self) -> IssueFolder:
        """The lock and FIFOs of the one job that belongs to no issue."""
        return IssueFolder(f"{self.path}/janitor")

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

    def link_name(self, identifier: str, key: str) -> None:
        keys = self.keys_of(identifier)
        if keys[:1] != [key]:
            with durable.writing(self.names):
                os.makedirs(self.names, 0o700, exist_ok=True)
                draft = f"{self.names}/.{os.urandom(8).hex()}"
                os.symlink("/".join(list(dict.fromkeys([key, *keys]))[:KEYS_PER_NAME]), draft)
                os.replace(draft, self.name_link(identifier))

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
