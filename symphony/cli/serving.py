"""Gives a daemon its HTTP server. It is imported only when a port is asked for."""

from __future__ import annotations

import contextlib
import importlib
import threading

from symphony.errors import SymphonyError
from symphony.journal.layout import StateFolder
from symphony.web import server
from symphony.workflow.settings import Settings


def start_server(settings: Settings, port: int, workflow: str, *, is_restart: bool) -> str:
    """Returns its address."""
    listener = None
    if port == 0 and is_restart:  # an open dashboard stays with its port
        with contextlib.suppress(SymphonyError):
            listener = server.listen(settings.server.host, _port_in_use(settings))
    listener = listener or server.listen(settings.server.host, port)
    arguments = listener, StateFolder(settings.state.root), workflow
    threading.Thread(target=server.serve, args=arguments, daemon=True).start()
    return server.url_of(listener)


def try_server(settings: Settings, port: int) -> None:
    """Raises if a server could not start, or take over from the one that is running."""
    importlib.import_module("symphony.web.app")
    is_ours = StateFolder(settings.state.root).has_daemon() and port == _port_in_use(settings)
    server.listen(settings.server.host, 0 if is_ours else port).close()


def _port_in_use(settings: Settings) -> int:
    url = StateFolder(settings.state.root).published_daemon().get("url")
    return int(url.rpartition(":")[2]) if url else 0
