"""What an agent on an SSH host or a cluster costs: python -m tests.bench.ssh_dispatch [AGENTS]

Everything runs on this machine, against a real sshd and a real Slurm. Costs for each agent are differences between a
small fleet and a large one, so that what the daemon needs anyway is left out.
"""

import contextlib
import os
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import psutil
from codex_cli_bin import bundled_codex_path

from symphony.demo.model import say, write_codex_home
from symphony.hosts.ssh import SshHost
from symphony.trackers.registry import open_tracker
from symphony.workflow.settings import TrackerSettings
from tests.support.scripted_responses import RecordedModel
from tests.support.slurm import Cluster
from tests.support.sshd import Sshd
from tests.support.stage import Stage, until
from tests.support.trackers.linear import SLUG_ID, TOKEN

FEW = 4
FLEET = 1000


@contextlib.contextmanager
def staged():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Stage(Path(folder))) as stage:
        yield stage


def serve(stage, **env):
    server = Sshd(stage.folder, env=env)
    # The client's default key exchange, which the tests trade for a quicker one.
    server.config.write_text(server.config.read_text().replace("KexAlgorithms", "# KexAlgorithms"))
    stage.env["SYMPHONY_SSH_CONFIG"] = os.environ["SYMPHONY_SSH_CONFIG"] = str(server.config)
    return contextlib.closing(server)


def census(parts):
    totals = Counter()
    for part, processes in parts.items():
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                totals[part, "MiB PSS"] += process.memory_full_info().pss / 2**20
                totals[part, "processes"] += 1
                totals[part, "threads"] += process.num_threads()
                totals[part, "descriptors"] += process.num_fds()
    return totals


def grow(stage, worker, agents, parts, count_turns):
    stage.configure(worker=worker, agent={"max_concurrent_agents": agents}, polling={"interval_ms": 1000})
    stage.start()
    counts = []
    for size in (FEW, agents):
        while len(stage.linear.issues) < size:
            stage.linear.add()
        began = time.monotonic()
        until("all agents work", lambda size=size: count_turns() >= size, timeout=600)
        took_s = time.monotonic() - began
        time.sleep(2)
        counts.append(census(parts()))
    few, many = counts
    print(f"  {agents - FEW} more agents reached their first turn in {took_s:.1f} s")
    for key in many:
        each = (many[key] - few[key]) / (agents - FEW)
        print(f"  {key[0]:<22} {each:7.2f} {key[1]} an agent ({many[key]:.0f} for {agents})")


def own_side(stage):
    daemon = psutil.Process(stage.daemon.pid)
    family = daemon.children(recursive=True)
    return {"daemon": [daemon], "workers": [each for each in family if each.exe() == daemon.exe()]}, family


def over_ssh(agents):
    print("SSH, scripted agents (left out of the figures)")
    with staged() as stage, serve(stage) as server:

        def parts():
            clients = (each for each in psutil.process_iter(["name", "cwd"]) if each.info["name"] == "ssh")
            return own_side(stage)[0] | {
                "ssh clients": [each for each in clients if each.info["cwd"] == f"{stage.state.path}/ssh"],
                "host: sshd and shells": [each for each in server.descendants() if "python" not in each.name()],
            }

        grow(stage, {"ssh_hosts": [server.address]}, agents, parts, lambda: len(stage.started()))
        print(f"  {server.logins()} logins, {server.log.read_text().count('MaxStartups')} complaints of MaxStartups")


def real_codex(agents):
    print("SSH, the real Codex waiting for its model")
    finished = threading.Event()
    with staged() as stage, RecordedModel(lambda request: finished.wait() and say("Done.")) as model:
        stage.codex = f"{bundled_codex_path()} app-server"
        with serve(stage, CODEX_HOME=write_codex_home(stage.folder / "codex", model.base_url)) as server:

            def parts():
                return {"host: Codex": [each for each in server.descendants() if each.name() == "codex"]}

            grow(stage, {"ssh_hosts": [server.address]}, agents, parts, lambda: len(model.requests))
            stage.end_processes()
        finished.set()


def on_slurm(agents):
    print("Slurm, scripted agents (left out of the figures)")
    with staged() as stage, contextlib.closing(Cluster()) as cluster:

        def parts():
            own, family = own_side(stage)
            return {"srun and its wrapper": [each for each in family if each not in own["workers"]]}

        grow(stage, {"launcher": cluster.launcher()}, agents, parts, lambda: len(stage.started()))
        stage.end_processes()


def latency():
    print("SSH on loopback, medians of 9")
    with staged() as stage, serve(stage) as server:
        times = {}

        def timed(name, work, *arguments):
            began = time.monotonic()
            work(*arguments)
            times.setdefault(name, []).append(time.monotonic() - began)

        for number in range(9):
            for name in ("new connection", "connection taken over"):
                with contextlib.closing(SshHost(server.address, str(stage.folder / f"ssh{number}"))) as host:
                    tag = os.urandom(10).hex()
                    timed(name, host.kind, "/")
                    timed("file operation", host.kind, "/")
                    timed("empty hook", lambda tag=tag: host.spawn("true", cwd="/", env={}, tag=tag).communicate())
                    timed("proof that a run is gone", host.end, tag)
        for name, values in times.items():
            print(f"  {name:<26} {statistics.median(values) * 1000:6.1f} ms")


def tracker_requests():
    print(f"Requests to the stand-in for Linear, with {FLEET} issues running")
    with staged() as stage:
        for _ in range(FLEET):
            stage.linear.add(old=True)
        ids = [issue["id"] for issue in stage.linear.issues.values()]
        provider = {"endpoint": stage.linear.url, "api_key": TOKEN, "project_slug": SLUG_ID}
        tracker = open_tracker(TrackerSettings("linear", provider), str(stage.folder))
        tracker.poll(ids, full=True)
        for name, work in {
            "full listing": lambda: tracker.poll(ids, full=True),
            "quiet poll": lambda: tracker.poll(ids, full=False),
            "read after a turn": lambda: tracker.fetch(ids[:1]),
        }.items():
            before = len(stage.linear.requests)
            work()
            print(f"  {name:<26} {len(stage.linear.requests) - before:4}")


if __name__ == "__main__":
    latency()
    over_ssh(int(sys.argv[1]) if sys.argv[1:] else 50)
    real_codex(12)
    on_slurm(12)
    tracker_requests()
