"""Linear, through its GraphQL API."""

from __future__ import annotations

import importlib
import itertools
import re
import uuid
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from symphony.errors import TrackerError
from symphony.http.client import DEFAULT_LIMIT_WAIT_S, Client, Reply
from symphony.http.payload import MALFORMED, Node, label_names, name, optional_text, rows, text, utc
from symphony.issue import Blocker, Comment, Issue, normalized
from symphony.times import exact_time
from symphony.trackers.base import Finding, Write
from symphony.trackers.hosted.adapter import REFUSED_MOVE, Hosted, assignee_refusal, batches
from symphony.trackers.hosted.memory import Reading
from symphony.trackers.linear import queries
from symphony.trackers.linear import tool as linear_tool
from symphony.trackers.options import Options
from symphony.workflow.settings import TrackerSettings

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_FINISHED = ("completed", "canceled", "duplicate")
_NOT_BEGUN = ("triage", "backlog", "unstarted")
_BOARD_ORDER = {kind: place for place, kind in enumerate((*_NOT_BEGUN, "started", *_FINISHED))}
_NOT_FOUND = {
    "project": "Linear shows this key no project with the slug {}. Set tracker.provider.project_slug to the last part "
    "of the project's address, and check that the key's user can open it.",
    "team": "Linear shows this key no team {}. Set tracker.provider.team_key to the letters in front of an issue's "
    "number, and check that the key's user is in that team.",
}


def _error_codes(reply: Reply) -> list[object]:
    try:
        return [(error.get("extensions") or {}).get("code") for error in reply.body.get("errors") or ()]
    except MALFORMED:
        return []


class LinearClient(Client):
    """Linear's rate limits and errors."""

    service = "Linear"

    def limit_wait_s(self, reply: Reply) -> float | None:
        if reply.status != 429 and "RATELIMITED" not in _error_codes(reply):
            return super().limit_wait_s(reply)
        needed = {"Requests": 1, "Endpoint-Requests": 1, "Complexity": reply.number("X-Complexity") or 10_000}
        waits = [reply.retry_after_s]
        for budget, cost in needed.items():
            if (reply.number(f"X-RateLimit-{budget}-Remaining") or 0) < cost:
                waits.append(reply.seconds_until(f"X-RateLimit-{budget}-Reset", 1000))
        return max((wait for wait in waits if wait is not None), default=DEFAULT_LIMIT_WAIT_S)

    def note_allowance(self, reply: Reply) -> None:
        for budget, cost in (("Requests", 1), ("Complexity", reply.number("X-Complexity") or 0)):
            header = f"X-RateLimit-{budget}"
            refill_s = reply.seconds_until(f"{header}-Reset", 1000)
            self.allowance.note(budget, cost, reply.number(f"{header}-Remaining"), refill_s)

    def refuses_token(self, reply: Reply) -> bool:
        return reply.status == 401 or "AUTHENTICATION_ERROR" in _error_codes(reply)

    def error_text(self, body: Any) -> object:
        error = body["errors"][0]
        return (error.get("extensions") or {}).get("userPresentableMessage") or error["message"]


