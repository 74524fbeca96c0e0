"""A Jira Cloud stand-in on loopback: one project through REST v3, with the JQL that Symphony sends.

As on Jira, rich text is an Atlassian document, a search gives only ids unless fields are named and can lag behind
writes, pages are shorter than asked, times carry an offset, and a bad token reads as an anonymous user.
"""

import base64
import itertools
import json
import re
from datetime import timedelta, timezone

from tests.support.trackers.server import Refused, StandIn, moment_of

EMAIL, TOKEN = "bot@example.com", "ATATTtest0secret0token0123456789"
ZONE = timezone(timedelta(hours=-5))
BOT = {"accountId": "5b10a2844c20165700ede21g", "displayName": "Bot", "accountType": "atlassian"}
PROJECT = {"id": "10000", "key": "PROJ", "name": "Launch"}
OTHER_PROJECT = {"id": "10001", "key": "OPS", "name": "Operations"}
CATEGORIES = {"Backlog": "new", "To Do": "new", "In Progress": "indeterminate", "Done": "done", "Shipped": "done"}
CATEGORIES["In Review"] = "indeterminate"
STATUSES = {
    name: {"id": str(id), "name": name, "statusCategory": {"key": key}}
    for id, (name, key) in enumerate(CATEGORIES.items(), 10001)
}
TRANSITIONS = {"11": "To Do", "21": "In Progress", "31": "Done", "41": "In Review"}
JQL = re.compile(r'project = "(\w+)" AND (?:status IN \((.+)\)|updated >= (\d+)) ORDER BY (created|updated) (ASC|DESC)')


def document(text):
    """Each paragraph's first word is coloured, so that its text comes in two nodes."""
    marks = [{"type": "textColor", "attrs": {"color": "#ff5630"}}]
    runs = [
        [{"type": "text", "text": first, "marks": marks}] + [{"type": "text", "text": rest}] * bool(rest)
        for first, rest in re.findall(r"(\S+)(.*)", text)
    ]
    content = [{"type": "paragraph", "content": run} for run in runs]
    return {"type": "doc", "version": 1, "content": content} if content else None


