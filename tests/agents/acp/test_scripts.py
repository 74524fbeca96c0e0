"""Scripts, such as `verify`, in bubblewrap."""

import socket
import sys
from pathlib import Path

from symphony.workflow.settings import CodexSettings, RepositorySettings, Route, RouteCondition
from symphony.workspaces.git.mirror import mirror_name
from symphony.workspaces.mirror_folder import mirror_folder

CONNECT = "import socket; socket.create_connection(('127.0.0.1', {}))"
SERVE = "import socket; server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname())"


def test_a_script_has_the_rules_for_files_and_no_login(bench):
    hidden = ["state/other/file", "workspaces/TWO/file", "home/.netrc", "home/.local/share/opencode/auth.json"]
    for path in hidden:
        bench.write(path, f"{path}\n")
    (bench.workspace / ".git").symlink_to(bench.home)
    agent = bench.scripted()
    script = f"exec 2>/dev/null; printf input >got; touch $TMPDIR/a && cd {bench.folder}; touch outside home/outside; "
    script += f"cat {' '.join(hidden)}; exit 3"
    assert agent.run_script(script, 30) == (3, "")
    assert (bench.workspace / "got").read_text() == "input" and not list(bench.folder.rglob("outside"))


def test_a_script_has_a_loopback_of_its_own_and_not_the_users_ssh_agent(bench, monkeypatch):
    monkeypatch.chdir(bench.folder)
    monkeypatch.setenv("SSH_AUTH_SOCK", str(bench.folder / "keys"))
    agent = bench.scripted()
    with socket.create_server(("127.0.0.1", 0)) as ours, socket.create_server("keys", family=socket.AF_UNIX):
        refused = agent.run_script(f'{sys.executable} -c "{CONNECT.format(ours.getsockname()[1])}"', 30)
        assert "ConnectionRefusedError" in refused.output
        assert agent.run_script(f'[ ! -S "$SSH_AUTH_SOCK" ] && {sys.executable} -c "{SERVE}"', 30) == (0, "")
        policy = {"type": "workspaceWrite", "networkAccess": True}
        pushing = bench.scripted(codex=CodexSettings(turn_sandbox_policy=policy))
        script = f'[ -S "$SSH_AUTH_SOCK" ] && {sys.executable} -c "{CONNECT.format(ours.getsockname()[1])}"'
        assert pushing.run_script(script, 30) == (0, "")


def test_a_script_reads_the_mirror_of_its_own_repository_and_of_no_other_routes(bench):
    web = Route(RouteCondition(label=("web",)), repository={"url": "/web.git"})
    agent = bench.scripted(repository=RepositorySettings("/server.git"), routes=(web,))
    mirrors = Path(mirror_folder(str(bench.folder / "state")))
    for folder in (mirrors, mirrors / "hosts/box"):
        for name in ("server", "web"):
            bench.write(folder / mirror_name(f"/{name}.git") / "HEAD", f"{name} ")
    assert agent.run_script(f"find {mirrors} -name HEAD -exec cat {{}} +", 30) == (0, "server server ")
