"""This machine as a host."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import shlex
import shutil
import stat
import subprocess
from collections.abc import Collection, Mapping

from symphony.hosts.base import TAG_VARIABLE, Host, Kind
from symphony.hosts.processes import end_tagged
from symphony.hosts.shell import after_profile

_CODEX_PACKAGE = importlib.util.find_spec("codex_cli_bin")
_BUNDLED_FOLDERS = [
    os.path.join(package, folder)
    for package in (_CODEX_PACKAGE and _CODEX_PACKAGE.submodule_search_locations) or ()
    for folder in ("bin", "codex-path")
]


class LocalHost(Host):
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
        with open(path, "rb") as file:
            return os.fsdecode(file.read(4096))

    def claim(self, path: str, text: str) -> str:
        draft = f"{path}.{os.getpid()}.draft"
        try:
            with open(draft, "wb") as file:
                file.write(os.fsencode(text))
                file.flush()
                os.fsync(file.fileno())
            with contextlib.suppress(FileExistsError):
                os.link(draft, path)
        finally:
            self.remove(draft)
        return self.read(path) or ""

    def move(self, source: str, target: str) -> None:
        os.rename(source, target)

    def remove(self, path: str) -> None:
        kind = self.kind(path)
        if kind == "folder":
            try:
                shutil.rmtree(path)
            except PermissionError:
                _make_writable(path)
                shutil.rmtree(path)
        elif kind != "missing":
            os.unlink(path)

    def free_mb(self, path: str) -> int:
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
        # A login profile may replace PATH. The daemon's own still serves, and the packaged Codex comes last.
        fallback = os.pathsep.join([os.environ.get("PATH", os.defpath), *_BUNDLED_FOLDERS])
        text = f'PATH="$PATH":{shlex.quote(fallback)}; {after_profile(script, cwd, env, hide)}'
        inherited = {name: value for name, value in os.environ.items() if name not in hide}
        return subprocess.Popen(
            self.command_line(text.encode(errors="surrogateescape"), tag),
            cwd=cwd,
            env=inherited | {TAG_VARIABLE: tag},
            stdin=subprocess.PIPE if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if interactive else subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )

    def command_line(self, script: bytes, tag: str) -> list[str | bytes]:
        return ["bash", "-lc", script]

    def end(self, tag: str) -> None:
        end_tagged(tag)


def _make_writable(tree: str) -> None:
    """Some tools, Go's module cache among them, leave read-only folders."""
    os.chmod(tree, 0o700)
    for parent, folders, _ in os.walk(tree):
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder):
                os.chmod(folder, 0o700)
