"""GitLab's merge requests, pipelines and merge trains."""

import re
from datetime import timedelta

from tests.support.forges.stand_in import PROJECT, WRITERS, GitForge, routed
from tests.support.trackers.server import Refused, moment_of, stamp

ROOT = "/api/v4/projects/42"
REQUEST = rf"{ROOT}/merge_requests/(\d+)"
STATES = {"pending": "running", "passed": "success", "failed": "failed"}


class GitLab(GitForge):
    """A note moves no timestamp that is under a minute old, and `head_pipeline` may be an older head's."""

    queue_failure = "the pipeline did not succeed"

    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.api_url = f"{self.origin}/api/v4"
        self.pipelines, self.jobs, self.users, self.settings = {}, [], [], {}
        self.approvers, self.reviewers = {}, {}

    def user(self, name):
        self.users += [name] * (name not in self.users)
        return {"id": self.users.index(name) + 1, "username": name}

    def start_pipeline(self, sha, ref="branch", source="push", status=None):
        id = next(self.ids)
        self.pipelines[id] = {"id": id, "sha": sha, "ref": ref, "source": source, "status": status}
        return id

    def job(self, pipeline_id, name, state, log="", description=None, allow_failure=False):
        for earlier in self.jobs:
            earlier["retried"] |= (earlier["pipeline_id"], earlier["name"]) == (pipeline_id, name)
        row = {"id": next(self.ids), "pipeline_id": pipeline_id, "name": name, "status": STATES.get(state, state)}
        row |= {"description": description, "target_url": None, "allow_failure": allow_failure}
        self.jobs.append(row | {"log": log, "retried": False})

    def report(self, sha, name, state, description=""):
        known = (id for id, row in self.pipelines.items() if (row["sha"], row["source"]) == (sha, "external"))
        self.job(next(known, None) or self.start_pipeline(sha, source="external"), name, state, "", description)

    def comment(self, number, author, text, **fields):
        pull, now = self.pulls[number], self.now()
        if not fields.get("system") and re.search(r"(?m)^/close$", text):
            self.set_state(number, "closed")
        if now - pull.updated >= timedelta(minutes=1):
            pull.updated = now
        note = {"id": next(self.ids), "author": self.user(author), "body": text, "created_at": stamp(now)}
        pull.comments.append(note | {"system": False, "internal": False} | fields)
        return pull.comments[-1]

    def review(self, number, author, verdict, text="", lines=()):
        if text:
            self.comment(number, author, text)
        for path, line, words in lines:
            position = {"new_path": path, "old_path": path, "new_line": line, "old_line": None}
            self.comment(number, author, words, position=position)
        approvers = self.approvers.setdefault(number, set())
        (approvers.add if verdict == "approve" else approvers.discard)(author)
        self.reviewers.setdefault(number, set()).add(author)
        event = "approved this merge request" if verdict == "approve" else "requested changes"
        self.comment(number, author, event, system=True)

    def dismiss(self, number):
        self.approvers[number], self.reviewers[number] = set(), set()

    def test_in_queue(self, pull, trial, passes):
        pipeline = self.start_pipeline(trial, f"refs/merge-requests/{pull.number}/train", "merge_request_event")
        self.job(pipeline, "tests", "passed" if passes else "failed")

    def drop_from_queue(self, pull, reason, trial=None):
        self.queue.remove(pull)
        why = f" because {reason}. [Learn more]({self.origin}/help)." if reason else ""
        self.comment(pull.number, "bot", f"removed this merge request from the merge train{why}", system=True)

    def _pull(self, number):
        if number not in self.pulls:
            raise Refused(404, "404 Not found")
        return self.pulls[number]

    def _row(self, pull):
        return {
            "iid": pull.number,
            "web_url": f"{self.origin}/{PROJECT}/-/merge_requests/{pull.number}",
            "state": "opened" if pull.state == "open" else pull.state,
            "title": pull.title,
            "description": pull.body,
            "draft": pull.draft,
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": 43 if pull.from_fork else 42,
            "target_project_id": 42,
            "sha": pull.head,
            "merge_commit_sha": None if pull.merge_commit == pull.head else pull.merge_commit,
            "squash_commit_sha": None,
            "updated_at": stamp(pull.updated),
            "user_notes_count": sum(not note["system"] for note in pull.comments),
            "reviewers": list(map(self.user, sorted(self.reviewers.get(pull.number, ())))),
        }

    def _pipeline(self, row):
        jobs = (job for job in self.jobs if job["pipeline_id"] == row["id"] and not job["retried"])
        states = {job["status"] for job in jobs if not job["allow_failure"]}
        status = row["status"] or next((state for state in ("running", "failed") if state in states), "success")
        return row | {"status": status, "web_url": f"{self.origin}/{PROJECT}/-/pipelines/{row['id']}"}

    def _pipelines_of(self, pull):
        heads, refs = [head for _, head, _ in pull.versions], f"refs/merge-requests/{pull.number}/"
        rows = (row for row in reversed(self.pipelines.values()) if row["sha"] in heads or row["ref"].startswith(refs))
        return list(map(self._pipeline, rows))

    def _merge_status(self, pull):
        if pull.state != "open":
            return "not_open"
        if pull.unchecked_reads:
            pull.unchecked_reads -= 1
            return "checking"
        if not self.merged_tree(pull.base, pull.head):
            return "conflict"
        if (self.must_be_current or self.settings.get("merge_method") == "ff") and self.is_behind(pull):
            return "need_rebase"
        newest = next((row["status"] for row in self._pipelines_of(pull) if row["sha"] == pull.head), None)
        if self.required_checks and newest != "success":
            return "ci_still_running" if newest == "running" else "ci_must_pass"
        return "not_approved" if self.needs_approval and not self.approvers.get(pull.number) else "mergeable"

    def _require_mergeable(self, request, pull):
        if not self.bot_may_merge:
            raise Refused(401, "401 Unauthorized")
        if self._merge_status(pull) != "mergeable":
            raise Refused(405, "405 Method Not Allowed")
        if request.body.get("sha", pull.head) != pull.head:
            raise Refused(409, f"SHA does not match HEAD of source branch: {pull.head}")

    @routed("GET", "/api/v4/projects/team%2Fapp")
    def project(self, request):
        return {
            "id": 42,
            "default_branch": "main",
            "archived": False,
            "permissions": {"project_access": {"access_level": 30}, "group_access": None},
            "merge_method": "merge",
            "squash_option": "default_off",
            "only_allow_merge_if_pipeline_succeeds": bool(self.required_checks),
            "merge_pipelines_enabled": self.has_queue,
            "merge_trains_enabled": self.has_queue,
        } | self.settings

    @routed("GET", rf"{ROOT}/members/all/(\d+)")
    def member(self, request, id):
        name = self.users[id - 1]
        if name == "stranger":
            raise Refused(404, "404 Not found")
        return self.user(name) | {"access_level": 30 if name in WRITERS or "_bot" in name else 20}

    @routed("GET", rf"{ROOT}/repository/commits/(\w+)")
    def get_commit(self, request, sha):
        return {"id": sha, "parent_ids": self.git("show", "-s", "--format=%P", sha).split()}

    @routed("GET", f"{ROOT}/merge_requests")
    def list_requests(self, request):
        since = moment_of(request.params.get("updated_after", "2000-01-01T00:00:00Z"))
        pulls = (pull for pull in self.pulls.values() if request.params.get("source_branch") in (None, pull.branch))
        return self.page(request, [self._row(pull) for pull in pulls if pull.updated >= since])

    @routed("POST", f"{ROOT}/merge_requests")
    def create_request(self, request):
        body = request.body
        if self.has_open_pull(body["source_branch"]):
            raise Refused(409, ["Another open merge request already exists for this source branch"])
        if not self.tip(body["source_branch"]):
            raise Refused(400, {"source_branch": ["does not exist"]})
        pull = self.open_pull(body["source_branch"], body["target_branch"])
        return 201, {}, self.edit_request(request, pull.number)

    @routed("GET", REQUEST)
    def get_request(self, request, number):
        pull = self._pull(number)
        head_pipeline = next(iter(self._pipelines_of(pull)), None)
        return self._row(pull) | {"detailed_merge_status": self._merge_status(pull), "head_pipeline": head_pipeline}

    @routed("PUT", REQUEST)
    def edit_request(self, request, number):
        pull, body = self._pull(number), request.body
        pull.title, pull.body, pull.updated = (
            body.get("title", pull.title),
            body.get("description", pull.body),
            self.now(),
        )
        if body.get("state_event") == "close" or re.search(r"(?m)^/close$", pull.body):
            pull.state = "closed"
        return self._row(pull)

    @routed("PUT", f"{REQUEST}/merge")
    def merge(self, request, number):
        self._require_mergeable(request, pull := self._pull(number))
        unsquashed = "rebase" if self.settings.get("merge_method") == "ff" else "merge"
        self.land(pull, "squash" if request.body.get("squash") else unsquashed)
        return self._row(pull)

    @routed("GET", f"{REQUEST}/notes")
    def list_notes(self, request, number):
        return self.page(request, self._pull(number).comments[::-1])

    @routed("POST", f"{REQUEST}/notes")
    def post_note(self, request, number):
        return 201, {}, self.comment(number, "bot", request.body["body"])

    @routed("GET", f"{REQUEST}/approvals")
    def approvals(self, request, number):
        return {"approved_by": [{"user": self.user(name)} for name in sorted(self.approvers.get(number, ()))]}

    @routed("GET", f"{REQUEST}/versions")
    def versions(self, request, number):
        versions = reversed(self._pull(number).versions)
        return self.page(
            request, [{"id": id, "head_commit_sha": sha, "created_at": stamp(at)} for id, sha, at in versions]
        )

    @routed("GET", f"{REQUEST}/pipelines")
    def request_pipelines(self, request, number):
        return self.page(request, self._pipelines_of(self._pull(number)))

    @routed("GET", f"{ROOT}/pipelines")
    def list_pipelines(self, request):
        rows = (row for row in reversed(self.pipelines.values()) if request.params.get("sha") in (None, row["sha"]))
        return self.page(request, list(map(self._pipeline, rows)))

    @routed("GET", rf"{ROOT}/pipelines/(\d+)")
    def get_pipeline(self, request, id):
        row = self._pipeline(self.pipelines[id])
        return row | {"yaml_errors": "jobs config should contain a job" if self.pipelines[id]["status"] else None}

    @routed("GET", rf"{ROOT}/repository/commits/(\w+)/statuses")
    def list_statuses(self, request, sha):
        rows = [
            {key: value for key, value in job.items() if key not in ("log", "retried")}
            for job in self.jobs
            if self.pipelines[job["pipeline_id"]]["sha"] == sha and not job["retried"]
            if request.params.get("pipeline_id") in (None, str(job["pipeline_id"]))
        ]
        return self.page(request, rows)

    def _job(self, id):
        job = next(job for job in self.jobs if job["id"] == id)
        if self.pipelines[job["pipeline_id"]]["source"] == "external":
            raise Refused(404, "404 Not found")
        return job

    @routed("GET", rf"{ROOT}/jobs/(\d+)/trace")
    def trace(self, request, id):
        return self._job(id)["log"].encode()

    @routed("POST", rf"{ROOT}/jobs/(\d+)/retry")
    def retry(self, request, id):
        if (job := self._job(id))["retried"]:
            raise Refused(403, "403 Forbidden - Job is not retryable")
        self.job(job["pipeline_id"], job["name"], "pending")
        return 201, {}, {"id": self.jobs[-1]["id"]}

    @routed("GET", rf"{ROOT}/merge_trains/merge_requests/(\d+)")
    def train_status(self, request, number):
        if self._pull(number) not in self.queue:
            raise Refused(404, "404 Merge Train Merge Request Not Found")
        return {"status": "fresh"}

    @routed("POST", rf"{ROOT}/merge_trains/merge_requests/(\d+)")
    def add_to_train(self, request, number):
        self._require_mergeable(request, pull := self._pull(number))
        self.queue.append(pull)
        return 201, {}, [{"status": "idle"}]

    @routed("POST", f"{REQUEST}/cancel_merge_when_pipeline_succeeds")
    def leave_train(self, request, number):
        self.drop_from_queue(self._pull(number), None)
        return 201, {}, {"status": "success"}
