"""What the stand-ins share: a loopback server with a request log, a clock, latency and faults."""

import itertools
import json
import threading
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


def stamp(moment=None):
    moment = (moment or datetime.now(timezone.utc)).astimezone(timezone.utc)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def moment_of(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


class Refused(Exception):
    """An error that the real service would give too."""

    def __init__(self, status, message):
        self.status, self.message = status, message


@dataclass
class Request:
    at: float
    method: str
    target: str
    headers: Message
    raw: bytes = b""
    status: int = 0
    size: int = 0  # of the reply's body
    errors: list = field(default_factory=list)

    @property
    def parts(self):
        return [unquote(part) for part in urlsplit(self.target).path.strip("/").split("/")]

    @property
    def params(self):
        """The values of a repeated key are joined with commas."""
        found = {}
        for key, value in parse_qsl(urlsplit(self.target).query):
            found[key] = f"{found[key]},{value}" if key in found else value
        return found

    @property
    def body(self):
        return json.loads(self.raw or b"{}")

    @property
    def query(self):
        """The GraphQL document."""
        return self.body["query"]


class StandIn:
    """A subclass writes `route`, which returns (status, headers, body), or None for what it does not model.

    `fault` answers in its place when it returns a reply. `spoil` is given each request and its reply, after the
    request has taken effect, and may return another reply: that is how a reply gets lost.
    """

    def __init__(self, latency=0.0, tls=None):
        self.latency = latency
        self.fault = lambda: None
        self.spoil = lambda request, reply: None
        self.skew_s = 0.0  # how far the service's clock is ahead of this machine's
        self.requests = []
        self.unknown = []
        self.lock = threading.RLock()
        self._last_moment = datetime.fromtimestamp(0, timezone.utc)
        self._ages = itertools.count()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def time(self):
        return max(time.time() + self.skew_s, self._last_moment.timestamp())

    def now(self, old=False):
        """No two facts share a millisecond. `old` dates one weeks back."""
        moment = datetime.fromtimestamp(self.time(), timezone.utc)
        if old:
            return moment - timedelta(days=30, seconds=-next(self._ages))
        self._last_moment = max(moment, self._last_moment + timedelta(milliseconds=1))
        return self._last_moment

    def route(self, request):
        return None

    def error(self, message):
        return {"message": message}

    def answer(self, request):
        try:
            if reply := self.route(request):
                return reply
            self.unknown.append(f"{request.method} {request.target}")
            return 404, {}, self.error("Not Found")
        except Refused as refused:
            return refused.status, {}, self.error(refused.message)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """A killed daemon drops its connections; that is no fault of the stand-in."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        service, raw = self.server.stand_in, self.rfile.read(int(self.headers.get("Content-Length") or 0))
        request = Request(time.time(), self.command, self.path, self.headers, raw)
        reply = service.fault()
        with service.lock:
            date = self.date_time_string(service.time())
            reply = reply or service.answer(request)
            status, headers, body = service.spoil(request, reply) or reply
            if not isinstance(body, bytes):
                body = json.dumps(body, separators=(",", ":")).encode()
                headers = {"Content-Type": "application/json; charset=utf-8", **headers}
            request.status, request.size = status, len(body)
            service.requests.append(request)
        time.sleep(max(0.0, request.at + service.latency - time.time()))
        self.send_response_only(status)
        for name, value in {"Date": date, **headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, format, *args):
        pass
