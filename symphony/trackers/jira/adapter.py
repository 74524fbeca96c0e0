"""Jira Cloud, through REST v3."""

from __future__ import annotations

import base64
import functools
import json
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from symphony.errors import TrackerError
from symphony.http.client import Client, Reply
from symphony.http.payload import MALFORMED, Node, label_names, name, optional_text, rows, text, utc
from symphony.issue import ASSIGNEE, LABELS, TEXT, Blocker, Comment, Issue, normalized
from symphony.trackers import writes
from symphony.trackers.base import Finding, Write
from symphony.trackers.hosted.adapter import REFUSED_MOVE, Hosted, assignee_refusal, batches, pass_on
from symphony.trackers.hosted.memory import Reading
from symphony.trackers.hosted.vouching import Mark, Vouching
from symphony.trackers.jira import adf
from symphony.trackers.jira import tool as jira_tool
from symphony.trackers.jira.tool import API
from symphony.trackers.options import Options, invalid
from symphony.workflow.settings import TrackerSettings

PAGE, CHANGES_PAGE, BULK = 250, 25, 100  # Jira shortens a page that it finds too large

RECHECKED = 20  # blocked issues whose links a tick looks at
_FIELDS = [
    *("summary", "description", "status", "labels", "assignee", "priority"),
    *("created", "updated", "project", "issuelinks", "creator"),
]
_PRIORITIES = {
    **{word: rank for rank, word in enumerate(("highest", "high", "medium", "low", "lowest"), 1)},
    **{word: rank for rank, word in enumerate(("blocker", "critical", "major", "minor", "trivial"), 1)},
}
_STANDARD_PRIORITIES = ["1", "2", "3", "4", "5"]  # the ids of Highest to Lowest, in any language
# A site that was set up in another language may have renamed the link type Blocks too.
_BLOCKED_BY = re.compile(
    r"(is )?blocked by|(wird |ist )?blockiert (von|durch)|(est )?bloqu\S+ par|(está |é )?bloquead\S+ por"
    r"|(è )?bloccat\S+ da|(wordt |is )?geblokkeerd door|(jest )?blokowan\S+ przez"
)
_FIRST_LINK_TYPE = "10000"  # the id with which a new site gets Blocks, in any language
_ID = re.compile(r"[0-9]{1,18}")


class JiraClient(Client):
    """Jira's ways of refusing a request."""

    service, token_key = "Jira", "api_token"

    def refuses_token(self, reply: Reply) -> bool:
        # With a bad token, Jira answers as it would to an anonymous reader, who sees an empty board.
        reason = reply.headers.get("X-Seraph-LoginReason", "")
        return reply.status == 401 or "AUTHENTICATED_FAILED" in reason or "AUTHENTICATION_DENIED" in reason

    def error_text(self, body: Any) -> object:
        fields = (f"{field}: {words}" for field, words in (body.get("errors") or {}).items())
        return " ".join([*body.get("errorMessages", ()), *fields]) or body.get("message")


