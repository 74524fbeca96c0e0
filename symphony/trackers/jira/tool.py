"""`jira_rest`: what a call is sent as, what it changes, and what its reply shows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from symphony.http.payload import Node
from symphony.issue import ASSIGNEE, LABELS, PARTS, PRIORITY, STATE, TEXT
from symphony.trackers import writes
from symphony.trackers.base import Write
from symphony.trackers.signature import signed
from symphony.trackers.tools import RestCall, RestTool

API = "/rest/api/3"
TOOL = RestTool(
    "jira_rest",
    "Sends one request to Jira Cloud's REST API (v3), with Symphony's login. Rich text is written as ADF.",
    prefix=f"{API}/",
)
_PARTS = {"summary": TEXT, "description": TEXT, "labels": LABELS, "priority": PRIORITY, "assignee": ASSIGNEE}
_BESIDE_AN_ISSUE = ("comment", "worklog", "watchers", "votes", "remotelink", "attachments", "properties", "changelog")
_ALLOWED = rf"""
    POST\ {API}/(?:  # these only read
        search(?:/[\w-]+)? | jql/(?:parse|match) | (?:issue|changelog)/bulkfetch | comment/list | permissions/check
      | issue/[\w-]+/changelog/list
    )
  | (?:POST|PUT|DELETE)\ {API}/(?:
        issue | issue/bulk | issueLink(?:/\d+)?
      | issue/(?:\w+-)?\d+(?:/(?:transitions | assignee | watchers | (?:comment|remotelink|worklog)(?:/\d+)?))?
    )"""


def require_allowed(call: RestCall) -> None:
    if call.method != "GET":
        call.require(_ALLOWED)


def outgoing(call: RestCall) -> RestCall:
    """A comment can also ride on a transition, an edit, a link or a new issue."""
    route = call.segments[3:]
    if call.method == "GET" and route[-1:] == ["comment"] and "orderBy" not in call.fields:
        return replace(call, query=call.query | {"orderBy": ["-created"]})

    def within(keys: tuple[str, ...], value: Any) -> Any:
        return signed(value) if keys[-1] == "body" and "comment" in (*route, *keys) else value

    return call.rewritten(within)


def write(call: RestCall) -> Write:
    given = call.fields
    fields = [field for key in ("fields", "update") if isinstance(given.get(key), dict) for field in given[key]]
    match call.segments[3:]:
        case ["issue"]:
            return writes.ONE_NEW
        case ["issue", "bulk"]:
            return Write(new_issues=len(given.get("issueUpdates") or ()))
        case ["issue", "bulkfetch"] | ["search" | "jql" | "comment" | "changelog" | "issuelink" | "expression", *_]:
            return writes.NOTHING
        case ["issue", _, beside, *_] if beside in _BESIDE_AN_ISSUE:
            return writes.NOTHING
        case ["issue", key, "transitions"]:
            # Many workflows assign an issue as they move it.
            return writes.together([writes.change(key, STATE, ASSIGNEE), writes.edit(key, fields, _PARTS)])
        case ["issue", key, "assignee"]:
            return writes.change(key, ASSIGNEE)
        case ["issue", key] if key not in ("archive", "unarchive"):
            is_edit = call.method == "PUT" and "transition" not in given
            return writes.edit(key, fields, _PARTS) if is_edit else writes.change(key, *PARTS)
    return writes.ANYTHING


def filed(body: Node) -> list[str]:
    return [str(issue["id"]) for issue in body.get("issues", [body])]


def following(body: Any) -> str | None:
    """How to get the next page of a reply, or of the comments in an issue."""
    if not isinstance(body, dict):
        return None
    if body.get("nextPageToken"):
        return "The list goes on: ask again with this nextPageToken."
    if isinstance(fields := body.get("fields"), dict) and following(fields.get("comment")):
        return "The issue has more comments: ask for its /comment, which has the newest first."
    page = next((body[key] for key in ("comments", "values", "worklogs") if isinstance(body.get(key), list)), None)
    if page and (end := body.get("startAt", 0) + len(page)) < body.get("total", 0):
        return f"The list goes on: ask again with startAt={end}."
    return None
