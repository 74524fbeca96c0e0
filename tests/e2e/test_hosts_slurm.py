"""The daemon with hooks and agents as jobs of a real Slurm cluster."""

import subprocess
import time
from pathlib import Path

import pytest

from symphony.demo.model import call, say
from tests.e2e.test_hosts_ssh import works_then_hands_off
from tests.support.slurm import Cluster
from tests.support.stage import alive, until

QUEUED = "waiting in the cluster's queue"


@pytest.fixture
def cluster(stage):
    cluster = Cluster()
    yield cluster
    stage.end_processes()
    cluster.close()


@pytest.fixture
def model_for_jobs(cluster, request):
    with cluster.network():
        return request.getfixturevalue("model")


def is_shown_as_queued(stage, issue):
    return stage.row("running", issue).get("activity") == QUEUED


def test_real_codex_finishes_an_issue_as_a_job(stage, cluster, model_for_jobs):
    issue = stage.linear.add()
    report = 'echo "${SLURM_JOB_NAME#*.} $LINEAR_API_KEY" >> jobs'
    model_for_jobs.script = works_then_hands_off(stage, issue, report)
    stage.configure(worker={"launcher": cluster.launcher()}, hooks={"after_create": report})
    stage.start()
    until("the issue is handed off", lambda: stage.linear.issues[issue]["state"]["name"] == "Backlog")
    until("the run has ended", lambda: stage.record(issue).run.outcome)
    assert (stage.workspaces / issue / "jobs").read_text() == "hook.after_create \nagent \n"
    assert not cluster.jobs()


@pytest.mark.slow
def test_time_in_the_queue_is_shown_and_trips_no_timeout(stage, cluster):
    issue = stage.linear.add()
    hooks = {"before_run": "true", "timeout_ms": 4000}
    stage.configure(worker={"launcher": cluster.launcher()}, hooks=hooks, codex={"stall_timeout_ms": 4000})
    cluster.set_open(False)
    stage.start()
    until("the wait is shown", lambda: is_shown_as_queued(stage, issue))
    time.sleep(4.2)
    cluster.set_open(True)
    stage.wait("turn/start", issue)
    assert stage.record(issue).run.number == 1


def test_stop_cancels_a_running_job_and_a_queued_one(stage, cluster):
    running = stage.linear.add()
    stage.plan(running, [["detach"], ["hold"]])
    stage.configure(worker={"launcher": cluster.launcher()})
    stage.start()
    agent = stage.wait("detached", running)[0]
    cluster.set_open(False)
    queued = stage.linear.add()
    until("both have a job", lambda: sorted(cluster.jobs().values()) == ["PENDING", "RUNNING"])
    for issue in (running, queued):
        stage.linear.edit(issue, state="Backlog")
    until("both runs have ended", lambda: stage.record(running).run.outcome and stage.record(queued).run.outcome)
    assert not cluster.jobs() and not alive(agent["pid"]) and not alive(agent["child"])
    assert not stage.events("launch", queued)


def test_stop_leaves_no_queued_job_in_the_way_of_after_run(stage, cluster):
    issue = stage.linear.add()
    stage.configure(worker={"launcher": cluster.launcher()}, hooks={"after_run": "touch after"})
    cluster.set_open(False)
    stage.start()
    until("the agent is queued", cluster.jobs)
    stage.linear.edit(issue, state="Backlog")
    until("the hook is queued", lambda: any(name.endswith(".after_run") for name in cluster.jobs()))
    assert len(cluster.jobs()) == 1


def test_job_that_the_cluster_kills_resumes_its_thread(stage, cluster):
    issue = stage.linear.add()
    stage.configure(worker={"launcher": cluster.launcher()})
    stage.start()
    first = stage.wait("turn/start", issue)[0]
    cluster.run("scancel", f"--name={next(iter(cluster.jobs()))}")
    assert stage.wait("thread/resume", issue)[0]["params"]["threadId"] == first["params"]["threadId"]
    assert not alive(first["pid"]) and stage.record(issue).run.attempt == 1


def test_launcher_that_fails_counts_against_no_issue(stage, cluster):
    issue = stage.linear.add()
    stage.configure(worker={"launcher": cluster.launcher("--partition nowhere")})
    stage.start()
    until("dispatch is held", lambda: any("invalid partition" in hold["reason"] for hold in stage.status()["holds"]))
    stage.configure(worker={"launcher": cluster.launcher()})
    assert "attempt" not in stage.prompts(issue)[0]


def test_shipped_workflow_runs_as_it_is(stage, cluster, model_for_jobs):
    start = "git init -qb main origin; git -C origin -c user.name=T -c user.email=t@t commit -qm Start --allow-empty"
    subprocess.run(["bash", "-ec", start], cwd=stage.folder, check=True)
    stage.env |= {"REPOSITORY_URL": str(stage.folder / "origin"), "PATH": f"{cluster.bin}:{stage.env['PATH']}"}
    stage.write_workflow((Path(__file__).parents[2] / "etc/workflows/slurm.md").read_bytes())
    submit = call("submit", {"title": "Try the cluster", "summary": "The cluster works."})
    model_for_jobs.script = lambda request: say("Finished.") if request.tool_output else submit
    assert stage.ctl("issue", "add", "Try the cluster").returncode == 0
    stage.start()
    until("it waits for review", lambda: "The cluster works." in stage.ctl("review").stdout)
    assert (stage.folder / "home/symphony-workspaces/TASK-1/.git").is_dir()
