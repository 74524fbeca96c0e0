"""A Linear stand-in on loopback: one team and one project.

It takes Linear's worst case where the service promises nothing: a comment, a new relation or a blocker's change
leaves updatedAt alone, and HTML comments do not survive. With LINEAR_SCHEMA naming a copy of Linear's published
schema, every query runs against that in place of the small one here.
"""

import functools
import itertools
import operator
import os
import re
import uuid
from pathlib import Path

import graphql

from tests.support.trackers.server import StandIn, moment_of, stamp

TOKEN = "lin_api_test0secret0token0123456789"
SLUG_ID = "0c79b11b75ea"
MAX_COMPLEXITY = 10_000
STATE_TYPES = {
    "Backlog": "backlog",
    "Todo": "unstarted",
    "In Progress": "started",
    "Human Review": "started",
    "Done": "completed",
    "Canceled": "canceled",
    "Duplicate": "duplicate",
}
COMPARATORS = {
    "eq": operator.eq,
    "neq": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "in": lambda value, arg: value in arg,
    "eqIgnoreCase": lambda value, arg: value.lower() == arg.lower(),
}


@functools.cache
def schema():
    path = Path(os.environ.get("LINEAR_SCHEMA") or Path(__file__).with_suffix(".graphql"))
    return graphql.build_schema(path.read_text(), assume_valid=True)


@functools.cache
def checked(query):
    document = graphql.parse(query)
    return document, graphql.validate(schema(), document)


def complexity(document, variables):
    """Linear's documented rule, read at its strictest: a connection multiplies all its children, pageInfo too."""
    fragments = {part.name.value: part for part in document.definitions if part.kind == "fragment_definition"}

    def cost(node, parent):
        if node.kind != "field":
            inner = fragments[node.name.value] if node.kind == "fragment_spread" else node
            return sum(cost(child, parent) for child in inner.selection_set.selections)
        if not node.selection_set:
            return 0.1
        kind = graphql.get_named_type(parent.fields[node.name.value].type)
        children = sum(cost(child, kind) for child in node.selection_set.selections)
        if not kind.name.endswith("Connection"):
            return 1 + children
        given = {arg.name.value: graphql.value_from_ast_untyped(arg.value, variables) for arg in node.arguments or ()}
        return children * (given.get("first") or 50)

    operation = graphql.get_operation_ast(document)
    return cost(operation, schema().get_root_type(operation.operation))


def refusal(message, code="INPUT_ERROR"):
    return graphql.GraphQLError(message, extensions={"code": code, "userPresentableMessage": message})


def predicate(condition, field=""):
    tests = [_test(key, arg, field) for key, arg in condition.items() if arg is not None]
    return tests[0] if len(tests) == 1 else lambda value: all(test(value) for test in tests)


def _test(key, arg, field):
    if key == "or":
        parts = [predicate(part, field) for part in arg]
        return lambda value: any(part(value) for part in parts)
    if key == "null":
        return lambda value: (value is None) == arg
    if key not in COMPARATORS:
        inner = predicate(arg, key)
        return lambda value: value is not None and inner(value[key])
    if field == "id" and key == "in" and not all(re.fullmatch("[0-9a-f-]{36}", id) for id in arg):
        raise refusal("each value in in must be a UUID", "INVALID_INPUT")
    arg = stamp(moment_of(arg)) if field.endswith("At") else set(arg) if key == "in" else arg
    return lambda value: COMPARATORS[key](value, arg)


def connection(nodes, args):
    first, order = args.get("first", 50), args.get("orderBy") or "createdAt"
    if not 1 <= first <= 250:
        raise refusal("first must be between 1 and 250", "INVALID_INPUT")

    def cursor(node):
        return f"{node.get(order, '')}/{node['id']}"

    wanted = predicate(args.get("filter") or {})
    found = [node for node in nodes if (args.get("includeArchived") or not node.get("archivedAt")) and wanted(node)]
    found = sorted((node for node in found if cursor(node) < (args.get("after") or "~")), key=cursor, reverse=True)
    page = found[:first]
    more = {"hasNextPage": len(found) > first, "endCursor": cursor(page[-1]) if page else None}
    return {"nodes": page, "pageInfo": more}


def resolve(source, info, **args):
    value = source.get(info.field_name, False if info.field_name == "app" else None)
    if callable(value):
        return value(**args)
    return connection(value, args) if isinstance(value, list) and info.field_name != "nodes" else value


