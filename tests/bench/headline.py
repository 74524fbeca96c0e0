"""Start-up, throughput, reaction, polling, streaming and memory, beside any other Symphony.

The Linear stand-in answers after 100 ms, as a hosted tracker does. Unless a scenario has the real Codex, the agents are
scripted, and their own CPU and memory are left out. Each figure is the median of --runs runs, with the programs taking
turns. Lower is better.
"""

import argparse
import functools
import math
import shlex
import shutil
import statistics
import sysconfig
import threading
import time
from collections import defaultdict

from symphony.demo.model import call, say
from symphony.demo.model import shell as command
from tests.support.git import shell
from tests.support.measure import cpu_s, fresh_stage, memory_mib, start_agents
from tests.support.real_agent import RealAgent
from tests.support.stage import until
from tests.support.trackers import linear

VERIFY_S = 3
SUBMISSION = {"title": "The change", "summary": "Done as asked."}


def board(stage, count, state="Todo"):
    for _ in range(count):
        stage.linear.add(state, old=True)


def cold_start(stage):
    """A project with 2,000 finished issues and one to do."""
    board(stage, 2000, "Done")
    board(stage, 1)
    return {"first_turn_s": start_agents(stage, 1)}


def drain(stage):
    """60 issues of one second each through 10 slots, polled every 5 s."""
    board(stage, 60)
    stage.configure(polling={"interval_ms": 5000})
    stage.plan("default", [["work"], ["sleep", 1], stage.move("Human Review")])
    stage.start()
    until("all are handed off", lambda: all(i["state"]["name"] != "Todo" for i in stage.linear.issues.values()))
    return {"drain_60_s": time.time() - stage.events("turn/start")[0]["at"]}


def big_board(stage):
    """1,000 active issues and 10 running, polled every second: the quiet cost, then the time to react."""
    board(stage, 1000)
    stage.configure(polling={"interval_ms": 1000})
    start_agents(stage, 10)
    time.sleep(3)
    first, before = len(stage.linear.requests), cpu_s(stage)
    time.sleep(20)
    requests, spent_s, waits = stage.linear.requests[first:], cpu_s(stage) - before, []
    for index, event in enumerate(stage.events("turn/start")[:5]):
        time.sleep(0.37 * index)
        urgent, began = stage.linear.add(priority=1), time.time()
        stage.linear.edit(event["workspace"], state="Canceled")
        waits.append(stage.wait("turn/start", count=11 + index)[-1]["at"] - began)
        stage.linear.edit(urgent, priority=2)
    return {
        "swap_issue_s": statistics.mean(waits),
        "poll_requests_per_min": len(requests) * 3,
        "poll_kib_per_min": sum(request.size for request in requests) * 3 / 1024,
        "poll_cpu_s_per_min": spent_s * 3,
    }


def stream(stage):
    """10 agents stream 5,000 events each while the state API is read."""
    board(stage, 10)
    stage.configure(polling={"interval_ms": 30_000})
    stage.plan("default", [["hold", "go"], ["flood", 5000], ["tool", "marker", {}], ["hold"]])
    start_agents(stage, 10, http=True)
    until("the state API answers", stage.api)
    before, waits = cpu_s(stage), []
    stage.open_gate("go")

    def is_read():
        is_drained, began = len(stage.events("answer")) >= 10, time.monotonic()
        has_answered = stage.api()
        waits.append(time.monotonic() - began)
        time.sleep(0.07)
        return is_drained and has_answered

    until("the events are read", is_read)
    return {"stream_50k_cpu_s": cpu_s(stage) - before, "state_api_worst_ms": max(waits) * 1000}


def fleet(count, stage):
    board(stage, count)
    stage.configure(agent={"max_concurrent_agents": count}, polling={"interval_ms": 5000})
    seconds = start_agents(stage, count)
    time.sleep(6)
    return {f"start_{count}_agents_s": seconds, f"memory_{count}_agents_mib": memory_mib(stage)}


