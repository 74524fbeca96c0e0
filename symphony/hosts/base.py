"""Where commands run. Workspace, hook and stop logic is written once, on these few operations."""

from __future__ import annotations

import subprocess
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Literal

Kind = Literal["missing", "folder", "link", "file"]
TAG_VARIABLE = "SYMPHONY_RUN"
GRACE_S = 2  # between asking a process to end and killing it
PATIENCE_S = 30  # after which `end` gives up


class Host(ABC):
    """A machine on which workspaces lie and commands run.

    Paths are the host's own. A call fails with HostUnreachable, or with OSError where the host refused it.

    A tag is `RUN` or `RUN.part`, where RUN is unique to one run and holds no dot.
    """

    name = ""  # as in `worker.ssh_hosts`; empty for this machine and for a cluster
    queues = False  # True where a spawned command may wait in a queue before it starts
    lease_s: int | None = None  # a run that is cut off from its worker has ended itself after this long

    @abstractmethod
    def resolve(self, path: str) -> str:
        """The absolute path with `~` and symlinks resolved. It need not exist."""

    @abstractmethod
    def kind(self, path: str) -> Kind:
        """Follows no symlink in the last part."""

    def is_real_folder(self, path: str) -> bool:
        """No part of its path is a symlink."""
        return self.kind(path) == "folder" and self.resolve(path) == path

    @abstractmethod
    def make_folder(self, path: str, *, private: bool = False) -> None:
        """Makes the parents too, and accepts a folder that exists."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """Empty for a missing folder."""

    @abstractmethod
    def read(self, path: str) -> str | None:
        """The first 4 KiB of a regular file, or None where there is none."""

    @abstractmethod
    def claim(self, path: str, text: str) -> str:
        """Creates the file with `text` unless it exists, atomically, and returns what it then holds."""

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Renames to a target that does not exist. A symlink moves as a link."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Deletes a file or a tree, read-only folders included. Follows no symlink, and accepts a missing path."""

    @abstractmethod
    def free_mb(self, path: str) -> int:
        """On the filesystem of the path, or of its nearest parent that exists."""

    @abstractmethod
    def spawn(
        self,
        script: str,
        *,
        cwd: str,
        env: Mapping[str, str],
        tag: str,
        hide: Collection[str] = (),
        interactive: bool = False,
    ) -> subprocess.Popen[bytes]:
        """Runs the script in a bash login shell, in a session of its own.

        `cwd` and `env` hold after the login profile has run, and the variables in `hide` are gone by then. A
        profile's `exec` or `exit` does not keep the script from running. Every process that results carries `tag`.
        An interactive command gets three pipes, unbuffered; any other gets no input, and one pipe for both outputs.
        """

    def terminal_command(self, script: str) -> list[str]:
        """What runs the script on this host, in the caller's own terminal."""
        return ["bash", "--norc", "-c", script]

    def end(self, tag: str) -> None:
        """Ends every process whose tag starts with `tag`, and their descendants, whoever spawned them.

        Asks first and kills after a short grace. Returns only once they are proved gone.
        """
        if not tag:
            raise ValueError("An empty tag would match every process.")
        self._end(tag)

    @abstractmethod
    def _end(self, tag: str) -> None: ...

    def confirm_connection(self, process: subprocess.Popen[bytes]) -> None:  # noqa: B027 - only remote hosts can fail
        """Raises HostUnreachable if the process exited because the host was cut off, or never got to start."""

    def close(self) -> None:  # noqa: B027 - only remote hosts hold anything
        """Lets go of the connection, as the exit of this process does."""
