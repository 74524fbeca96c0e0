"""Who may ask what. A view needs the token unless it is marked otherwise."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TypeVar

from flask import current_app, g, request

from symphony.errors import SymphonyError
from symphony.http import addresses
from symphony.journal.layout import StateFolder
from symphony.web import access

View = TypeVar("View", bound=Callable[..., object])
_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[^:]+))(?::\d+)?")
TOKEN_ADVICE = "`symphonyctl dashboard` makes one; send it as `Authorization: Bearer TOKEN`."
_public: set[object] = set()
_open_on_loopback: set[object] = set()


class Unauthorized(SymphonyError):
    """A request that needs the token, and lacks it."""

    code = "token_required"


class Forbidden(SymphonyError):
    """A request to a foreign host name, or from another site's page."""


def public(view: View) -> View:
    """For what holds no data: a browser must load the page before the page can send a token."""
    _public.add(view)
    return view


def open_on_loopback(view: View) -> View:
    _open_on_loopback.add(view)
    return view


def has_token() -> bool:
    return bool(g.get("has_token"))


def check(folder: StateFolder, *, is_loopback: bool) -> None:
    host = request.headers.get("Host", "localhost").lower()
    # Another site can point its own name at 127.0.0.1. Beyond loopback, any name may be ours, and the token decides.
    if is_loopback and not _names_loopback(host):
        raise Forbidden("This server answers only to localhost and loopback addresses.", "host_refused")
    origin = request.headers.get("Origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        raise Forbidden("Pages of other sites may not use this server.", "origin_refused")
    view = current_app.view_functions.get(request.endpoint or "")
    if view is None or view in _public:
        return
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    g.has_token = scheme.lower() == "bearer"
    if g.has_token and not access.accepts(folder, token.strip()):
        raise Unauthorized(f"This token is unknown, or has been replaced. {TOKEN_ADVICE}", "token_unknown")
    if not g.has_token and not (is_loopback and view in _open_on_loopback):
        raise Unauthorized(f"This request needs a token. {TOKEN_ADVICE}")


def _names_loopback(host: str) -> bool:
    """The port may be any, as the near end of a tunnel has its own."""
    parts = _HOST.fullmatch(host)
    return parts is not None and addresses.is_loopback(parts["address"] or parts["name"])
