"""Finds and ends the processes of a run on this machine."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import time

import psutil

from symphony.errors import WorkspaceError
from symphony.hosts.base import TAG_VARIABLE

GRACE_S = 2.0
PATIENCE_S = 30.0
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
_adopted_tag: str | None = None


def adopt_orphans(tag: str) -> None:
    """Keeps what this process spawns under `tag` among its descendants, so that ending it needs no search."""
    global _adopted_tag
    if _prctl and _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0:
        _adopted_tag = tag


def end_tagged(tag: str) -> None:
    began = time.monotonic()
    known: set[psutil.Process] = set()
    pause_s = 0.002
    # A process stays known once found: it can lose its tagged parent while the others die.
    while found := {process for process in known | _tagged(tag) if _is_alive(process)}:
        waited_s = time.monotonic() - began
        if waited_s > PATIENCE_S:
            pids = ", ".join(str(process.pid) for process in found)
            raise WorkspaceError(f"Process {pids} of an earlier run outlives SIGKILL. End it, and work goes on.")
        for process in found if waited_s > GRACE_S else found - known:
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal.SIGKILL if waited_s > GRACE_S else signal.SIGTERM)
        known = found
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, 0.1)


def _tagged(tag: str) -> set[psutil.Process]:
    if _adopted_tag and tag.startswith(_adopted_tag):
        if _is_childless():
            return set()
        if tag == _adopted_tag:
            return set(psutil.Process().children(recursive=True))
    return _search(tag)


def _search(tag: str) -> set[psutil.Process]:
    """Those with the tag, and those that cleared their environment but descend from one or share its session."""
    children: dict[int, list[psutil.Process]] = {}
    sessions: dict[int, list[psutil.Process]] = {}
    pending = []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
            session = os.getsid(pid)
            sessions.setdefault(session, []).append(process)
            if process.environ().get(TAG_VARIABLE, "").startswith(tag):
                pending.append(process)
    sessions.pop(os.getsid(0), None)
    found = set()
    while pending:
        process = pending.pop()
        if process not in found and process.pid != os.getpid():
            found.add(process)
            pending += children.pop(process.pid, [])
            with contextlib.suppress(OSError):
                pending += sessions.pop(os.getsid(process.pid), [])
    return found


def _is_childless() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
