"""Pull requests on Gitea and Forgejo."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from urllib.parse import urljoin

from symphony.forges.base import RepositoryFacts
from symphony.forges.pulls import PullsForge
from symphony.forges.rest import segment
from symphony.forges.watch import HEADS_IN_TURN
from symphony.http.client import Reply
from symphony.http.gitea_members import GiteaMembers
from symphony.http.payload import Node, name, rows
from symphony.http.services import GiteaClient, TokenlessClient, login_of, since_query
from symphony.model.change import Check, MergeRefused, Method, Obstacle, Protection, Role

_METHOD_SETTINGS = {
    Method.SQUASH: "allow_squash_merge",
    Method.MERGE: "allow_merge_commits",
    Method.REBASE: "allow_rebase",
}
_OBSTACLES = {
    "try again later": Obstacle.NOT_READY,
    "push out of date": Obstacle.NOT_READY,  # the base moved during the merge
    "head out of date": Obstacle.HEAD_MOVED,
    "behind the base": Obstacle.BEHIND,
}


class GiteaForge(PullsForge):
    """One repository on Gitea or Forgejo."""

    client: GiteaClient
    client_class = GiteaClient
    merge_lasts_s = 30  # two calls at once both merge, and closing it meanwhile leaves it unmerged
    settle_s = 3  # timestamps are whole seconds
    marks_every_check = False  # only those of Actions have a list

    def _repository(self, settings: Node) -> RepositoryFacts:
        can_push = settings["permissions"]["push"] and not settings["archived"] and not settings["mirror"]
        methods = frozenset(method for method, key in _METHOD_SETTINGS.items() if settings[key])
        return RepositoryFacts(name(settings["default_branch"]), can_push, methods)

    def _protection(self, base: str) -> Protection:
        # The rule itself is for administrators only, but the branch shows this much of it to all.
        branch = self._get(self._branch_path(base))
        if not branch["enable_status_check"]:
            return Protection()
        return Protection(tuple(map(name, rows(branch["status_check_contexts"] or ["*"]))))

    def _branch_of(self, node: Node) -> str:
        return name(node["head"]["label"])  # `ref` changes when the branch is deleted

    def _of_branch(self, branch: str, base: str) -> list[Node]:
        first = self._optional(self._path(f"pulls/{segment(base)}/{segment(branch)}"), 404)
        if not first or self._is_open(first):
            return [first] if first else []
        # Only the first can be asked for, and the list has no filter by branch.
        listed = (node for page, _ in self.client.pages(self._path("pulls"), {"state": "all"}) for node in page)
        later = itertools.takewhile(lambda node: node["number"] > first["number"], listed)
        return [first, *(node for node in later if self._is_from(node, branch))]

    def _changed(self, since: str) -> Iterator[tuple[list[Node], Reply]]:
        # The list of pull requests has no `since`, and runs git for each row.
        return self.client.pages(self._path("issues"), {"type": "pulls", "state": "all"} | since_query(since))

    @functools.cached_property
    def _members(self) -> GiteaMembers:
        return GiteaMembers(self.client, self._project)

    def _is_member(self, node: Node) -> bool:
        """Gitea marks a verdict as official only if its author may approve, which is proof enough."""
        login = login_of(node)
        if node.get("official"):
            return login in self._remembered("assignable", self._members.assignable)
        return bool(self._remembered(f"member {login}", lambda: self._members.among([login])))

    def _verdict_role(self, review: Node) -> Role:
        """A rule of the base can leave a member out of those whose approval is official."""
        role = self._author_role(review)
        unofficial = review["state"] == "APPROVED" and not review["official"]
        return Role.REVIEWER if role is Role.MEMBER and unofficial else role

    def _line_comments(self, number: int, reviews: list[Node]) -> list[Node]:
        paths = (
            f"{self._pull_path(number)}/reviews/{row['id']:d}/comments" for row in reviews if row["comments_count"]
        )
        return [comment for path in paths for comment in rows(self.client.request("GET", path).body)]

    def _line(self, comment: Node) -> int | None:
        return int(comment["position"] or comment["original_position"]) or None

    def _check_marks(self, heads: Mapping[str, int]) -> Mapping[str, object] | None:
        """Each head's newest job, which Gitea lists once a runner has taken it. Its check is pending before that."""
        if len(heads) <= HEADS_IN_TURN:
            return None
        # Runs and jobs are for the owner only. With Actions switched off, so is this.
        listing = self._optional(self._path("actions/tasks?limit=50"), 403, 404) or {}
        jobs = sorted(rows(listing.get("workflow_runs") or []), key=lambda job: job["id"])
        return {name(job["head_sha"]): (job["id"], job["status"]) for job in jobs}

    def _checks(self, commit: str, number: int | None) -> list[Check]:
        # Gitea's own Actions give a path in place of a URL.
        statuses = self._statuses(commit, "status")
        return [replace(check, url=check.url and urljoin(self.client.address, check.url)) for check in statuses]

    def _log(self, check: Check) -> str:
        web_root = self.client.address.removesuffix("/api/v1")
        page = (check.url or "").removeprefix(web_root)
        if not re.fullmatch(r"/[\w.-]+/[\w.-]+/actions/runs/\d+/jobs/\d+", page):
            return ""
        if job := self._job(page, check.id.split(":")[1]):
            log = self._download(self.client, self._path(f"actions/jobs/{job['id']:d}/logs"))
        else:
            # Only the owner may list runs. The job's page offers the log too, if the repository is public.
            log = self._download(TokenlessClient(web_root), f"{page}/logs")
        is_text = log and log.headers.get("Content-Type", "").startswith("text/plain")
        return log.content.decode(errors="replace") if log and is_text else ""

    def _job(self, page: str, commit: str) -> Node | None:
        """A job's page is named by counts of runs and jobs, and the API wants their ids."""
        listing = self._optional(self._path(f"actions/runs?head_sha={commit}&limit=50"), 403, 404)
        for run in rows((listing or {}).get("workflow_runs") or []):
            if run["html_url"].endswith(page.rpartition("/jobs/")[0]):
                jobs = self.client.rows(self._path(f"actions/runs/{run['id']:d}/jobs"), key="jobs")
                return next((job for job in jobs if job["html_url"].endswith(page)), None)
        return None

    def _merge(self, node: Node, method: Method) -> MergeRefused | None:
        if refusal := self._wrong_method(method):
            return refusal
        fields = {"Do": method.value, "head_commit_id": node["head"]["sha"]}
        path = f"{self._pull_path(node['number'])}/merge"
        reply = self.client.request("POST", path, body=fields, allow=[403, 405, 409, 500])
        if reply.status < 300:
            return None
        complaint = self.client.complaint(reply)
        if reply.status == 500:
            return self._refused(Obstacle.NOT_READY, f"{complaint}, as for a conflict that it has not noticed yet")
        obstacle = next((found for words, found in _OBSTACLES.items() if words in complaint.lower()), None)
        if obstacle is Obstacle.NOT_READY:
            return self._refused(obstacle, "it is still checking it, or has found a conflict")
        if not obstacle and reply.status == 409 and b"conflict" in reply.content.lower():
            return self._cannot_rebase() if method is Method.REBASE else self._refused(Obstacle.CONFLICT, complaint)
        return self._refused(obstacle or Obstacle.PROTECTED, complaint)
