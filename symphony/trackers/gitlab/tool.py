"""`gitlab_api`: what a call is sent as, and what it changes."""

from __future__ import annotations

from typing import Any

from symphony.http.services import neutralised
from symphony.issue import ASSIGNEE, LABELS, PARTS, STATE, TEXT
from symphony.trackers import writes
from symphony.trackers.base import Write
from symphony.trackers.signature import signed_note
from symphony.trackers.tools import RestCall, RestTool

API_TOOL = RestTool("gitlab_api", "Sends one request to GitLab's REST API (v4), with Symphony's login.")

_TEXT_KEYS = ("body", "description", "note")  # where GitLab runs quick actions
_PARTS = {
    "title": TEXT,
    "description": TEXT,
    "state_event": STATE,
    "assignee_id": ASSIGNEE,
    "assignee_ids": ASSIGNEE,
    **dict.fromkeys(("labels", "add_labels", "remove_labels"), LABELS),
}
_BESIDE_AN_ISSUE = (
    *("notes", "discussions", "award_emoji", "links", "todo", "subscribe", "unsubscribe", "reorder"),
    *("time_estimate", "reset_time_estimate", "add_spent_time", "reset_spent_time"),
)
_ALLOWED = r"""
    POST\ /markdown
  | (?:POST|PUT|DELETE)\ /(?:projects|groups)/[\w.%+-]+/(?:
        issues
      | issues/\d+(?:/(?:
            notes(?:/\d+)? | discussions(?:/[0-9a-f]+(?:/notes(?:/\d+)?)?)? | links(?:/\d+)?
          | (?:notes/\d+/)?award_emoji(?:/\d+)? | time_estimate | add_spent_time
        ))?
      | labels(?:/[^/]+)?
    )"""


def _route(call: RestCall) -> list[str]:
    """The path below a project or group, without the format that GitLab allows at its end."""
    return [segment.partition(".")[0] for segment in call.segments[2:]]


def lists_comments(call: RestCall) -> bool:
    """Whether the call reads a list that has its newest comments on the last page."""
    last, is_ascending = _route(call)[-1:], call.fields.get("sort") == "asc"
    return call.method == "GET" and (last == ["discussions"] or (last == ["notes"] and is_ascending))


def outgoing(call: RestCall) -> RestCall:
    if {"notes", "discussions", "draft_notes", "comments"}.intersection(_route(call)):
        call = call.rewritten(lambda keys, value: signed_note(value) if keys[-1] in ("body", "note") else value)
    return call.rewritten(_without_quick_actions)


def _without_quick_actions(keys: tuple[str, ...], value: Any) -> Any:
    return neutralised(value) if isinstance(value, str) and keys[-1] in _TEXT_KEYS else value


def write(call: RestCall) -> Write:
    match _route(call):
        case ["issues"] | ["issues", _, "clone"]:
            return writes.ONE_NEW
        case ["issues", number, "move"]:
            return writes.together([writes.ONE_NEW, writes.change(number.lstrip("0"), *PARTS)])
        case ["issues", _, beside, *_] if beside in _BESIDE_AN_ISSUE:
            return writes.NOTHING
        case ["issues", number] if call.method == "PUT":
            return writes.edit(number.lstrip("0"), call.fields, _PARTS)
        case ["issues", number, *_]:
            return writes.change(number.lstrip("0"), *PARTS)
        case ["merge_requests", _, "merge"] | ["repository", *_]:
            return writes.CLOSES_ANY
        case ["merge_requests" | "uploads" | "pipeline" | "pipelines" | "jobs" | "statuses", *_]:
            return writes.NOTHING
        case ["labels"] if call.method == "POST":
            return writes.NOTHING
    return writes.ANYTHING


def require_allowed(call: RestCall) -> None:
    """Quick actions need no refusal, since `outgoing` lets none run."""
    if call.method != "GET":
        call.require(_ALLOWED)
        call.forbid("merge_request_to_resolve_discussions_of", "discussion_to_resolve")
