"""Which writes an agent may make through `gitlab_api`. Whatever is not listed is refused.

Symphony may hold a person's own token, so a write that could pass for that person's decision is never sent.
"""

from __future__ import annotations

import re
from urllib.parse import parse_qsl, quote

from symphony.issue import normalized
from symphony.tasks import wire
from symphony.tasks.agreements.intents import intent
from symphony.tasks.wire import Invalid, Json
from symphony.trackers.tools import RestCall

ALLOWED = (
    "read anything; comment on your issue and on merge requests; change your issue's ordinary labels; file an issue "
    "with a title and a description; create and describe merge requests; create branches and commit to any but the "
    "default branch; and start or retry pipelines"
)
_MERGE_REQUEST = {"title", "description", "target_branch", "labels", "add_labels", "remove_labels", "squash"}
_MERGE_REQUEST |= {"assignee_id", "assignee_ids", "reviewer_ids", "remove_source_branch"}
# A server that strips tags from a label's name, or decodes its entities, would spell a name that was never checked.
_DISGUISE = re.compile(r"<|&#|&\w+;|\\")
_WRITES: list[tuple[str, str, set[str]]] = [
    ("POST", r"issues", {"title", "description"}),
    ("PUT", r"issues/OWN", {"add_labels", "remove_labels"}),
    ("POST", r"issues/OWN/notes", {"body"}),
    ("POST", r"merge_requests", _MERGE_REQUEST | {"source_branch"}),
    ("PUT", r"merge_requests/\d+", _MERGE_REQUEST),
    ("POST", r"merge_requests/\d+/(notes|discussions|discussions/[0-9a-f]+/notes)", {"body", "position"}),
    ("POST", r"repository/branches", {"branch", "ref"}),
    ("POST", r"repository/commits", {"branch", "start_branch", "commit_message", "actions"}),
    ("POST", r"pipeline|(pipelines|jobs)/\d+/retry", {"ref"}),
]


def restricted(call: RestCall, project: Json, iid: int) -> Json:
    """The arguments of the request to send in its place."""
    path, _, written = call.path.partition("?")
    if call.method == "GET":
        return {"method": "GET", "path": call.path, "query": call.query}
    if not isinstance(call.body, dict | None):
        raise Invalid("body must be an object")
    # GitLab takes a parameter from any of the three places, so all are checked, and sent in one.
    given = dict(parse_qsl(written)) | {key: ",".join(values) for key, values in call.query.items()} | (call.body or {})
    names = f"{project['id']}|{re.escape(quote(project['path_with_namespace'], safe=''))}"
    found = re.fullmatch(rf"/projects/(?i:{names})/(.*)", path)
    route = found[1] if found else ""
    for method, pattern, keys in _WRITES:
        if method == call.method and re.fullmatch(pattern.replace("OWN", str(iid)), route):
            if refused := given.keys() - keys:
                raise Invalid(
                    f"{min(refused)} is not for an agent to set; this request takes {', '.join(sorted(keys))}"
                )
            return {"method": method, "path": path, "body": _checked(route, given, project)}
    raise Invalid(f"{call.method} {path} is for people to do. In your project you may {ALLOWED}")


def _checked(route: str, given: Json, project: Json) -> Json:
    for key in given.keys() & {"body", "description", "branch"}:
        if not isinstance(text := given[key], str):
            raise Invalid(f"{key} must be text")
        if wire.inert(text) != text.replace("\r", ""):
            raise Invalid("only people write contracts, candidates and decisions; deliver with task_handoff")
    if route == "repository/commits" and given.get("branch", "").split("heads/")[-1] == project.get("default_branch"):
        raise Invalid("changes reach the default branch through a merge request that a person merges")
    labels = normalized(wire.canonical([value for key, value in given.items() if key.endswith("labels")]))
    if _DISGUISE.search(labels):
        raise Invalid("write labels as plain names, without markup, entities or control characters")
    if "symphony:" in labels or ("type:" in labels and route.startswith("issues/")):
        raise Invalid("the symphony: and type: labels are not for an agent to change")
    if route.startswith("issues/") and "body" in given:
        if intent(given["body"]):
            raise Invalid("this note would read as a request to pause or resume; to wait, call ask_human")
        return {"body": wire.marked(given["body"])}  # so that it answers no question
    return given
