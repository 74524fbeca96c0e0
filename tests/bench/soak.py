"""Drains many issues through a real daemon under random kills, reloads and tracker faults, then audits the result."""

import argparse
import contextlib
import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

import psutil

from symphony.status.history import usage_by_day
from tests.support.audit import tokens_spent, turns_by_workspace
from tests.support.measure import fresh_stage
from tests.support.stage import until

TURNS = 2
FAULTS = [(502, {}, b"<html>Bad gateway</html>"), (200, {}, b'{"data": null}'), (429, {"Retry-After": "1"}, b"")]
# The daemon is left alive after this share of the issues, so that a leak has time to show.
KILLS_END = 0.3


class Soak:
    def __init__(self, stage, options):
        self.stage, self.options, self.random = stage, options, random.Random(options.seed)
        self.counts, self.samples, self.fault_until, self.filed = Counter(), [], 0, 0
        last = options.issues * (1 if options.daemon_only else KILLS_END) - options.slots
        self.kills = sorted((self.random.uniform(0, last) for _ in range(options.kills)), reverse=True)
        turn = [["work"], ["tokens", 100, 10], ["sleep", options.turn_s]]
        stage.plan("default", turn, [*turn, stage.move("Done")])
        stage.linear.fault = lambda: self.random.choice(FAULTS) if time.monotonic() < self.fault_until else None

    def configure(self):
        self.stage.configure(
            f"Work on {{{{ issue.identifier }}}}, version {self.counts['reloads']}",
            agent={"max_concurrent_agents": self.options.slots},
            polling={"interval_ms": 1000},
            workspace={"trash_days": 0},
        )

    def done(self):
        return len({*self.stage.state.issue_keys("trashed"), *self.stage.state.issue_keys("ended")})

    def feed(self):
        """Keeps the stand-in small, or it would be what is measured."""
        linear = self.stage.linear
        for name, issue in list(linear.issues.items())[:-300]:
            if issue["state"]["name"] == "Done" and not (self.stage.workspaces / name).exists():
                key = next(iter(self.stage.state.keys_of(name)), None)
                if self.stage.state.find(key) != self.stage.state.issue(key):
                    with linear.lock:
                        del linear.issues[name]
        wanted = min(self.options.issues, self.done() + 10 * self.options.slots)
        while self.filed < wanted:
            self.filed += 1
            linear.add(identifier=f"SOAK-{self.filed}")

    def disturb(self):
        chance = self.random.random()
        if chance < 0.01:
            self.counts["reloads"] += 1
            self.configure()
        elif chance < 0.015:
            self.counts["tracker outages"] += 1
            self.fault_until = time.monotonic() + 0.5
        elif chance < 0.04 and (running := self.stage.status()["running"]):
            self.kill_worker(self.random.choice(running)["issue_identifier"])
        elif chance < 0.043:
            for server in psutil.Process(self.stage.daemon.pid).children():
                self.counts["fork server kills"] += 1
                server.kill()

    def kill_worker(self, name):
        with contextlib.suppress(psutil.Error):
            pid = self.stage.record(name).run.pid
            if pid and psutil.Process(pid).environ().get("TEST_STAGE") == str(self.stage.folder):
                os.kill(pid, signal.SIGKILL)
                self.counts["worker kills"] += 1

    def run(self):
        stage, began, issues = self.stage, time.monotonic(), self.options.issues
        self.configure()
        self.feed()
        stage.start()
        while (done := self.done()) < issues or self.kills:
            assert time.monotonic() < began + 300 + issues, "the issues did not drain"
            assert stage.daemon.poll() is None, stage.output()[-3000:]
            if self.kills and done >= self.kills[-1]:
                self.kills.pop()
                time.sleep(self.random.uniform(0, 1.2))  # during start-up, or at work
                stage.kill_daemon()
                stage.start()
                self.counts["daemon kills"] += 1
                continue
            if not self.options.daemon_only:
                self.disturb()
                if done >= issues * (KILLS_END + 0.1 * (len(self.samples) + 1)) - self.options.slots * 2:
                    daemon = psutil.Process(stage.daemon.pid)
                    self.samples.append((done, round(daemon.memory_info().rss / 2**20, 1), daemon.num_fds()))
            self.feed()
            time.sleep(0.1)
        print(f"{issues} issues in {time.monotonic() - began:.0f} s, with", dict(self.counts))

    def audit(self):
        stage = self.stage
        stage.kill_daemon()
        stage.start()  # a new daemon sends the janitor out at once
        until("the trash is emptied", lambda: not stage.state.issue_keys("trashed"), 600)
        stage.daemon.terminate()
        stage.daemon.wait()
        until("no process is left", lambda: not stage.processes())
        turns = {name: found for name, found in turns_by_workspace(stage).items() if name.startswith("SOAK-")}
        statuses = Counter(turn["status"] or "cut by a kill" for found in turns.values() for turn in found)
        extra = sum(len(found) - TURNS for found in turns.values())
        prompts = Counter(sum("Work on" in turn["text"] for turn in found) for found in turns.values())
        counted, spent = usage_by_day(stage.state)["total"]["total_tokens"], tokens_spent(stage)
        threads, deleted = ({e["params"]["threadId"] for e in stage.events(k)} for k in ("turn/start", "thread/delete"))
        size = sum(
            path.lstat().st_blocks * 512 for path in Path(stage.state.path).rglob("*") if path.parent.name != "logs"
        )
        print(
            "turns:", dict(statuses), f"; {extra} beyond {TURNS} an issue; issues by full prompts sent:", dict(prompts)
        )
        print(f"tokens: {counted} counted of {spent} spent; threads: {len(threads - deleted)} of {len(threads)} left")
        print(f"state directory without logs: {size / len(turns) / 1024:.1f} KiB an issue")
        print("daemon (issues done, resident MiB, descriptors):", self.samples)
        assert len(turns) == self.options.issues and not threads - deleted and "Traceback" not in stage.output()
        assert 0 <= spent - counted <= 110 * self.counts["worker kills"]
        if self.options.daemon_only:
            assert statuses == {"completed": TURNS * len(turns)} and prompts == {1: len(turns)}
        else:
            # An agent whose hand-off meets an outage takes another turn to make it.
            assert statuses["completed"] + self.counts["worker kills"] >= TURNS * len(turns)
            assert statuses["interrupted"] == 0 and statuses["cut by a kill"] <= self.counts["worker kills"]
            refused = sum(turn.get("handed_off") is False for found in turns.values() for turn in found)
            print(f"hand-offs that the tracker refused: {refused}")
            assert extra <= refused + self.counts["worker kills"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--issues", type=int, default=5000)
    parser.add_argument("--slots", type=int, default=20)
    parser.add_argument("--kills", type=int, default=50, help="of the daemon")
    parser.add_argument("--daemon-only", action="store_true", help="no other fault, so that every turn must complete")
    parser.add_argument("--turn-s", type=float, default=0.2)
    parser.add_argument("--seed", type=int, default=1)
    with fresh_stage() as stage:
        soak = Soak(stage, parser.parse_args())
        soak.run()
        soak.audit()


if __name__ == "__main__":
    main()
