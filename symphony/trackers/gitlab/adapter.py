"""GitLab issues, through REST v4."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import quote

from symphony.errors import TrackerError
from symphony.http.client import Query, Reply
from symphony.http.payload import Node, label_names, name, optional_text, rows, text, utc
from symphony.http.services import GITLAB_BOT_NAME, GitLabClient, neutralised
from symphony.issue import ASSIGNEE, LABELS, TEXT, Blocker, Comment, Issue, normalized
from symphony.trackers import writes
from symphony.trackers.base import Finding, Write
from symphony.trackers.gitlab import tool as gitlab_tool
from symphony.trackers.gitlab.tool import API_TOOL
from symphony.trackers.hosted.adapter import REFUSED_MOVE, batches
from symphony.trackers.hosted.memory import Reading
from symphony.trackers.hosted.numbered import FEW_AUTHORS, NUMBER, PAGE, NumberedTracker
from symphony.trackers.hosted.vouching import Mark
from symphony.trackers.options import Options
from symphony.workflow.settings import TrackerSettings

MEMBER_LEVEL = 15  # Planner. Guests are often customers, and cannot label or assign an issue either.

# An edit that ticks a box is noted as no more than that, whatever else it changes.
_EDIT_NOTE = re.compile(r"(<p>)?(changed (title from|the description)|marked the .* as (in)?complete)", re.DOTALL)


class GitLab(NumberedTracker):
    """The issues of one GitLab project. `request`, `get` and `rows` take paths below it, such as /issues/1/notes."""

    prefix, open_state = "GL-", "opened"
    id_key = name_key = "iid"
    listings_lag = True  # they hold no blockers
    overlap_s = 120  # GitLab leaves updated_at alone while it is under a minute old
    tools = (API_TOOL.tool,)
    not_found = (
        "GitLab shows this token no project {}. Check tracker.provider.project_path, that api_url ends in /api/v4, "
        "and that the token's user is a member."
    )

    def __init__(self, settings: TrackerSettings, folder: str) -> None:
        options = Options(settings)
        options.accept("delegated_authority")
        address = options.address("api_url", "https://gitlab.com/api/v4")
        token = options.secret("api_key", "GITLAB_PAT", "GITLAB_ACCESS_TOKEN")
        self.project_path = options.required("project_path", "GITLAB_PROJECT_PATH").replace("%2F", "/").strip("/")
        self._project_id: int | None = None
        self._bots: dict[str, bool] = {}
        # GitLab's filter heeds letter case and the kind of space, so its own spelling is learnt from issues.
        self._label_spellings = {normalized(label): " ".join(label.split()) for label in settings.required_labels}
        super().__init__(options, GitLabClient(address, token, options.secrets), self.project_path, token)

    def project(self) -> Node:
        if not isinstance(project := self.get(""), dict) or type(project.get("id")) is not int:
            raise self._not_found()
        self._project_id = project["id"]
        return project

    def request(
        self, method: str, path: str, query: Query | None = None, body: object = None, *, allow: Iterable[int] = ()
    ) -> Reply:
        """Raises unless the status is 2xx or in `allow`. The body is sent as it is: see `neutralised`."""
        if method != "GET" and self._project_id is None:
            self.project()  # a renamed project redirects reads, but refuses writes
        return self.client.request(method, self._below(path), query, body, allow=allow)

    def get(self, path: str, query: Query | None = None) -> Any:
        """One record, or None if the project has no such thing. Unchanged, it is the same object as before."""
        reply = self._cache.get(self._below(path), query, allow=[404])
        if reply.status == 404 and (not path or b"Project Not Found" in reply.content):
            raise self._not_found()
        return None if reply.status == 404 else reply.body

    def rows(self, path: str, query: Query | None = None) -> list[Node]:
        """All pages of a list. The rows of an unchanged page are the same objects as before: do not change them."""
        with self.well_formed():
            return self._rows(self._below(path), query)

    def access_level(self, user_id: int | str) -> int:
        """A user's role in the project, inherited or not, as GitLab numbers them. 0 for a stranger."""
        with self.well_formed():
            return _level(self.get(f"/members/all/{int(user_id)}"))

    def _below(self, path: str) -> str:
        return f"/projects/{self._project_id or quote(self.project_path, safe='')}{path}"

    def _missing(self, reply: Reply, path: str) -> TrackerError:
        return self._not_found() if b"Project Not Found" in reply.content else super()._missing(reply, path)

    def _list(self) -> Reading:
        nodes, reading = self._listing(self._below("/issues"), {"state": "opened", "sort": "asc"})
        self._parsed(reading, nodes)
        # Nothing in a list tells of links, so they are read when an issue is fetched to start, and followed from then.
        waiting = self._memory.dependents(self._memory.awaited())
        return self._read_blockers(reading, lambda issue: issue.id in waiting)

    def _changes(self, watch: Collection[str], since: float) -> tuple[Reading, set[str]]:
        nodes, reading, _ = self._latest(self._below("/issues"), {"order_by": "updated_at", "sort": "desc"}, since)
        self._parsed(reading, nodes, math.inf)
        self._parsed(reading, self._labelled(reading), math.inf)
        others = reading.unaccounted(watch)
        self._parsed(reading, self.by_number(others), math.inf).with_rest_gone(others)
        # A link need not move a timestamp, nor does a blocker in another project show in these lists.
        rechecked = self._next_in_turn(self._blocked() - reading.gone - reading.problems.keys())
        reading.issues |= {id: self._memory.issues[id] for id in reading.unaccounted(rechecked)}
        return self._read_blockers(reading, lambda issue: self._may_be_unblocked(issue) or issue.id in rechecked), set()

    def _labelled(self, reading: Reading) -> list[Node]:
        """The open issues with the required labels, since adding a label need not move an issue up the changes.

        Running issues are among them, so this takes the place of a read by number. Past one page, a new one would
        only join a long queue, and can wait for the full listing.
        """
        wanted = self.rules.required_labels
        opened = [issue for issue in self._memory.issues.values() if issue.state == self.open_state] if wanted else []
        lacking = [issue.id for issue in opened if not wanted.issubset(issue.labels)]
        if len(opened) - len(lacking) >= PAGE or not reading.unaccounted(lacking):
            return []
        return self.rows("/issues", {"state": "opened", "labels": ",".join(self._label_spellings.values())})

    def by_number(self, ids: Sequence[str]) -> list[Node]:
        groups = batches(list(filter(NUMBER.fullmatch, ids)), PAGE)
        return [node for group in groups for node in self.rows("/issues", {"iids[]": group})]

    def _read(self, ids: Sequence[str]) -> Reading:
        return self._read_blockers(self._parsed(Reading(), self.by_number(ids)).with_rest_gone(ids))

    def _blockers(self, issue: Issue) -> Iterator[Blocker]:
        # This list has no pages.
        reply = self._cache.get(self._below(f"/issues/{issue.id}/links"), allow=[403, 404])
        for link in rows(reply.body) if reply.status < 400 else ():
            if link["link_type"] == "is_blocked_by":
                id, identifier, state = name(link["iid"]), f"GL-{link['iid']}", name(link["state"])
                if link["project_id"] != (issue.native_ref or {})["project_id"]:
                    id = f"{link['project_id']}#{id}"
                    identifier = text((link.get("references") or {}).get("full") or id)
                yield Blocker(id, identifier, state, state == "closed")

    def _issue(self, node: Node) -> Issue | None:
        if node.get("moved_to_id"):
            return None
        iid, state, updated_at = name(node["iid"]), name(node["state"]), utc(node.get("updated_at"))
        people = rows(node.get("assignees") or ([node["assignee"]] if node.get("assignee") else []))
        assignees = [name(person[key]) for person in people for key in ("id", "username")]
        labels, count = label_names(rows(node["labels"])), node.get("user_notes_count")
        if self.rules.required_labels.intersection(labels):
            self._label_spellings |= {
                normalized(one): one for one in node["labels"] if normalized(one) in self._label_spellings
            }
        _author_id(node)  # a malformed author is a problem of this issue alone
        references = {key: node.get(key) for key in ("id", "iid", "project_id", "references")}
        return Issue(
            id=iid,
            identifier=f"GL-{iid}",
            title=text(node["title"]),
            state=state,
            description=optional_text(node.get("description")),
            url=optional_text(node.get("web_url")),
            labels=labels,
            created_at=utc(node.get("created_at")),
            updated_at=updated_at,
            assignee_id=assignees[0] if assignees else None,
            native_ref=references | {"project_path": self.project_path},
            refusal=self._refusal(assignees),
            activity=None if count is None else f"{count}@{updated_at}",
        )

    def _author(self, node: Node) -> str | None:
        return optional_text((node.get("author") or {}).get("username"))

    def _marks(self, issue: Issue) -> Iterator[Mark]:
        path = self._below(f"/issues/{issue.id}")
        events = self._rows(f"{path}/resource_label_events") if self.rules.required_labels else []
        for event in sorted(events, key=lambda event: event["id"]):
            if event["action"] == "add" and event.get("label"):
                vouches = functools.partial(self._vouches, event.get("user"))
                yield Mark(LABELS, (event["label"]["name"],), vouches, name(utc(event["created_at"])))
        if not (events or self._assignee):
            return
        # Only GitLab's own notes tell the rest, as in "assigned to @ann and @bo and unassigned @cy".
        notes = self._rows(f"{path}/notes", {"sort": "asc", "activity_filter": "only_activity"})
        for note in (note for note in notes if note.get("system")):
            at = name(utc(note["created_at"]))
            if self._assignee and note["body"].startswith("assigned to "):
                names = re.findall(r"@([\w.-]+)", note["body"].partition(" unassigned ")[0])
                yield Mark(ASSIGNEE, self._with_id(names), functools.partial(self._vouches, note.get("author")), at)
            elif _EDIT_NOTE.match(note["body"]):
                yield Mark(TEXT, (), functools.partial(self._is_members, note), at)

    def _is_members(self, note: Node) -> bool:
        return (author := _author_id(note)) is not None and self._ask_member(author)

    def _with_id(self, usernames: list[str]) -> tuple[str, ...]:
        """Adds the configured assignee's number, if that user is among them."""
        if not self._assignee.isdigit():
            return tuple(usernames)
        reply = self._cache.get(f"/users/{self._assignee}", allow=[404])
        return (self._assignee,) if reply.status != 404 and reply.body["username"] in usernames else ()

    def _vouches(self, user: Node | None) -> bool:
        return user is not None and self._ask_member(user["id"]) and not self._is_bot(user)

    def _doubtful_author(self, node: Node) -> str | None:
        return _author_id(node)

    def _ask_member(self, user: str) -> bool:
        return self.access_level(user) >= MEMBER_LEVEL

    def _members_among(self, users: set[str]) -> set[str]:
        if len(users) <= FEW_AUTHORS:
            return set(filter(self._ask_member, users))
        return {name(member["id"]) for member in self.rows("/members/all") if _level(member) >= MEMBER_LEVEL}

    def _comments(self, issue_id: str, since: str | None) -> list[Comment]:
        notes, query = [], {"order_by": "created_at", "sort": "desc", "activity_filter": "only_comments"}
        for page, _ in self._pages(self._below(f"/issues/{int(issue_id)}/notes"), query):
            recent = [note for note in page if name(utc(note["created_at"])) >= (since or "")]
            notes += recent
            if len(recent) < len(page):
                break
        notes = sorted({note["id"]: note for note in notes if not note.get("system")}.values(), key=lambda n: n["id"])
        self._learn_members(notes)
        return [self._note(note) for note in notes]

    def _note(self, note: Node) -> Comment:
        author = self._author(note)
        trusted = self._by_member(note) and not self._is_bot(note["author"])
        return Comment(name(note["id"]), text(note["body"]), author, name(utc(note["created_at"])), trusted)

    def _is_bot(self, user: Node) -> bool:
        """A service account can have any name, and only its own record tells."""
        if user.get("bot") or GITLAB_BOT_NAME.fullmatch(user.get("username") or ""):
            return True
        if (id := str(int(user["id"]))) not in self._bots:
            reply = self.client.request("GET", f"/users/{id}", allow=[403, 404])
            self._bots[id] = reply.status == 200 and bool(reply.body.get("bot"))
        return self._bots[id]

    def _comment(self, issue_id: str, text: str, marker: str) -> Comment:
        return self._note(self.request("POST", f"/issues/{int(issue_id)}/notes", body={"body": neutralised(text)}).body)

    def _run_tool(self, arguments: object) -> tuple[bool, Node]:
        call = gitlab_tool.outgoing(API_TOOL.read(arguments))
        return self._pass_on(call, newest_last=gitlab_tool.lists_comments(call))

    def _require_allowed(self, arguments: object) -> None:
        gitlab_tool.require_allowed(API_TOOL.read(arguments))

    def _set_state(self, issue: Issue, state: str) -> None:
        body = {"state_event": "close" if state == "closed" else "reopen"}
        self._require_moved(self.request("PUT", f"/issues/{issue.id}", body=body, allow=REFUSED_MOVE), issue, state)

    def _write(self, arguments: object, issue: Issue) -> Write:
        call = API_TOOL.read(arguments)
        return writes.NOTHING if call.method == "GET" else gitlab_tool.write(call)

    def _filed(self, arguments: object, shown: Node) -> Iterator[str]:
        if shown["body"]["project_id"] == (self._project_id or self.project()["id"]):
            yield name(shown["body"]["iid"])

    def _check(self) -> Iterator[Finding]:
        user, project = self.me(), self.project()
        yield Finding("ok", "tracker", f"GitLab: {project['path_with_namespace']}, logged in as {user['username']}.")
        if self.access_level(user["id"]) < MEMBER_LEVEL:
            message = f"{user['username']} cannot label or close issues. Give that user the Reporter role or above."
            yield Finding("warning", "tracker", message)
        if self._assignee.lower() not in ("", "me"):
            if self._assignee.isdigit():
                known = self.client.request("GET", f"/users/{self._assignee}", allow=[404]).status != 404
            else:
                known = bool(self.client.request("GET", "/users", {"username": self._assignee}).body)
            if not known:
                yield Finding("error", "tracker.provider.assignee", f"GitLab has no user {self._assignee}.")


def _author_id(node: Node) -> str | None:
    return str(int(node["author"]["id"])) if node.get("author") else None


def _level(member: Node | None) -> int:
    return int(member["access_level"]) if member and member.get("state", "active") == "active" else 0
