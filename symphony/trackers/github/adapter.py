"""GitHub issues, through the REST API."""

from __future__ import annotations

import functools
import importlib
import math
import re
from collections.abc import Collection, Iterator, Sequence
from urllib.parse import quote

from symphony.http.client import Query
from symphony.http.payload import Node, name, rows, take, text, utc
from symphony.http.services import GitHubClient, is_bot, linked_page, login_of
from symphony.issue import ASSIGNEE, LABELS, Blocker, Issue
from symphony.trackers.base import Finding
from symphony.trackers.github import tool as github_tool
from symphony.trackers.github.edits import edits_of
from symphony.trackers.github.issues import RepositoryIssues
from symphony.trackers.hosted.adapter import REFUSED_MOVE
from symphony.trackers.hosted.memory import Reading
from symphony.trackers.hosted.numbered import FEW_AUTHORS, PAGE
from symphony.trackers.hosted.vouching import Mark
from symphony.trackers.options import Options, invalid
from symphony.trackers.tools import RestCall
from symphony.workflow.settings import TrackerSettings

_MEMBERS = ("OWNER", "MEMBER", "COLLABORATOR")


class GitHub(RepositoryIssues):
    """The issues of one GitHub repository."""

    prefix, native_keys = "GH-", ("id", "node_id", "number")
    tools = (github_tool.TOOL.tool,)
    not_found = (
        "GitHub shows this token no repository {}. Check tracker.provider.repo, and that the token may read that "
        "repository's issues."
    )

    def __init__(self, settings: TrackerSettings, folder: str) -> None:
        options = Options(settings)
        address = options.address("api_url", "https://api.github.com")
        token = options.secret("token", "GITHUB_TOKEN")
        self._repo = options.required("repo", "GITHUB_REPO")
        if not re.fullmatch(r"[\w-]+/(?!\.\.?$)[\w.-]+", self._repo, re.ASCII):
            raise invalid("repo", "must have the form owner/name.")
        self._sweep: Query = {}  # the page of open issues whose turn is next
        # GraphQL has its own rate limit. An enterprise server has it at /api/graphql.
        self._graphql = GitHubClient(address.removesuffix("/v3"), token, options.secrets)
        super().__init__(options, GitHubClient(address, token, options.secrets), self._repo, token)

    def preload(self) -> None:
        super().preload()
        importlib.import_module("graphql")

    def _is_ours(self, node: Node) -> bool:
        """A transferred issue and a renamed repository both redirect. Only the first is gone."""
        home = node["repository_url"].lower()
        return bool(home.endswith(self._root.lower()) or home == self._repository()["url"].lower())

    def _list(self) -> Reading:
        nodes, reading = self._listing(f"{self._root}/issues", {"state": "open", "direction": "asc"})
        return self._with_blockers(self._parsed(reading, nodes), nodes)

    def _changes(self, watch: Collection[str], since: float) -> tuple[Reading, set[str]]:
        query = {"state": "all", "sort": "updated", "direction": "desc"}
        nodes, reading, reached = self._latest(f"{self._root}/issues", query, since)
        self._parsed(reading, nodes, math.inf)
        # Deleting or transferring an issue, or changing its blockers, moves no timestamp. That shows at once where
        # the issue belongs on the pages just read, and otherwise when its turn comes.
        known, unseen = self._memory.issues, reading.unaccounted(watch)
        unsure = {id for id in unseen if id not in known or (known[id].updated_at or "") > reached}
        blocked = self._blocked()
        # Where a list does not count an issue's blockers, only their own list tells.
        counted = {self._stamp(node)[0] for node in nodes if _summary(node)}
        queues = {"watched": set(unseen) - unsure, "blocked": blocked - counted - unsure}
        in_turn: list[str] = []
        for queue in self._next_in_turn((queue for queue, ids in queues.items() if ids), queue="queues"):
            if queue == "blocked" and counted and len(queues[queue]) > math.ceil(len(known) / PAGE):
                swept = [node for node in self._next_page() if self._stamp(node)[0] in queues[queue]]
                self._parsed(reading, swept, math.inf)
                nodes += swept
            else:
                in_turn = self._next_in_turn(queues[queue], queue=queue)
        self._with_blockers(reading, nodes, remembered=known.keys() - set(in_turn))
        return reading, unsure.union(in_turn)

    def _next_page(self) -> list[Node]:
        """With many blocked issues, going round the open ones by the page is quicker than one by one."""
        query = {"state": "open", "direction": "asc", "per_page": PAGE, **self._sweep}
        reply = self._cache.get(f"{self._root}/issues", query)
        self._sweep = linked_page(reply)
        return rows(reply.body)

    def _read(self, ids: Sequence[str]) -> Reading:
        nodes = list(filter(self._is_ours, self._nodes(ids)))
        return self._with_blockers(self._parsed(Reading(), nodes).with_rest_gone(ids), nodes, by_id=True)

    def _with_blockers(
        self, reading: Reading, nodes: list[Node], remembered: Collection[str] = (), *, by_id: bool = False
    ) -> Reading:
        """An issue may say how many open blockers it has. They are read unless that is none, or no news."""
        summaries = {self._stamp(node)[0]: _summary(node) for node in nodes}
        for issue in self._wanted(reading):
            summary, known = summaries[issue.id], self._memory.issues.get(issue.id)
            held = len(known.open_blockers) if known else 0
            is_unchanged = issue.id in remembered and known and known.updated_at == issue.updated_at
            if summary is None:
                # Without the count, blockers are read just before an issue starts, and followed from then.
                self.listings_lag = True
                if by_id or (held and not is_unchanged):
                    self._block(reading, issue.id, self._blockers(issue))
                else:
                    self._keep_blockers(reading, issue.id)
            elif (count := summary.get("blocked_by")) and is_unchanged and held == count:
                self._keep_blockers(reading, issue.id)
            elif count:
                blockers = self._blockers(issue)
                # A blocker in a repository that the token cannot see is counted but not listed.
                hidden = min(count, int(summary.get("total_blocked_by") or count) - len(blockers))
                self._block(reading, issue.id, blockers + [Blocker(None, "a hidden issue", None)] * hidden)
        return reading

    def _blockers(self, issue: Issue) -> list[Blocker]:
        path = f"{self._root}/issues/{issue.id}/dependencies/blocked_by"
        return list(map(self._blocker, self._rows_if_any(path)))

    def _blocker(self, node: Node) -> Blocker:
        id, identifier, state = name(node["number"]), f"GH-{node['number']}", name(node["state"])
        if not self._is_ours(node):
            id = identifier = f"{text(node['repository_url']).partition('/repos/')[2]}#{id}"
        return Blocker(id, identifier, state, state == "closed")

    def _marks(self, issue: Issue) -> list[Mark]:
        """Times count whole seconds, so an edit in the second of a label comes after it."""
        marks = list(self._labellings(issue.id))
        is_vouched = any(mark.by_member() for mark in reversed(marks))
        return [*marks, *edits_of(self._graphql, self._repo, issue.id)] if is_vouched else marks

    def _labellings(self, id: str) -> Iterator[Mark]:
        for event in self._rows(f"{self._root}/issues/{id}/events"):
            at = utc(event.get("created_at")) or ""
            if event["event"] == "labeled":
                vouches = functools.cache(functools.partial(self._vouches, id, event.get("actor")))
                yield Mark(LABELS, (event["label"]["name"],), vouches, at)
            elif event["event"] == "assigned" and event.get("assignee"):
                # The actor of this event can be the assignee.
                assigner = event.get("assigner", event.get("actor"))
                vouches = functools.cache(functools.partial(self._vouches, id, assigner))
                yield Mark(ASSIGNEE, (event["assignee"]["login"],), vouches, at)

    def _vouches(self, id: str, user: Node | None) -> bool:
        if not user or is_bot(user):
            return False
        status = self._collaborator_status(user["login"])
        if status != 403:
            return status == 204
        # The token may not ask. GitHub lets nobody else label or assign, but for the author through a template.
        return bool(user["login"] != login_of(self._cache.get(f"{self._root}/issues/{id}").body))

    def _by_member(self, node: Node) -> bool:
        return node.get("author_association") in _MEMBERS or super()._by_member(node)

    def _doubtful_author(self, node: Node) -> str | None:
        """Someone who keeps their membership private looks like a stranger to some tokens."""
        settled = node.get("author_association") in _MEMBERS or "pull_request" in node or is_bot(node.get("user"))
        return None if settled else login_of(node)

    def _collaborator_status(self, user: str) -> int:
        return self.client.request("GET", f"{self._root}/collaborators/{quote(user, safe='')}", allow=[403, 404]).status

    def _ask_member(self, user: str) -> bool:
        status = self._collaborator_status(user)
        if status == 403:  # only those who can push may ask, but any member sees the organisation's others
            path = f"/orgs/{self._repo.partition('/')[0]}/members/{quote(user, safe='')}"
            status = self.client.request("GET", path, allow=[403, 404]).status
        return status == 204

    def _members_among(self, users: set[str]) -> set[str]:
        if len(users) <= FEW_AUTHORS:
            return set(filter(self._ask_member, users))
        for path in (f"{self._root}/collaborators", f"/orgs/{self._repo.partition('/')[0]}/members"):
            if self._cache.get(path, {"per_page": PAGE}, allow=[403, 404]).status < 400:
                return {name(member["login"]) for member in self._rows(path)}
        return set()

    def _call(self, arguments: object) -> RestCall:
        return github_tool.TOOL.read(arguments)

    def _run_tool(self, arguments: object) -> tuple[bool, Node]:
        call = github_tool.outgoing(self._call(arguments))
        return self._pass_on(call, newest_last=github_tool.lists_comments(call))

    def _set_state(self, issue: Issue, state: str) -> None:
        body = {"state": state, "state_reason": "completed" if state == "closed" else "reopened"}
        reply = self.client.request("PATCH", f"{self._root}/issues/{issue.id}", body=body, allow=REFUSED_MOVE)
        self._require_moved(reply, issue, state)

    def _filed(self, arguments: object, shown: Node) -> Iterator[str]:
        home = f"{self.client.address}/repos"
        if github_tool.is_graphql(self._call(arguments)):
            for _, made in list(take(shown["body"], github_tool.FILED)):
                if made and self._is_ours({"repository_url": f"{home}/{made['repository']['nameWithOwner']}"}):
                    yield name(made["number"])
        else:
            yield from super()._filed(arguments, shown)

    def _check(self) -> Iterator[Finding]:
        repository = self._repository()
        # The token of an app or of Actions has no user.
        user = self.client.request("GET", "/user", allow=[403]).body.get("login")
        yield Finding("ok", "tracker", f"GitHub: {repository['full_name']}, logged in as {user or 'an app'}.")
        if repository.get("has_issues") is False:
            yield Finding("error", "tracker", f"Issues are switched off in the settings of {self._repo}.")
        self.client.request("GET", f"{self._root}/issues", {"per_page": 1})
        if self._assignee.lower() == "me" and not user:
            yield Finding("error", "tracker.provider.assignee", "An app's token has no `me`. Write a login.")
        elif self._assignee.lower() not in ("", "me") and not self._ask_member(self._assignee):
            yield Finding("warning", "tracker.provider.assignee", f"{self._assignee} is not known as a collaborator.")


def _summary(node: object) -> Node | None:
    return node.get("issue_dependencies_summary") if isinstance(node, dict) else None
