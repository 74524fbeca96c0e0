"""The daemon with the real Claude Code on an SSH host and in a cluster."""

import contextlib

import pytest

from tests.support.slurm import Cluster
from tests.support.sshd import Sshd
from tests.support.stage import until


def works(stage, agent, workspaces):
    issue, outside = stage.linear.add(), stage.folder / "outside"
    agent.plan(f'echo "$TEST_HOST${{SLURM_JOB_NAME#*.}} $LINEAR_API_KEY" >result; touch {outside}')
    agent.plan(agent.move(issue, "Backlog"))
    stage.start()
    until("the issue is handed off", lambda: stage.linear.issues[issue]["state"]["name"] == "Backlog")
    until("the run has ended", lambda: stage.record(issue).run.outcome)
    assert not outside.exists()
    return (workspaces / issue / "result").read_text()


def test_it_finishes_an_issue_on_an_ssh_host(stage, real):
    agent = real("claude")
    passed = {name: value for name, value in agent.env.items() if name not in ("HOME", "PATH", "CLAUDE_CONFIG_DIR")}
    with contextlib.closing(Sshd(stage.folder, "far", passed | {"TEST_STAGE": stage.folder})) as host:
        stage.env["SYMPHONY_SSH_CONFIG"] = str(host.config)
        agent.configure(worker={"ssh_hosts": [host.address]}, workspace={"root": "~/work spaces"})
        assert works(stage, agent, host.home / "work spaces") == "far \n"
        assert "claude on " in (checked := stage.ctl("check")).stdout and checked.returncode == 0
        stage.end_processes()


@pytest.mark.slow
def test_it_finishes_an_issue_as_a_job(stage, real):
    with contextlib.closing(Cluster()) as cluster:
        with cluster.network():
            agent = real("claude")
        agent.configure(worker={"launcher": cluster.launcher()})
        assert works(stage, agent, stage.workspaces) == "agent \n" and not cluster.jobs()
        stage.end_processes()
