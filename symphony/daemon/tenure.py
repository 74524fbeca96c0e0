"""Becoming the one daemon of a workflow."""

from __future__ import annotations

import contextlib
import os
import time

from symphony.daemon.handover import Handover
from symphony.errors import Refused, StorageError
from symphony.journal import durable, fifo
from symphony.journal.layout import StateFolder, read_json
from symphony.journal.locks import hold_lock
from symphony.journal.registry import Registry
from symphony.workflow.location import state_home


def take_office(workflow: str, folder: StateFolder) -> Handover:
    """The lock and the doorbell, as an earlier daemon would have handed them over."""
    registry = Registry(state_home())
    # With state.root changed, the lock alone would let a second daemon onto the same board.
    if (earlier := registry.find(workflow)) and earlier != folder and earlier.has_daemon():
        raise _refusal(earlier)
    durable.make_folder(folder.path)
    lock = hold_lock(folder.lock, wait_s=0.3)
    if lock is None:
        raise _refusal(folder)
    with durable.writing(folder.lock):
        os.pwrite(lock, b"%-20d" % os.getpid(), 0)
        doorbell = fifo.hold(folder.doorbell)
    with contextlib.suppress(StorageError):  # symphonyctl then reads state.root from the workflow
        registry.add(workflow, folder)
    return Handover(lock, doorbell, "")


def _refusal(folder: StateFolder) -> Refused:
    for _ in range(20):  # it may be just starting
        if folder.has_daemon():
            break
        time.sleep(0.05)
    return Refused(
        f"Another daemon (pid {read_json(folder.lock)}) already runs on {folder.path}. "
        "Use `symphonyctl restart` or `symphonyctl stop`.",
        "daemon_running",
    )
