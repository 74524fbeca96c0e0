"""The WSGI application: its routes, the shape of its errors, and the headers of every reply."""

from __future__ import annotations

import gzip
import logging
import traceback

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.routing import PathConverter

from symphony.daemon.logs import log, without_secrets
from symphony.errors import Refused, StorageError, SymphonyError, UnknownIssue, WorkflowError, WorkspaceError
from symphony.journal.layout import StateFolder
from symphony.web import changes, controls, guard, page, reads, source
from symphony.web.messages import BadRequest, reply

# The longest message fits even with every character escaped as a surrogate pair.
BODY_BYTES = 2 * 2**20
COMPRESS_FROM_BYTES = 32 * 2**10
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; media-src blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under `no-referrer`, a browser may send our own POSTs with `Origin: null`
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_STATUSES: dict[type[SymphonyError], int] = {
    BadRequest: 400,
    guard.Unauthorized: 401,
    guard.Forbidden: 403,
    UnknownIssue: 404,
    changes.NoSuchFile: 404,
    Refused: 409,
    WorkflowError: 409,
    WorkspaceError: 409,
    StorageError: 507,
}
_HTTP_ERRORS = {
    404: ("not_found", "There is no such route."),
    405: ("method_not_allowed", "This route takes another method, which the Allow header names."),
    413: ("body_too_large", f"A request's body may have {BODY_BYTES:,} bytes at most."),
}


class _Identifier(PathConverter):
    """Slashes included. It leaves the other routes' paths alone, so that a wrong method on one is a 405."""

    regex = "(?!refresh$|-/).+?"
    part_isolating = False


def create_app(folder: StateFolder, workflow_path: str, *, is_loopback: bool) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = BODY_BYTES
    app.url_map.merge_slashes = False
    app.url_map.converters["identifier"] = _Identifier
    app.before_request(lambda: guard.check(folder, is_loopback=is_loopback))
    app.after_request(_finish)
    app.register_error_handler(Exception, _error_reply)
    of_workflow = [part.routes(folder, workflow_path) for part in (changes, source, controls)]
    for routes in (reads.routes(folder), *of_workflow, page.routes()):
        app.register_blueprint(routes)
    _warm_up(app)
    return app


def _warm_up(app: Flask) -> None:
    """The first request compiles the routes and fills caches, which no client should wait for."""
    environ = {"REQUEST_METHOD": "GET", "PATH_INFO": "/api/v1/-/show", "wsgi.url_scheme": "http"}
    environ |= {"SERVER_NAME": "localhost", "SERVER_PORT": "80", "HTTP_HOST": "localhost"}
    Response.from_app(app, environ).close()


def _finish(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    # A large fleet's status is half a megabyte, and often travels through a tunnel.
    is_large = not response.direct_passthrough and (response.content_length or 0) >= COMPRESS_FROM_BYTES
    if is_large and request.accept_encodings["gzip"]:
        response.set_data(gzip.compress(response.get_data(), compresslevel=1))
        response.headers.update({"Content-Encoding": "gzip", "Vary": "Accept-Encoding"})
    return response


def _error_reply(error: Exception) -> Response:
    if isinstance(error, SymphonyError):
        status = next((number for kind, number in _STATUSES.items() if isinstance(error, kind)), 500)
        code, message = error.code, without_secrets(str(error))
        if code == "daemon_not_running":
            status, code = 503, "orchestrator_unavailable"
        elif status >= 500 and not guard.has_token():  # it may quote a journal
            message = f"The cause is shown only with a token. {guard.TOKEN_ADVICE}"
    elif isinstance(error, HTTPException):
        status = error.code or 500
        code, message = _HTTP_ERRORS.get(status, ("bad_request", error.description or error.name))
    else:
        log(logging.ERROR, f"HTTP request failed: {request.method} {request.url_rule}\n{traceback.format_exc()}")
        status, code, message = 500, "internal_error", "The request met a fault in Symphony. The daemon's log has more."
    response = reply({"error": {"code": code, "message": message}}, status)
    if isinstance(error, MethodNotAllowed):
        response.allow.update(sorted(error.valid_methods or ()))
    elif isinstance(error, guard.Unauthorized):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
