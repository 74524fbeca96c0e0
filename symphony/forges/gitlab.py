"""Merge requests on GitLab."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from symphony.forges.base import RepositoryFacts
from symphony.forges.rest import RestForge, check_id, segment
from symphony.http.client import Reply
from symphony.http.payload import Node, name, optional_text, rows, text, utc
from symphony.http.services import GITLAB_BOT_NAME, GitLabClient, neutralised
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
    QueueRemoval,
    Remark,
    Rerun,
    Review,
    Role,
    Verdict,
)
from symphony.times import moment_of

PIPELINE = "pipeline"  # the name of the check that stands for a whole pipeline
DEVELOPER = 30  # the lowest role that may push
SAME_REVIEW_S = 5  # a review's notes are stored one by one, and then its approval

_STATES = {"opened": PullState.OPEN, "locked": PullState.OPEN, "merged": PullState.MERGED, "closed": PullState.CLOSED}
_CHECK_STATES = {"success": CheckState.PASSED, **dict.fromkeys(("failed", "canceled", "skipped"), CheckState.FAILED)}
_APPROVED, _CHANGES_REQUESTED = "approved this merge request", "requested changes"
_REMOVED = re.compile(
    r"(?:removed|aborted) this merge request from the merge train(?: because (.*?))?(?:\. \[|$)", re.S
)
_OBSTACLES = {
    **dict.fromkeys(
        ("unchecked", "checking", "preparing", "approvals_syncing", "ci_still_running"), Obstacle.NOT_READY
    ),
    "conflict": Obstacle.CONFLICT,
    "need_rebase": Obstacle.BEHIND,
}


class GitLabForge(RestForge):
    """One project on GitLab."""

    client_class = GitLabClient
    settle_s = 62  # a note leaves `updated_at` alone while that is under a minute old
    number_key = "iid"
    _project_id: int | None = None

    def _repository_path(self) -> str:
        return f"/projects/{segment(self._project)}"

    def _path(self, below: str) -> str:
        # A renamed project answers writes only by its id.
        self._project_id = self._project_id or int(self._settings()["id"])
        return f"/projects/{self._project_id}/{below}"

    def _pull_path(self, number: int) -> str:
        return self._path(f"merge_requests/{number:d}")

    def _comments_path(self, number: int) -> str:
        return f"{self._pull_path(number)}/notes"

    def _as_body(self, words: str) -> str:
        return neutralised(super()._as_body(words))

    def _repository(self, settings: Node) -> RepositoryFacts:
        levels = [access["access_level"] for access in settings.get("permissions", {}).values() if access]
        # An administrator, or a member through an invited group, has no level here.
        can_push = False if settings.get("archived") else max(levels) >= DEVELOPER if levels else None
        # The project chooses between merge commits and fast-forwards. A request can only choose to squash.
        unsquashed = Method.REBASE if settings.get("merge_method") == "ff" else Method.MERGE
        methods = {"always": {Method.SQUASH}, "never": {unsquashed}}.get(
            settings.get("squash_option", ""), {Method.SQUASH, unsquashed}
        )
        return RepositoryFacts(name(settings["default_branch"]), can_push, frozenset(methods))

    def _protection(self, base: str) -> Protection:
        settings = self._fresh_settings()
        if "only_allow_merge_if_pipeline_succeeds" not in settings:
            return Protection(None)
        return Protection(
            (PIPELINE,) if settings["only_allow_merge_if_pipeline_succeeds"] else (), _has_train(settings)
        )

    def _outline(self, node: Node) -> PullRequest:
        state = _STATES[node["state"]]
        landed = node.get("merge_commit_sha") or node.get("squash_commit_sha") or node["sha"]
        return PullRequest(
            number=int(node["iid"]),
            url=text(node["web_url"]),
            state=state,
            branch=name(node["source_branch"]),
            base=name(node["target_branch"]),
            head=text(node["sha"] or ""),  # null until a new merge request has been prepared
            draft=bool(node.get("draft")),
            merge_commit=name(landed) if state is PullState.MERGED else None,
        )

    def _detailed(self, node: Node) -> PullRequest:
        notes = sorted(self.client.rows(self._comments_path(node["iid"])), key=lambda note: note["id"])
        events = [note for note in notes if note["system"]]
        approvals = [event for event in events if event["body"] == _APPROVED]
        # The agent's answer is public, and could quote an internal note.
        public = (note for note in notes if not note["system"] and not note.get("internal"))
        remarks = tuple(self._remark(note, approvals) for note in public)
        pull_request = replace(self._outline(node), reviews=tuple(self._standing(node, events)), remarks=remarks)
        if pull_request.state is not PullState.OPEN or not _has_train(self._settings()):
            return pull_request
        if self._is_on_train(pull_request.number):
            return replace(pull_request, queued=True)
        return replace(pull_request, removal=self._removal(pull_request.number, events))

    def _remark(self, note: Node, approvals: list[Node]) -> Remark:
        position = note.get("position") or {}
        own = (approval for approval in approvals if approval["author"]["id"] == note["author"]["id"])
        return Remark(
            id=f"note:{name(note['id'])}",
            author=name(note["author"]["username"]),
            role=self._author_role(note),
            text=text(note["body"]),
            created_at=_time(note),
            path=optional_text(position.get("new_path") or position.get("old_path")),
            line=int(position.get("new_line") or position.get("old_line") or 0) or None,
            asks_nothing=any(0 <= _seconds(approval) - _seconds(note) <= SAME_REVIEW_S for approval in own),
        )

    def _author_role(self, note: Node) -> Role:
        def is_member() -> bool:
            member = self._remembered(path, lambda: self._optional(path, 404))
            return member is not None and member["access_level"] >= DEVELOPER

        author, path = name(note["author"]["username"]), self._path(f"members/all/{note['author']['id']:d}")
        return self._role(author, note["body"], lambda: not GITLAB_BOT_NAME.fullmatch(author) and is_member())

    def _standing(self, node: Node, events: list[Node]) -> Iterator[Review]:
        """Only GitLab's own notes give a verdict an id and a time, and only that time shows its head."""
        latest = {event["author"]["id"]: event for event in events if event["body"] in (_APPROVED, _CHANGES_REQUESTED)}
        if not latest:
            return
        path = self._pull_path(node["iid"])
        holders = {
            _APPROVED: {row["user"]["id"] for row in rows(self._get(f"{path}/approvals")["approved_by"])},
            _CHANGES_REQUESTED: {reviewer["id"] for reviewer in rows(node.get("reviewers") or [])},
        }
        versions = sorted(self.client.rows(f"{path}/versions"), key=lambda version: -version["id"])
        for user, event in latest.items():
            if user in holders[event["body"]]:
                yield Review(
                    id=f"note:{name(event['id'])}",
                    author=name(event["author"]["username"]),
                    role=self._author_role(event),
                    verdict=Verdict.APPROVED if event["body"] == _APPROVED else Verdict.CHANGES_REQUESTED,
                    head=next((row["head_commit_sha"] for row in versions if _time(row) < _time(event)), None),
                )

    def _is_on_train(self, number: int) -> bool:
        car = self._optional(self._path(f"merge_trains/merge_requests/{number:d}"), 404)
        return car is not None and car["status"] not in ("merged", "skip_merged")

    def _removal(self, number: int, events: list[Node]) -> QueueRemoval | None:
        for event in reversed(events):
            if found := _REMOVED.match(event["body"]):
                pipelines = self.client.rows(f"{self._pull_path(number)}/pipelines")
                tried = (row for row in pipelines if row["ref"] == f"refs/merge-requests/{number}/train")
                commit = name(last["sha"]) if (last := max(tried, key=lambda row: row["id"], default=None)) else None
                return QueueRemoval(f"note:{name(event['id'])}", found[1] or "manual", commit)
        return None

    def _of_branch(self, branch: str, base: str) -> list[Node]:
        nodes = self.client.rows(self._path("merge_requests"), {"state": "all", "source_branch": branch})
        # A stranger's fork can have a branch of the same name.
        return [node for node in nodes if node["source_project_id"] == node["target_project_id"]]

    def _create(self, branch: str, base: str, title: str, body: str) -> Node:
        fields = {"source_branch": branch, "target_branch": base, "title": title, "description": body}
        return dict(self.client.request("POST", self._path("merge_requests"), body=fields).body)

    def _edit(self, number: int, title: str, body: str) -> None:
        self.client.request("PUT", self._pull_path(number), body={"title": title, "description": body})

    def _close(self, number: int) -> None:
        self.client.request("PUT", self._pull_path(number), body={"state_event": "close"})

    def _changed(self, since: str) -> Iterator[tuple[list[Node], Reply]]:
        query = {"state": "all", "updated_after": since, "order_by": "updated_at"}
        return self.client.pages(self._path("merge_requests"), query)

    def _check_marks(self, heads: Mapping[str, int]) -> Mapping[str, object] | None:
        if self._settings().get("builds_access_level") == "disabled":
            return {}
        # The address never changes, so its ETag holds from tick to tick. A trial merge is known only by its ref.
        page, _ = next(self.client.pages(self._path("pipelines"), {"order_by": "updated_at", "sort": "desc"}))
        trials = {f"refs/merge-requests/{number}/merge": head for head, number in heads.items()}
        marks: dict[str, list[object]] = {}
        for row in page:
            marks.setdefault(trials.get(row["ref"]) or name(row["sha"]), []).append(
                (row["id"], row["status"], row.get("updated_at"))
            )
        return marks

    def _checks(self, commit: str, number: int | None) -> list[Check]:
        # Without a commit, the list would be that of all pipelines. With CI switched off, it is forbidden.
        if not commit or self._settings().get("builds_access_level") == "disabled":
            return []
        pipelines = self.client.rows(self._path("pipelines"), {"sha": commit})
        if number and self._settings().get("merge_pipelines_enabled"):
            pipelines = [*pipelines, *self._trial_merge_pipelines(commit, number)]
        in_order = sorted(pipelines, key=lambda pipeline: pipeline["id"])
        # Pipelines of one merge request replace each other, whether they ran on its head or on a trial merge.
        latest = {(re.sub(r"/(head|merge)$", "", row["ref"]), row.get("source")): row for row in in_order}
        return [check for pipeline in latest.values() for check in self._pipeline_checks(pipeline)]

    def _trial_merge_pipelines(self, commit: str, number: int) -> list[Node]:
        """`head_pipeline` may be that of an older head. Only the trial merge's parents tell."""
        page, _ = next(self.client.pages(f"{self._pull_path(number)}/pipelines"))
        trials = (row for row in page if row["ref"] == f"refs/merge-requests/{number}/merge")
        if not (newest := max(trials, key=lambda row: row["id"], default=None)):
            return []
        trial = self._optional(self._path(f"repository/commits/{segment(newest['sha'])}"), 404)
        return [newest] if trial and commit in trial["parent_ids"][1:] else []

    def _pipeline_checks(self, pipeline: Node) -> list[Check]:
        commit = name(pipeline["sha"])
        jobs = self.client.rows(self._statuses_path(commit), {"pipeline_id": pipeline["id"]})
        checks = [
            Check(
                id=check_id("job", commit, job["id"]),
                name=text(job["name"]),
                state=_CHECK_STATES.get(job["status"], CheckState.PENDING),
                description=text(job["description"] or job["status"]),
                url=optional_text(job["target_url"] or pipeline["web_url"]),
                can_rerun=pipeline.get("source") != "external",
            )
            for job in jobs
            # These neither pass nor hold anything up.
            if job["status"] != "skipped" and (job["status"] == "success" or not job["allow_failure"])
        ]
        # A failed job and its pipeline's failure are one fact.
        if any(check.state is CheckState.FAILED for check in checks):
            return checks
        state = _CHECK_STATES.get(pipeline["status"], CheckState.PENDING)
        # Its status follows that of its jobs a moment later, also when a failed one runs again.
        if any(check.state is CheckState.PENDING for check in checks):
            state = CheckState.PENDING
        id = check_id(PIPELINE, commit, pipeline["id"])
        return [*checks, Check(id, PIPELINE, state, text(pipeline["status"]), optional_text(pipeline["web_url"]))]

    def _statuses_path(self, commit: str) -> str:
        return self._path(f"repository/commits/{segment(commit)}/statuses")

    def _log(self, check: Check) -> str:
        kind, _, id = check.id.split(":")
        if kind == PIPELINE:
            return text(self._get(self._path(f"pipelines/{id}")).get("yaml_errors") or "")
        log = self._download(self.client, self._path(f"jobs/{id}/trace"))
        return log.content.decode(errors="replace") if log and log.status == 200 else ""

    def _rerun(self, check: Check) -> Rerun:
        _, commit, id = check.id.split(":")
        if all(name(job["id"]) != id for job in self.client.rows(self._statuses_path(commit))):
            return Rerun.STARTED  # a later run has taken its place
        reply = self.client.request("POST", self._path(f"jobs/{id}/retry"), allow=[403, 404])
        return Rerun.STARTED if reply.status < 300 else Rerun.IMPOSSIBLE

    def _merge(self, node: Node, method: Method) -> Queued | MergeRefused | None:
        number, has_train = node["iid"], _has_train(self._settings())
        if has_train and self._is_on_train(number):
            return Queued()
        if refusal := self._wrong_method(method) or self._obstacle(node):
            return refusal
        fields = {"sha": node["sha"], "squash": method is Method.SQUASH}
        if has_train:
            reply = self.client.send("POST", self._path(f"merge_trains/merge_requests/{number:d}"), body=fields)
        else:
            reply = self.client.send("PUT", f"{self._pull_path(number)}/merge", body=fields)
        if reply.status == 401:  # with a token that has just read the merge request
            return self._refused(Obstacle.PROTECTED, "the token's account may not merge into the base")
        self.client.accepted(reply, "the merge", [400, 403, 405, 406, 409, 422])
        if reply.status < 300:
            return Queued() if has_train else None
        if reply.status == 409:
            return self._refused(Obstacle.HEAD_MOVED, self.client.complaint(reply))
        node = self._get(self._pull_path(number))
        cause = node.get("merge_error") or self.client.complaint(reply)
        return self._obstacle(node) or self._refused(Obstacle.PROTECTED, cause)

    def _obstacle(self, node: Node) -> MergeRefused | None:
        status = "checking" if node["state"] == "locked" else name(node["detailed_merge_status"])
        if status == "ci_must_pass" and (node.get("head_pipeline") or {}).get("status") == "success":
            status = "checking"  # it still has the pipeline of an older head
        if status == "mergeable":
            return None
        return self._refused(_OBSTACLES.get(status, Obstacle.PROTECTED), f"its merge status is {status}")

    def _dequeue(self, node: Node) -> None:
        if _has_train(self._settings()) and self._is_on_train(node["iid"]):
            self.client.request("POST", f"{self._pull_path(node['iid'])}/cancel_merge_when_pipeline_succeeds")


def _has_train(settings: Node) -> bool:
    return bool(settings.get("merge_trains_enabled") and settings.get("merge_pipelines_enabled"))


def _time(node: Node) -> str:
    return name(utc(node["created_at"]))


def _seconds(node: Node) -> float:
    return moment_of(_time(node))
