"""The routes of the dashboard's files."""

from __future__ import annotations

import hashlib
from pathlib import Path

from flask import Blueprint, Response, abort, request

from symphony.web.guard import public

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def routes() -> Blueprint:
    page = Blueprint("page", __name__)
    # Read once, so that an upgrade on disk does not put a new page in front of the old API.
    static = Path(__file__).with_name("static")
    files = {
        path.relative_to(static).as_posix(): (path.read_bytes(), _TYPES[path.suffix])
        for path in static.rglob("*")
        if path.suffix in _TYPES
    }

    @page.get("/")
    @page.get("/static/<path:name>")
    @public
    def file(name: str = "index.html") -> Response:
        content, mimetype = files.get(name) or abort(404)
        response = Response(content, mimetype=mimetype, headers={"Cache-Control": "no-cache"})
        response.set_etag(hashlib.sha256(content).hexdigest()[:20], weak=True)
        response.make_conditional(request)
        return response

    return page
