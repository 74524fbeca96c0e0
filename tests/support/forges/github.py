"""GitHub's pull requests, checks, Actions and merge queue."""

from tests.support.forges.stand_in import PROJECT, WRITERS, GitForge, routed
from tests.support.trackers.server import Refused, StandIn, stamp

ROOT = f"/api/v3/repos/{PROJECT}"
STATES = {"pending": "pending", "passed": "success", "failed": "failure"}


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def seconds(moment):
    return f"{stamp(moment)[:19]}Z"


class LogStore(StandIn):
    """The other host to which a log's address redirects."""

    def __init__(self):
        super().__init__()
        self.logs = {}

    def route(self, request):
        return 200, {}, self.logs[int(request.parts[0])].encode()


class GitHub(GitForge):
    """The bot is an administrator, so a merge that it asks for goes past the base's rules."""

    queue_failure = "failed_checks"

    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.api_url, self.store = f"{self.origin}/api/v3", LogStore()
        self.statuses, self.check_runs, self.runs, self.line_comments = {}, [], {}, []
        self.settings, self.ruleset_checks, self.fine_grained = {}, [], False

    def close(self):
        self.store.close()
        super().close()

    def report(self, sha, name, state, description=""):
        row = {"id": next(self.ids), "context": name, "state": STATES[state], "description": description or None}
        self.statuses.setdefault(sha, {})[name] = row | {"target_url": None}

    def start_workflow(self, sha, workflow=1):
        id = next(self.ids)
        fields = {"head_sha": sha, "head_branch": "branch", "workflow_id": workflow, "event": "pull_request"}
        self.runs[id] = {"id": id, "check_suite_id": id + 9000, "run_attempt": 1, **fields}
        return id

    def job(self, run_id, name, state, log=""):
        id, run = next(self.ids), self.runs[run_id]
        self.store.logs[id] = log
        for earlier in self.check_runs:
            earlier["replaced"] |= (earlier["run_id"], earlier["name"]) == (run_id, name)
        self._check_run(id, run["head_sha"], name, state, run_id=run_id, run_attempt=run["run_attempt"])

    def app_check(self, sha, name, state, summary=None):
        self._check_run(next(self.ids), sha, name, state, run_id=None, summary=summary)

    def _check_run(self, id, sha, name, state, **fields):
        progress = ("in_progress", None) if state == "pending" else ("completed", STATES[state])
        row = {"id": id, "head_sha": sha, "name": name, "status": progress[0], "conclusion": progress[1]}
        self.check_runs.append(row | {"html_url": f"{self.origin}/runs/{id}", "replaced": False, **fields})

    def _written(self, pull, author, text):
        pull.updated = self.now()
        return {"id": next(self.ids), "user": user(author), "body": text, "author_association": "MEMBER"}

    def comment(self, number, author, text):
        pull = self.pulls[number]
        pull.comments.append(self._written(pull, author, text) | {"created_at": seconds(pull.updated)})
        return pull.comments[-1]

    def review(self, number, author, verdict, text="", lines=()):
        pull, state = self.pulls[number], {"approve": "APPROVED", "reject": "CHANGES_REQUESTED"}.get(verdict, verdict)
        review = self._written(pull, author, text) | {"state": state, "commit_id": pull.head}
        pull.reviews.append(review | {"submitted_at": seconds(pull.updated)})
        for path, line, words in lines:
            place = {"path": path, "line": None, "original_line": line, "pull_request_review_id": review["id"]}
            self.line_comments.append(
                self._written(pull, author, words) | place | {"created_at": seconds(pull.updated)}
            )

    def dismiss(self, number):
        self.pulls[number].reviews[-1]["state"], self.pulls[number].updated = "DISMISSED", self.now()

    def test_in_queue(self, pull, trial, passes):
        self.job(self.start_workflow(trial), "tests", "passed" if passes else "failed")

    def drop_from_queue(self, pull, reason, trial=None):
        self.queue.remove(pull)
        pull.removals.append(
            {"id": f"RFMQE_{next(self.ids)}", "reason": reason, "beforeCommit": trial and {"oid": trial}}
        )

    def _pull(self, number):
        if number not in self.pulls:
            raise Refused(404, "Not Found")
        return self.pulls[number]

    def _row(self, pull):
        return {
            "number": pull.number,
            "node_id": f"PR_{pull.number}",
            "html_url": f"{self.origin}/{PROJECT}/pull/{pull.number}",
            "state": "open" if pull.state == "open" else "closed",
            "title": pull.title,
            "body": pull.body,
            "draft": pull.draft,
            "updated_at": seconds(pull.updated),
            "merged_at": seconds(pull.updated) if pull.merge_commit else None,
            "merge_commit_sha": pull.merge_commit or "f" * 40,
            "head": {"ref": pull.branch, "sha": pull.head, "repo": {"id": 2 if pull.from_fork else 1}},
            "base": {"ref": pull.base, "repo": {"id": 1}},
        }

    def _merge_state(self, pull):
        if pull.state != "open" or pull.unchecked_reads:
            pull.unchecked_reads = max(pull.unchecked_reads - 1, 0)
            return "unknown"
        if not self.merged_tree(pull.base, pull.head):
            return "dirty"
        if self.must_be_current and self.is_behind(pull):
            return "behind"
        results = self._results(pull.head)
        unapproved = self.needs_approval and not any(review["state"] == "APPROVED" for review in pull.reviews)
        if unapproved or any(results.get(name) != "success" for name in self.required_checks + self.ruleset_checks):
            return "blocked"
        return "clean" if set(results.values()) <= {"success"} else "unstable"

    def _results(self, sha):
        results = {row["context"]: row["state"] for row in self.statuses.get(sha, {}).values()}
        return results | {row["name"]: row["conclusion"] or "pending" for row in self._current(head_sha=sha)}

    def _rollup(self, sha):
        results = self._results(sha).values()
        state = next((state for state in ("failure", "pending", "success") if state in results), None)
        return {"statusCheckRollup": state and {"state": state.upper()}}

    def _current(self, **wanted):
        return [row for row in self.check_runs if not row["replaced"] and wanted.items() <= row.items()]

    @routed("GET", ROOT)
    def repository(self, request):
        fields = {"id": 1, "owner": user("team"), "default_branch": "main", "archived": False}
        return fields | {"permissions": {"admin": True, "push": True, "pull": True}} | self.settings

    @routed("GET", f"{ROOT}/branches/(.+)")
    def branch(self, request, name):
        if not self.tip(name):
            raise Refused(404, "Branch not found")
        level = "non_admins" if self.required_checks else "off"
        required = {"enforcement_level": level, "contexts": self.required_checks, "checks": []}
        return {"name": name, "protection": {"enabled": level != "off", "required_status_checks": required}}

    @routed("GET", f"{ROOT}/rules/branches/(.+)")
    def rules(self, request, name):
        if not self.ruleset_checks:
            raise Refused(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
        checks = {"required_status_checks": [{"context": check} for check in self.ruleset_checks]}
        return [{"type": "deletion"}, {"type": "required_status_checks", "parameters": checks}]

    @routed("GET", f"{ROOT}/collaborators/([^/]+)/permission")
    def permission(self, request, login):
        return {"permission": "write" if login in WRITERS else "read"}

    @routed("GET", f"{ROOT}/pulls")
    def list_pulls(self, request):
        pulls = sorted(self.pulls.values(), key=lambda pull: pull.updated, reverse=True)
        wanted = (pull for pull in pulls if request.params.get("head") in (None, f"team:{pull.branch}"))
        return self.page(request, [self._row(pull) for pull in wanted])

    @routed("POST", f"{ROOT}/pulls")
    def create_pull(self, request):
        body = request.body
        if self.has_open_pull(body["head"]) or not self.tip(body["head"]):
            raise Refused(422, "Validation Failed")
        return 201, {}, self._row(self.open_pull(body["head"], body["base"], body["title"], body["body"]))

    @routed("GET", rf"{ROOT}/pulls/(\d+)")
    def get_pull(self, request, number):
        state = self._merge_state(pull := self._pull(number))
        return self._row(pull) | {
            "mergeable": None if state == "unknown" else state != "dirty",
            "mergeable_state": state,
        }

    @routed("PATCH", rf"{ROOT}/pulls/(\d+)")
    def edit_pull(self, request, number):
        vars(pull := self._pull(number)).update(request.body, updated=self.now())
        return self._row(pull)

    @routed("PUT", rf"{ROOT}/pulls/(\d+)/merge")
    def merge(self, request, number):
        pull = self._pull(number)
        if not self.bot_may_merge:
            raise Refused(405, "You're not authorized to push to this branch.")
        if self.has_queue or pull.state != "open" or not self.merged_tree(pull.base, pull.head):
            raise Refused(405, "Changes must be made through the merge queue" * self.has_queue or "Not mergeable")
        if request.body.get("sha", pull.head) != pull.head:
            raise Refused(409, "Head branch was modified. Review and try the merge again.")
        self.land(pull, request.body["merge_method"])
        return {"sha": pull.merge_commit, "merged": True, "message": "Pull Request successfully merged"}

    @routed("GET", rf"{ROOT}/pulls/(\d+)/reviews")
    def list_reviews(self, request, number):
        return self.page(request, self._pull(number).reviews)

    @routed("GET", rf"{ROOT}/pulls/(\d+)/comments")
    def list_line_comments(self, request, number):
        ids = [review["id"] for review in self._pull(number).reviews]
        return self.page(request, [row for row in self.line_comments if row["pull_request_review_id"] in ids])

    @routed("GET", rf"{ROOT}/issues/(\d+)/comments")
    def list_comments(self, request, number):
        return self.page(request, self._pull(number).comments)

    @routed("POST", rf"{ROOT}/issues/(\d+)/comments")
    def post_comment(self, request, number):
        return 201, {}, self.comment(number, "bot", request.body["body"])

    @routed("GET", rf"{ROOT}/commits/(\w+)/status")
    def combined_status(self, request, sha):
        rows = list(self.statuses.get(sha, {}).values())
        return self.page(request, rows, lambda page: {"state": "pending", "total_count": len(rows), "statuses": page})

    def _as_check_run(self, row):
        suite = self.runs[row["run_id"]]["check_suite_id"] if row["run_id"] else 1
        shown = {key: row[key] for key in ("id", "head_sha", "name", "status", "conclusion", "html_url")}
        output = {"title": None, "summary": row.get("summary"), "text": None}
        app = {"slug": "github-actions" if row["run_id"] else "other-ci"}
        return shown | {"app": app, "check_suite": {"id": suite}, "output": output}

    def _as_job(self, row):
        return {key: value for key, value in row.items() if key != "replaced"}

    def _find_check_run(self, id):
        return next(row for row in self.check_runs if row["id"] == id)

    @routed("GET", rf"{ROOT}/commits/(\w+)/check-runs")
    def list_check_runs(self, request, sha):
        if self.fine_grained:
            raise Refused(403, "Resource not accessible by personal access token")
        rows = list(map(self._as_check_run, self._current(head_sha=sha)))
        return self.page(request, rows, lambda page: {"total_count": len(rows), "check_runs": page})

    @routed("GET", rf"{ROOT}/check-runs/(\d+)")
    def get_check_run(self, request, id):
        return self._as_check_run(self._find_check_run(id))

    @routed("GET", f"{ROOT}/actions/runs")
    def list_runs(self, request):
        rows = [run for run in self.runs.values() if run["head_sha"] == request.params["head_sha"]]
        return {"total_count": len(rows), "workflow_runs": rows}

    @routed("GET", rf"{ROOT}/actions/runs/(\d+)")
    def get_run(self, request, id):
        return self.runs[id] | {"status": "in_progress" if self._current(run_id=id, conclusion=None) else "completed"}

    @routed("GET", rf"{ROOT}/actions/runs/(\d+)/jobs")
    def list_jobs(self, request, id):
        rows = list(map(self._as_job, self._current(run_id=id)))
        return {"total_count": len(rows), "jobs": rows}

    @routed("POST", rf"{ROOT}/actions/runs/(\d+)/rerun-failed-jobs")
    def rerun(self, request, id):
        if self._current(run_id=id, conclusion=None):
            raise Refused(403, "This workflow is already running")
        self.runs[id]["run_attempt"] += 1
        for row in self._current(run_id=id, conclusion="failure"):
            self.job(id, row["name"], "pending")
        return 201, {}, {}

    @routed("GET", rf"{ROOT}/actions/jobs/(\d+)")
    def get_job(self, request, id):
        return self._as_job(self._find_check_run(id))

    @routed("GET", rf"{ROOT}/actions/jobs/(\d+)/logs")
    def job_log(self, request, id):
        return 302, {"Location": f"{self.store.origin}/{id}?sig=signature"}, b""

    @routed("POST", "/api/graphql")
    def graphql(self, request):
        variables = request.body["variables"]
        if "statusCheckRollup" in request.query and self.fine_grained:
            return {"data": None, "errors": [{"type": "FORBIDDEN", "message": "Resource not accessible"}]}
        if "statusCheckRollup" in request.query:
            commits = {alias: sha for alias, sha in variables.items() if alias not in ("owner", "name")}
            return {"data": {"repository": {alias: self._rollup(sha) for alias, sha in commits.items()}}}
        if "base" in variables:
            return {"data": {"repository": {"mergeQueue": {"id": "MQ_1"} if self.has_queue else None}}}
        pull = self.pulls[variables.get("number") or int(variables["id"].removeprefix("PR_"))]
        if "number" in variables:
            node = {"isInMergeQueue": pull in self.queue, "timelineItems": {"nodes": pull.removals[-1:]}}
            return {"data": {"repository": {"pullRequest": node}}}
        if "dequeuePullRequest" in request.query:
            self.drop_from_queue(pull, "manual")
            return {"data": {"dequeuePullRequest": {"clientMutationId": None}}}
        if pull in self.queue or variables["head"] != pull.head or self._merge_state(pull) == "blocked":
            error = {"type": "UNPROCESSABLE", "message": "Pull request cannot be added to the queue"}
            return {"data": {"enqueuePullRequest": None}, "errors": [error]}
        self.queue.append(pull)
        return {"data": {"enqueuePullRequest": {"clientMutationId": None}}}
