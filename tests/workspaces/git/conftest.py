import os
import shutil
import subprocess

import pytest

from symphony.workspaces.git import publishing
from symphony.workspaces.git.checkout import export
from symphony.workspaces.git.checkout.host_mirror import HostMirror
from symphony.workspaces.git.checkout.workspace import Workspace
from symphony.workspaces.git.mirror import Identity, Mirror, branch_name
from symphony.workspaces.git.remote import Remote

BOT = Identity('The "Bot" #1', "bot@example.com")
needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs the package git-lfs")
_SHORTHAND = (
    'set -e; put() { mkdir -p "$(dirname "$1")"; echo "${2:-$1}" >"$1"; git add -A; git commit -qm "Write $1"; }; '
)
_PERSON = {f"GIT_{role}_{field}": "person" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}


class Project:
    """A bare repository, a person's clone of it, and a mirror. In scripts, `put FILE [TEXT]` commits a file."""

    def __init__(self, folder):
        self.folder, self.origin, self.clone = folder, folder / "origin.git", folder / "clone"
        self.root = folder / "work spaces"
        self.sandbox_runs, self.read_only = 0, ()
        self.person(
            "git init -qb main clone; cd clone; put README; git clone -q --bare . ../origin.git;"
            "git remote add origin ../origin.git",
            folder,
        )
        self.use(self.origin)

    def use(self, url, token="", base=None, name="mirror.git"):
        path = str(self.folder / "the mirrors" / name)
        self.mirror = Mirror(path, str(self.folder / "private"), Remote(str(url), token), base)
        self.host = HostMirror(self.mirror)
        return self.mirror

    def person(self, script, folder=None):
        command = ["bash", "-c", _SHORTHAND + script]
        done = subprocess.run(
            command, cwd=folder or self.clone, env=os.environ | _PERSON, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def move_base(self, script):
        self.person(f"git switch -q main; git pull -q origin main; {script}; git push -q origin main")
        return self.mirror.fetch()

    def change(self, name, script, start="origin/main"):
        """The head of a branch that is on the remote and in the mirror."""
        self.person(
            f"git fetch -q; git switch -qC {name} {start}; {script};git push -qf origin HEAD:refs/heads/symphony/{name}"
        )
        return self.mirror.fetch().branches[f"symphony/{name}"]

    def files(self, ref="main"):
        return set(self.person(f"git ls-tree -r --name-only {ref}", self.origin).split())

    def open(self, identifier="T-1"):
        path = str(self.root / identifier)
        return Workspace(
            self.host,
            path,
            branch_name(identifier),
            BOT,
            lambda *words: self.sandbox(path, *words),
            None,
            self.read_only,
        )

    def start(self, identifier="T-1"):
        workspace = self.open(identifier)
        assert workspace.create(self.mirror.fetch())
        return workspace

    def sandbox(self, path, script, timeout_s=60):
        """It has no network, and writes only the workspace and a temporary folder."""
        self.sandbox_runs += 1
        wrap = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-net", "--tmpfs", "/var/tmp"]
        command = [*wrap, "--setenv", "TMPDIR", "/var/tmp", "--bind", path, path]
        command += [word for name in self.read_only for word in ("--ro-bind-try", *[f"{path}/{name}"] * 2)]
        command += ["bash", "-c", script]
        done = subprocess.run(command, cwd=path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=timeout_s)
        return done.returncode, done.stdout.decode(errors="replace")

    def agent(self, workspace, script):
        status, output = self.sandbox(workspace.path, _SHORTHAND + script)
        assert status == 0, output
        return output.strip()

    def submit(self, workspace, script=":", seen=None):
        self.agent(workspace, script)
        head = export.collect(workspace).head
        publishing.push(self.mirror, workspace.branch, head, seen)
        return head


@pytest.fixture
def project(tmp_path, monkeypatch):
    if not shutil.which("bwrap"):
        pytest.skip("needs the package bubblewrap")
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return Project(tmp_path)
