"""`asana_api`: what a call is sent as, what it changes, and what its reply shows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from symphony.http.payload import Node
from symphony.issue import ASSIGNEE, LABELS, PARTS, STATE, TEXT
from symphony.trackers import writes
from symphony.trackers.base import Write
from symphony.trackers.signature import signed, signed_html
from symphony.trackers.tools import RestCall, RestTool

TOOL = RestTool("asana_api", "Sends one request to Asana's REST API, with Symphony's login. Wrap a body in `data`.")
_PARTS = {"name": TEXT, "notes": TEXT, "html_notes": TEXT, "completed": STATE, "assignee": ASSIGNEE, "tags": LABELS}
_ACTIONS = {"addtag": LABELS, "removetag": LABELS, "addproject": STATE, "removeproject": STATE}
_BESIDE_A_TASK = (
    *("stories", "addfollowers", "removefollowers", "setparent"),
    *("adddependencies", "removedependencies", "adddependents", "removedependents"),
)
_SIGNERS = {"text": signed, "html_text": signed_html}
_ALLOWED = r"""(?:POST|PUT|DELETE)\ /(?:
    (?:workspaces/\d+/)?(?:tasks|tags) | (?:stories|tags)/\d+ | sections/\d+/addTask
  | tasks/\d+(?:/(?:
        stories | subtasks | setParent | (?:add|remove)(?:Tag|Project|Followers|Dependencies|Dependents)
    ))?
)"""


def _data(call: RestCall) -> Node:
    data = call.fields.get("data")
    return call.fields | (data if isinstance(data, dict) else {})


def _batched(call: RestCall) -> list[RestCall] | None:
    if call.segments != ["batch"]:
        return None
    return [
        RestCall(action["method"].upper(), action["relative_path"], {}, {"data": action.get("data")})
        for action in call.body["data"]["actions"]
    ]


def outgoing(call: RestCall) -> RestCall:
    if inner := _batched(call):
        actions = [
            action | {"relative_path": sent.path} | (sent.body if "data" in action else {})
            for action, sent in zip(call.body["data"]["actions"], map(outgoing, inner), strict=True)
        ]
        return replace(call, body=call.body | {"data": call.body["data"] | {"actions": actions}})

    def within(keys: tuple[str, ...], value: Any) -> Any:
        return _SIGNERS[keys[-1]](value) if keys[-1] in _SIGNERS else value

    return call.rewritten(within) if "stories" in call.segments else call


def require_allowed(call: RestCall) -> None:
    inner = _batched(call)
    for one in [call] if inner is None else inner:
        if one.method != "GET":
            one.require(_ALLOWED)


def write(call: RestCall) -> Write:
    if call.method == "GET":
        return writes.NOTHING
    if (inner := _batched(call)) is not None:
        return writes.together(map(write, inner))
    match call.segments:
        case ["tasks"] | ["workspaces", _, "tasks"] | [_, _, "instantiatetask"] | ["tasks", _, "subtasks"]:
            return writes.ONE_NEW
        case ["tasks", _, "duplicate"]:
            return writes.ONE_NEW
        case ["projects", _, "duplicate"] | [_, _, "instantiateproject"]:
            return writes.IMPORT
        case ["stories" | "attachments", *_] | ["tags"]:
            return writes.NOTHING
        case ["tasks", _, beside] if beside in _BESIDE_A_TASK:
            return writes.NOTHING
        case ["tasks", gid] if call.method == "PUT":
            return writes.edit(gid, _data(call), _PARTS)
        case ["tasks", gid, action] if action in _ACTIONS:
            return writes.change(gid, _ACTIONS[action])
        case ["tasks", gid, *_]:
            return writes.change(gid, *PARTS)
        case ["sections", _, "addtask"]:
            return writes.change(_data(call).get("task"), STATE)
    return writes.ANYTHING


def filed(call: RestCall, body: Node) -> list[str]:
    if (inner := _batched(call)) is not None:
        answered = zip(inner, body["data"], strict=True)
        made = ((one, reply) for one, reply in answered if reply["status_code"] < 300 and write(one).new_issues)
        return [gid for one, reply in made for gid in filed(one, reply["body"])]
    # A copy is made by a job, which names the task.
    return [(body["data"].get("new_task") or body["data"])["gid"]] if write(call) == writes.ONE_NEW else []


def following(body: Any) -> str | None:
    page = body.get("next_page") if isinstance(body, dict) else None
    return f"The list goes on, and later comments are newer: ask again with offset={page['offset']}." if page else None
