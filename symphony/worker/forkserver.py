"""The process that forks workers. It loads their modules once, and ends when its daemon does.

It listens on an inherited socket pair, which no temp cleaner can remove. Each job comes with the worker's sign of life
already open, so that there is no instant at which a dispatched run is neither visibly alive nor gone for good.
"""

from __future__ import annotations

import gc
import multiprocessing
import multiprocessing.popen_fork
import os
import pickle
import resource
import signal
import socket
import sys

from symphony.worker.channel import receive
from symphony.worker.main import preload, work


def serve(descriptor: int, open_files: int) -> None:
    """`open_files` is the user's own limit, which the daemon has raised for itself."""
    channel = socket.socket(fileno=descriptor)
    context = multiprocessing.get_context("fork")
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # a restarting daemon has some blocked
    sys.stdin = None  # or multiprocessing would open another in each child
    signal.signal(signal.SIGCHLD, lambda *_: multiprocessing.active_children())
    while message := receive(channel):
        content, alive = message
        if alive is None:
            preload(*pickle.loads(content))
            gc.freeze()
            continue
        try:
            context.Process(target=_become_worker, args=(content, alive, open_files)).start()
        except OSError as error:
            print(f"symphony: cannot start a worker: {error}", file=sys.stderr, flush=True)
        os.close(alive)
    os._exit(0)  # a normal exit would wait for the workers


def _become_worker(job: bytes, alive: int, open_files: int) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Holding the daemon's output would keep a pipe or a terminal open long after the daemon has gone.
    null = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(null, standard)
    os.set_inheritable(os.dup2(alive, 3), False)
    os.closerange(4, max(map(int, os.listdir("/dev/fd"))) + 1)
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    gc.enable()
    try:
        work(pickle.loads(job))
    finally:
        os._exit(0)
