"""Gitea issues, through the REST API."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Collection, Iterator, Sequence

from symphony.errors import TrackerError
from symphony.http.gitea_members import GiteaMembers
from symphony.http.payload import Node, label_names, name, optional_text, rows, text, utc
from symphony.http.services import GiteaClient, TokenlessClient
from symphony.issue import ASSIGNEE, LABELS, TEXT, Blocker, Comment, Issue
from symphony.times import clock_time
from symphony.trackers import writes
from symphony.trackers.base import Finding, Write
from symphony.trackers.gitea.edits import description_edits
from symphony.trackers.gitea.tool import TOOL, read_call
from symphony.trackers.github import tool as github_tool
from symphony.trackers.hosted.adapter import REFUSED_MOVE
from symphony.trackers.hosted.memory import Reading
from symphony.trackers.hosted.numbered import NUMBER, NumberedTracker
from symphony.trackers.hosted.vouching import Mark, by_nobody
from symphony.trackers.options import Options, invalid
from symphony.workflow.settings import TrackerSettings


class Gitea(NumberedTracker):
    """The issues of one Gitea or Forgejo repository."""

    client: GiteaClient
    prefix, open_state = "GT-", "open"
    id_key = name_key = "number"
    listings_lag = True  # they hold no blockers
    overlap_s = 20  # there are no replicas, and with no ETags each row of the overlap is sent again
    tools = (TOOL.tool,)

    def __init__(self, settings: TrackerSettings, folder: str) -> None:
        options = Options(settings)
        address = options.address("api_url", variable="GITEA_API_URL")
        if not address.endswith("/api/v1"):
            raise invalid("api_url", "must end in /api/v1, as in https://gitea.example.com/api/v1.")
        token = options.secret("token", "GITEA_TOKEN")
        self._repo = options.required("repo", "GITEA_REPO")
        if not re.fullmatch(r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", self._repo, re.ASCII):
            raise invalid("repo", "must have the form owner/name.")
        self._root = f"/repos/{self._repo}"
        super().__init__(options, GiteaClient(address, token, options.secrets), self._repo, token)
        self._writers = GiteaMembers(self.client, self._repo)
        self._web = TokenlessClient(address.removesuffix("/api/v1"))

    def _not_found(self) -> TrackerError:
        return TrackerError(
            f"Gitea shows this token no issues of {self._repo}. Check tracker.provider.repo, that the token's account "
            "has access to that repository, and that its issues are switched on.",
            "tracker_project_not_found",
        )

    def _repository(self) -> Node:
        reply = self.client.request("GET", self._root, allow=[404])
        if reply.status == 404 or not reply.body["has_issues"]:
            raise self._not_found()
        return dict(reply.body)

    def _list(self) -> Reading:
        nodes, reading = self._listing(f"{self._root}/issues", {"state": "open", "type": "issues"})
        return self._with_known_blockers(self._parsed(reading, nodes))

    def _changes(self, watch: Collection[str], since: float) -> tuple[Reading, set[str]]:
        query = {"state": "all", "type": "issues", "since": clock_time(since)}
        pages = list(self._pages(f"{self._root}/issues", query))
        nodes, reading = [node for page, _ in pages for node in page], Reading(server_time=pages[0][1].server_time)
        # A deletion moves no timestamp, nor does a blocker elsewhere that ends. Each tick asks about one of these.
        unseen = set(watch).difference(self._stamp(node)[0] for node in nodes)
        unsure = unseen - self._memory.issues.keys()
        queues = {"watched": unseen - unsure, "blockers": set(self._memory.awaited())}
        doubted: set[str] = set()
        for queue in self._next_in_turn((queue for queue, ids in queues.items() if ids), queue="queues"):
            (id,) = self._next_in_turn(queues[queue], queue=queue)
            if queue == "blockers":
                doubted = self._doubted_dependents(id)
            elif found := self._nodes([id]):
                nodes += found
            else:
                reading.gone.add(id)
        self._with_known_blockers(self._parsed(reading, nodes, math.inf)).merge(self._read(sorted(doubted)))
        return reading, unsure

    def _doubted_dependents(self, blocker: str) -> set[str]:
        dependents = self._memory.dependents([blocker])
        if not NUMBER.fullmatch(blocker):
            return set(self._next_in_turn(dependents, queue="dependents"))
        held = self._rows_if_any(f"{self._root}/issues/{blocker}/blocks")
        return dependents - {name(node["number"]) for node in held if self._is_ours(node)}

    def _nodes(self, ids: Sequence[str]) -> list[Node]:
        paths = (f"{self._root}/issues/{id}" for id in ids if NUMBER.fullmatch(id))
        replies = [self.client.request("GET", path, allow=[404]) for path in paths]
        if any(reply.status == 404 for reply in replies):
            self._repository()  # a token that has lost the repository gets the same answer
        return [reply.body for reply in replies if reply.status != 404]

    def _read(self, ids: Sequence[str]) -> Reading:
        reading = self._parsed(Reading(), self._nodes(ids)).with_rest_gone(ids)
        for issue in self._wanted(reading):
            self._read_blockers(reading, issue.id)
        return reading

    def _with_known_blockers(self, reading: Reading) -> Reading:
        """Blockers are read just before an issue starts, and from then whenever a blocked issue changes."""
        for issue in self._wanted(reading):
            known = self._memory.issues.get(issue.id)
            if known and known.open_blockers and known.updated_at != issue.updated_at:
                self._read_blockers(reading, issue.id)
            else:
                self._keep_blockers(reading, issue.id)
        return reading

    def _read_blockers(self, reading: Reading, id: str) -> None:
        self._block(reading, id, map(self._blocker, self._rows_if_any(f"{self._root}/issues/{id}/dependencies")))

    def _is_ours(self, node: Node) -> bool:
        """A renamed repository still answers reads under its old name."""
        home = node["repository"]
        return bool(home) and (home["full_name"].lower() == self._repo.lower() or home["id"] == self._repository_id)

    @functools.cached_property
    def _repository_id(self) -> int:
        return int(self._repository()["id"])

    def _blocker(self, node: Node) -> Blocker:
        if not node.get("repository"):
            return Blocker(None, "a hidden issue", None)
        id, identifier, state = name(node["number"]), f"GT-{node['number']}", name(node["state"])
        # Polling lists no pull request, so one of these is followed like an issue elsewhere.
        if node.get("pull_request") or not self._is_ours(node):
            id = identifier = f"{text(node['repository']['owner'])}/{text(node['repository']['name'])}#{id}"
        return Blocker(id, identifier, state, state == "closed")

    def _issue(self, node: Node) -> Issue | None:
        if node.get("pull_request"):
            return None
        number, updated_at = name(node["number"]), utc(node.get("updated_at"))
        assignees = [name(person["login"]) for person in rows(node["assignees"] or [])]
        self._author(node)  # a malformed author is a problem of this issue alone
        return Issue(
            id=number,
            identifier=f"GT-{number}",
            title=text(node["title"]),
            state=name(node["state"]),
            description=optional_text(node["body"]),
            url=optional_text(node["html_url"]),
            labels=label_names(label["name"] for label in rows(node["labels"] or [])),
            created_at=utc(node.get("created_at")),
            updated_at=updated_at,
            assignee_id=assignees[0] if assignees else None,
            native_ref={"id": node["id"], "number": node["number"], "repo": self._repo},
            refusal=self._refusal(assignees),
            activity=f"{node['comments']}@{updated_at}",
        )

    def _author(self, node: Node) -> str | None:
        return optional_text(node.get("original_author")) or self._doubtful_author(node)

    def _doubtful_author(self, node: Node) -> str | None:
        """What was migrated from another site is listed under the account that moved it."""
        return name(node["user"]["login"]) if node.get("user") and not node.get("original_author") else None

    def _members_among(self, users: set[str]) -> set[str]:
        return self._writers.among(users)

    def _why_no_member(self, author: str) -> str:
        if author in self._writers.unproved:
            return "may be in a team that only reads (`symphonyctl check` says how Symphony can tell)"
        return super()._why_no_member(author)

    def _is_members(self, event: Node) -> bool:
        return bool(self._writers.among([self._doubtful_author(event) or ""]))

    def _marks(self, issue: Issue) -> list[Mark]:
        """Times count whole seconds, so an edit in the second of a label comes after it."""
        return [*self._timeline(issue.id), *description_edits(self._web, self._repo, issue)]

    def _timeline(self, id: str) -> Iterator[Mark]:
        for event in self._rows_if_any(f"{self._root}/issues/{id}/timeline"):
            vouches, at = functools.partial(self._is_members, event), name(utc(event["created_at"]))
            if event["type"] == "label" and event["body"] == "1" and event["label"]:
                yield Mark(LABELS, (event["label"]["name"],), vouches, at)
            elif event["type"] == "assignees" and not event["removed_assignee"] and event["assignee"]:
                yield Mark(ASSIGNEE, (event["assignee"]["login"],), vouches, at)
            elif event["type"] == "change_title":
                # A member's new title must not account for a stranger's edit of the description that is not listed.
                yield Mark(TEXT, (), by_nobody, at)

    def _comments(self, issue_id: str, since: str | None) -> list[Comment]:
        nodes = self._rows(
            f"{self._root}/issues/{int(issue_id)}/comments", {"since": f"{since[:19]}Z"} if since else {}
        )
        self._learn_members(nodes)
        return list(map(self._remark, nodes))

    def _remark(self, node: Node) -> Comment:
        created_at = name(utc(node["created_at"]))
        return Comment(name(node["id"]), text(node["body"]), self._author(node), created_at, self._by_member(node))

    def _comment(self, issue_id: str, text: str, marker: str) -> Comment:
        path = f"{self._root}/issues/{int(issue_id)}/comments"
        return self._remark(self.client.request("POST", path, body={"body": text}).body)

    def _run_tool(self, arguments: object) -> tuple[bool, Node]:
        return self._pass_on(github_tool.outgoing(read_call(arguments)), newest_last=False)  # comments are not paged

    def _require_allowed(self, arguments: object) -> None:
        github_tool.require_allowed(read_call(arguments), self.client, self._is_known_issue)

    def _set_state(self, issue: Issue, state: str) -> None:
        path = f"{self._root}/issues/{issue.id}"
        reply = self.client.request("PATCH", path, body={"state": state}, allow=REFUSED_MOVE)
        if reply.status == 412:
            names = ", ".join(blocker.identifier or "" for blocker in issue.open_blockers) or "an open issue"
            raise self._refused_move(issue, state, f"it depends on {names}", "Close that, or remove the dependency.")
        self._require_moved(reply, issue, state)

    def _write(self, arguments: object, issue: Issue) -> Write:
        call = read_call(arguments)
        return writes.NOTHING if call.method == "GET" else github_tool.write(call)

    def _filed(self, arguments: object, shown: Node) -> Iterator[str]:
        if self._is_ours(shown["body"]):
            yield name(shown["body"]["number"])

    def _check(self) -> Iterator[Finding]:
        repository = self._repository()
        user = self.client.request("GET", "/user", allow=[403]).body.get("login")
        yield Finding("ok", "tracker", f"Gitea: {repository['full_name']}{f', logged in as {user}' if user else ''}.")
        if repository["full_name"].lower() != self._repo.lower():
            fix = f"Writes to the old name fail. Write {repository['full_name']}."
            yield Finding("error", "tracker.provider.repo", f"The repository has been renamed. {fix}")
        self.client.request("GET", f"{self._root}/issues", {"limit": 1})
        if teams := self._writers.hidden_teams():
            message = (
                f"A team only reads, and the token cannot list who is in {', '.join(teams)}, so they may not count as "
                "members. Give it the scopes read:organization and read:user. Put its account in each of those teams "
                "but the owners'."
            )
            yield Finding("warning", "tracker members", message)
        if self._assignee.lower() == "me" and not user:
            yield Finding("error", "tracker.provider.assignee", "`me` needs the scope read:user. Or write a login.")
        elif self._assignee.lower() not in ("", "me", *map(str.lower, self._writers.assignable())):
            yield Finding("warning", "tracker.provider.assignee", f"{self._assignee} cannot be assigned issues there.")
