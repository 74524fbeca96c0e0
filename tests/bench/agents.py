"""Each real agent, from filing to its first request to the model, beside the same program started by hand.

The first start has an empty home, in which the agent sets itself up. The times include up to one poll of 50 ms.
"""

import argparse
import shlex
import subprocess
import threading
import time

from tests.support.measure import fresh_stage, report
from tests.support.real_agent import RealAgent
from tests.support.stage import until

BY_HAND = {"codex": ["exec", "--skip-git-repo-check"], "claude": ["--print"], "acp": ["run"]}


class Silence:
    """A model that notes when it is asked, and keeps the agent waiting."""

    def __init__(self, model):
        self._asked_at, self._answer, self.is_over = [], model.script, threading.Event()
        model.script = self._hold

    def _hold(self, request):
        self._asked_at.append(time.time())
        self.is_over.wait()
        return self._answer(request)

    def seconds_until_asked(self, start, count):
        began, wanted = time.time(), len(self._asked_at) + count
        for _ in range(count):
            start()
        until(f"{count} agents ask the model", lambda: len(self._asked_at) >= wanted, timeout=300)
        return self._asked_at[wanted - 1] - began


def mib(processes):
    return sum(process.memory_full_info().pss for process in processes) / 2**20


def through_symphony(agent, silence, sizes):
    stage = agent.stage
    agent.configure(polling={"interval_ms": 50})
    stage.start()
    until("the daemon polls", lambda: stage.linear.requests)
    for count in (1, *sizes):
        seconds = silence.seconds_until_asked(stage.linear.add, count)
        yield {"symphony_s": seconds, "symphony_mib": mib(stage.processes())}
        for row in stage.status()["running"]:
            stage.linear.edit(row["issue_identifier"], state="Backlog")
        until("the agents have ended", lambda: not stage.status()["running"])


def by_hand(agent, silence, sizes):
    stage, started = agent.stage, []
    command = [shlex.split(agent.command)[0], *BY_HAND[agent.kind], "Work on it."]

    def start():
        (folder := stage.folder / f"by-hand-{len(started)}").mkdir()
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        started.append(subprocess.Popen(command, cwd=folder, env=stage.env, **silent))

    for count in (1, *sizes):
        yield {"by_hand_s": silence.seconds_until_asked(start, count), "by_hand_mib": mib(stage.processes())}
        stage.end_processes()
        for process in started:
            process.wait()


def measure(way, kind, sizes):
    with fresh_stage() as stage, (agent := RealAgent(stage, kind)).model:
        silence = Silence(agent.model)
        try:
            return list(way(agent, silence, sizes))
        finally:
            stage.end_processes()
            silence.is_over.set()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help="codex, claude, or acp for OpenCode")
    parser.add_argument("--issues", type=int, action="append", help="at most 10; default: 1 and 10")
    options = parser.parse_args()
    sizes = options.issues or (1, 10)
    for kind in options.kinds or BY_HAND:
        titles = "the first", *(f"{count} at once" for count in sizes)
        rows = zip(titles, measure(through_symphony, kind, sizes), measure(by_hand, kind, sizes), strict=True)
        for title, ours, floor in rows:
            report(f"{kind}, {title}", **ours, **floor)