class Linear(StandIn):
    """`allowance`, when set, is how many requests are left; the limit headers are sent only then."""

    def __init__(self, latency=0.0, tls=None):
        schema()
        super().__init__(latency, tls)
        self.url = f"{self.origin}/graphql"
        self.allowance, self.refill_s = None, 3600
        self.issues, self._numbers = {}, itertools.count(1)
        self.states = {
            name: {"id": str(uuid.uuid4()), "name": name, "type": kind, "position": place}
            for place, (name, kind) in enumerate(STATE_TYPES.items())
        }
        self.viewer = {"id": str(uuid.uuid4()), "name": "Bot", "displayName": "bot", "isMe": True}
        self.viewer["email"] = "bot@example.com"
        self.team = {"id": str(uuid.uuid4()), "key": "ENG", "name": "Engineering", "states": [*self.states.values()]}
        self.project = {"id": str(uuid.uuid4()), "slugId": SLUG_ID, "name": "Launch", "teams": [self.team]}

    def add(self, state="Todo", *, old=False, **fields):
        """Files an issue and returns its identifier; `old` dates it weeks back."""
        with self.lock:
            number, born = next(self._numbers), stamp(self.now(old))
            identifier = fields.get("identifier", f"{self.team['key']}-{number}")
            issue = {"id": str(uuid.uuid4()), "identifier": identifier, "number": number, "title": f"Task {number}"}
            issue |= {"description": "Steps to reproduce, expected and actual behaviour. " * 20, "priority": 0}
            issue |= {"branchName": identifier.lower(), "url": f"https://linear.app/team/issue/{identifier}"}
            issue |= {"team": self.team, "project": self.project, "assignee": None, "archivedAt": None}
            issue |= {"labels": [], "relations": [], "inverseRelations": [], "comments": [], "createdAt": born}
            self.issues[identifier] = issue
            self.edit(identifier, state=state, **{"updatedAt": born, **fields})
            return identifier

    def edit(self, key, /, **fields):
        with self.lock:
            issue = self._find(key)
            if "state" in fields:
                fields["state"] = self.states[fields["state"]]
            if "labels" in fields:
                fields["labels"] = [{"id": f"{999 - i}", "name": name} for i, name in enumerate(fields["labels"])]
            for blocker in map(self.issues.__getitem__, fields.pop("blocked_by", [])):
                link = {"id": str(uuid.uuid4()), "type": "blocks", "issue": blocker, "relatedIssue": issue}
                issue["inverseRelations"].append(link)
                blocker["relations"].append(link)
            if fields:
                issue.update(fields, updatedAt=fields.get("updatedAt") or stamp(self.now()))

    def comment(self, key, body, **fields):
        """With a personal API key, the daemon's comments and its owner's have one author."""
        with self.lock:
            issue, body = self._find(key), re.sub(r"(?s)<!--.*?-->", "", body).strip()
            comment = {"id": str(uuid.uuid4()), "body": body, "user": self.viewer, "issue": issue}
            issue["comments"].append(comment | {"createdAt": stamp(self.now()), "url": issue["url"], **fields})
            return issue["comments"][-1]

    def _find(self, id):
        if issue := self.issues.get(id) or next((one for one in self.issues.values() if one["id"] == id), None):
            return issue
        raise refusal("Entity not found: Issue")

    def _comment(self, input):
        chosen = {"id": input["id"]} if "id" in input else {}
        if chosen and uuid.UUID(input["id"]).version != 4:
            raise refusal("id must be a UUID", "INVALID_INPUT")
        if any(comment["id"] == input.get("id") for comment in self._find(input["issueId"])["comments"]):
            raise refusal("Entity Comment with this id already exists")
        return {"success": True, "comment": self.comment(input["issueId"], input["body"], **chosen)}

    def _create(self, input):
        return {"success": True, "issue": self.issues[self.add(title=input["title"])]}

    def _rewrite(self, id, input):
        comment = next(one for issue in self.issues.values() for one in issue["comments"] if one["id"] == id)
        comment.update(input)
        return {"success": True, "comment": comment}

    def _update(self, id, input):
        names = {state["id"]: name for name, state in self.states.items()}
        self.edit(id, **{"state": names[input.pop("stateId")]} if "stateId" in input else {}, **input)
        return {"success": True, "issue": self._find(id)}

    def route(self, request):
        headers, sent = {}, request.headers.get("Authorization")
        if self.allowance is not None:
            self.allowance -= 1
            headers["X-RateLimit-Requests-Remaining"] = str(max(self.allowance, 0))
            headers["X-RateLimit-Requests-Reset"] = str(int((self.time() + self.refill_s) * 1000))
        if sent == f"Bearer {TOKEN}":
            status, reply = 400, {"errors": [refusal("An API key takes no Bearer prefix.").formatted]}
        elif sent != TOKEN:
            status, reply = 401, {"errors": [refusal("Authentication required", "AUTHENTICATION_ERROR").formatted]}
        elif self.allowance is not None and self.allowance < 0:
            status, reply = 400, {"errors": [refusal("Rate limit exceeded", "RATELIMITED").formatted]}
        else:
            status, reply = self.execute(request.query, request.body.get("variables"))
        request.errors += [error["message"] for error in reply.get("errors", [])]
        return status, headers, reply

    def execute(self, query, variables=None):
        try:
            document, errors = checked(query)
        except graphql.GraphQLError as error:
            errors = [error]
        if not errors and complexity(document, variables or {}) > MAX_COMPLEXITY:
            errors = [refusal("Query too complex")]
        if errors:
            return 400, {"errors": [error.formatted for error in errors]}
        with self.lock:
            root = {"issues": list(self.issues.values()), "issue": self._find, "viewer": self.viewer}
            root |= {"projects": [self.project], "teams": [self.team], "workflowStates": self.team["states"]}
            root |= {"issueUpdate": self._update, "commentCreate": self._comment}
            root |= {"issueCreate": self._create, "commentUpdate": self._rewrite}
            result = graphql.execute(schema(), document, root, variable_values=variables, field_resolver=resolve)
            return 200, dict(result.formatted)
