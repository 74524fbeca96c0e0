"""Several workflows that share one slot: how fast it is handed over, what waiting costs, and `status` for all."""

import contextlib
import itertools
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.measure import chosen_sizes, median_ms, memory_mib, percent_of_a_core, report
from tests.support.stage import PROGRAMS, until
from tests.support.team import Team

ISSUES, IDLE_S = 40, 10


def start(team):
    """The first issue keeps the slot until the gate opens, while every workflow comes to wait for it."""
    team.limits.write_text("max_concurrent_agents: 1\n")
    for stage in team.stages:
        stage.plan("default", [["hold", "go"], stage.move("Done")])
        stage.configure(polling={"interval_ms": 30_000})
        stage.start()
    for stage in team.stages:
        until("it polls", lambda stage=stage: stage.linear.requests)
    time.sleep(2)


def idle_percent(team):
    """For each daemon."""
    return percent_of_a_core([stage.daemon for stage in team.stages], IDLE_S) / len(team.stages)


def file_issues(team):
    for stage in itertools.islice(itertools.cycle(team.stages), ISSUES):
        stage.linear.add()
    for stage in team.stages:
        assert stage.ctl("refresh").returncode == 0
    until("one issue has the slot", lambda: any(stage.started() for stage in team.stages))
    time.sleep(2)


def hand_overs_ms(team):
    """From the end of one agent's turn to the start of the next one's, with the scripted agent's start-up."""

    def times(kind):
        return sorted(event["at"] for stage in team.stages for event in stage.events(kind))

    for stage in team.stages:
        stage.open_gate("go")
    until("all are done", lambda: time.sleep(1) or len(times("turn_end")) == ISSUES, timeout=300)
    assert team.most_at_once() == 1
    return [(start - end) * 1000 for end, start in zip(times("turn_end"), times("turn/start")[1:], strict=False)]


def outside_ms(team, folder, verb):
    command, env = [PROGRAMS / "symphonyctl", verb], team.stages[0].env
    return median_ms(lambda: subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True))


if __name__ == "__main__":
    for count in chosen_sizes(__doc__, "WORKFLOWS", [2, 20]):
        with tempfile.TemporaryDirectory() as folder, contextlib.closing(Team(Path(folder), count)) as team:
            start(team)
            each = {"idle_percent": idle_percent(team), "mib": sum(map(memory_mib, team.stages)) / count}
            file_issues(team)
            report(f"{count} workflows, each", **each, waiting_percent=idle_percent(team))
            report("  outside a project", **{f"{v}_ms": outside_ms(team, folder, v) for v in ("status", "review")})
            gaps = hand_overs_ms(team)
            report("  handing the slot over", median_ms=statistics.median(gaps), worst_ms=max(gaps))
