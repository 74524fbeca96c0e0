"""Gitea issues, through the REST API."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Collection, Iterator, Sequence

from symphony.http.gitea_members import GiteaMembers
from symphony.http.payload import Node, name, text, utc
from symphony.http.services import GiteaClient, TokenlessClient, login_of
from symphony.issue import ASSIGNEE, LABELS, TEXT, Blocker, Issue
from symphony.times import clock_time
from symphony.trackers.base import Finding
from symphony.trackers.gitea.edits import description_edits
from symphony.trackers.gitea.tool import TOOL, read_call
from symphony.trackers.github import tool as github_tool
from symphony.trackers.github.issues import RepositoryIssues
from symphony.trackers.hosted.adapter import REFUSED_MOVE
from symphony.trackers.hosted.memory import Reading
from symphony.trackers.hosted.numbered import NUMBER
from symphony.trackers.hosted.vouching import Mark, by_nobody
from symphony.trackers.options import Options, invalid
from symphony.trackers.tools import RestCall
from symphony.workflow.settings import TrackerSettings


class Gitea(RepositoryIssues):
    """The issues of one Gitea or Forgejo repository."""

    client: GiteaClient
    prefix, native_keys = "GT-", ("id", "number")
    listings_lag = True  # they hold no blockers
    overlap_s = 20  # there are no replicas, and with no ETags each row of the overlap is sent again
    tools = (TOOL.tool,)
    not_found = (
        "Gitea shows this token no issues of {}. Check tracker.provider.repo, that the token's account has access to "
        "that repository, and that its issues are switched on."
    )

    def __init__(self, settings: TrackerSettings, folder: str) -> None:
        options = Options(settings)
        address = options.address("api_url", variable="GITEA_API_URL")
        if not address.endswith("/api/v1"):
            raise invalid("api_url", "must end in /api/v1, as in https://gitea.example.com/api/v1.")
        token = options.secret("token", "GITEA_TOKEN")
        self._repo = options.required("repo", "GITEA_REPO")
        if not re.fullmatch(r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", self._repo, re.ASCII):
            raise invalid("repo", "must have the form owner/name.")
        super().__init__(options, GiteaClient(address, token, options.secrets), self._repo, token)
        self._writers = GiteaMembers(self.client, self._repo)
        self._web = TokenlessClient(address.removesuffix("/api/v1"))

    def _repository(self) -> Node:
        if not (repository := super()._repository())["has_issues"]:
            raise self._not_found()
        return repository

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

    def _read(self, ids: Sequence[str]) -> Reading:
        return self._read_blockers(self._parsed(Reading(), self._nodes(ids)).with_rest_gone(ids))

    def _with_known_blockers(self, reading: Reading) -> Reading:
        """Blockers are read just before an issue starts, and from then whenever a blocked issue changes."""
        return self._read_blockers(reading, self._may_be_unblocked)

    def _blockers(self, issue: Issue) -> Iterator[Blocker]:
        return map(self._blocker, self._rows_if_any(f"{self._root}/issues/{issue.id}/dependencies"))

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

    def _doubtful_author(self, node: Node) -> str | None:
        """What was migrated from another site is listed under the account that moved it."""
        return None if node.get("original_author") else login_of(node)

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
        for event in self._rows(f"{self._root}/issues/{id}/timeline"):
            vouches, at = functools.partial(self._is_members, event), name(utc(event["created_at"]))
            if event["type"] == "label" and event["body"] == "1" and event["label"]:
                yield Mark(LABELS, (event["label"]["name"],), vouches, at)
            elif event["type"] == "assignees" and not event["removed_assignee"] and event["assignee"]:
                yield Mark(ASSIGNEE, (event["assignee"]["login"],), vouches, at)
            elif event["type"] == "change_title":
                # A member's new title must not account for a stranger's edit of the description that is not listed.
                yield Mark(TEXT, (), by_nobody, at)

    def _call(self, arguments: object) -> RestCall:
        return read_call(arguments)

    def _run_tool(self, arguments: object) -> tuple[bool, Node]:
        return self._pass_on(github_tool.outgoing(read_call(arguments)), newest_last=False)  # comments are not paged

    def _set_state(self, issue: Issue, state: str) -> None:
        path = f"{self._root}/issues/{issue.id}"
        reply = self.client.request("PATCH", path, body={"state": state}, allow=REFUSED_MOVE)
        if reply.status == 412:
            names = ", ".join(blocker.identifier or "" for blocker in issue.open_blockers) or "an open issue"
            raise self._refused_move(issue, state, f"it depends on {names}", "Close that, or remove the dependency.")
        self._require_moved(reply, issue, state)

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
