"""Starts, finds and ends the processes of a run on this machine."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import io
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence

import psutil

from symphony.errors import HostUnreachable
from symphony.hosts.base import GRACE_S, PATIENCE_S, TAG_VARIABLE
from symphony.hosts.shell import LOGIN_BASH, OWN_BASH_ENV, mark_of, profile_reader, run_of, taking_streams

_RLIMIT_LOCKS = 10
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
_BASH = shutil.which("bash")  # found once, not by each worker
_adopted_tag: str | None = None


def start(
    command: Sequence[str], *, cwd: str, env: Mapping[str, str], interactive: bool, pass_fds: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    """With the session and the pipes that `Host.spawn` promises."""
    return subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE if interactive else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if interactive else subprocess.STDOUT,
        pass_fds=pass_fds,
        bufsize=0,
        start_new_session=True,
    )


def start_login_shell(text: str, cwd: str, env: Mapping[str, str], interactive: bool) -> subprocess.Popen[bytes]:
    """What `shell.login_shell` does on other hosts, without the time that a second bash takes to start."""
    (its_input, our_input), (our_output, its_output) = os.pipe(), os.pipe()
    stdin, stdout = io.FileIO(our_input, "w"), io.FileIO(our_output)
    its_input, its_output = _out_of_reach(its_input), _out_of_reach(its_output)
    reader = _holding(profile_reader(keeps_path=True))
    own_mark = _set_mark(mark_of(run_of(env[TAG_VARIABLE])))
    try:
        process = subprocess.Popen(
            [*LOGIN_BASH, taking_streams(interactive, its_input, its_output) + text],
            executable=_BASH,
            cwd=cwd,
            env={**env, OWN_BASH_ENV: env.get("BASH_ENV", ""), "BASH_ENV": f"/dev/fd/{reader}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE if interactive else its_output,
            pass_fds=(its_input, its_output, reader),
            bufsize=0,
            start_new_session=True,
        )
    finally:
        _set_mark(own_mark)
        for descriptor in (its_input, its_output, reader):
            os.close(descriptor)
    if interactive:
        process.stdin = stdin
    else:
        stdin.close()
    process.stdout = stdout
    return process


def _holding(text: str) -> int:
    """A pipe from which the text can be read. It must fit in a page, the least that a pipe holds."""
    reading, writing = os.pipe()
    with io.FileIO(writing, "w") as pipe:
        pipe.write(text.encode())
    return reading


def _out_of_reach(descriptor: int) -> int:
    """A login profile may use the descriptors below 10 for itself."""
    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 10)
    finally:
        os.close(descriptor)


def _set_mark(mark: int) -> int:
    """For this process, and so for those that it starts. Returns the mark that it had."""
    if sys.platform != "linux":
        return mark
    earlier, most = resource.getrlimit(_RLIMIT_LOCKS)
    if most == resource.RLIM_INFINITY:
        resource.setrlimit(_RLIMIT_LOCKS, (mark, most))
    return earlier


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
            raise HostUnreachable(f"Process {pids} of an earlier run outlives SIGKILL. End it, and work goes on.")
        for process in found if waited_s > GRACE_S else found - known:
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal.SIGKILL if waited_s > GRACE_S else signal.SIGTERM)
                process.resume()  # a stopped process would not hear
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
    mark = mark_of(tag)
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
            session = os.getsid(pid)
            sessions.setdefault(session, []).append(process)
            if _has_mark(pid, mark) or process.environ().get(TAG_VARIABLE, "").startswith(tag):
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


def _has_mark(pid: int, mark: int) -> bool:
    try:
        return sys.platform == "linux" and resource.prlimit(pid, _RLIMIT_LOCKS)[0] == mark
    except PermissionError:  # root may read another user's environment and still lack the right to this
        return False


def _is_childless() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A process shows as a zombie as soon as its first thread is gone.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False