class Linear(Hosted):
    """The issues of one Linear project, or of a whole team."""

    name_key = "identifier"
    tools = (linear_tool.TOOL,)

    def __init__(self, settings: TrackerSettings, folder: str) -> None:
        options = Options(settings)
        endpoint = options.address("endpoint", "https://api.linear.app/graphql")
        key = options.secret("api_key", "LINEAR_API_KEY")
        if key.startswith("lin_oauth_"):
            key = f"Bearer {key}"
        self._team_key = (options.optional("team_key") or "").upper()
        if self._team_key and not options.optional("project_slug"):
            self._queries, self._slug = queries.TEAM, self._team_key
        else:
            slug = options.required("project_slug")
            # People paste the project's name in front of its id, or its whole address.
            tail = re.search(r"(?:^|[-/])([0-9a-f]{8,})(?:[/?#].*)?$", slug)
            self._queries, self._slug = queries.PROJECT, tail[1] if tail else slug
        self._done_state = normalized(settings.done_state or "")
        self._assignee = options.optional("assignee", "LINEAR_ASSIGNEE")
        self._viewer_id = ""
        self._may_meet_apps = key.startswith("Bearer ")  # a personal key's user is a person
        rules = options.rules(("Todo", "In Progress"), ("Closed", "Cancelled", "Canceled", "Duplicate", "Done"))
        client = LinearClient(endpoint, {"Authorization": key}, options.secrets)
        # Ids are UUIDs, so an issue keeps its history when the address or the project changes.
        super().__init__(options, client, "linear:uuid", rules)

    def preload(self) -> None:
        super().preload()
        importlib.import_module("graphql")

    def _ask(self, query: str, variables: Node) -> tuple[Node, Reply]:
        body = {"query": query, "variables": variables}
        reply = self.client.request("POST", "", body=body, reads=query.startswith("query"))
        if isinstance(reply.body, dict) and reply.body.get("errors"):
            raise TrackerError(f"Linear refused a query ({self.client.complaint(reply)}).", "linear_graphql_errors")
        data = reply.body["data"]
        if "$slug" in query and query is not self._queries.watch:
            if not rows(data[f"{self._queries.owner}s"]["nodes"]):
                raise TrackerError(_NOT_FOUND[self._queries.owner].format(self._slug), "tracker_project_not_found")
            self._viewer_id = name(data["viewer"]["id"])
        return data, reply

    def _following(self, connection: Node) -> str | None:
        more = connection["pageInfo"]
        if more["hasNextPage"] is False:
            return None
        if not more["endCursor"]:
            raise TrackerError("Linear says that there is another page, but not where.", "linear_missing_end_cursor")
        return text(more["endCursor"])

    def _rest_of(self, connection: Node, query: str, variables: Node, *path: str) -> list[Node]:
        """A connection's nodes, with those on its later pages."""

        def read(cursor: str | None) -> tuple[list[Node], str | None]:
            page = connection
            if cursor:
                page = self._ask(query, variables | {"after": cursor})[0]
                for key in path:
                    page = page[key]
            return rows(page["nodes"]), self._following(page)

        return list(itertools.chain.from_iterable(self.paged(read)))

    def _selection(self, **conditions: object) -> Node:
        owned = {self._queries.owner: {self._queries.key: {"eq": self._slug}}}
        return {"slug": self._slug, "filter": owned | conditions}

    def _matching(self, first: int, **conditions: object) -> list[Node]:
        variables = self._selection(**conditions) | {"first": first}
        return self._rest_of(
            self._ask(self._queries.read, variables)[0]["issues"], self._queries.read, variables, "issues"
        )

    def _list(self) -> Reading:
        states = [
            {"name": {"eqIgnoreCase": state}}
            for state in sorted(set().union(*map(_spellings, self.rules.active_states)))
        ]
        variables = self._selection(state={"or": states})
        data, reply = self._ask(self._queries.list, variables | {"start": True})
        nodes = self._rest_of(data["issues"], self._queries.list, variables | {"start": False}, "issues")
        return self._reading(nodes, self._recent(data, reply, ""))

    def _recent(self, data: Node, reply: Reply, newest: str) -> Reading:
        stamps = {name(node["id"]): utc(node["updatedAt"]) or "" for node in rows(data["recent"]["nodes"])}
        # An imported issue can be dated in the future, and must not hide the changes before then.
        horizon = exact_time(reply.server_time + 5)
        past = [stamp for stamp in stamps.values() if stamp <= horizon]
        return Reading(
            stamps=stamps,
            server_time=reply.server_time,
            cursor=max([newest, *past]) or exact_time(reply.server_time - 1),
        )

    def _changes(self, watch: Collection[str], since: float) -> tuple[Reading, set[str]]:
        """Changes after the newest one seen come whole. The overlap before it, and watched issues, come as stamps."""
        memory = self._memory
        # A relation that comes or goes need not move a timestamp.
        watch = {*watch, *self._next_in_turn(memory.blocked(), queries.RECHECKED)}
        ids = sorted(filter(_UUID.fullmatch, watch))
        blockers = [id for id in memory.awaited() if not memory.is_active(id)]
        groups = itertools.zip_longest(batches(ids, queries.PAGE), batches(blockers, queries.PAGE), fillvalue=())
        first, *others = [self._watching(*group, since) for group in groups] or [self._watching((), (), since)]
        changed = self._selection(updatedAt={"gt": memory.cursor})
        data, reply = self._ask(self._queries.tick, first | changed)
        nodes = self._rest_of(data["issues"], self._queries.read, changed | {"first": queries.PAGE}, "issues")
        reading = self._reading(nodes, self._recent(data, reply, memory.cursor))
        unsure = {id for id, stamp in reading.stamps.items() if memory.is_new(id, stamp)} | set(watch)
        for answer in (data, *(self._ask(self._queries.watch, variables)[0] for variables in others)):
            unsure -= {node["id"] for node in rows(answer["watched"]["nodes"]) if self._is_unchanged(node)}
            for node in rows(answer["blockers"]["nodes"]) if "blockers" in answer else ():
                reading.blockers[node["id"]] = self._blocker(node)
        return reading, unsure

    def _watching(self, watch: Sequence[str], blockers: Sequence[str], since: float) -> Node:
        counts = {"watchCount": len(watch) or 1, "blockerCount": len(blockers) or 1, "anyBlockers": bool(blockers)}
        return {"slug": self._slug, "since": exact_time(since), "watch": watch, "blockers": blockers} | counts

    def _is_unchanged(self, node: Node) -> bool:
        known = self._memory.issues.get(node["id"])
        try:
            seen = utc(node["updatedAt"]), node["state"]["name"], _activity(node)
            relations = rows(node["inverseRelations"]["nodes"])
            linked = {(link["issue"] or {}).get("id") for link in relations if link["type"] == "blocks"}
        except MALFORMED:
            return False
        if not known or node["archivedAt"] or seen != (known.updated_at, known.state, known.activity):
            return False
        held = {blocker.id for blocker in known.blocked_by}
        return linked == held if len(relations) < queries.WATCHED_RELATIONS else linked <= held

    def _read(self, ids: Sequence[str]) -> Reading:
        # Linear refuses the whole query for one id that is no UUID.
        groups = batches(list(filter(_UUID.fullmatch, ids)), queries.PAGE)
        nodes = [node for group in groups for node in self._matching(len(group), id={"in": group})]
        return self._reading(nodes, Reading()).with_rest_gone(ids)

    def _find(self, identifiers: set[str]) -> Reading:
        matches = (re.fullmatch(r"[A-Z0-9]+-([0-9]{1,9})", identifier) for identifier in identifiers)
        groups = batches(sorted({int(found[1]) for found in matches if found}), queries.PAGE)
        nodes = [n for group in groups for n in self._matching(min(2 * len(group), queries.PAGE), number={"in": group})]
        return self._reading(nodes, Reading())

    def _reading(self, nodes: list[Node], reading: Reading) -> Reading:
        crowded = {node["id"]: node for node in nodes if _is_crowded(node)}
        for ids in batches(list(crowded), queries.CROWDED_PAGE):
            for node in rows(self._ask(queries.CROWDED, {"ids": ids})[0]["issues"]["nodes"]):
                for field, query in queries.NESTED.items():
                    whole = self._rest_of(node[field], query, {"id": node["id"]}, "issue", field)
                    crowded[node["id"]][field] = {"nodes": whole}
        return self._take(reading, nodes)

    def _issue(self, node: Node) -> Issue | None:
        state, priority = name(node["state"]["name"]), node["priority"]
        # Linear archives finished issues in time. Those are still finished, so that their workspaces go.
        if (node["archivedAt"] or node["trashed"]) and not self.rules.is_terminal(state):
            return None
        assignee = name(node["assignee"]["id"]) if node["assignee"] else None
        wanted = self._viewer_id if normalized(self._assignee or "") == "me" else self._assignee
        relations = rows(node["inverseRelations"]["nodes"])
        return Issue(
            id=name(node["id"]),
            identifier=name(node["identifier"]),
            title=text(node["title"]),
            state=state,
            description=optional_text(node["description"]),
            priority=int(priority) if type(priority) in (int, float) and priority == int(priority) else None,
            branch_name=optional_text(node["branchName"]),
            url=optional_text(node["url"]),
            labels=label_names(label["name"] for label in rows(node["labels"]["nodes"])),
            blocked_by=tuple(self._blocker(link["issue"]) for link in relations if link["type"] == "blocks"),
            created_at=utc(node["createdAt"]),
            updated_at=utc(node["updatedAt"]),
            assignee_id=assignee,
            refusal=assignee_refusal(wanted, [assignee], self._assignee),
            gated=normalized(state) == "todo" or node["state"]["type"] in _NOT_BEGUN,
            activity=_activity(node),
        )

    def _blocker(self, node: Node | None) -> Blocker:
        if not node:
            return Blocker(None, None, None)
        state = name(node["state"]["name"])
        done = self._is_done(state, node["state"]["type"] in _FINISHED)
        return Blocker(name(node["id"]), name(node["identifier"]), state, done)

    def _as_blocker(self, issue: Issue, node: Node) -> Blocker:
        return self._blocker(node)

    def _comments(self, issue_id: str, since: str | None) -> list[Comment]:
        """Whether authors are apps is asked from the time that anyone but the key's own user has commented."""
        with_apps = self._may_meet_apps
        variables = {"id": issue_id, "filter": {"createdAt": {"gte": since}} if since else None, "apps": with_apps}
        data = self._ask(queries.COMMENTS, variables)[0]
        nodes = self._rest_of(data["issue"]["comments"], queries.COMMENTS, variables, "issue", "comments")
        if not with_apps and any(node["user"] and node["user"]["id"] != data["viewer"]["id"] for node in nodes):
            self._may_meet_apps = True
            return self._comments(issue_id, since)
        return sorted(map(_comment, reversed(nodes)), key=lambda comment: comment.created_at)

    def _comment(self, issue_id: str, text: str, marker: str) -> Comment:
        # With an id of our choosing, Linear itself refuses a second copy.
        id = str(uuid.UUID(bytes=uuid.uuid5(uuid.NAMESPACE_OID, issue_id + marker).bytes, version=4))
        data, _ = self._ask(queries.COMMENT, {"input": {"id": id, "issueId": issue_id, "body": text}})
        return _comment(data["commentCreate"]["comment"])

    def _run_tool(self, arguments: object) -> tuple[bool, Node]:
        reply = self.client.send("POST", "", body=linear_tool.request_body(arguments))
        if isinstance(reply.body, dict) and reply.body.keys() & {"data", "errors"}:
            return reply.status == 200 and not reply.body.get("errors"), linear_tool.with_paging(reply.body)
        message = f"Linear gave no GraphQL reply ({self.client.complaint(reply)})."
        return False, {"error": {"message": message, "status": reply.status}}

    def _write(self, arguments: object, issue: Issue) -> Write:
        return linear_tool.write(arguments)

    def _filed(self, arguments: object, shown: Node) -> list[str]:
        return linear_tool.take_filed(shown)

    def _require_allowed(self, arguments: object) -> None:
        linear_tool.require_allowed(arguments)

    def _team_states(self, issue: Issue) -> list[Node]:
        """Each team has its own, and a project can span several."""
        return _states_of(self._ask(queries.STATES, {"id": issue.id})[0]["issue"]["team"])

    def _board_states(self, issue: Issue | None) -> list[str]:
        """A state that cancels is never the default for a merged issue, whatever it is called."""
        return [
            name(state["name"])
            for state in (self._team_states(issue) if issue else _states_of(self._owner()[0]))
            if state["type"] not in _FINISHED[1:] or normalized(state["name"]) == self._done_state
        ]

    def _set_state(self, issue: Issue, state: str) -> None:
        ids = {one["name"]: one["id"] for one in self._team_states(issue)}
        body = {"query": queries.MOVE, "variables": {"id": issue.id, "state": ids[state]}}
        reply = self.client.request("POST", "", body=body, allow=REFUSED_MOVE)
        if reply.status != 200 or reply.body.get("errors"):
            raise self._refused_move(issue, state, self.client.complaint(reply))

    def _owner(self) -> tuple[Node, Node]:
        """The project or team, and the key's user."""
        data, _ = self._ask(self._queries.check, {"slug": self._slug})
        return data[f"{self._queries.owner}s"]["nodes"][0], data["viewer"]

    def _check(self) -> Iterator[Finding]:
        owner, user = self._owner()
        yield Finding("ok", "tracker", f"Linear: {self._queries.owner} {owner['name']}, logged in as {user['name']}.")
        yield from self._options.state_findings(self.rules, [state["name"] for state in _states_of(owner)])
        if self._team_key and self._queries is queries.PROJECT:
            yield Finding("warning", "tracker.provider.team_key", "It is ignored beside project_slug. Remove one.")
        if self._assignee and normalized(self._assignee) != "me" and not _UUID.fullmatch(self._assignee):
            yield Finding("error", "tracker.provider.assignee", "This matches nobody. Write `me`, or a user's id.")