class Jira(StandIn):
    """Between `lag` and `catch_up`, searches see the issues as they were. Ids in `failing` cannot be fetched."""

    def __init__(self, latency=0.0, tls=None):
        super().__init__(latency, tls)
        self.issues, self.failing, self.visible = {}, set(), True
        self.transitions = dict(TRANSITIONS)
        self.priorities = [{"id": "3", "name": "Medium"}]
        self.translations, self.changes = {}, {}  # status names in the user's language; each issue's history
        self.link_type = {"id": "10000", "name": "Blocks", "inward": "is blocked by", "outward": "blocks"}
        self.other_link_types = []
        self._index, self._numbers = None, itertools.count(1)

    def stamp(self, old=False):
        return self.now(old).astimezone(ZONE).isoformat(timespec="milliseconds").replace("-05:00", "-0500")

    def add(self, description="", labels=(), old=False, project=PROJECT, **fields):
        """Files an issue and returns its key."""
        with self.lock:
            number, at = next(self._numbers), self.stamp(old)
            key = f"{project['key']}-{number}"
            issue = {"id": str(20000 + number), "key": key, "project": project, "summary": f"Task {number}"}
            issue |= {"description": document(description), "labels": list(labels), "status": STATUSES["To Do"]}
            issue |= {"priority": self.priorities[0], "assignee": None, "creator": BOT, "blockers": []}
            self.issues[key] = issue | {"created": at, "updated": at, "comment": {"comments": []}} | fields
            return key

    def edit(self, key, /, **fields):
        with self.lock:
            if "status" in fields:
                fields["status"] = STATUSES[fields["status"]]
            self.issues[key].update(fields, updated=self.stamp())

    def label(self, key, author, name):
        labels = [label for label in self.issues[key]["labels"] if label != name]
        item = {"field": "labels", "fromString": " ".join(labels), "toString": " ".join([*labels, name])}
        self.changes.setdefault(key, []).append({"author": author, "items": [item]})
        self.edit(key, labels=[*labels, name])

    def rewrite(self, key, author, field, text):
        field = "summary" if field == "title" else field
        self.changes.setdefault(key, []).append({"author": author, "items": [{"field": field}]})
        self.edit(key, **{field: text})

    def assign(self, key, author, assignee):
        item = {"field": "assignee", "to": assignee["accountId"]}
        self.changes.setdefault(key, []).append({"author": author, "items": [item]})
        self.edit(key, assignee=assignee)

    def block(self, key, blocker):
        self.edit(key, blockers=[*self.issues[key]["blockers"], self.issues[blocker]])

    def comment(self, key, body, author=BOT):
        if not isinstance(body, dict) or body.get("type") != "doc" or '"text": ""' in json.dumps(body):
            raise Refused(400, "Comment body is not valid!")
        with self.lock:
            self.edit(key)
            issue = self.issues[key]
            comments = issue["comment"]["comments"]
            id = f"{issue['id']}{len(comments):03}"
            comments.append({"id": id, "author": author, "body": body, "created": issue["updated"]})
            return comments[-1]

    def lag(self):
        self._index = [dict(issue) for issue in self.issues.values()]

    def catch_up(self):
        self._index = None

    def error(self, message):
        return {"errorMessages": [message], "errors": {}}

    def _shown(self, issue, fields):
        if not fields:
            return {"id": issue["id"]}
        links = [
            {"type": self.link_type, "inwardIssue": self._shown(one, ["status"])}
            for one in issue["blockers"]
            if "issuelinks" in fields
        ]
        shown = {name: links if name == "issuelinks" else issue[name] for name in fields}
        if "status" in shown:
            shown["status"] = self._translated(shown["status"])
        return {"id": issue["id"], "key": issue["key"], "fields": shown}

    def _translated(self, status):
        return status | {"name": self.translations.get(status["name"], status["name"])}

    def _search(self, asked):
        if not (jql := JQL.fullmatch(asked["jql"])):
            raise Refused(400, f"The stand-in does not model this JQL: {asked['jql']}")
        key, states, since_ms, order, direction = jql.groups()
        names = {int(status["id"]): name for name, status in STATUSES.items()}
        states = {names.get(term, term).lower() for term in json.loads(f"[{states or ''}]")}
        if unknown := states - set(map(str.lower, STATUSES)):
            raise Refused(400, f"The value '{min(unknown)}' does not exist for the field 'status'.")
        found = [
            issue
            for issue in (self.issues.values() if self._index is None else self._index)
            if self.visible and issue["project"]["key"] == key
            if (issue["status"]["name"].lower() in states if states else _milliseconds(issue) >= int(since_ms))
        ]
        found.sort(key=lambda issue: issue[order], reverse=direction == "DESC")
        start = int(bytes.fromhex(asked.get("nextPageToken", "30")))
        end = start + min(asked.get("maxResults", 50), 100)
        page = {"issues": [self._shown(issue, asked.get("fields")) for issue in found[start:end]]}
        following = str(end).encode().hex() if end < len(found) else None
        return page | {"isLast": not following, "nextPageToken": following}

    def route(self, request):
        if request.headers.get("Authorization") != f"Basic {base64.b64encode(f'{EMAIL}:{TOKEN}'.encode()).decode()}":
            if request.parts[-1] in ("jql", "bulkfetch"):
                return 200, {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}, {"issues": [], "isLast": True}
            raise Refused(401, "Client must be authenticated to access this resource.")
        asked = request.params if request.method == "GET" else request.body
        named = {issue[key]: issue for issue in self.issues.values() for key in ("id", "key") if self.visible}
        match request.method, *request.parts[request.parts.index("rest") + 3 :]:
            case "GET", "serverInfo":
                return 200, {}, {"baseUrl": self.origin}
            case "GET", "issueLinkType":
                return 200, {}, {"issueLinkTypes": [self.link_type, *self.other_link_types]}
            case "GET", "myself":
                return 200, {}, BOT
            case "GET", "priority":
                return 200, {}, self.priorities
            case "GET", "project", key, *tail:
                if key != PROJECT["key"] or not self.visible:
                    raise Refused(404, f"No project could be found with key '{key}'.")
                statuses = [self._translated(one) | {"untranslatedName": name} for name, one in STATUSES.items()]
                return 200, {}, [{"name": "Task", "statuses": statuses}] if tail else PROJECT
            case "POST", "search", "jql":
                return 200, {}, self._search(asked)
            case "POST", "issue", "bulkfetch":
                if not 0 < len(names := asked["issueIdsOrKeys"]) <= 100:
                    raise Refused(400, "Between 1 and 100 issue IDs or keys are required.")
                found = [named[name] for name in names if name in named and name not in self.failing]
                errors = [{"id": id, "errorMessage": "Try again."} for id in self.failing.intersection(names)]
                return 200, {}, {"issues": [self._shown(one, asked["fields"]) for one in found], "issueErrors": errors}
            case "POST", "issue":
                issue = self.issues[self.add(summary=asked["fields"]["summary"])]
                return 201, {}, {"id": issue["id"], "key": issue["key"]}
            case method, "issue", name, *tail:
                if not (issue := named.get(name)):
                    raise Refused(404, "Issue does not exist or you do not have permission to see it.")
                match method, *tail:
                    case "GET", "transitions":
                        found = [
                            {"id": id, "to": self._translated(STATUSES[to])} for id, to in self.transitions.items()
                        ]
                        return 200, {}, {"transitions": found}
                    case "POST", "transitions":
                        self.edit(issue["key"], status=TRANSITIONS[str(asked["transition"]["id"])])
                        for step in asked.get("update", {}).get("comment", ()):
                            self.comment(issue["key"], step["add"]["body"])
                        return 204, {}, b""
                    case "GET", "changelog":
                        rows, start = self.changes.get(issue["key"], []), int(asked["startAt"])
                        return 200, {}, {"total": len(rows), "values": rows[start : start + 100]}
                    case "GET", "comment":
                        rows = issue["comment"]["comments"][:: -1 if asked.get("orderBy") == "-created" else 1]
                        start, size = int(asked.get("startAt", 0)), min(int(asked.get("maxResults", 100)), 100)
                        return 200, {}, {"startAt": start, "total": len(rows), "comments": rows[start : start + size]}
                    case "POST", "comment":
                        return 201, {}, self.comment(issue["key"], asked["body"])
        return None


def _milliseconds(issue):
    return moment_of(issue["updated"].replace("-0500", "-05:00")).timestamp() * 1000
