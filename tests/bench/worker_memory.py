"""A worker's own memory after a tracker call over TLS, beside that of forks which do nothing."""

import contextlib
import gc
import multiprocessing
import os
import statistics
import subprocess
import sys
import time

import psutil

COUNT = 20


def private_mib(pids):
    return statistics.median(psutil.Process(pid).memory_full_info().uss for pid in pids) / 2**20


def floor(kind):
    """Runs in a fresh interpreter, with what the fork server has loaded."""
    from symphony.trackers import registry
    from symphony.worker import main  # noqa: F401

    registry.preload("linear")
    gc.freeze()
    pids = []
    for _ in range(5):
        if kind == "multiprocessing":
            (child := multiprocessing.get_context("fork").Process(target=time.sleep, args=(2,))).start()
            pids.append(child.pid)
        elif pid := os.fork():
            pids.append(pid)
        else:
            time.sleep(2)
            os._exit(0)
    time.sleep(1)
    print(f"a sleeping {kind} child: {private_mib(pids):.1f} MiB")


def workers():
    from tests.support.measure import fresh_stage, start_agents
    from tests.support.trackers.linear import Linear
    from tests.support.trackers.network import private_authority

    with fresh_stage() as stage:
        context, stage.env["SSL_CERT_FILE"] = private_authority(stage.folder)
        with contextlib.closing(Linear(tls=context)) as linear:
            names = [linear.add() for _ in range(COUNT)]
            query = ["tool", "linear_graphql", {"query": "{ viewer { id } }"}]
            stage.plan("default", [["work"], ["tokens", 100, 10], ["hold", "go"], query, ["hold"]])
            stage.configure(tracker={"endpoint": linear.url}, agent={"max_concurrent_agents": COUNT})
            start_agents(stage, COUNT)
            time.sleep(2)
            pids = [stage.record(name).run.pid for name in names]
            print(f"a worker in its first turn: {private_mib(pids):.1f} MiB")
            stage.open_gate("go")
            assert all(event["reply"]["result"]["success"] for event in stage.wait("answer", count=COUNT))
            time.sleep(1)
            print(f"after a tracker call over TLS: {private_mib(pids):.1f} MiB")
            (server,) = psutil.Process(stage.daemon.pid).children()
            for name, process in {"the daemon": psutil.Process(stage.daemon.pid), "the fork server": server}.items():
                print(f"{name}, resident: {process.memory_info().rss / 2**20:.0f} MiB")
            stage.end_processes()


if __name__ == "__main__":
    if sys.argv[1:]:
        floor(sys.argv[1])
    else:
        for kind in ("os.fork", "multiprocessing"):
            subprocess.run([sys.executable, "-m", "tests.bench.worker_memory", kind], check=True)
        workers()
