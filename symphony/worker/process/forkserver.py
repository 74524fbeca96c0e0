"""The process that forks workers. It loads their modules once, and ends when its daemon does.

It listens on an inherited socket pair, which no temp cleaner can remove. Each job comes with the worker's sign of life
already open, so that there is no instant at which a dispatched run is neither visibly alive nor gone for good.
"""

from __future__ import annotations

import gc
import multiprocessing.popen_fork
import multiprocessing.process
import os
import pickle
import resource
import signal
import socket
import sys
from multiprocessing.context import ForkProcess

from symphony.loop import set_handler
from symphony.worker.process.channel import receive
from symphony.worker.process.main import prepare, work
from symphony.worker.process.setup import Setup


def serve(descriptor: int, open_files: int) -> None:
    """`open_files` is the user's own limit, which the daemon has raised for itself."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    channel = socket.socket(fileno=descriptor)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # a restarting daemon has some blocked
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps
    null = os.open(os.devnull, os.O_RDWR)
    while message := receive(channel):
        content, alive = message
        if alive is None:
            setup = prepare(pickle.loads(content))
            continue
        try:
            Worker(target=_become_worker, args=(setup, content, alive, null)).start()
        except OSError as error:
            print(f"symphony: cannot start a worker: {error}", file=sys.stderr, flush=True)
        os.close(alive)
    os._exit(0)


class Worker(ForkProcess):
    """A child that nobody joins. It exits as soon as its target returns, and waits for no thread."""

    def start(self) -> None:
        super().start()
        # Or each later start would poll it, and would hand on its two pipes.
        multiprocessing.process._children.discard(self)  # type: ignore[attr-defined]

    def _bootstrap(self, parent_sentinel: int | None = None) -> int:
        """Leaves out what prepares a child for queues and pools, which would copy 50 shared pages."""
        self.run()
        return 0


def _become_worker(setup: Setup, job: bytes, alive: int, null: int) -> None:
    os.setsid()
    set_handler(signal.SIGCHLD, lambda *_: None)  # while it is ignored, no child's exit status can be read
    # Holding the daemon's output would keep a pipe or a terminal open long after the daemon has gone.
    for standard in (0, 1, 2):
        os.dup2(null, standard)
    os.set_inheritable(os.dup2(alive, 3), False)
    os.closerange(4, max(map(int, os.listdir("/dev/fd"))) + 1)
    gc.enable()
    work(setup, pickle.loads(job))
