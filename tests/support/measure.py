"""What the benchmarks share: a stage, and ways to measure a daemon from outside."""

import argparse
import contextlib
import statistics
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil

from symphony.web.access import new_token
from tests.support.stage import AGENT, Stage


@contextlib.contextmanager
def fresh_stage(latency=0.0):
    with tempfile.TemporaryDirectory(prefix="symphony-bench-") as folder:
        stage = Stage(Path(folder), latency)
        try:
            yield stage
        finally:
            stage.close()


def own_processes(stage):
    """Without the scripted agents."""
    return [process for process in stage.processes() if str(AGENT) not in process.cmdline()]


def cpu_s(stage):
    return sum(sum(process.cpu_times()[:2]) for process in own_processes(stage))


def memory_mib(stage):
    return sum(process.memory_full_info().pss for process in own_processes(stage)) / 2**20


def start_agents(stage, count, **options):
    """Seconds from launching the daemon until `count` agents are in their first turn."""
    began = time.time()
    stage.start(**options)
    while len(turns := stage.events("turn/start")) < count:
        assert time.time() < began + 180, f"{len(turns)} of {count} agents started"
        time.sleep(0.02 if count <= 10 else 0.25)  # reading the log competes with what is measured
    return turns[count - 1]["at"] - began


def median_ms(action, times=5):
    def once():
        began = time.perf_counter()
        action()
        return (time.perf_counter() - began) * 1000

    return statistics.median(once() for _ in range(times))


def ctl_ms(stage, *arguments, times=5):
    def run():
        done = stage.ctl(*arguments)
        assert done.returncode == 0, done.stderr

    return median_ms(run, times)


def http_ms(stage, path):
    headers = {"Authorization": f"Bearer {new_token(stage.state)}"}
    request = urllib.request.Request(f"http://127.0.0.1:{stage.port}{path}", headers=headers)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return median_ms(lambda: opener.open(request).read())


def on_cpu_s(pid):
    """Linux's CPU clock of another process, which is finer than the ticks that psutil reads."""
    return time.clock_gettime((~pid << 3) | 2)


def tree_cpu_s(process):
    """With the commands that it has run, such as git."""
    return on_cpu_s(process.pid) + sum(psutil.Process(process.pid).cpu_times()[2:4])


def percent_of_a_core(daemons, seconds):
    before = sum(map(tree_cpu_s, daemons))
    time.sleep(seconds)
    return (sum(map(tree_cpu_s, daemons)) - before) * 100 / seconds


def seconds_of(action):
    return median_ms(action, times=1) / 1000


def report(subject, **figures):
    cells = (f"{name}={value:,.{3 if value < 10 and value % 1 else 0}f}" for name, value in figures.items())
    print(f"{subject:28}", "  ".join(cells), flush=True)


def chosen_sizes(about, what, usual):
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("sizes", nargs="*", type=int, default=usual, metavar=what, help=f"default: {usual}")
    return parser.parse_args().sizes
