"""Pull requests on GitHub."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from urllib.parse import urlsplit

from symphony.errors import TrackerError
from symphony.forges.base import RepositoryFacts
from symphony.forges.github_graphql import GraphQL
from symphony.forges.pulls import PullsForge
from symphony.forges.rest import check_id, segment
from symphony.http.addresses import may_carry_secrets
from symphony.http.client import Reply, Unavailable
from symphony.http.payload import Node, name, optional_text, rows, text, utc
from symphony.http.services import GitHubClient, TokenlessClient, is_bot, login_of
from symphony.model.change import (
    Check,
    CheckState,
    MergeRefused,
    Method,
    Obstacle,
    Protection,
    PullRequest,
    PullState,
    Queued,
    Rerun,
)
from symphony.model.location import Location

CHANGES_PAGE = 10  # a row has some 15 kB

_METHOD_SETTINGS = {
    Method.SQUASH: "allow_squash_merge",
    Method.MERGE: "allow_merge_commit",
    Method.REBASE: "allow_rebase_merge",
}
_OBSTACLES = {
    "unknown": (Obstacle.NOT_READY, "it is still checking it"),
    "dirty": (Obstacle.CONFLICT, "it conflicts with the base"),
    "behind": (Obstacle.BEHIND, "it is behind the base"),
    "blocked": (Obstacle.PROTECTED, "a rule of the base is not met, such as a required review or check"),
}


class GitHubForge(PullsForge):
    """One repository on GitHub."""

    client_class = GitHubClient
    settle_s = 5  # timestamps are whole seconds, and replicas lag

    def __init__(self, location: Location, reviewers: Collection[str] = ()) -> None:
        super().__init__(location, reviewers)
        self._graphql = GraphQL(location)
        self._sees_check_runs = True
        self._is_app = location.token.startswith("ghs_")

    def _repository(self, settings: Node) -> RepositoryFacts:
        permissions = {} if self._is_app else settings.get("permissions", {})
        can_push = False if settings["archived"] else permissions.get("push")
        methods = frozenset(method for method, key in _METHOD_SETTINGS.items() if settings.get(key, True))
        return RepositoryFacts(name(settings["default_branch"]), can_push, methods)

    def _protection(self, base: str) -> Protection:
        # The protection itself is for administrators only, but the branch shows this much of it to all.
        if (branch := self._optional(self._branch_path(base), 403)) is None:
            return Protection(None, self._has_queue(base))
        classic = branch.get("protection", {}).get("required_status_checks", {})
        checks = [] if classic.get("enforcement_level") == "off" else list(rows(classic.get("contexts", [])))
        rules_path = self._path(f"rules/branches/{segment(base)}")
        # Older servers and free private repositories have no rulesets.
        if self.client.cache.get(rules_path, {"per_page": self.client.page_size}, allow=[403, 404]).status < 400:
            for rule in self.client.rows(rules_path):
                if rule["type"] == "required_status_checks":
                    checks += (check["context"] for check in rule["parameters"]["required_status_checks"])
        return Protection(tuple(dict.fromkeys(map(name, checks))), self._has_queue(base))

    def _has_queue(self, base: str) -> bool:
        return self._remembered(f"queue of {base}", lambda: self._graphql.has_queue(base))

    def _detailed(self, node: Node) -> PullRequest:
        pull_request = super()._detailed(node)
        if pull_request.state is not PullState.OPEN or not self._has_queue(pull_request.base):
            return pull_request
        queued, removal = self._graphql.standing(pull_request.number)
        return replace(pull_request, queued=queued, removal=removal)

    def _of_branch(self, branch: str, base: str) -> list[Node]:
        query = {"state": "all", "head": f"{name(self._settings()['owner']['login'])}:{branch}"}
        return [node for node in self.client.rows(self._path("pulls"), query) if self._is_from(node, branch)]

    def _changed(self, since: str) -> Iterator[tuple[list[Node], Reply]]:
        # The address never changes, so its ETag holds from tick to tick.
        query = {"state": "all", "sort": "updated", "direction": "desc", "per_page": CHANGES_PAGE}
        for page, reply in self.client.pages(self._path("pulls"), query):
            yield page, reply
            if page and name(utc(page[-1]["updated_at"])) < since:
                return

    def _is_member(self, node: Node) -> bool:
        """`author_association` also covers those who may only read, and hides a private member."""
        if is_bot(node["user"]):
            return False
        path = self._path(f"collaborators/{segment(login_of(node))}/permission")
        rights = self._remembered(path, lambda: self._optional(path, 404))
        return rights is not None and rights["permission"] in ("admin", "write")

    def _line_comments(self, number: int, reviews: list[Node]) -> list[Node]:
        return self.client.rows(f"{self._pull_path(number)}/comments") if reviews else []

    def _line(self, comment: Node) -> int | None:
        return int(comment.get("line") or comment.get("original_line") or 0) or None

    def _check_marks(self, heads: Mapping[str, int]) -> Mapping[str, object] | None:
        return self._graphql.rollups(list(heads))

    def _checks(self, commit: str, number: int | None) -> list[Check]:
        return [*self._statuses(commit, "state"), *(_check(commit, run) for run in self._check_runs(commit))]

    def _check_runs(self, commit: str) -> list[Node]:
        path = self._path(f"commits/{segment(commit)}/check-runs")
        reply = self.client.cache.get(path, {"per_page": self.client.page_size}, allow=[403])
        self._sees_check_runs = reply.status != 403
        if not self._sees_check_runs:
            # A fine-grained token can read only those of Actions, as jobs with the same ids.
            paths = (self._path(f"actions/runs/{run['id']:d}/jobs") for run in self._workflow_runs(commit)[0])
            return [job for path in paths for job in self.client.rows(path, key="jobs")]
        runs = rows(reply.body["check_runs"])
        if len(runs) < reply.body["total_count"]:
            runs = self.client.rows(path, key="check_runs")
        if len({run["name"] for run in runs}) == len(runs):
            return runs
        # A workflow that was started twice leaves both runs on the commit, and only the later one counts.
        replaced = {run.get("check_suite_id") for run in self._workflow_runs(commit)[1]}
        return [run for run in runs if not run["check_suite"] or run["check_suite"]["id"] not in replaced]

    def _workflow_runs(self, commit: str) -> tuple[list[Node], list[Node]]:
        """The latest for each workflow and event, and the others."""
        runs = self.client.rows(self._path("actions/runs"), {"head_sha": commit}, "workflow_runs")
        in_order = sorted(runs, key=lambda run: run["id"])
        latest = list({(run["workflow_id"], run["event"], run["head_branch"]): run for run in in_order}.values())
        return latest, [run for run in runs if run not in latest]

    def _log(self, check: Check) -> str:
        kind, _, id = check.id.split(":")
        if kind == "job" and (log := self._job_log(id)):
            return log
        run = self._optional(self._path(f"check-runs/{id}"), 403, 404) if kind != "status" else None
        return "\n".join(text(run["output"][key] or "") for key in ("summary", "text")) if run else ""

    def _job_log(self, id: str) -> str:
        reply = self._download(self.client, self._path(f"actions/jobs/{id}/logs"))
        if reply and reply.status == 302:
            if not may_carry_secrets(reply.headers["Location"]):
                return ""
            target = urlsplit(reply.headers["Location"])
            store = TokenlessClient(f"{target.scheme}://{target.netloc}")
            try:
                reply = self._download(store, f"{target.path}?{target.query}")
            except Unavailable:
                return ""  # a firewall that lets GitHub through may not know this host
        return reply.content.decode(errors="replace") if reply and reply.status == 200 else ""

    def _rerun(self, check: Check) -> Rerun:
        if not (job := self._optional(self._path(f"actions/jobs/{check.id.split(':')[2]}"), 403, 404)):
            return Rerun.IMPOSSIBLE
        path = self._path(f"actions/runs/{job['run_id']:d}")
        run = self._get(path)
        if run["run_attempt"] > job["run_attempt"]:
            return Rerun.STARTED
        if run["status"] != "completed":
            return Rerun.LATER
        # All failed jobs at once: while one runs again, GitHub refuses to start another.
        reply = self.client.request("POST", f"{path}/rerun-failed-jobs", allow=[403])
        return Rerun.IMPOSSIBLE if reply.status == 403 else Rerun.STARTED

    def _merge(self, node: Node, method: Method) -> Queued | MergeRefused | None:
        state = "unknown" if node["mergeable"] is None else node["mergeable_state"]
        has_queue = self._has_queue(node["base"]["ref"])
        if has_queue and self._graphql.standing(node["number"])[0]:
            return Queued()
        # Asked before the merge, since an administrator's token would merge past the rules.
        if state in (("unknown", "dirty") if has_queue else _OBSTACLES):
            return self._refused(*_OBSTACLES[state])
        if state == "unstable" and not self._sees_check_runs:
            advice = "Look at the pull request's checks. A classic token or an app's can read them all."
            return self._refused(Obstacle.PROTECTED, "a check that this token cannot read has not passed", advice)
        if has_queue:
            complaint = self._graphql.enqueue(node["node_id"], node["head"]["sha"])
            return self._refused(Obstacle.PROTECTED, complaint) if complaint else Queued()
        return self._wrong_method(method) or self._merge_now(node, method)

    def _merge_now(self, node: Node, method: Method) -> MergeRefused | None:
        if method is Method.REBASE and node.get("rebaseable") is False:
            return self._cannot_rebase()
        fields = {"sha": node["head"]["sha"], "merge_method": method.value}
        path = f"{self._pull_path(node['number'])}/merge"
        reply = self.client.request("PUT", path, body=fields, allow=[403, 404, 405, 409, 422])
        if reply.status < 300:
            return None
        complaint = self.client.complaint(reply)
        if reply.status == 409:
            return self._refused(Obstacle.HEAD_MOVED, complaint)
        passing = any(words in complaint.lower() for words in ("was modified", "not mergeable", "in progress"))
        return self._refused(Obstacle.NOT_READY if passing else Obstacle.PROTECTED, complaint)

    def _dequeue(self, node: Node) -> None:
        if not self._has_queue(node["base"]["ref"]) or not self._graphql.standing(node["number"])[0]:
            return
        if (complaint := self._graphql.dequeue(node["node_id"])) and self._graphql.standing(node["number"])[0]:
            raise TrackerError(f"GitHub keeps the pull request in its merge queue: {complaint}. Remove it by hand.")


def _check(commit: str, run: Node) -> Check:
    """From a check run, or from a job of Actions."""
    is_job = "run_id" in run or (run["app"] or {}).get("slug") == "github-actions"
    if run["status"] != "completed":
        state = CheckState.PENDING
    else:
        state = CheckState.PASSED if run["conclusion"] in ("success", "neutral", "skipped") else CheckState.FAILED
    return Check(
        id=check_id("job" if is_job else "run", commit, run["id"]),
        name=text(run["name"]),
        state=state,
        description=text(run.get("output", {}).get("title") or run["conclusion"] or run["status"]),
        url=optional_text(run["html_url"]),
        can_rerun=is_job,
    )
