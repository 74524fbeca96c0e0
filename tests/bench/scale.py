"""Each cost at the usual size and at ten times it: boards, fleets, blocker chains, history and transcripts."""

import argparse
import contextlib
import json
import os
import shutil
import time
from pathlib import Path

import psutil
from msgspec.structs import replace

from symphony.control import commands
from symphony.daemon.store import SEGMENT_BYTES
from symphony.journal import transcript
from symphony.journal.layout import ENDED, TRASHED
from symphony.journal.reader import HEADER, JournalReader, encode
from symphony.model.entries.base import LedgerEntry
from symphony.model.entries.ledger import Checkpoint, CostTransferred
from symphony.model.ledger import Ledger
from symphony.status.detail import find_folder
from tests.bench.quiet_tick import KINDS
from tests.support.measure import (
    ctl_ms,
    fresh_stage,
    http_ms,
    median_ms,
    memory_mib,
    on_cpu_s,
    own_processes,
    report,
    start_agents,
)
from tests.support.stage import until
from tests.support.trackers.boards import BOARDS

QUIET = [["work"], ["sleep", 3600]]
SLOW_POLL = {"interval_ms": 30_000}


def restart_s(stage, running, **options):
    """From launching a daemon after a kill until it has published every worker as adopted."""
    stage.kill_daemon()
    began = time.monotonic()
    pid = stage.start(**options).pid

    def has_adopted():
        body = json.loads(Path(stage.state.snapshot).read_bytes())
        return body["daemon"]["pid"] == pid and body["counts"]["running"] == running

    until("the workers are adopted", has_adopted)
    return time.monotonic() - began


def boards():
    for kind in KINDS:
        for size in (1000, 10_000):
            with fresh_stage() as stage, contextlib.closing(BOARDS[kind](stage.workflow.parent)) as board:
                for _ in range(size):
                    board.add("Steps to reproduce, expected and actual behaviour. " * 20, old=True)
                states = {"active_states": [board.active], "terminal_states": [board.done]}
                stage.configure(tracker={"kind": kind, "provider": board.provider, **states}, polling=SLOW_POLL)
                stage.plan("default", QUIET)
                first_turn_s = start_agents(stage, 1)
                until("the board is published", lambda size=size: stage.status()["counts"]["queued"] == size - 10)
                last = json.loads(Path(stage.state.board).read_bytes())[-1]["issue_identifier"]
                report(
                    f"{kind}, {size:,} open",
                    first_turn_s=first_turn_s,
                    daemon_cpu_s=on_cpu_s(stage.daemon.pid),
                    daemon_mib=psutil.Process(stage.daemon.pid).memory_info().rss / 2**20,
                    status_ms=ctl_ms(stage, "status"),
                    show_ms=ctl_ms(stage, "show", last),
                )


def start_fleet(stage, count, **options):
    for _ in range(count):
        stage.linear.add(old=True)
    stage.plan("default", QUIET)
    stage.configure(agent={"max_concurrent_agents": count}, polling=SLOW_POLL, codex={"stall_timeout_ms": 0})
    return start_agents(stage, count, **options)


def fleets():
    for count in (50, 500):
        with fresh_stage() as stage:
            start_s = start_fleet(stage, count)
            time.sleep(2)
            figures = {"start_s": start_s, "memory_mib": memory_mib(stage), "status_ms": ctl_ms(stage, "status")}
            figures["restart_s"] = restart_s(stage, count)
            began = time.monotonic()
            stage.daemon.terminate()
            stage.daemon.wait()
            report(f"{count} agents", **figures, stop_s=time.monotonic() - began)


def starts():
    """Where the CPU goes, as the difference between starting 10 agents and 110."""
    totals = []
    for count in (10, 110):
        with fresh_stage() as stage:
            start_fleet(stage, count)
            daemon, server, *workers = own = own_processes(stage)
            agents = [process for process in stage.processes() if process not in own]
            parts = {"daemon": [daemon], "fork_server": [server], "worker": workers, "agent": agents}
            totals.append({name: sum(on_cpu_s(each.pid) for each in part) for name, part in parts.items()})
    report("CPU for one start", **{f"{name}_ms": (totals[1][name] - few) * 10 for name, few in totals[0].items()})