class Jira(Hosted):
    """The issues of one Jira project."""

    name_key = "key"
    listings_lag = search_lags = True
    overlap_s = 300
    tools = (jira_tool.TOOL.tool,)

    def __init__(self, settings: TrackerSettings, folder: str) -> None:
        options = Options(settings)
        address = options.address("base_url", variable="JIRA_BASE_URL")
        email, token = options.required("email", "JIRA_EMAIL"), options.secret("api_token", "JIRA_API_TOKEN")
        login = base64.b64encode(f"{email}:{token}".encode(errors="replace")).decode()
        options.secrets.append(login)
        self._key = options.required("project_key").upper()
        if not re.fullmatch(r"\w+", self._key, re.ASCII):
            raise invalid("project_key", "must be the letters in front of an issue's number, such as PROJ.")
        self._assignee = options.optional("assignee")
        self._blocking_link = normalized(options.optional("blocking_link") or "")
        self._records: dict[str, Any] = {}
        client = JiraClient(address, {"Authorization": f"Basic {login}"}, options.secrets)
        rules = options.rules(("To Do", "In Progress"), ("Done", "Closed", "Resolved", "Canceled", "Cancelled"))
        super().__init__(options, client, f"jira:{address}:{self._key}", rules)
        # The states that the workflow names.
        self._named_states = {*rules.active_states, *rules.terminal_states, normalized(settings.review_state or "")}
        self._vouching = Vouching(rules.required_labels, self._assignee, self._marks)

    def trust(self, issue_id: str, text_hash: str) -> None:
        self._vouching.trust(issue_id, text_hash)

    def _lasting(self, path: str) -> Any:
        """A record that seldom changes. It is read again after each full listing."""
        if (record := self._records.get(path)) is None:
            reply = self.client.request("GET", API + path, allow=[403, 404])
            record = self._records[path] = reply.body if reply.status == 200 else {}
        return record

    def _project(self) -> Node:
        reply = self.client.request("GET", f"{API}/project/{self._key}", allow=[404])
        if reply.status == 404:
            self.client.request("GET", f"{API}/myself")  # says so if the token is at fault
            raise TrackerError(
                f"Jira shows this user no project {self._key}. Check tracker.provider.project_key, and that the user "
                "may browse the project.",
                "tracker_project_not_found",
            )
        return dict(reply.body)

    def _search(self, jql: str, fields: list[str], size: int) -> Iterator[tuple[list[Node], Reply]]:
        def read(token: str | None) -> tuple[tuple[list[Node], Reply], object]:
            body: Node = {"jql": f"project = {json.dumps(self._key)} AND {jql}", "fields": fields, "maxResults": size}
            body |= {"nextPageToken": token} if token else {}
            reply = self.client.request("POST", f"{API}/search/jql", body=body, reads=True)
            following = reply.body.get("nextPageToken") or None
            if not following and reply.body.get("isLast") is False:
                raise TrackerError("Jira says that there is another page, but not where.", "jira_missing_end_cursor")
            return (rows(reply.body["issues"]), reply), following

        return self.paged(read)

    def _bulk(self, ids: Sequence[str], fields: list[str]) -> tuple[list[Node], set[str]]:
        """The issues, and the ids that Jira could not read just now."""
        nodes, failed = [], set()
        for group in batches(ids, BULK):
            body = {"issueIdsOrKeys": group, "fields": fields}
            found = self.client.request("POST", f"{API}/issue/bulkfetch", body=body, reads=True).body
            nodes += rows(found["issues"])
            failed |= {name(error["id"]) for error in found.get("issueErrors") or ()}
        return nodes, failed

    def _statuses(self) -> dict[str, list[str]]:
        """The names of the project's statuses by id: in the user's language, and as the site has them."""
        found = (status for kind in self._lasting(f"/project/{self._key}/statuses") for status in kind["statuses"])
        return {name(status["id"]): _names(status) for status in found}

    def _status_terms(self, state: str) -> list[str]:
        """JQL refuses a translated name, and takes an id."""
        ids = [id for id, names in self._statuses().items() if state in map(normalized, names) and _ID.fullmatch(id)]
        return ids or [json.dumps(state, ensure_ascii=False)]

    def _state(self, status: Node) -> str:
        """The name that the workflow uses for a status, or else the one that the user sees."""
        named = self._named_states
        names = _names(status)
        if named.isdisjoint(map(normalized, names)) and "untranslatedName" not in status:
            names += self._statuses().get(str(status.get("id")), ())
        return next((one for one in names if normalized(one) in named), names[0])

    def _list(self) -> Reading:
        self._records, reading = {}, Reading()
        self._vouching.doubt_a_few()
        states = ", ".join(term for state in sorted(self.rules.active_states) for term in self._status_terms(state))
        for page, reply in self._search(f"status IN ({states}) ORDER BY created ASC", _FIELDS, PAGE):
            reading.server_time = reading.server_time or reply.server_time
            self._take(reading, page)
        if not reading.issues:
            self._project()
        return reading

    def _changes(self, watch: Collection[str], since: float) -> tuple[Reading, set[str]]:
        memory, reading, unsure = self._memory, Reading(), set(watch)
        # A number is milliseconds since 1970. A date would be read to the minute, in the user's time zone.
        for page, reply in self._search(
            f"updated >= {int(since * 1000)} ORDER BY updated DESC", ["updated"], CHANGES_PAGE
        ):
            reading.server_time = reading.server_time or reply.server_time
            stamps = {name(node["id"]): utc((node.get("fields") or {}).get("updated")) or "" for node in page}
            new = {id for id, stamp in stamps.items() if memory.is_new(id, stamp or None)}
            reading.stamps |= {id: stamps[id] for id in new}
            if page and not new.intersection(list(stamps)[-1:]):
                break
        blockers = [
            id for id, one in memory.awaited().items() if not (one.identifier or "").startswith(f"{self._key}-")
        ]
        blocked = self._next_in_turn(memory.blocked(), RECHECKED)
        unsure.update(blocked)
        fields = ["updated", "status", *(["issuelinks"] if blocked else [])]
        for node in self._bulk(sorted(filter(_ID.fullmatch, {*unsure, *blockers})), fields)[0]:
            try:
                reading.blockers[node["id"]] = blocker = self._blocker(node)
                seen = blocker.identifier, blocker.state, utc(node["fields"]["updated"])
                linked = {issue["id"] for issue in self._blocking(node["fields"])}
            except MALFORMED:
                continue
            known = memory.issues.get(node["id"])
            if not known or (blocked and linked != {one.id for one in known.blocked_by}):
                continue
            if seen == (known.identifier, known.state, known.updated_at):
                unsure.discard(known.id)
        return reading, unsure.union(reading.stamps, memory.dependents(set(blockers) - reading.blockers.keys()))

    def _read(self, ids: Sequence[str]) -> Reading:
        nodes, failed = self._bulk(list(filter(_ID.fullmatch, ids)), _FIELDS)
        reading = self._take(Reading(), nodes)
        for id in failed:
            known = self._memory.issues.get(id)
            reading.problems[id] = known.identifier if known else id, "Jira could not read the issue just now."
        if not nodes and any(map(_ID.fullmatch, reading.unaccounted(ids))):
            self._project()  # a user who has lost the project gets the same answer
        return reading.with_rest_gone(ids)

    def _find(self, identifiers: set[str]) -> Reading:
        keys = sorted(key for key in identifiers if re.fullmatch(rf"{self._key}-[1-9][0-9]{{0,17}}", key))
        return self._take(Reading(), self._bulk(keys, _FIELDS)[0])

    def _issue(self, node: Node) -> Issue | None:
        fields = node["fields"]
        project = fields["project"]
        # A project's old key goes on working after a change of key.
        if project["key"].upper() != self._key and project["id"] != self._lasting(f"/project/{self._key}").get("id"):
            return None
        key, state, updated_at = name(node["key"]), self._state(fields["status"]), utc(fields.get("updated"))
        assignee, category = fields.get("assignee") or {}, _category(fields)
        wanted = self._lasting("/myself")["accountId"] if normalized(self._assignee or "") == "me" else self._assignee
        refusal = assignee_refusal(wanted, [assignee.get("accountId"), assignee.get("emailAddress")], self._assignee)
        issue = Issue(
            id=name(node["id"]),
            identifier=key,
            title=text(fields["summary"]),
            state=state,
            description=adf.to_markdown(fields.get("description")) or None,
            priority=self._priority(fields.get("priority")),
            url=self._page_of(key),
            labels=label_names(rows(fields.get("labels") or [])),
            blocked_by=tuple(map(self._blocker, self._blocking(fields))),
            created_at=utc(fields.get("created")),
            updated_at=updated_at,
            assignee_id=optional_text(assignee.get("accountId")),
            refusal=refusal,
            gated=category == "new" if category else normalized(state) in ("todo", "to do"),
            activity=updated_at,
        )
        if self.rules.objection(issue):
            self._vouching.forget(issue.id)
        elif not _is_insider(fields.get("creator", {})):  # the reporter need not be who wrote the text
            who = "a service desk's customer or an anonymous visitor filed it"
            return replace(issue, refusal=self._vouching.refusal(issue, who, wanted and assignee["accountId"]))
        return issue

    def _marks(self, issue: Issue) -> Iterator[Mark]:
        """What an issue was filed with is not in its history."""

        def read(start: int) -> tuple[list[Node], object]:
            reply = self.client.request("GET", f"{API}/issue/{issue.id}/changelog", {"startAt": start})
            page = rows(reply.body["values"])
            return page, start + len(page) if page and start + len(page) < reply.body["total"] else None

        for entry in (entry for page in self.paged(read, 0) for entry in page):
            by_member = functools.partial(_is_person, entry.get("author") or {})
            for item in entry["items"]:
                field = item.get("fieldId") or item["field"]
                if field == "labels":
                    before, after = ((item.get(key) or "").split() for key in ("fromString", "toString"))
                    yield Mark(LABELS, tuple(set(after) - set(before)), by_member)
                elif field == "assignee" and item.get("to"):
                    yield Mark(ASSIGNEE, (item["to"],), by_member)
                elif field in ("summary", "description"):
                    yield Mark(TEXT, (), functools.partial(_is_insider, entry.get("author")))

    def _page_of(self, key: str) -> str | None:
        """A token with scopes goes through Atlassian's gateway, which serves no pages."""
        site = self.client.address
        if "/ex/jira/" in site:
            site = text(self._lasting("/serverInfo").get("baseUrl") or "").rstrip("/")
        return f"{site}/browse/{key}" if site else None

    def _blocking(self, fields: Node) -> list[Node]:
        links = (link for link in rows(fields.get("issuelinks") or []) if link.get("inwardIssue"))
        return [link["inwardIssue"] for link in links if self._blocks(link["type"])]

    def _blocks(self, link_type: Node) -> bool:
        """Imported data can give the first id to another type, so it counts only where no type reads as blocking."""
        if self._blocking_link:
            return self._blocking_link in _words(link_type)
        if _reads_as_blocking(link_type):
            return True
        is_first = link_type.get("id") == _FIRST_LINK_TYPE and link_type.get("inward") != link_type.get("outward")
        return is_first and not any(map(_reads_as_blocking, self._link_types()))

    def _link_types(self) -> list[Node]:
        return rows(self._lasting("/issueLinkType").get("issueLinkTypes", []))

    def _priority(self, priority: Node | None) -> int | None:
        """A site's own priorities are spread over 1 to 4 in the site's order. An id is no rank."""
        if not priority:
            return None
        if rank := _PRIORITIES.get(normalized(priority["name"])):
            return rank
        order = [known["id"] for known in self._lasting("/priority")]
        if order == _STANDARD_PRIORITIES and priority["id"] in order:
            return int(priority["id"])
        return math.ceil(4 * (order.index(priority["id"]) + 0.5) / len(order)) if priority["id"] in order else None

    def _blocker(self, node: Node) -> Blocker:
        fields = node.get("fields") or {}
        state = self._state(fields["status"]) if (fields.get("status") or {}).get("name") else None
        done = state is not None and self._is_done(state, _category(fields) == "done")
        return Blocker(name(node["id"]), name(node["key"]), state, done)

    def _as_blocker(self, issue: Issue, node: Node) -> Blocker:
        return self._blocker(node)

    def _comments(self, issue_id: str, since: str | None) -> list[Comment]:
        def read(start: int) -> tuple[list[Comment], object]:
            query = {"startAt": start, "maxResults": 100, "orderBy": "-created"}
            found = self.client.request("GET", f"{API}/issue/{quote(issue_id, safe='')}/comment", query).body
            page, end = list(map(_comment, rows(found["comments"]))), start + len(found["comments"])
            return page, end if page and end < found["total"] and page[-1].created_at >= (since or "") else None

        return list({comment.id: comment for page in self.paged(read, 0) for comment in page}.values())[::-1]

    def _comment(self, issue_id: str, text: str, marker: str) -> Comment:
        path = f"{API}/issue/{quote(issue_id, safe='')}/comment"
        return _comment(self.client.request("POST", path, body={"body": adf.from_text(text)}).body)

    def _run_tool(self, arguments: object) -> tuple[bool, Node]:
        return pass_on(self.client, jira_tool.outgoing(jira_tool.TOOL.read(arguments)), jira_tool.following)

    def _require_allowed(self, arguments: object) -> None:
        jira_tool.require_allowed(jira_tool.TOOL.read(arguments))

    def _transitions(self, issue: Issue) -> dict[str, str]:
        """By the status that it leads to, the first of the transitions that the issue has now."""
        found = rows(self.client.request("GET", f"{API}/issue/{issue.id}/transitions").body["transitions"])
        usable = [one for one in found if one.get("isAvailable", True)]
        return {self._state(one["to"]): name(one["id"]) for one in reversed(usable)}

    def _board_states(self, issue: Issue | None) -> list[str]:
        """A status that the workflow does not name counts only if the issue can reach it: types of issue differ."""
        kinds = self.client.request("GET", f"{API}/project/{self._key}/statuses").body
        states = [self._state(status) for kind in kinds for status in kind["statuses"]]
        if not issue:
            return states
        return [*reversed(self._transitions(issue)), *(one for one in states if normalized(one) in self._named_states)]

    def _set_state(self, issue: Issue, state: str) -> None:
        if not (transition := self._transitions(issue).get(state)):
            fix = "Move it by hand, or add such a transition to the project's workflow."
            raise self._refused_move(issue, state, f"no transition leads there from {issue.state}", fix)
        path, body = f"{API}/issue/{issue.id}/transitions", {"transition": {"id": transition}}
        self._require_moved(self.client.request("POST", path, body=body, allow=REFUSED_MOVE), issue, state)

    def _write(self, arguments: object, issue: Issue) -> Write:
        call = jira_tool.TOOL.read(arguments)
        return writes.NOTHING if call.method == "GET" else jira_tool.write(call)

    def _filed(self, arguments: object, shown: Node) -> list[str]:
        return jira_tool.filed(shown["body"])

    def _check(self) -> Iterator[Finding]:
        user, project = self.client.request("GET", f"{API}/myself").body, self._project()
        yield Finding("ok", "tracker", f"Jira: project {project['name']}, logged in as {user['displayName']}.")
        kinds = self.client.request("GET", f"{API}/project/{self._key}/statuses").body
        statuses = (one for kind in kinds for one in kind["statuses"])
        yield from self._options.state_findings(self.rules, [name for one in statuses for name in _names(one)])
        if (types := self._link_types()) and not any(map(self._blocks, types)):
            message = f"No link holds an issue back. Name the type that should: {', '.join(t['name'] for t in types)}."
            yield Finding("error" if self._blocking_link else "warning", "tracker.provider.blocking_link", message)


def _names(status: Node) -> list[str]:
    return [name(status["name"]), *filter(None, [optional_text(status.get("untranslatedName"))])]


def _category(fields: Node) -> object:
    return ((fields.get("status") or {}).get("statusCategory") or {}).get("key")


def _is_insider(user: Node | None) -> bool:
    return user is not None and user.get("accountType") != "customer"


def _is_person(user: Node) -> bool:
    """The other types of account are apps and a service desk's customers."""
    return bool(user.get("accountId")) and user.get("accountType", "atlassian") == "atlassian"


def _words(link_type: Node) -> tuple[str, str]:
    return normalized(link_type.get("name") or ""), normalized(link_type.get("inward") or "")


def _reads_as_blocking(link_type: Node) -> bool:
    called, inward = _words(link_type)
    return called == "blocks" or bool(_BLOCKED_BY.fullmatch(inward))


def _comment(node: Node) -> Comment:
    author = node.get("author") or {}
    trusted = _is_person(author)
    shown = optional_text(author.get("displayName"))
    return Comment(name(node["id"]), adf.to_markdown(node["body"]), shown, name(utc(node["created"])), trusted)
