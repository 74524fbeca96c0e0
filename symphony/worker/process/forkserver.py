"""The process that forks workers. It loads their modules once, and ends when its daemon does.

It listens on an inherited socket pair, which no temp cleaner can remove. Each job comes with the worker's sign of life
already open, so that there is no instant at which a dispatched run is neither visibly alive nor gone for good.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import pickle
import resource
import signal
import socket
import sys

from symphony.worker.process.channel import receive
from symphony.worker.process.main import prepare, work
from symphony.worker.process.setup import Setup


def serve(descriptor: int, open_files: int) -> None:
    """`open_files` is the user's own limit, which the daemon has raised for itself and this server."""
    channel = socket.socket(fileno=descriptor)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # a restarting daemon has some blocked
    signal.signal(signal.SIGCHLD, lambda *_: multiprocessing.active_children())  # which reaps those that have ended
    while message := receive(channel):
        content, alive = message
        if alive is None:
            setup = prepare(*pickle.loads(content))
            gc.freeze()  # or a worker's collections would write to, and so copy, every page that it shares
            gc.enable()
            continue
        try:
            multiprocessing.get_context("fork").Process(target=_work, args=(setup, content, alive, open_files)).start()
        except OSError as error:
            print(f"symphony: cannot start a worker: {error}", file=sys.stderr, flush=True)
        os.close(alive)
    os._exit(0)  # an ordinary exit would wait for the workers


def _work(setup: Setup, job: bytes, alive: int, open_files: int) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, lambda *_: None)  # a child's exit wakes the loop
    # Holding the daemon's output would keep a pipe or a terminal open long after the daemon has gone.
    null = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(null, standard)
    os.set_inheritable(os.dup2(alive, 3), False)
    os.closerange(4, max(map(int, os.listdir("/dev/fd"))) + 1)
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    work(setup, pickle.loads(job))
    os._exit(0)  # a tracker call that is still under way must not outlive its run
