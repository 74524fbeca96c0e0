"""A worker's own memory as its run goes on, beside the floors that Python and the libraries set."""

import contextlib
import statistics
import subprocess
import sys
import time

import psutil

from tests.support.measure import fresh_stage, start_agents
from tests.support.trackers.linear import Linear
from tests.support.trackers.network import private_authority

COUNT = 20
LIBRARIES = "click, filelock, jinja2.sandbox, pydantic_core, pythonjsonlogger.json, requests, tenacity, yaml"
SLEEPERS = """
from symphony.worker import heap; heap.before_loading()
import time, symphony.worker.process.forkserver as server
heap.settle()
for _ in range(5):
    server.Worker(target=time.sleep, args=(3,)).start()
time.sleep(3)
"""


def private_mib(processes):
    return statistics.median(process.memory_full_info().uss for process in processes) / 2**20


def floors():
    with subprocess.Popen([sys.executable, "-c", f"import time, {LIBRARIES}; time.sleep(2)"]) as python:
        time.sleep(1)
        print(
            f"Python with the daemon's libraries and no Symphony: {private_mib([psutil.Process(python.pid)]):.1f} MiB"
        )
    with subprocess.Popen([sys.executable, "-c", SLEEPERS]) as server:
        time.sleep(2)
        print(
            f"a child of the fork server that only sleeps: {private_mib(psutil.Process(server.pid).children()):.1f} MiB"
        )


def workers():
    with fresh_stage() as stage:
        context, stage.env["SSL_CERT_FILE"] = private_authority(stage.folder)
        with contextlib.closing(Linear(tls=context)) as linear:
            names = [linear.add() for _ in range(COUNT)]
            work, query = [["work"], ["tokens", 100, 10]], ["tool", "linear_graphql", {"query": "{ viewer { id } }"}]
            stage.plan("default", [*work, ["hold", "call"], query, ["hold", "end"]], [*work, ["hold"]])
            stage.configure(tracker={"endpoint": linear.url}, agent={"max_concurrent_agents": COUNT})
            start_agents(stage, COUNT)

            def report(moment):
                time.sleep(2)
                processes = [psutil.Process(stage.record(name).run.pid) for name in names]
                print(f"a worker {moment}: {private_mib(processes):.2f} MiB")

            report("in its first turn")
            stage.open_gate("call")
            assert all(event["reply"]["result"]["success"] for event in stage.wait("answer", count=COUNT))
            report("after a tool call over TLS")
            stage.open_gate("end")
            stage.wait("turn/start", count=2 * COUNT)
            report("in its second turn, after reading its issue over TLS")
            (server,) = (daemon := psutil.Process(stage.daemon.pid)).children()
            for name, process in {"the daemon": daemon, "the fork server": server}.items():
                memory = process.memory_info()
                print(f"{name}, resident without files: {(memory.rss - memory.shared) / 2**20:.0f} MiB")
            stage.end_processes()


if __name__ == "__main__":
    floors()
    workers()