def chains():
    for length in (10, 100):
        with fresh_stage() as stage:
            names = []
            for _ in range(length):
                names.append(stage.linear.add(old=True, blocked_by=names[-1:]))
            stage.plan("default", [["work"], stage.move("Done")])
            stage.configure(polling=SLOW_POLL)
            stage.start()
            turns = stage.wait("turn/start", count=length, timeout=120)
            assert [turn["workspace"] for turn in turns] == names
            report(f"chain of {length}", per_link_ms=(turns[-1]["at"] - turns[0]["at"]) * 1000 / (length - 1))


def invent_history(stage, count):
    """Runs one issue to its end, and copies what that leaves."""
    name = stage.linear.add()
    stage.plan(name, [["work"], ["tokens", 1000, 100], stage.move("Done")])
    stage.start()
    (key,) = until("the issue ends", lambda: stage.state.issue_keys(TRASHED))
    stage.end_processes()
    (stage.folder / "agent.jsonl").unlink()
    state = stage.state
    journal = Path(state.issue(key, TRASHED).journal).read_text()
    booking = next(
        item for item in JournalReader(state.journal, LedgerEntry).read() if isinstance(item, CostTransferred)
    )
    ledger, lines, size = Ledger(), [HEADER], 0
    for number in range(count):
        files = state.issue(f"old-{number}", ENDED)
        os.mkdir(files.path)
        Path(files.journal).write_text(journal.replace(name, f"OLD-{number}"))
        state.link_name(f"OLD-{number}", files.key)
        day = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 86_400 * 365 * (1 - number / count)))
        (counts,) = booking.usage.values()
        item = replace(booking, key=files.key, identifier=f"OLD-{number}", usage={day: counts})
        ledger.fold([item])
        lines.append(encode([item]))
        if (size := size + len(lines[-1])) > SEGMENT_BYTES:
            Path(state.segment(ledger.segment)).write_bytes(b"".join(lines))
            checkpoint = Checkpoint.of(ledger, ()).stamped(time.time())
            lines, size = [HEADER, encode([checkpoint])], 0
            ledger = Ledger().fold([checkpoint])
    Path(state.journal).write_bytes(b"".join(lines))
    shutil.rmtree(state.issue(key, TRASHED).path)


def history():
    for count in (10_000, 100_000):
        with fresh_stage() as stage:
            invent_history(stage, count)
            os.sync()
            start_fleet(stage, 100, http=True)
            figures = {"restart_s": restart_s(stage, 100, http=True)}
            until("the API answers", stage.api)
            time.sleep(6)  # the janitor's round
            figures |= {"status_ms": ctl_ms(stage, "status", times=11), "show_ms": ctl_ms(stage, "show", "old-7")}
            for by in ("day", "issue"):
                figures[f"usage_by_{by}_ms"] = ctl_ms(stage, "usage", "--by", by, times=3)
            for name, path in {"state": "/api/v1/state", "metrics": "/metrics", "page": "/"}.items():
                figures[f"{name}_ms"] = http_ms(stage, path)
            report(f"{count:,} ended, 100 running", **figures)


def transcripts():
    with fresh_stage() as stage:
        start_fleet(stage, 1)
        (name,) = stage.started()
        path = find_folder(stage.state, name).transcript
        for share in (0.1, 1):
            while (
                sum(map(os.path.getsize, Path(path).parent.glob("transcript*"))) < share * 1.99 * transcript.FILE_BYTES
            ):
                transcript.append(path, "output", "tests/test_module.py::test_something PASSED\n" * 10)
            report(
                f"transcript, {share:.0%} of its limit",
                logs_ms=ctl_ms(stage, "logs", name),
                show_ms=ctl_ms(stage, "show", name),
                say_ms=median_ms(lambda: commands.say(stage.state, name, "Hello.")),
            )


def idle():
    for http in (False, True):
        with fresh_stage() as stage:
            stage.configure(polling=SLOW_POLL)
            stage.start(http=http)
            time.sleep(3)
            pids = [process.pid for process in stage.processes()]
            before = sum(map(on_cpu_s, pids))
            time.sleep(60)
            report(
                f"idle, {'with' if http else 'no'} HTTP", percent_of_a_core=(sum(map(on_cpu_s, pids)) - before) / 0.6
            )


SCENARIOS = {scenario.__name__: scenario for scenario in (boards, fleets, starts, chains, history, transcripts, idle)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    for chosen in parser.parse_args().scenarios or SCENARIOS:
        SCENARIOS[chosen]()
