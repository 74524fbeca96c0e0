"""Becoming the one daemon of a workflow."""

from __future__ import annotations

import contextlib
import os
import time

from symphony.daemon.configuration import Configuration
from symphony.daemon.startup.handover import Handover
from symphony.daemon.startup.state_ownership import require_own_state
from symphony.errors import JournalError, Refused
from symphony.journal import claims, durable, fifo
from symphony.journal.layout import StateFolder, read_json
from symphony.journal.locks import hold_lock
from symphony.journal.reader import read_record
from symphony.status.keys import known_workflows, linked_workflows
from symphony.workflow.project.origin import read_origin

# A worker misses its journal within five seconds, and then has to end its agent.
UNKNOWN_WORKERS_WAIT_S = 15


def become_the_daemon(configuration: Configuration, folder: StateFolder) -> Handover:
    """The lock and the doorbell, as an earlier daemon would have handed them over."""
    workflow, places = configuration.workflow.path, _places(configuration)
    # With another state folder, its lock alone would let a second daemon onto the same issues.
    for path, known in linked_workflows(workflow, lambda: configuration.tracker):
        if known.has_daemon():
            raise _refusal(known, f"It runs this same file as {path}. ")
    if (earlier := known_workflows().get(workflow)) and earlier.daemon_pid() and _runs_here(earlier):
        raise _refusal(earlier)
    if folder.has_daemon():
        raise _refusal(folder)
    _require_no_other_daemon(places)
    require_own_state(configuration, folder)
    durable.make_folder(folder.path)
    lock = hold_lock(folder.lock, wait_s=0.3)
    if lock is None:
        raise _refusal(folder)
    # Only now, so that of two that start together on one state, one goes on.
    claims.mark_daemon(places)
    _require_no_other_daemon(places)
    _await_unknown_workers(places, folder)
    with durable.writing(folder.lock):
        os.pwrite(lock, b"%-20d" % os.getpid(), 0)
        doorbell = fifo.hold(folder.doorbell)
    return Handover(lock, doorbell, "")


def mark_as_daemon(configuration: Configuration) -> None:
    """Call it again after a handover, which passes on only the state folder's lock, and in a new project folder."""
    claims.mark_daemon(_places(configuration))


def _places(configuration: Configuration) -> list[claims.ByteRange]:
    return claims.places(configuration.workflow.path, configuration.tracker.scope)


def _runs_here(folder: StateFolder) -> bool:
    """False if the daemon's project has been renamed, and this is a new one at its old path."""
    origin = read_origin(folder.path)
    return origin is None or not origin.renamed_to()


def _require_no_other_daemon(places: list[claims.ByteRange]) -> None:
    deadline = time.monotonic() + 2  # one whose state folder has gone is about to exit
    while others := claims.daemons(places):
        if time.monotonic() > deadline:
            raise Refused(
                f"Another daemon (pid {min(others)}) already runs this workflow, with another state folder. "
                f"Stop it with `kill {min(others)}`, or leave the work to it.",
                "daemon_running",
            )
        time.sleep(0.05)


def _await_unknown_workers(places: list[claims.ByteRange], folder: StateFolder) -> None:
    """Workers that this state does not know cannot be adopted, so their issues would run twice."""
    deadline = time.monotonic() + UNKNOWN_WORKERS_WAIT_S
    while unknown := _unknown_workers(places, folder):
        if time.monotonic() > deadline:
            pids = " ".join(map(str, unknown))
            raise Refused(
                f"Agents of this workflow still run for a state folder other than {folder.path}. "
                f"Let their turns finish or stop them with `kill {pids}`, then start again.",
                "workers_running",
            )
        time.sleep(0.1)


def _unknown_workers(places: list[claims.ByteRange], folder: StateFolder) -> list[int]:
    unknown, unnamed = claims.workers(places), 0
    for files in map(folder.issue, folder.issue_keys() if unknown else ()):
        if fifo.is_held(files.alive):
            pid = None
            with contextlib.suppress(JournalError):
                pid = read_record(files).run.pid
            unknown -= {pid}
            unnamed += pid is None  # it is just starting, or its journal is damaged
    return sorted(unknown) if len(unknown) > unnamed else []


def _refusal(folder: StateFolder, detail: str = "") -> Refused:
    for _ in range(20):  # it may be just starting
        if folder.has_daemon():
            break
        time.sleep(0.05)
    return Refused(
        f"Another daemon (pid {read_json(folder.lock)}) already runs on {folder.path}. {detail}"
        "Use `symphonyctl restart` or `symphonyctl stop`.",
        "daemon_running",
    )
