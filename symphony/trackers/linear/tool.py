"""`linear_graphql`: what a call is sent as, what it changes, and what its reply shows."""

from __future__ import annotations

import re

from symphony.http.payload import Node, take
from symphony.issue import ASSIGNEE, LABELS, PARTS, PRIORITY, STATE, TEXT
from symphony.trackers import writes
from symphony.trackers.base import Tool, Write
from symphony.trackers.hosted.graphql_call import GraphQLCall
from symphony.trackers.tools import NotAllowed

TOOL = Tool(
    "linear_graphql",
    "Runs one GraphQL query or mutation against Linear, with Symphony's login.",
    {
        "type": "object",
        "additionalProperties": False,
        "required": ["query"],
        "properties": {
            "query": {"type": "string", "description": "A document with exactly one operation"},
            "variables": {"type": ["object", "null"], "additionalProperties": True},
        },
    },
)
_FILED, _MORE = "symphonyFiled", "symphonyMore"  # aliases of what is selected beside the agent's own fields
_NEW_ISSUES = {"issueCreate": "issue", "issueBatchCreate": "issues"}
_PARTS = {
    **dict.fromkeys(("title", "description", "descriptionData"), TEXT),
    **dict.fromkeys(("labelIds", "addedLabelIds", "removedLabelIds"), LABELS),
    **dict.fromkeys(("stateId", "trashed", "projectId", "cycleId"), STATE),
    "priority": PRIORITY,
    "assigneeId": ASSIGNEE,
}
_CHANGES_NO_PART = re.compile(
    "comment|reaction|attachment|document|favorite|notification|projectUpdate|fileUpload|imageUpload|__typename"
    "|issue(Relation|LabelCreate|Subscribe|Unsubscribe|Reminder)"
)
_ALLOWED = re.compile(
    "issue(Batch)?(Create|Update)|issue(AddLabel|RemoveLabel|Archive|Unarchive|Delete|Subscribe|Unsubscribe)"
    "|(issueRelation|issueLabel|comment|reaction|attachment)(Create|Update|Delete)|comment(Resolve|Unresolve)"
    "|attachmentLinkURL|fileUpload|__typename"
)


def require_allowed(arguments: object) -> None:
    for field in GraphQLCall(arguments).mutations():
        if not _ALLOWED.fullmatch(field.name.value):
            raise NotAllowed(f"the mutation {field.name.value[:200]} is not allowed")


def request_body(arguments: object) -> Node:
    call = GraphQLCall(arguments)
    call.sign_comments()
    for field in call.mutations():
        if made := _NEW_ISSUES.get(field.name.value):
            call.also_select(field, f"{_FILED}: {made} {{ id }}")
    for field in call.connections():
        call.also_select(field, f"{_MORE}: pageInfo {{ hasNextPage endCursor }}")
    return call.request_body()


def write(arguments: object) -> Write:
    call = GraphQLCall(arguments)
    return writes.together(_write(field.name.value, call.arguments(field)) for field in call.mutations())


def _write(mutation: str, arguments: Node) -> Write:
    issues, given = arguments.get("id") or arguments.get("ids"), arguments.get("input") or {}
    match mutation:
        case "issueCreate":
            return writes.ONE_NEW
        case "issueBatchCreate":
            return Write(new_issues=len(made) if isinstance(made := given.get("issues"), list) else 1)
        case "issueUpdate" | "issueBatchUpdate" if not given.keys() & {"teamId", "lastAppliedTemplateId"}:
            return writes.edit(issues, given, _PARTS)
        case "issueUpdate" | "issueBatchUpdate" | "issueArchive" | "issueUnarchive" | "issueDelete":
            return writes.change(issues, *PARTS)
        case "issueAddLabel" | "issueRemoveLabel":
            return writes.change(issues, LABELS)
        case "issueRelationCreate" if given.get("type") == "duplicate":
            return writes.change(given.get("issueId"), STATE)
        case _ if mutation.startswith("issueImport"):
            return writes.IMPORT
    return writes.NOTHING if _CHANGES_NO_PART.match(mutation) else writes.ANYTHING


def take_filed(reply: Node) -> list[str]:
    """Removes the ids of new issues from the reply, and returns them."""
    found = (made if isinstance(made, list) else [made] for _, made in take(reply.get("data"), _FILED))
    return [issue["id"] for issues in found for issue in issues if issue]


def with_paging(reply: Node) -> Node:
    """Names the lists that go on, where the agent did not ask."""
    lists = [
        f'{path} goes on: ask again with after: "{page["endCursor"]}".'
        for path, page in take(reply.get("data"), _MORE)
        if page and page["hasNextPage"]
    ]
    return reply | {"more": lists} if lists else reply
