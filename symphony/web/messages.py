"""Takes arguments out of requests, and puts JSON into replies."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from flask import Response, request

from symphony.errors import SymphonyError

_TYPE_NAMES = {str: "a string", bool: "true or false", list: "a list"}


class BadRequest(SymphonyError):
    """A request whose arguments cannot be used."""

    code = "bad_request"


def reply(body: object, status: int = 200) -> Response:
    return Response(json.dumps(body, separators=(",", ":")), status, content_type="application/json")


def body_fields(required: tuple[str, ...] = (), /, **types: type) -> dict[str, Any]:
    """An unknown or null field is refused: taken as absent, it would turn one issue's pause into everyone's."""
    _refuse_others(request.args, {}, "query parameter")
    try:
        body = json.loads(request.get_data() or "{}")
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"The body must be a JSON object: {error}.") from error
    if not isinstance(body, dict):
        raise BadRequest("The body must be a JSON object.")
    _refuse_others(body, types, "field")
    for name in (*required, *body):
        if not isinstance(body.get(name), types[name]):
            raise BadRequest(f"`{name}` must be {_TYPE_NAMES[types[name]]}.")
    return body


def _refuse_others(given: Mapping[str, object], known: Mapping[str, type], what: str) -> None:
    for name in given:
        if name not in known:
            advice = f"Use: {', '.join(known)}." if known else "Arguments go in a JSON body, if the command has any."
            raise BadRequest(f"This command has no {what} `{name[:100]}`. {advice}")


def query_issue() -> str:
    if not (identifier := request.args.get("issue")):
        raise BadRequest("Name the issue, as in `?issue=ABC-1`.")
    return identifier


def query_number(name: str, least: int) -> int | None:
    text = request.args.get(name)
    if text is not None and not (text.isdecimal() and len(text) < 10 and int(text) >= least):
        raise BadRequest(f"`{name}` must be a whole number from {least} to 999999999.")
    return None if text is None else int(text)
