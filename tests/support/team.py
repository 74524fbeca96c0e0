"""Several real daemons of one user, under one limits.yaml."""

import contextlib
import itertools
import random
import time
from collections import Counter

import psutil

from tests.support.stage import HOLD, Stage, until


class Team:
    def __init__(self, folder, size):
        self.stages = [Stage(folder / str(number)) for number in range(size)]
        self.limits = folder / "home/.config/symphony/limits.yaml"
        self.limits.parent.mkdir(parents=True)
        for stage in self.stages:
            stage.env["HOME"] = str(folder / "home")

    def close(self):
        for stage in self.stages:
            stage.close()

    def most_at_once(self):
        """By the agents' own logs: from each one's launch to the last thing that it did."""
        changes = []
        for stage in self.stages:
            last = {event["pid"]: event["at"] for event in stage.events("turn/start") + stage.events("turn_end")}
            for launch in stage.events("launch"):
                changes += [(launch["at"], 1), (last[launch["pid"]], -1)] if launch["pid"] in last else []
        return max(itertools.accumulate(change for _, change in sorted(changes)))

    def work_under_kills(self, limit, issues, kills, seed, pause_s=1.0):
        """Each workflow does `issues`, while daemons and workers are killed. Returns how many of each were."""
        chance, killed = random.Random(seed), Counter()
        self.limits.write_text(f"max_concurrent_agents: {limit}\n")
        for stage in self.stages:
            stage.plan("default", [["work"], ["sleep", 0.5], stage.move("Done")])
            stage.configure(agent={"max_runs": 0}, polling={"interval_ms": 500})
            for _ in range(issues):
                stage.linear.add()
            stage.start()
        until("work has begun", lambda: any(stage.events("turn/start") for stage in self.stages))
        while killed.total() < kills and self._undone():
            time.sleep(chance.uniform(0, pause_s))
            stage = chance.choice(self.stages)
            if stage.daemon.poll() is not None:
                stage.start()
            elif chance.random() < 0.7:
                stage.kill_daemon()
                killed["daemons"] += 1
            else:
                killed["workers"] += _kill_a_worker(stage)
        for stage in self.stages:
            if stage.daemon.poll() is not None:
                stage.start()
        while undone := self._undone():
            until("another issue is done", lambda: self._undone() < undone)
        return killed

    def prove_all_slots_free(self, limit):
        """With all other daemons dead, the last gets every slot."""
        *others, last = self.stages
        for stage in others:
            stage.kill_daemon()
        last.plan("default", HOLD)
        names = [last.linear.add() for _ in range(limit + 1)]
        until("it has them", lambda: len(set(names) & set(last.started())) >= limit)

    def _undone(self):
        return sum(issue["state"]["name"] != "Done" for stage in self.stages for issue in stage.linear.issues.values())


def _kill_a_worker(stage):
    pids = {stage.record(row["issue_identifier"]).run.pid for row in stage.status()["running"]}
    for process in stage.processes():
        if process.pid in pids:
            with contextlib.suppress(psutil.Error):
                process.kill()
                return 1
    return 0
