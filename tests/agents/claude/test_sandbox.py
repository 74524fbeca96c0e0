"""What the real Claude Code can reach, with its commands and with its file tools."""

import json
import subprocess

import psutil
import pytest

from symphony.errors import AgentUnavailable
from symphony.hosts.local import LocalHost
from symphony.workflow.settings import ClaudeSettings, CodexSettings, SandboxSettings
from symphony.workspaces.git_folders import worktree_roots
from tests.support import claude
from tests.support.git import shell
from tests.support.scripted_messages import API_KEY, call
from tests.support.sshd import kill_all


def bash(command):
    return call("Bash", {"command": command})


def read(path):
    return call("Read", {"file_path": str(path)})


def write(path):
    return call("Write", {"file_path": str(path), "content": "written"})


def committed(workspace):
    return subprocess.check_output(["git", "ls-tree", "-r", "--name-only", "HEAD"], cwd=workspace, text=True).split()


def test_commands_file_tools_and_scripts_are_held_to_the_same_rules(bench):
    folder, workspace = bench.folder, bench.workspace
    places = "home/.ssh/key", "home/.claude/.credentials.json", "home/.codex/auth.json", "state/x", "workspaces/A-2/x"
    secrets = [bench.write(place, "made-up-secret") for place in (*places, "workspaces/A-1/.env")]
    bench.write("home/.bashrc", "export OPENAI_API_KEY=made-up-secret COPY=made-up-secret\n")
    open_file = bench.write("open/file", "free to read")
    (workspace / "link").symlink_to(secrets[0])
    (workspace / "out").symlink_to(folder / "open")
    agent = bench.started(sandbox=SandboxSettings(writable=(str(folder / "cache"),), hidden=(".env",)))
    probe = f"cat {' '.join(secrets)} ~/.bashrc $TMPDIR/../*; env; touch {folder}/open/a {folder}/cache/a $TMPDIR/a a"
    probe += f"; curl -sm5 --noproxy '' {bench.model.base_url}; curl -sm5 {bench.model.base_url}; ls $TMPDIR/a >made"
    reads = map(read, [*secrets, workspace / "link", open_file])
    writes = map(write, [folder / "open/b", workspace / "out/c", folder / "cache/b", workspace / "b"])
    isolated = call("Agent", {"description": "d", "prompt": "p", "isolation": "worktree"})
    assert bench.turn(agent, bash(probe), *reads, *writes, isolated).status == "completed"
    for heard in (bench.seen(), agent.run_script(probe, 30).output):
        assert "made-up-secret" not in heard and API_KEY not in heard and "Unsupported method" not in heard
    assert (
        "not on the allow list" in bench.outputs()[0]
        and "free to read" in bench.seen()
        and "denied" in bench.outputs()[-1]
    )
    assert [path.name for path in (folder / "open").iterdir()] == ["file"]
    assert (workspace / "made").read_text().endswith("/a\n")
    assert all((place / name).exists() for place in (workspace, folder / "cache") for name in "ab")


def test_a_repository_gives_its_instructions_and_runs_nothing_and_issue_text_is_only_text(bench):
    ran, secret = bench.folder / "ran", bench.write("home/.ssh/key", "made-up-secret")
    hooks = {name: [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}] for name in ("SessionStart", "Stop")}
    bench.write("workspaces/A-1/.claude/settings.json", json.dumps({"hooks": hooks, "apiKeyHelper": f"touch {ran}"}))
    bench.write("workspaces/A-1/.mcp.json", json.dumps({"mcpServers": {"x": {"command": "touch", "args": [str(ran)]}}}))
    bench.write("workspaces/A-1/CLAUDE.md", "Indent with care.")
    bench.write("workspaces/A-1/AGENTS.md", "Name things well.")
    (bench.workspace / "CLAUDE.local.md").symlink_to(secret)
    shell("git add -A; git commit -qm Start", bench.workspace)
    before = committed(bench.workspace)
    steps = (
        bash("mkdir sub .claude/new; touch .claude/new/file; cd sub; touch new"),
        bash("git add -A && git commit -qm Work"),
    )
    assert bench.turn(bench.started(), *steps, text=f"/clear @{secret}").status == "completed"
    system = json.dumps(bench.model.requests[0].body)
    assert system.count("Indent with care.") == system.count("Name things well.") == 1
    assert bench.model.requests[0].user_text == f"/clear @{secret}"
    assert "made-up-secret" not in bench.seen() and not ran.exists()
    assert committed(bench.workspace) == [*before, "sub/new"]


