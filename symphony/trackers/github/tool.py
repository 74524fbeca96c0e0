"""`github_api`: what a call is sent as, and what it changes."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from symphony.http.client import Client
from symphony.issue import ASSIGNEE, LABELS, PARTS, STATE, TEXT
from symphony.trackers import writes
from symphony.trackers.base import Write
from symphony.trackers.hosted.graphql_call import GraphQLCall
from symphony.trackers.signature import signed
from symphony.trackers.tools import NotAllowed, RestCall, RestTool

TOOL = RestTool(
    "github_api",
    "Sends one request to GitHub's REST API, with Symphony's login.",
    methods=("GET", "POST", "PATCH", "PUT", "DELETE"),
    query_key="params",
)
FILED = "symphonyFiled"  # the alias under which a GraphQL reply names a new issue
_PARTS = {"title": TEXT, "body": TEXT, "state": STATE, "labels": LABELS, "assignee": ASSIGNEE, "assignees": ASSIGNEE}
_BESIDE_AN_ISSUE = ("comments", "reactions", "lock", "dependencies", "sub_issues", "sub_issue")
_ALLOWED = r"""
    POST\ /markdown
  | (?:POST|PATCH|PUT|DELETE)\ (?P<root>/repos/[\w.-]+/[\w.-]+|/repositories/\d+)/(?:
        issues
      | issues/comments/(?P<comment>\d+)(?:/reactions(?:/\d+)?)?
      | issues/(?P<number>\d+)(?:/(?:
            comments | assignees | sub_issues? | reactions(?:/\d+)? | labels(?:/[^/]+)?
          | dependencies(?:/blocked_by(?:/\d+)?)?
        ))?
      | labels(?:/[^/]+)?
    )"""
_IN_PULL = re.compile(r"/pulls?/\d+(#.*)?$")


def _route(call: RestCall) -> list[str]:
    """The path below a repository. Any repository may be this one, under an earlier name."""
    match call.segments:
        case ["repos", _, _, *route] | ["repositories", _, *route]:
            return route
    return ["", *call.segments]


def is_graphql(call: RestCall) -> bool:
    return call.method == "POST" and call.segments == ["graphql"]


def lists_comments(call: RestCall) -> bool:
    """Whether the call reads a list that has its newest comments on the last page."""
    match _route(call):
        case ["issues" | "pulls", _, "comments" | "reviews" | "timeline"]:
            return call.method == "GET" and call.fields.get("direction") != "desc"
    return False


def outgoing(call: RestCall) -> RestCall:
    if is_graphql(call):
        operation = GraphQLCall(call.body)
        operation.sign_comments()
        for field in operation.mutations():
            if field.name.value == "createIssue":
                operation.also_select(field, f"{FILED}: issue {{ number repository {{ nameWithOwner }} }}")
        return replace(call, body=operation.request_body())
    is_comment = {"comments", "reviews"}.intersection(_route(call))
    return call.rewritten(lambda keys, value: signed(value) if keys[-1] == "body" else value) if is_comment else call


def write(call: RestCall) -> Write:
    if is_graphql(call):
        return writes.together(_mutation(field.name.value) for field in GraphQLCall(call.body).mutations())
    match _route(call):
        case ["issues"] | ["import", "issues"]:
            return writes.ONE_NEW
        case ["issues", "comments", *_]:
            return writes.NOTHING
        case ["issues", _, beside, *_] if beside in _BESIDE_AN_ISSUE:
            return writes.NOTHING
        case ["issues", number]:
            return writes.edit(number.lstrip("0"), call.fields, _PARTS)
        case ["issues", number, part, *_]:
            return writes.change(number.lstrip("0"), *([_PARTS[part]] if part in _PARTS else PARTS))
        case ["pulls", _, "merge"] | ["merges" | "contents" | "git", *_]:
            return writes.CLOSES_ANY
        case ["labels"] | ["pulls" | "comments" | "commits" | "statuses" | "check-runs", *_] | ["", "markdown", *_]:
            return writes.NOTHING
    return writes.ANYTHING


def _mutation(name: str) -> Write:
    """GraphQL names issues by ids of its own."""
    if name == "createIssue":
        return writes.ONE_NEW
    return writes.NOTHING if re.search("Comment|Review|Reaction|createPullRequest", name) else writes.ANYTHING


def require_allowed(call: RestCall, client: Client, known: Callable[[str, str], bool]) -> None:
    """Pull requests answer on the routes of issues, so a number is looked up unless it is `known` in its repository."""
    if call.method == "GET":
        return
    if is_graphql(call) and call.path == "/graphql" and not call.query:
        if GraphQLCall(call.body).mutations():
            raise NotAllowed("a GraphQL mutation is not allowed, so use the REST routes of issues")
        return
    found = call.require(_ALLOWED)
    root, number, comment = found["root"], found["number"], found["comment"]
    if comment or (number and not known(root, number)):
        target = client.request("GET", f"{root}/issues/{number or f'comments/{comment}'}").body
        if target.get("pull_request") or target.get("pull_request_url") or _IN_PULL.search(target["html_url"]):
            raise NotAllowed(f"{f'#{number} is' if number else 'that comment is on'} a pull request")
