"""The listening socket, and the thread that serves it. The daemon's start waits for nothing heavy here."""

from __future__ import annotations

import errno
import gc
import ipaddress
import logging
import os
import socket

from symphony.daemon.logs import log
from symphony.errors import SymphonyError
from symphony.journal.layout import StateFolder

# Enough that a slow restore or a few frozen journals leave threads for the reads.
THREADS = 6
IDLE_WAKE_S = 60
# Waitress would spill larger bodies into temporary files, which a full disk refuses.
BUFFER_BYTES = 64 * 2**20


def listen(host: str, port: int) -> socket.socket:
    try:
        # IPv4 first, since `localhost` means 127.0.0.1 to most clients.
        family, _, _, _, address = min(socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM))
        return socket.create_server(address, family=family)  # with SO_REUSEADDR, so a restart binds at once
    except (OSError, ValueError) as error:
        number = error.errno if isinstance(error, OSError) else None
        if number == errno.EADDRINUSE:
            advice = "Stop the program that has it, or choose another with --port or server.port (0 picks a free one)."
            raise SymphonyError(f"Port {port} of {host} is in use. {advice}", "port_in_use") from error
        cause = os.strerror(number) if number and not isinstance(error, socket.gaierror) else "no such host"
        advice = "Set server.host to an address of this machine, such as 127.0.0.1"
        if number == errno.EACCES:
            advice = "Choose a port above 1023"
        raise SymphonyError(f"Cannot listen on port {port} of {host}: {cause}. {advice}.", "listen_failed") from error


def url_of(listener: socket.socket) -> str:
    """An address that works from this machine."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(listener: socket.socket, state_folder: StateFolder, workflow_path: str) -> None:
    """Never returns. Until the imports are done, connections wait in the listener's backlog."""
    from waitress.server import create_server

    from symphony.web import app

    is_loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    application = app.create_app(state_folder, workflow_path, is_loopback=is_loopback)
    _adopt_waitress_log()
    server = create_server(
        application,
        sockets=[listener],
        threads=THREADS,
        ident="Symphony",
        asyncore_loop_timeout=IDLE_WAKE_S,
        asyncore_use_poll=True,  # `select` fails on descriptors above 1023, which a large fleet reaches
        max_request_header_size=64 * 2**10,
        max_request_body_size=2 * app.BODY_BYTES,  # up to here, the application refuses in JSON
        inbuf_overflow=BUFFER_BYTES,
        outbuf_overflow=BUFFER_BYTES,
        log_socket_errors=False,
    )
    gc.freeze()  # or a later search of these imports for garbage would hold up a reply
    server.run()


class _Relay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log(record.levelno, f"HTTP server: {self.format(record)}")


def _adopt_waitress_log() -> None:
    logger = logging.getLogger("waitress")
    logger.propagate, logger.handlers = False, [_Relay()]
    logging.getLogger("waitress.queue").disabled = True  # it warns whenever a request waits for a thread