def real_fleet(stage):
    """Ten issues are filed at once for the real Codex, after one has run. The repository is Python's own library.

    A program that knows no `repository` clones in a hook. The time ends when the model has heard from all ten.
    """
    source, is_over, agent = stage.folder / "source", threading.Event(), RealAgent(stage, "codex")
    built = shutil.ignore_patterns("site-packages", "__pycache__", "lib-dynload", "config-*")
    shutil.copytree(sysconfig.get_path("stdlib"), source, ignore=built)
    shell("git init -qb main; git add .; git commit -qm Start; git gc -q", source)
    stage.configure(
        polling={"interval_ms": 1000},
        repository={"url": source.as_uri(), "base": "main"},
        hooks={"after_create": f"test -e .git || git clone -q --depth 1 {source.as_uri()} .", "timeout_ms": 300_000},
        agent={"max_concurrent_agents": 11},
        workspace={"spare_mb": None},  # the default, which the stage would turn off
        codex={"command": agent.command, "approval_policy": "never", "read_timeout_ms": 60_000},
    )
    with agent.model as model:
        model.script = lambda request: is_over.wait() and say("Late.")
        try:
            board(stage, 1)
            stage.start()
            until("the first asks the model", lambda: model.requests)
            time.sleep(2)
            began = time.monotonic()
            for _ in range(10):
                stage.linear.add()
            until("all ask the model", lambda: len({request.thread_id for request in model.requests}) > 10)
            seconds = time.monotonic() - began
            time.sleep(3)
            return {"real_start_10_s": seconds, "real_memory_11_mib": memory_mib(stage)}
        finally:
            stage.end_processes()
            is_over.set()


def merge_queue(stage):
    """20 changes by the real Codex are approved at once. The figure is in units of `verify`, which takes 3 s."""
    steps = [command('touch "${PWD##*/}"; git add .; git commit -qm Work'), call("submit", SUBMISSION), say("Done.")]
    shell("git init -qb main seed; git -C seed commit -qm Start --allow-empty; git clone -q --bare seed", stage.folder)
    agent, names = RealAgent(stage, "codex"), [stage.linear.add() for _ in range(20)]
    agent.configure(repository={"url": str(stage.folder / "seed.git"), "verify": f"sleep {VERIFY_S}"})
    with agent.model as model:
        model.script = lambda request: steps[sum(item.get("type") == "function_call" for item in request.items)]
        stage.start()
        until("all are in review", lambda: len(stage.status()["review"]) == len(names))
        began = time.monotonic()
        for name in names:
            stage.ctl("merge", name)
        until("all have landed", lambda: all(stage.record(name).change.merged_at for name in names))
        return {"merge_20_in_verifies": (time.monotonic() - began) / VERIFY_S}


SCENARIOS = {one.__name__: one for one in (real_fleet, merge_queue, cold_start, drain, big_board, stream)}
SCENARIOS |= {f"fleet_{count}": functools.partial(fleet, count) for count in (10, 100)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    programs = {"symphony": None, **dict(peer.split("=", 1) for peer in options.peer)}
    linear.MAX_COMPLEXITY = math.inf  # the peers' queries exceed the documented limit, and Linear serves them anyway
    samples = defaultdict(lambda: defaultdict(list))
    for scenario in options.scenarios or SCENARIOS:
        able = 1 if scenario == "merge_queue" else None  # no peer lands changes
        for name, program in list(programs.items())[:able] * options.runs:
            with fresh_stage(latency=0.1) as stage:
                stage.program = shlex.split(program) if program else stage.program
                try:
                    for figure, value in SCENARIOS[scenario](stage).items():
                        samples[figure][name].append(value)
                except AssertionError as error:
                    print(f"{scenario} with {name}: {error}", flush=True)
    print(f"{'':24}" + "".join(f"{name:>12}" for name in programs))
    for figure, row in samples.items():
        medians = (f"{statistics.median(row[name]):.2f}" if row[name] else "-" for name in programs)
        print(f"{figure:24}" + "".join(f"{median:>12}" for median in medians))


if __name__ == "__main__":
    main()
