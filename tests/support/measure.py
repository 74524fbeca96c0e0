"""What the benchmarks share: a stage, and ways to measure a daemon from outside."""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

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
