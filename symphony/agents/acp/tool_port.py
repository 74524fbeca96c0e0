"""Symphony's tools over HTTP: a loopback port that answers only to one run's token."""

from __future__ import annotations

import contextlib
import functools
import hmac
import itertools
import json
import os
import queue
import socketserver
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from symphony.agents.mcp import SERVER_NAME, ToolServer
from symphony.agents.pipe import LINE_BYTES, Json, parse, pick
from symphony.loop import Loop

# Clients give up on a call that is silent for half a minute, and `submit` can take half an hour.
PROGRESS_EVERY_S = 5.0
# Read now, since an upgrade may replace the file while a worker runs.
_BRIDGE = Path(__file__).with_name("stdio_bridge.py").read_text()


class ToolPort(socketserver.ThreadingTCPServer):
    """The server. Each request has a thread, which hands the message to the loop's and waits for the response."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, tools: ToolServer, loop: Loop) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tools, self.loop = tools, loop
        self.authorization = f"Bearer {os.urandom(24).hex()}"
        self.is_open = True
        self.socket.setblocking(False)
        loop.on_readable(self.fileno(), self.handle_request)

    def declaration(self, *, speaks_http: bool) -> Json:
        """The entry for `mcpServers`. It travels on the agent's input, so the token is on no command line."""
        url = f"http://127.0.0.1:{self.server_address[1]}/mcp"
        if speaks_http:
            headers = [{"name": "Authorization", "value": self.authorization}]
            return {"type": "http", "name": SERVER_NAME, "url": url, "headers": headers}
        env = [{"name": "SYMPHONY_TOOLS_AUTHORIZATION", "value": self.authorization}]
        command = os.path.realpath(sys.executable)
        return {"name": SERVER_NAME, "command": command, "args": ["-IS", "-c", _BRIDGE, url], "env": env}

    def close(self) -> None:
        self.is_open = False
        self.loop.forget(self.fileno())
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ToolPort
    timeout = 30

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # the agent gave up, or was stopped
            super().handle()

    def do_POST(self) -> None:
        port, length = self.server, self.headers.get("Content-Length", "")
        given = self.headers.get("Authorization", "").encode(errors="replace")
        if not (port.is_open and hmac.compare_digest(given, port.authorization.encode())):
            self._begin(HTTPStatus.FORBIDDEN)
        elif not (length.isdecimal() and len(length) < 10 and int(length) <= LINE_BYTES):
            self._begin(HTTPStatus.REQUEST_ENTITY_TOO_LARGE if length else HTTPStatus.LENGTH_REQUIRED)
        elif message := parse(self.rfile.read(int(length))):
            responses: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
            port.loop.post(functools.partial(port.tools.handle, message, responses.put))
            self._respond(message, responses)
        else:
            self._begin(HTTPStatus.BAD_REQUEST)

    def do_GET(self) -> None:
        self._begin(HTTPStatus.METHOD_NOT_ALLOWED)  # there is no stream of events but a slow call's

    def _respond(self, message: Json, responses: queue.SimpleQueue[Json | None]) -> None:
        may_stream = "id" in message and "text/event-stream" in self.headers.get("Accept", "")
        try:
            response = responses.get(timeout=PROGRESS_EVERY_S if may_stream else None)
        except queue.Empty:
            self._stream(pick(message, dict, "params", "_meta").get("progressToken"), responses)
            return
        if response is None:
            self._begin(HTTPStatus.ACCEPTED)
        else:
            self._begin(HTTPStatus.OK, "application/json")
            self.wfile.write(json.dumps(response).encode() + b"\n")

    def _stream(self, token: object, responses: queue.SimpleQueue[Json | None]) -> None:
        self._begin(HTTPStatus.OK, "text/event-stream")
        for count in itertools.takewhile(lambda _: self.server.is_open, itertools.count(1)):
            params = {"progressToken": token, "progress": count}
            progress = {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}
            self.wfile.write(b": working\n\n" if token is None else _event(progress))
            with contextlib.suppress(queue.Empty):
                self.wfile.write(_event(responses.get(timeout=PROGRESS_EVERY_S)))
                return

    def _begin(self, status: HTTPStatus, kind: str = "text/plain") -> None:
        """The body ends with the connection."""
        self.send_response_only(status)
        self.send_header("Content-Type", kind)
        self.send_header("Connection", "close")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def _event(message: Json | None) -> bytes:
    return f"data: {json.dumps(message)}\n\n".encode()
