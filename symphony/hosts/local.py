"""This machine as a host."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import shlex
import shutil
import stat
import subprocess
from collections.abc import Collection, Mapping

from symphony.hosts.base import TAG_VARIABLE, Host, Kind
from symphony.hosts.processes import end_tagged, start_login_shell
from symphony.hosts.shell import REMOVE_TREE, after_profile, bash, refusal


class LocalHost(Host):
    """The machine that the daemon runs on."""

    def __init__(self) -> None:
        self._environment = dict(os.environ)  # made once by the fork server, as reading os.environ is dear

    def resolve(self, path: str) -> str:
        return os.path.realpath(os.path.expanduser(path))

    def kind(self, path: str) -> Kind:
        try:
            mode = os.lstat(path).st_mode
        except (FileNotFoundError, NotADirectoryError):
            return "missing"
        return "folder" if stat.S_ISDIR(mode) else "link" if stat.S_ISLNK(mode) else "file"

    def make_folder(self, path: str, *, private: bool = False) -> None:
        os.makedirs(path, 0o700 if private else 0o777, exist_ok=True)

    def names(self, folder: str) -> list[str]:
        return os.listdir(folder) if os.path.isdir(folder) else []

    def read(self, path: str) -> str | None:
        if not os.path.isfile(path):
            return None
        with io.FileIO(path) as file:
            return os.fsdecode(file.read(4096))

    def claim(self, path: str, text: str) -> str:
        if (held := self.read(path)) is not None:
            return held
        draft = f"{path}.{os.urandom(4).hex()}.draft"
        try:
            with open(draft, "xb") as file:
                file.write(os.fsencode(text))
                file.flush()
                os.fsync(file.fileno())
            with contextlib.suppress(FileExistsError):
                os.link(draft, path)
                return text
        finally:
            self.remove(draft)
        return self.read(path) or ""

    def move(self, source: str, target: str) -> None:
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
        os.rename(source, target)

    def remove(self, path: str) -> None:
        kind = self.kind(path)
        if kind == "folder":
            try:
                shutil.rmtree(path)
            except (OSError, RecursionError):
                _remove_stubborn(path)
        elif kind != "missing":
            os.unlink(path)

    def free_mb(self, path: str) -> int:
        path = os.path.abspath(path)
        while not os.path.exists(path):
            path = os.path.dirname(path)
        return shutil.disk_usage(path).free >> 20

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
        # The user's profile may replace PATH. The daemon's own still serves.
        fallback = self._environment.get("PATH", os.defpath)
        text = f'PATH="$PATH":{shlex.quote(fallback)}; {after_profile(script, cwd, env, hide)}'
        inherited = {name: value for name, value in self._environment.items() if name not in hide}
        return self._start(text, cwd, inherited | {TAG_VARIABLE: tag}, interactive)

    def _start(self, text: str, cwd: str, environment: dict[str, str], interactive: bool) -> subprocess.Popen[bytes]:
        """Runs `text` in a login shell."""
        return start_login_shell(text, cwd, environment, interactive)

    def _end(self, tag: str) -> None:
        end_tagged(tag)


def _remove_stubborn(tree: str) -> None:
    """For read-only folders, such as Go's module cache leaves, and trees deeper than Python recurses."""
    done = subprocess.run(bash(REMOVE_TREE, tree), stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise refusal(done.stderr, tree)
