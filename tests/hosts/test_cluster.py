import psutil
import pytest

from symphony.errors import HostUnreachable, WorkflowError
from tests.hosts.conftest import STAYS, alive
from tests.support.sshd import kill_all
from tests.support.stage import until


def failure_of(host, bench):
    process = bench.spawn(host, "echo started", interactive=True)
    assert process.communicate(timeout=60)[0] == b"" and process.returncode
    with pytest.raises(HostUnreachable) as raised:
        host.confirm_connection(process)
    return str(raised.value)


def test_command_waits_in_the_queue_then_runs_once_as_a_named_job(bench, cluster):
    host = bench.open(launcher=cluster.launcher("-J mine \\\n --job-name=also --quiet\n"))
    cluster.set_open(False)
    process = bench.spawn(host, 'echo "$SLURM_JOB_NAME $SLURM_NTASKS"')
    assert host.queues and until("it is queued", cluster.jobs) == {f"symphony-{bench.tag}.hook": "PENDING"}
    cluster.set_open(True)
    assert process.communicate(timeout=30)[0].decode() == f"symphony-{bench.tag}.hook 1\n"


def test_stop_cancels_a_queued_job_and_no_other(bench, cluster):
    host = bench.open(launcher=cluster.launcher())
    cluster.set_open(False)
    process = bench.spawn(host, "true")
    bench.spawn(host, "true", tag=f"other{bench.tag}")
    until("both are queued", lambda: len(cluster.jobs()) == 2)
    host.end(bench.tag)
    assert list(cluster.jobs()) == [f"symphony-other{bench.tag}"] and process.wait(30)


@pytest.mark.parametrize("state", ["PENDING", "RUNNING"])
@pytest.mark.slow
def test_job_is_cancelled_after_its_launcher_vanished(bench, cluster, monkeypatch, state):
    cluster.set_open(state == "RUNNING")
    process = bench.spawn(bench.open(launcher=cluster.launcher()), STAYS)
    if state == "RUNNING":
        bench.watch(process)
    until("it is listed", cluster.jobs)
    launcher = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    for each in launcher:
        each.suspend()  # as in a power cut, none gets to react to the others' end
    kill_all(launcher)
    assert list(cluster.jobs().values()) == [state]
    with monkeypatch.context() as patch:
        patch.setattr("symphony.hosts.local.end_tagged", lambda tag: None)  # as if the node were another machine
        patch.setenv("SQUEUE_PARTITION", "other")
        bench.open(launcher=cluster.launcher()).end(bench.tag)
    assert not cluster.jobs()


def test_job_that_the_cluster_kills_is_an_ordinary_failure(bench, cluster):
    host = bench.open(launcher=cluster.launcher())
    process = bench.spawn(host, STAYS, "agent", interactive=True)
    agent = bench.watch(process)
    cluster.run("scancel", f"--name=symphony-{bench.tag}.agent")
    assert b"CANCELLED" in process.communicate(timeout=30)[1] and process.returncode and not alive(agent)
    host.confirm_connection(process)


def test_daemon_inside_a_job_still_submits_jobs(bench, cluster, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "9999")
    monkeypatch.setenv("SLURM_NNODES", "4")
    assert bench.run(bench.open(launcher=cluster.launcher()), "echo $SLURM_JOB_NUM_NODES") == ("1\n", 0)


def test_bad_partition_is_the_clusters_fault(bench, cluster):
    assert "invalid partition" in failure_of(bench.open(launcher=cluster.launcher("-p nowhere")), bench)


def test_controller_that_is_down_starts_nothing_and_proves_nothing(bench, cluster, monkeypatch):
    monkeypatch.setenv("TEST_SLURM_CONF", str(cluster.config_without_controller()))
    host = bench.open(launcher=cluster.launcher())
    assert "Unable to contact slurm controller" in failure_of(host, bench)
    with pytest.raises(HostUnreachable, match=r"Cannot ask Slurm.*Unable to contact"):
        host.end(bench.tag)


def test_mistakes_in_the_launcher_are_named(bench):
    assert "no-such-launcher: command not found" in failure_of(bench.open(launcher="no-such-launcher -x"), bench)
    assert "exited with status 1" in failure_of(bench.open(launcher="false"), bench)
    with pytest.raises(WorkflowError, match=r"worker\.launcher.*quot"):
        bench.open(launcher="srun --comment 'open")


def test_launcher_that_passes_on_no_environment(bench, monkeypatch):
    monkeypatch.setenv("PLACE", "there")
    host = bench.open(launcher="env -i HOME=$HOME PATH=/usr/bin:/bin WHERE=$PLACE")
    assert bench.run(host, "echo $WHERE $A $SYMPHONY_RUN", env={"A": "b"}) == (f"there b {bench.tag}.hook\n", 0)
