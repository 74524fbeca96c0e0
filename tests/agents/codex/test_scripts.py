"""Scripts in the sandbox of the real Codex, which has no model to reach."""

import contextlib
import os
import shlex
import socket

import pytest

from symphony.hosts.local import LocalHost
from symphony.loop import Loop
from symphony.worker.placement import scratch_agent
from symphony.worker.process.setup import Setup
from symphony.workflow.settings import CodexSettings, Settings, StateSettings, WorkspaceSettings

CONFIG = """
model_provider = "none"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.none = {name = "none", base_url = "http://127.0.0.1:PORT/v1", wire_api = "responses"}
"""


@pytest.fixture
def agent(tmp_path, monkeypatch, request):
    for name in set(os.environ) - {"PATH"}:
        monkeypatch.delenv(name)
    home = tmp_path / "home"
    (home / ".codex").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    with socket.create_server(("127.0.0.1", 0)) as deaf, contextlib.closing(Loop()) as loop:
        (home / ".codex/config.toml").write_text(CONFIG.replace("PORT", str(deaf.getsockname()[1])))
        settings = Settings(
            state=StateSettings(str(tmp_path / "state")),
            workspace=WorkspaceSettings(str(tmp_path / "workspaces")),
            codex=CodexSettings(thread_sandbox=request.param),
        )
        with scratch_agent(Setup(str(tmp_path / "project/WORKFLOW.md"), settings), LocalHost(), loop) as agent:
            yield agent


@pytest.mark.parametrize("agent", ["workspace-write", "danger-full-access"], indirect=True)
def test_a_script_has_output_a_status_and_a_time_limit_with_no_agent_running(agent):
    finished = agent.run_script("head -c 400000 /dev/zero >got; wc -c <got; echo bad >&2; exit 3", 30)
    assert finished.status == 3 and finished.output.split()[:2] == ["400000", "bad"]
    assert os.path.exists(f"{agent.place.workspace}/got") and not agent.place.shell.has_agent
    assert agent.run_script("cat; echo done", 30) == (0, "done\n")
    assert agent.run_script("sleep 300", 0.2).status is None
    assert shlex.split(agent.attach_command("a thread"))[-1] == "a thread"


@pytest.mark.parametrize("agent", ["workspace-write"], indirect=True)
def test_a_script_beside_a_running_agent_is_confined(agent, tmp_path):
    (tmp_path / "state/other").mkdir(parents=True)
    (tmp_path / "state/other/file").write_text("other\n")
    agent.start()
    script = f"exec 2>/dev/null; cd {tmp_path}; cat state/other/file; touch outside && echo wrote"
    assert agent.run_script(script, 30).output == ""
    assert not agent.is_broken()