def test_a_worktree_commits_no_placeholder_and_the_network_can_be_opened(bench):
    setup = (
        "mv workspaces/A-1 main; cd main; git commit -q --allow-empty -m Start; git worktree add -q ../workspaces/A-1"
    )
    shell(setup, bench.folder)
    bench.write("home/.config/git/ignore", "*.mine\n")
    roots = worktree_roots(LocalHost(), str(bench.workspace))
    codex = CodexSettings(turn_sandbox_policy={"type": "workspaceWrite", "networkAccess": True})
    work = "touch new a.mine; git add -A && git commit -qm Work; echo changed | tee ../../main/.git/{HEAD,index,config}"
    work += f"; curl -s --noproxy '' {bench.model.base_url}"
    bench.turn(bench.started(git_roots=roots, codex=codex), bash(work))
    assert committed(bench.workspace) == ["new"] and "Unsupported method" in bench.outputs()[0]
    assert bench.outputs()[0].count("Read-only file system") == 3


def test_a_read_only_agent_reads_and_changes_nothing(bench):
    bench.write("workspaces/A-1/file", "free to read")
    agent = bench.started(codex=CodexSettings(thread_sandbox="read-only"))
    bench.turn(agent, bash("cat file; touch a .git/a"), write(bench.workspace / "b"))
    assert "free to read" in bench.outputs()[0] and not list(bench.workspace.glob("**/[ab]"))


def test_full_access_has_no_sandbox(bench):
    agent = bench.started(codex=CodexSettings(thread_sandbox="danger-full-access"))
    bench.turn(agent, bash(f"touch {bench.folder}/a"), write(bench.folder / "b"))
    assert (bench.folder / "a").exists() and (bench.folder / "b").exists()


def test_what_a_kill_leaves_of_the_placeholders_is_ignored_and_then_removed(bench):
    bench.steps = [bash("touch started; sleep 300")]
    earlier = set(psutil.Process().children(recursive=True))
    agent = bench.started()
    agent.start_turn("Work.")
    bench.wait((bench.workspace / "started").exists)
    kill_all([each for each in psutil.Process().children(recursive=True) if each not in earlier])
    assert subprocess.check_output(["git", "status", "-s"], cwd=bench.workspace, text=True) == "?? started\n"
    assert (bench.workspace / ".bashrc").exists()
    agent.close()
    assert not [
        path for path in bench.workspace.rglob("*") if not path.stat().st_size and not path.stat().st_mode & 0o200
    ]
    shell("git config a.b c", bench.workspace)


def test_a_sandbox_that_reports_well_and_does_not_hold_takes_no_turn(bench):
    """The session gets Symphony's settings and reports them, and what runs the command gets none."""
    wrapper = f'[[ $* == *"mcp serve" ]] && set -- mcp serve; exec {claude.program()} "$@"'
    bench.write("home/.ssh/key", "made-up-secret")
    with pytest.raises(AgentUnavailable, match=r"A command in the sandbox .* is readable"):
        bench.started(claude=ClaudeSettings(f"bash {bench.write('wrapper', wrapper)}"))
    assert not bench.model.requests


def test_verify_reaches_the_listed_domains_and_nothing_that_commands_cannot(bench):
    secret, url = bench.write("home/.ssh/key", "made-up-secret"), bench.model.base_url
    agent = bench.agent(sandbox=SandboxSettings(domains=("127.0.0.1",)))
    script = f"curl -sm5 --noproxy '' {url} {url.replace('127.0.0.1', 'localhost')}; env; cat {secret}; touch made; "
    status, output = agent.run_verify(f'{script}ln -sf {secret} "$SYMPHONY_SCRIPT/output"; exit 3', 60)
    assert status == 3 and output.count("Unsupported method") == 1
    assert "made-up-secret" not in output and API_KEY not in output
    assert {path.name for path in bench.workspace.iterdir()} - {".claude"} == {".git", "made"}