def _states_of(owner: Node) -> list[Node]:
    """Those of a team, or of a project's teams, in the order of the board."""
    teams = rows(owner["teams"]["nodes"]) if "teams" in owner else [owner]
    states = (state for team in teams for state in rows(team["states"]["nodes"]))
    return sorted(states, key=lambda state: (_BOARD_ORDER.get(state["type"], 0), state["position"]))


def _spellings(state: str) -> set[str]:
    """Linear's filter tells a space from a no-break one, and a pasted name may hold either."""
    first, *words = state.split(" ")
    alike = {state.replace(" ", space) for space in " \u00a0\u202f"}
    mixed = itertools.product(*((f" {word}", f"\u00a0{word}") for word in words)) if len(words) <= 3 else ()
    return alike | {first + "".join(rest) for rest in mixed}


def _is_crowded(node: Node) -> bool:
    try:
        labels, relations = len(node["labels"]["nodes"]), len(node["inverseRelations"]["nodes"])
    except MALFORMED:
        return False
    return labels >= queries.FEW_LABELS or relations >= queries.FEW_RELATIONS


def _activity(node: Node) -> str:
    return "".join(name(comment["id"]) for comment in rows(node["comments"]["nodes"])) or "none"


def _comment(node: Node) -> Comment:
    user = node["user"]
    author = text(user.get("name") or user["id"]) if user else None
    trusted = bool(user) and not user.get("app") and not node.get("botActor")
    return Comment(name(node["id"]), text(node["body"]), author, name(utc(node["createdAt"])), trusted)
