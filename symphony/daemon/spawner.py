"""The daemon's side of the fork server."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import resource
import socket
import subprocess
import sys
import threading
from typing import TYPE_CHECKING

from symphony.worker.process import channel

if TYPE_CHECKING:
    from symphony.worker.extension import Extension
    from symphony.workflow.settings import Workflow

OPEN_FILES = 65_536
# The daemon's own search path is passed on, and the current directory, which may be anyone's repository, is not.
# Imports make no garbage worth the search, so collection waits until the server is configured.
_START = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[3:]; "
    "from symphony.worker.process.forkserver import serve; serve(int(sys.argv[1]), int(sys.argv[2]))"
)


class Spawner:
    """Hands jobs to the fork server. One that cannot start has its sign of life closed, which tells the daemon."""

    def __init__(self) -> None:
        self._limits = soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
        self._messages: queue.SimpleQueue[tuple[bytes, int | None] | None] = queue.SimpleQueue()
        self._configuration: bytes | None = None
        self._start_server()
        self._thread = threading.Thread(target=self._send_all, daemon=True)
        self._thread.start()

    def configure(self, workflow: Workflow, extension: Extension | None = None) -> None:
        """Holds for the jobs that are started from now on."""
        self._messages.put((pickle.dumps((workflow, extension)), None))

    def start(self, job: object, alive: int) -> None:
        """Takes over the descriptor."""
        self._messages.put((pickle.dumps(job), alive))

    def kill_server(self) -> None:
        """The next job starts another."""
        self._server.kill()

    def close(self) -> None:
        self._messages.put(None)
        self._thread.join(2)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._server.wait(2)
        resource.setrlimit(resource.RLIMIT_NOFILE, self._limits)

    def _start_server(self) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs:
            arguments = [str(theirs.fileno()), str(self._limits[0]), *map(os.path.abspath, sys.path)]
            self._server = subprocess.Popen(
                [sys.executable, "-c", _START, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd="/",
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._channel.settimeout(60)

    def _send_all(self) -> None:
        while message := self._messages.get():
            content, alive = message
            if alive is None:
                self._configuration = content
            try:
                channel.send(self._channel, content, alive)
            except OSError:
                with contextlib.suppress(OSError):
                    self._replace_server()
                    channel.send(self._channel, content, alive)
            if alive is not None:
                os.close(alive)
        self._channel.close()

    def _replace_server(self) -> None:
        self._channel.close()
        self._server.kill()
        self._server.wait()
        self._start_server()
        if self._configuration:
            channel.send(self._channel, self._configuration, None)
