"""What the agent tools of all trackers share."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from symphony.errors import SymphonyError
from symphony.text import redacted
from symphony.trackers.base import Tool, ToolResult
from symphony.trackers.shortening import shortened

MAX_RESULT_CHARS = 36_000  # Codex cuts out the middle of a result of about 40,000


class BadArguments(SymphonyError):
    """A tool call that is refused before anything is sent."""

    code = "invalid_arguments"


class NotAllowed(SymphonyError):
    """A tool call that would write more than a workflow with a `repository` lets an agent write."""

    code = "not_allowed"

    def __init__(self, what: str) -> None:
        super().__init__(
            f"Nothing was sent: {what}. This tool may read anything, and write only issues, their comments and labels. "
            "Symphony pushes, opens the pull request, posts your summary there and merges: commit your work and call "
            "`submit`. For anything else, say in your summary what a person should do, or call `ask_human`."
        )


def result(success: bool, payload: dict[str, Any], secrets: Iterable[str] = ()) -> ToolResult:
    """JSON without indentation, since the model is paid for by the token."""
    text = redacted(json.dumps(payload, ensure_ascii=False), secrets).encode(errors="replace").decode()
    if len(text) > MAX_RESULT_CHARS and (shorter := shortened(json.loads(text), MAX_RESULT_CHARS)):
        text = json.dumps(shorter, ensure_ascii=False)
    if len(text) > MAX_RESULT_CHARS:
        note = f"The result has {len(text)} characters and only its start is shown. Ask for less at a time."
        kept = {key: payload[key] for key in ("status",) if key in payload}
        # Quoting can double the length.
        text = json.dumps(kept | {"truncated": note, "start": text[: MAX_RESULT_CHARS // 2 - 200]}, ensure_ascii=False)
    return ToolResult(success, text)


def failure(error: SymphonyError, secrets: Iterable[str] = ()) -> ToolResult:
    return result(False, {"error": {"message": str(error), "reason": error.code}}, secrets)


def unknown_tool(name: str, tools: Sequence[Tool]) -> ToolResult:
    supported = [tool.name for tool in tools]
    return result(False, {"error": {"message": f"There is no tool {name!r}.", "supportedTools": supported}})


@dataclass(frozen=True)
class RestCall:
    """An agent's request to a tracker's REST API."""

    method: str
    path: str
    query: dict[str, Any]
    body: Any

    @property
    def segments(self) -> list[str]:
        """The path's parts in lower case, however it is spelt."""
        parts = (unquote(part).partition(";")[0].strip().lower() for part in self.path.partition("?")[0].split("/"))
        return [part for part in parts if part not in ("", ".")]

    @property
    def fields(self) -> dict[str, Any]:
        """What the path's query, the query and the body give, with one value for each parameter."""
        parameters = dict(self._pairs_in_path()) | {key: values[-1] for key, values in self.query.items() if values}
        given = parameters | (self.body if isinstance(self.body, dict) else {})
        return {_plain(key): value for key, value in given.items()}

    def require(self, allowed: str) -> re.Match[str]:
        """Raises NotAllowed unless the pattern fits "METHOD /path" as it is written, so that no spelling gets past."""
        asked = f"{self.method} {self.path.partition('?')[0].removesuffix('/')}"
        found = re.fullmatch(allowed, asked, re.ASCII | re.VERBOSE)
        if not found or "." in unquote(asked).split("/"):
            raise NotAllowed(f"{asked[:200]} is not allowed")
        self.forbid("_method", "sudo")
        return found

    def forbid(self, *fields: str) -> None:
        if given := {key.lower() for key in self.fields}.intersection(fields):
            raise NotAllowed(f"the parameter {min(given)} is not allowed")

    def rewritten(self, change: Callable[[tuple[str, ...], Any], Any]) -> RestCall:
        """A write in which `change` has replaced each value, given the keys that lead to it. A document is a value."""

        def within(value: Any, *keys: str) -> Any:
            if isinstance(value, dict) and not (keys and value.get("type") == "doc"):
                return {key: within(item, *keys, _plain(key)) for key, item in value.items()}
            if isinstance(value, list):
                return [within(item, *keys) for item in value]
            return change(keys, value) if keys else value

        if self.method == "GET":
            return self
        pairs = [(key, within(value, _plain(key))) for key, value in self._pairs_in_path()]
        path = self.path.partition("?")[0] + (f"?{urlencode(pairs)}" if pairs else "")
        return replace(self, path=path, query=within(self.query), body=within(self.body))

    def _pairs_in_path(self) -> list[tuple[str, str]]:
        return parse_qsl(self.path.partition("?")[2], keep_blank_values=True)


def _plain(key: str) -> str:
    return key.strip(" []")  # Rack reads `[body]` as `body`


@dataclass(frozen=True)
class RestTool:
    """A tool that passes a request on to the tracker's REST API."""

    name: str
    description: str
    methods: tuple[str, ...] = ("GET", "POST", "PUT", "DELETE")
    query_key: str = "query"
    prefix: str = "/"

    @property
    def tool(self) -> Tool:
        properties = {
            "method": {"type": "string", "enum": list(self.methods)},
            "path": {"type": "string", "description": f"The path below the API's address. Starts with {self.prefix}"},
            self.query_key: {"type": ["object", "null"], "additionalProperties": True, "description": "URL parameters"},
            "body": {"description": "The request's JSON body"},
        }
        schema = {"type": "object", "additionalProperties": False, "required": ["method", "path"]}
        return Tool(self.name, self.description, schema | {"properties": properties})

    def read(self, arguments: object) -> RestCall:
        if not isinstance(arguments, dict):
            raise BadArguments(f"{self.name} takes an object with method and path.")
        # A misnamed filter or body would otherwise be dropped, and the request would do something else.
        if unknown := arguments.keys() - {"method", "path", self.query_key, "body"}:
            raise BadArguments(f"There is no argument {min(unknown)!r}. Use method, path, {self.query_key} and body.")
        method, path = str(arguments.get("method")).strip().upper(), arguments.get("path")
        if method not in self.methods:
            raise BadArguments(f"method must be one of: {', '.join(self.methods)}.")
        if not isinstance(path, str) or not (path := path.strip()).startswith(self.prefix) or _leaves_api(path):
            raise BadArguments(f"path must start with {self.prefix} and hold no host, '..', '#' or control character.")
        query = arguments.get(self.query_key)
        if not isinstance(query, dict | None):
            raise BadArguments(f"{self.query_key} must be an object.")
        pairs = {key: self._values(value) for key, value in (query or {}).items() if value is not None}
        return RestCall(method, path, pairs, arguments.get("body"))

    def _values(self, value: object) -> list[str]:
        values = value if isinstance(value, list) else [value]
        if any(isinstance(item, dict | list) for item in values):
            raise BadArguments(f"Each value in {self.query_key} must be text, a number, a boolean or a list of those.")
        return [item if isinstance(item, str) else json.dumps(item) for item in values]


def _leaves_api(path: str) -> bool:
    segments = re.split(r"[/;]", unquote(path.partition("?")[0]))
    return bool(re.search(r"^//|://|[\\#\x00-\x1f\x7f]", path)) or ".." in segments
