"""Asana, through its REST API. A task's state is the name of its section in the project."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from requests.structures import CaseInsensitiveDict

from symphony.errors import TrackerError
from symphony.http.client import Client, Query, Reply, retried
from symphony.http.payload import MALFORMED, Node, label_names, name, optional_text, rows, text, utc
from symphony.issue import Blocker, Comment, Issue, normalized
from symphony.times import exact_time
from symphony.trackers.asana import tool as asana_tool
from symphony.trackers.base import Finding, Write
from symphony.trackers.hosted.adapter import REFUSED_MOVE, Hosted, assignee_refusal, batches, pass_on
from symphony.trackers.hosted.memory import Reading
from symphony.trackers.options import Options, invalid
from symphony.workflow.settings import TrackerSettings

PAGE, BATCH = 100, 10
COMPLETED = "it is marked complete in Asana; mark it incomplete to run it"

_GID = re.compile(r"[0-9]{1,30}")
_PLACE = ["modified_at", "completed", "memberships.project.gid", "memberships.section.gid", "memberships.section.name"]
_FIELDS = [
    *(*_PLACE, "name", "notes", "resource_subtype", "assignee.gid", "assignee.email", "tags.name"),
    *("permalink_url", "created_at", "dependencies"),
]
_STORY = {"opt_fields": "resource_subtype,text,created_at,created_by.name"}


class AsanaClient(Client):
    """Asana's rate limit, errors and batches of requests."""

    service = "Asana"
    requests_per_minute = 150  # on the free plan

    def error_text(self, body: Any) -> object:
        return body["errors"][0]["message"]

    def note_allowance(self, reply: Reply) -> None:
        self.allowance.count(1, self.requests_per_minute)

    def get_all(self, actions: Sequence[Node], allow: Collection[int]) -> list[Reply]:
        """Asana counts each action of a batch as a request, and answers each with a status of its own."""
        return [reply for group in batches(actions, BATCH) for reply in retried(self._batch, group, allow)]

    def _batch(self, actions: Sequence[Node], allow: Collection[int]) -> list[Reply]:
        outer, replies = self.request("POST", "/batch", body={"data": {"actions": actions}}), []
        self.allowance.count(len(actions) - 1, self.requests_per_minute)
        for action, result in zip(actions, rows(outer.body["data"]), strict=True):
            headers = CaseInsensitiveDict({**outer.headers, **(result.get("headers") or {})})
            reply = Reply(result["status_code"], headers, b"").with_body(result.get("body"))
            self.heed_limit(reply)
            replies.append(self.accepted(reply, f"GET {action['relative_path']}", allow))
        return replies


def _get(path: str, fields: Sequence[str], filters: Query | None = None, **paging: object) -> Node:
    options = {"fields": fields} | {key: value for key, value in paging.items() if value}
    return {"method": "get", "relative_path": path, "options": options} | ({"data": filters} if filters else {})


def _following(reply: Reply) -> str | None:
    return text(reply.body["next_page"]["offset"]) if reply.body.get("next_page") else None


