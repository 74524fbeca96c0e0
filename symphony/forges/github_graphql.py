"""What only GitHub's GraphQL API shows: the merge queue, and the checks of many commits at once."""

from __future__ import annotations

import time
from collections.abc import Sequence

from symphony.errors import RateLimited, TrackerError
from symphony.http.payload import Node, name, rows, text
from symphony.http.services import GitHubClient
from symphony.model.change import QueueRemoval
from symphony.model.location import Location

_EXISTS = """query($owner: String!, $name: String!, $base: String!) {
  repository(owner: $owner, name: $name) { mergeQueue(branch: $base) { id } }
}"""
_STANDING = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    isInMergeQueue
    timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) {
      nodes { ... on RemovedFromMergeQueueEvent { id reason beforeCommit { oid } } }
    }
  } }
}"""
_ADD = """mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""
_REMOVE = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"
_ROLLUPS = "query($owner: String!, $name: String!, %s) { repository(owner: $owner, name: $name) { %s } }"
_ROLLUP = "%s: object(oid: $%s) { ... on Commit { statusCheckRollup { state } } }"
COMMITS_AT_ONCE = 100
ROLLUP_RETRY_S = 60


class GraphQL:
    """The queries and mutations for one repository."""

    def __init__(self, location: Location) -> None:
        # A client of its own, as GraphQL has its own rate limit. An enterprise server has it at /api/graphql.
        self._client = GitHubClient(location.api_url.removesuffix("/v3"), location.token, [location.token])
        self._repository = dict(zip(("owner", "name"), location.project.split("/"), strict=True))
        self._rollups_at = 0.0

    def rollups(self, commits: Sequence[str]) -> dict[str, str] | None:
        """Each commit's checks in one word. None while asking would take too much of the rate limit, or has failed."""
        if time.monotonic() < self._rollups_at:
            return None
        allowance, states = self._client.allowance, {}
        self._rollups_at = time.monotonic() + ROLLUP_RETRY_S
        allowance.begin_poll()
        for start in range(0, len(commits), COMMITS_AT_ONCE):
            named = {f"c{place}": commit for place, commit in enumerate(commits[start : start + COMMITS_AT_ONCE])}
            variables = ", ".join(f"${alias}: GitObjectID!" for alias in named)
            query = _ROLLUPS % (variables, " ".join(_ROLLUP % (alias, alias) for alias in named))
            found = self._data(self._ask(query, {**self._repository, **named}))["repository"]
            for alias, commit in named.items():
                rollup = (found[alias] or {}).get("statusCheckRollup")
                states[commit] = name(rollup["state"]) if rollup else ""
        allowance.end_poll(full=False)
        self._rollups_at = time.monotonic() + allowance.pause_s()
        return states

    def has_queue(self, base: str) -> bool:
        answer = self._ask(_EXISTS, {**self._repository, "base": base})
        codes = [error.get("extensions", {}).get("code") for error in answer.get("errors") or ()]
        # An older server has no queues.
        return "undefinedField" not in codes and self._data(answer)["repository"]["mergeQueue"] is not None

    def standing(self, number: int) -> tuple[bool, QueueRemoval | None]:
        """Whether a pull request is in the queue, and if not, why it last left."""
        node = self._data(self._ask(_STANDING, {**self._repository, "number": number}))["repository"]["pullRequest"]
        events = rows(node["timelineItems"]["nodes"])
        # A merge ends with such an event too.
        if node["isInMergeQueue"] or not events or (reason := text(events[0]["reason"] or "")).lower() == "merged":
            return node["isInMergeQueue"], None
        commit = events[0]["beforeCommit"] and name(events[0]["beforeCommit"]["oid"])
        return False, QueueRemoval(f"removal:{name(events[0]['id'])}", reason.replace("_", " ").lower(), commit)

    def enqueue(self, node_id: str, head: str) -> str:
        """GitHub's complaint, if it has one."""
        return self._complaint(self._ask(_ADD, {"id": node_id, "head": head}))

    def dequeue(self, node_id: str) -> str:
        return self._complaint(self._ask(_REMOVE, {"id": node_id}))

    def _ask(self, query: str, variables: Node) -> Node:
        body = {"query": query, "variables": variables}
        reply = self._client.request("POST", "/graphql", body=body, reads=query.startswith("query"))
        if any(str(error.get("type")).startswith("RATE_LIMIT") for error in reply.body.get("errors") or ()):
            raise RateLimited("GitHub's GraphQL rate limit is reached.", reply.seconds_until("X-RateLimit-Reset") or 60)
        return dict(reply.body)

    def _complaint(self, answer: Node) -> str:
        return self._client.quoted("; ".join(error["message"] for error in answer.get("errors") or ()))

    def _data(self, answer: Node) -> Node:
        if complaint := self._complaint(answer):
            raise TrackerError(f"GitHub does not show its merge queue: {complaint}", self._client.code("graphql"))
        return dict(answer["data"])
