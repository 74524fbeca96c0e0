"""Jira Cloud, through REST v3."""

from __future__ import annotations

import base64
import json
import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any
from urllib.parse import quote

from symphony.errors import TrackerError
from symphony.issue import Blocker, Comment, Issue, normalized
from symphony.trackers import adf, jira_tool, writes
from symphony.trackers.base import Finding, Write
from symphony.trackers.client import Client, Reply
from symphony.trackers.hosted import HOW_TO_VOUCH, Hosted, assignee_refusal, batches, pass_on
from symphony.trackers.jira_tool import API
from symphony.trackers.memory import Reading
from symphony.trackers.options import Options, invalid
from symphony.trackers.payload import MALFORMED, Node, label_names, name, optional_text, rows, text, utc
from symphony.workflow.settings import TrackerSettings

PAGE, CHANGES_PAGE, BULK = 250, 25, 100  # Jira shortens a page that it finds too large

_FIELDS = [
    *("summary", "description", "status", "labels", "assignee", "priority"),
    *("created", "updated", "project", "issuelinks", "creator"),
]
_PRIORITIES = {
    **{word: rank for rank, word in enumerate(("highest", "high", "medium", "low", "lowest"), 1)},
    **{word: rank for rank, word in enumerate(("blocker", "critical", "major", "minor", "trivial"), 1)},
}
_ID = re.compile(r"[0-9]{1,18}")


class JiraClient(Client):
    service, token_key = "Jira", "api_token"

    def refuses_token(self, reply: Reply) -> bool:
        # With a bad token, Jira answers as it would to an anonymous reader, who sees an empty board.
        reason = reply.headers.get("X-Seraph-LoginReason", "")
        return reply.status == 401 or "AUTHENTICATED_FAILED" in reason or "AUTHENTICATION_DENIED" in reason

    def error_text(self, body: Any) -> object:
        fields = (f"{field}: {words}" for field, words in (body.get("errors") or {}).items())
        return " ".join([*body.get("errorMessages", ()), *fields]) or body.get("message")


class Jira(Hosted):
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
        self._records: dict[str, Any] = {}
        client = JiraClient(address, {"Authorization": f"Basic {login}"}, options.secrets)
        rules = options.rules(("To Do", "In Progress"), ("Done", "Closed", "Resolved", "Canceled", "Cancelled"))
        super().__init__(options, client, f"jira:{address}:{self._key}", rules)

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

    def _list(self) -> Reading:
        self._records, reading = {}, Reading()
        states = ", ".join(json.dumps(state, ensure_ascii=False) for state in sorted(self.rules.active_states))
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
        for node in self._bulk(sorted(filter(_ID.fullmatch, {*watch, *blockers})), ["updated", "status"])[0]:
            try:
                reading.blockers[node["id"]] = blocker = self._blocker(node)
                seen = blocker.identifier, blocker.state, utc(node["fields"]["updated"])
            except MALFORMED:
                continue
            if (known := memory.issues.get(node["id"])) and seen == (known.identifier, known.state, known.updated_at):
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
        key, state, updated_at = name(node["key"]), name(fields["status"]["name"]), utc(fields.get("updated"))
        assignee, category = fields.get("assignee") or {}, _category(fields)
        wanted = self._lasting("/myself")["accountId"] if normalized(self._assignee or "") == "me" else self._assignee
        refusal = assignee_refusal(wanted, [assignee.get("accountId"), assignee.get("emailAddress")], self._assignee)
        if not self._assignee and not self.rules.required_labels and _is_by_stranger(fields):
            refusal = f"a service desk's customer or an anonymous visitor filed it; {HOW_TO_VOUCH}"
        links = [link for link in rows(fields.get("issuelinks") or []) if _is_blocking(link)]
        return Issue(
            id=name(node["id"]),
            identifier=key,
            title=text(fields["summary"]),
            state=state,
            description=adf.to_markdown(fields.get("description")) or None,
            priority=self._priority(fields.get("priority")),
            url=f"{self.client.address}/browse/{key}",
            labels=label_names(rows(fields.get("labels") or [])),
            blocked_by=tuple(self._blocker(link["inwardIssue"]) for link in links),
            created_at=utc(fields.get("created")),
            updated_at=updated_at,
            assignee_id=optional_text(assignee.get("accountId")),
            refusal=refusal,
            gated=category == "new" if category else normalized(state) in ("todo", "to do"),
            activity=updated_at,
        )

    def _priority(self, priority: Node | None) -> int | None:
        """A site's own priorities are spread over 1 to 4 in the site's order. An id is no rank."""
        if not priority:
            return None
        if rank := _PRIORITIES.get(normalized(priority["name"])):
            return rank
        order = [known["id"] for known in self._lasting("/priority")]
        return math.ceil(4 * (order.index(priority["id"]) + 0.5) / len(order)) if priority["id"] in order else None

    def _blocker(self, node: Node) -> Blocker:
        fields = node.get("fields") or {}
        state = optional_text((fields.get("status") or {}).get("name"))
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

    def _write(self, arguments: object, issue: Issue) -> Write:
        call = jira_tool.TOOL.read(arguments)
        return writes.NOTHING if call.method == "GET" else jira_tool.write(call)

    def _filed(self, arguments: object, shown: Node) -> list[str]:
        return jira_tool.filed(shown["body"])

    def _check(self) -> Iterator[Finding]:
        user, project = self.client.request("GET", f"{API}/myself").body, self._project()
        yield Finding("ok", "tracker", f"Jira: project {project['name']}, logged in as {user['displayName']}.")
        kinds = self.client.request("GET", f"{API}/project/{self._key}/statuses").body
        yield from self._options.state_findings(self.rules, [one["name"] for kind in kinds for one in kind["statuses"]])


def _category(fields: Node) -> object:
    return ((fields.get("status") or {}).get("statusCategory") or {}).get("key")


def _is_by_stranger(fields: Node) -> bool:
    """The creator wrote the text. The reporter may be someone on whose behalf it was filed."""
    creator = fields.get("creator", {})
    return creator is None or creator.get("accountType") == "customer"


def _is_blocking(link: Node) -> bool:
    names = normalized(link["type"].get("name") or ""), normalized(link["type"].get("inward") or "")
    return bool(link.get("inwardIssue")) and (names[0] == "blocks" or names[1] == "is blocked by")


def _comment(node: Node) -> Comment:
    author = node.get("author") or {}
    # The other types of account are apps and a service desk's customers.
    trusted = bool(author.get("accountId")) and author.get("accountType", "atlassian") == "atlassian"
    shown = optional_text(author.get("displayName"))
    return Comment(name(node["id"]), adf.to_markdown(node["body"]), shown, name(utc(node["created"])), trusted)