class Asana(Hosted):
    """The tasks of one Asana project, with its sections as states."""

    id_key = name_key = "gid"
    overlap_s = 15  # the changes come in no order, so all of the overlap is read on every tick
    tools = (asana_tool.TOOL.tool,)

    def __init__(self, settings: TrackerSettings, folder: str) -> None:
        options = Options(settings)
        address = options.address("endpoint", "https://app.asana.com/api/1.0")
        token = options.secret("api_key", "ASANA_PAT").removeprefix("Bearer ")
        self._gid = options.required("project_gid")
        if not _GID.fullmatch(self._gid):
            raise invalid("project_gid", "must be the number in the project's address.")
        self._root = f"/projects/{self._gid}"
        self._api = AsanaClient(address, {"Authorization": f"Bearer {token}"}, options.secrets)
        if limit := options.optional("requests_per_minute"):
            if not re.fullmatch(r"[1-9][0-9]{0,8}", limit):
                raise invalid("requests_per_minute", "must be a whole number: 150 on the free plan, 1500 on others.")
            self._api.requests_per_minute = int(limit)
        self._assignee, self._my_gid = options.optional("assignee"), ""
        self._sections: dict[str, str] = {}  # the names of the active ones, by gid
        self._sections_listed = False
        self._sweeps: dict[str, str] = {}  # for a section of several pages, the offset whose turn is next
        rules = options.rules(("To Do", "In Progress"), ("Done", "Completed", "Canceled", "Cancelled"))
        super().__init__(options, self._api, f"asana:{address}:{self._gid}", rules)

    def _ask(self, path: str, query: Query) -> Reply:
        reply = self.client.request("GET", path, query, allow=[403, 404] if path.startswith(self._root) else [])
        if reply.status >= 400:
            raise TrackerError(
                f"Asana shows this token no project {self._gid} ({self.client.complaint(reply)}). Check "
                "tracker.provider.project_gid, and that the token's user is a member of the project.",
                "tracker_project_not_found",
            )
        return reply

    def _project(self) -> Node:
        return dict(self._ask(self._root, {"opt_fields": "name"}).body["data"])

    def _rows(self, path: str, query: Query, first: Reply | None = None) -> list[Node]:
        """A whole list, of which a batch may have brought the `first` page."""

        def read(offset: str | None) -> tuple[list[Node], str | None]:
            asked = {**query, "limit": PAGE} | ({"offset": offset} if offset else {})
            reply = first if first and not offset else self._ask(path, asked)
            return rows(reply.body["data"]), _following(reply)

        return [row for page in self.paged(read) for row in page]

    def _tasks(self, ids: Collection[str], fields: Sequence[str]) -> list[Node]:
        actions = [_get(f"/tasks/{id}", fields) for id in ids if _GID.fullmatch(id)]
        replies = self._api.get_all(actions, allow=[403, 404])
        if any(reply.status == 403 for reply in replies):
            self._project()  # a user who has lost the project gets the same answer
        return [reply.body["data"] for reply in replies if reply.status < 400]

    def _list(self) -> Reading:
        path, query = f"{self._root}/tasks", {"completed_since": "now", "opt_fields": ",".join(_FIELDS)}
        first = self._ask(path, query | {"limit": PAGE})
        reading = self._parsed(self._rows(path, query, first))
        reading.server_time = first.server_time
        reading.stamps = {id: issue.updated_at or "" for id, issue in reading.issues.items()}
        reading.issues = {id: issue for id, issue in reading.issues.items() if self.rules.is_active(issue.state)}
        self._sections = {(issue.native_ref or {})["section_gid"]: issue.state for issue in reading.issues.values()}
        self._sections_listed, self._sweeps = False, {}
        return reading

    def _is_listed(self, issue: Issue) -> bool:
        return super()._is_listed(issue) and issue.refusal != COMPLETED

    def _changes(self, watch: Collection[str], since: float) -> tuple[Reading, set[str]]:
        """A move between sections need not change modified_at, so the active sections are looked at as well."""
        memory = self._memory
        reading, states = self._survey(since)
        unsure = {id for id, state in states.items() if id not in memory.issues or memory.issues[id].state != state}
        unsure |= reading.stamps.keys()
        if not self._sweeps:
            unsure |= {id for id, issue in memory.issues.items() if self._is_listed(issue) and id not in states}
        unseen = set(watch).difference(states, unsure)
        room = -len(unseen) % BATCH or 1
        # A blocked task takes a turn as well, in case its dependencies change and its time does not.
        blocked = self._next_in_turn(memory.blocked() - unsure - unseen, queue="blocked")
        ids = {*unseen, *blocked, *self._next_in_turn(set(memory.awaited()).difference(states, unsure, unseen), room)}
        for node in self._tasks(sorted(ids), [*_PLACE, "dependencies"]):
            try:
                reading.blockers[node["gid"]] = blocker = self._blocker(node)
                seen = blocker.state, utc(node["modified_at"])
                linked = {one["gid"] for one in node.get("dependencies") or ()}
            except MALFORMED:
                continue
            known = memory.issues.get(node["gid"])
            if known and linked != {one.id for one in known.blocked_by}:
                unsure.add(known.id)
            elif known and seen == (known.state, known.updated_at):
                unseen.discard(known.id)
        return reading, unsure | unseen | memory.dependents(ids - reading.blockers.keys())

    def _survey(self, since: float) -> tuple[Reading, dict[str, str]]:
        """The stamps of the tasks that changed, and the states of tasks in active sections, in one batch.

        A long section is read at its top, where tasks arrive, and on one later page each tick.
        """
        changed = {"project": self._gid, "modified_since": exact_time(since)}
        pages = [*((gid, None) for gid in self._sections), *self._sweeps.items()]
        actions = [_get("/tasks", ["modified_at"], changed, limit=PAGE)]
        for gid, offset in pages:
            actions.append(
                _get("/tasks", ["gid"], {"section": gid, "completed_since": "now"}, limit=PAGE, offset=offset)
            )
        if not self._sections_listed:
            actions.append(_get(f"{self._root}/sections", ["name"], limit=PAGE))
        first, *replies = self._api.get_all(actions, allow=[400, 403, 404])
        if first.status >= 400:
            self._project()
            raise self.client.failure(first, "GET /tasks")
        nodes = self._rows("/tasks", changed | {"opt_fields": "modified_at"}, first)
        stamps = {name(node["gid"]): utc(node.get("modified_at")) for node in nodes}
        new = {id: stamp or "" for id, stamp in stamps.items() if self._memory.is_new(id, stamp)}
        states: dict[str, str] = {}
        sweeps = {}
        for (gid, _), reply in zip(pages, replies, strict=False):
            # A deleted section or an expired offset is no loss: the tasks that it hides are read by id, or later.
            if reply.status == 200:
                found = (name(node["gid"]) for node in rows(reply.body["data"]))
                states |= {id: self._sections[gid] for id in found if id not in self._memory.problems}
                if following := _following(reply):
                    sweeps[gid] = following
        if not self._sections_listed and replies[-1].status == 200:
            sections = self._rows(f"{self._root}/sections", {"opt_fields": "name"}, replies[-1])
            self._sections = {one["gid"]: one["name"] for one in sections if self.rules.is_active(one["name"])}
            self._sections_listed = True
        self._sweeps = {gid: offset for gid, offset in sweeps.items() if gid in self._sections}
        return Reading(stamps=new, server_time=first.server_time), states

    def _read(self, ids: Sequence[str]) -> Reading:
        return self._parsed(self._tasks(ids, _FIELDS)).with_rest_gone(ids)

    def _find(self, identifiers: set[str]) -> Reading:
        return self._read(sorted(name.removeprefix("ASANA-") for name in identifiers if name.startswith("ASANA-")))

    def _parsed(self, nodes: list[Node]) -> Reading:
        """A task names its blockers by gid alone, so those that are not among the nodes are asked for."""
        reading = self._take(Reading(), nodes)
        waiting = [issue for issue in reading.issues.values() if issue.blocked_by and self._is_listed(issue)]
        found = dict(reading.blockers)
        unknown = {blocker.id or "" for issue in waiting for blocker in issue.blocked_by} - found.keys()
        for node in self._tasks(sorted(unknown), _PLACE):
            with contextlib.suppress(*MALFORMED):  # it holds its dependents, as any blocker of unknown state does
                found[node["gid"]] = self._blocker(node)
        for issue in waiting:
            blockers = tuple(found.get(blocker.id or "", blocker) for blocker in issue.blocked_by)
            reading.issues[issue.id] = replace(issue, blocked_by=blockers)
        return reading

    def _section(self, node: Node) -> Node | None:
        """A task can be in several projects, with a section in each."""
        places = [place for place in rows(node["memberships"]) if (place.get("project") or {}).get("gid") == self._gid]
        return dict(places[0]["section"]) if places else None

    def _issue(self, node: Node) -> Issue | None:
        section = self._section(node)
        if not section:
            return None
        gid, assignee, updated_at = name(node["gid"]), node.get("assignee") or {}, utc(node.get("modified_at"))
        refusal = assignee_refusal(
            self._wanted_assignee(), [assignee.get("gid"), assignee.get("email")], self._assignee
        )
        if node.get("resource_subtype") == "section":
            refusal = "it is a section heading in Asana, not a task"
        blockers = (name(blocker["gid"]) for blocker in rows(node.get("dependencies") or []))
        return Issue(
            id=gid,
            identifier=f"ASANA-{gid}",
            title=text(node["name"]),
            state=name(section["name"]),
            description=optional_text(node.get("notes")),
            url=optional_text(node.get("permalink_url")),
            labels=label_names(tag["name"] for tag in rows(node.get("tags") or [])),
            blocked_by=tuple(Blocker(id, f"ASANA-{id}", None) for id in blockers),
            created_at=utc(node.get("created_at")),
            updated_at=updated_at,
            assignee_id=optional_text(assignee.get("gid")),
            native_ref={"task_gid": gid, "project_gid": self._gid, "section_gid": name(section["gid"])},
            refusal=COMPLETED if node["completed"] else refusal,
            activity=updated_at,
        )

    def _wanted_assignee(self) -> str | None:
        if normalized(self._assignee or "") != "me":
            return self._assignee
        self._my_gid = self._my_gid or name(self._ask("/users/me", {}).body["data"]["gid"])
        return self._my_gid

    def _blocker(self, node: Node) -> Blocker:
        gid, section, completed = name(node["gid"]), self._section(node), node["completed"] is True
        state = name(section["name"]) if section else "completed" if completed else "incomplete"
        return Blocker(gid, f"ASANA-{gid}", state, completed or (bool(section) and self.rules.is_terminal(state)))

    def _as_blocker(self, issue: Issue, node: Node) -> Blocker:
        return self._blocker(node)

    def _called(self, name: object) -> str:
        return f"ASANA-{name}"

    def _comments(self, issue_id: str, since: str | None) -> list[Comment]:
        stories = self._rows(f"/tasks/{int(issue_id)}/stories", _STORY)
        return [_comment(story) for story in stories if story["resource_subtype"] == "comment_added"]

    def _comment(self, issue_id: str, text: str, marker: str) -> Comment:
        reply = self.client.request("POST", f"/tasks/{int(issue_id)}/stories", _STORY, {"data": {"text": text}})
        return _comment(reply.body["data"])

    def _run_tool(self, arguments: object) -> tuple[bool, Node]:
        return pass_on(self.client, asana_tool.outgoing(asana_tool.TOOL.read(arguments)), asana_tool.following)

    def _require_allowed(self, arguments: object) -> None:
        asana_tool.require_allowed(asana_tool.TOOL.read(arguments))

    def _section_gids(self) -> dict[str, str]:
        sections = self._rows(f"{self._root}/sections", {"opt_fields": "name"})
        return {name(section["name"]): name(section["gid"]) for section in sections}

    def _board_states(self, issue: Issue | None) -> list[str]:
        return list(self._section_gids())

    def _set_state(self, issue: Issue, state: str) -> None:
        """The mark comes first: a repeat goes by the section, and would skip what follows that."""
        is_done = self.rules.is_terminal(state)
        steps: list[tuple[str, str, Node]] = [
            ("POST", f"/sections/{self._section_gids()[state]}/addTask", {"task": issue.id})
        ]
        if is_done != (issue.refusal == COMPLETED):
            steps.insert(0, ("PUT", f"/tasks/{issue.id}", {"completed": is_done}))
        for method, path, data in steps:
            self._require_moved(
                self.client.request(method, path, body={"data": data}, allow=REFUSED_MOVE), issue, state
            )

    def _write(self, arguments: object, issue: Issue) -> Write:
        return asana_tool.write(asana_tool.TOOL.read(arguments))

    def _filed(self, arguments: object, shown: Node) -> list[str]:
        return asana_tool.filed(asana_tool.TOOL.read(arguments), shown["body"])

    def _check(self) -> Iterator[Finding]:
        user, project = self._ask("/users/me", {}).body["data"], self._project()
        yield Finding("ok", "tracker", f"Asana: project {project['name']}, logged in as {user['name']}.")
        yield from self._options.state_findings(self.rules, self._board_states(None))


def _comment(story: Node) -> Comment:
    author = story.get("created_by") or {}  # none for a rule's comment
    shown = optional_text(author.get("name"))
    return Comment(name(story["gid"]), text(story["text"]), shown, name(utc(story["created_at"])), bool(author))
