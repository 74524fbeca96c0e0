"""One way to act as a person or a CI system on each of the three forges, so that one test serves them all."""

from symphony.forges.location import locate
from symphony.forges.registry import open_forge
from tests.support import gitea
from tests.support.forges import github, gitlab, stand_in

WORKFLOW = "on: pull_request\njobs:\n  tests:\n    runs-on: linux\n    steps:\n      - run: make test\n"


class Site:
    """`host` has the repository. Verdicts are approve and reject; a check is pending, passed or failed."""

    def open(self, reviewers=(), token=None):
        return open_forge(locate(self.host.clone_url, self.kind, token=token or self.token), reviewers)

    def commit(self, name, text="text\n", branch="main", start=None):
        return self.host.commit(name, text, branch, start)


class StandInSite(Site):
    token = stand_in.TOKEN

    def __init__(self, folder):
        self.host = self.server = self.stand_in(folder / "forge")
        self.report, self.comment, self.review = self.host.report, self.host.comment, self.host.review
        self.dismiss, self.tip = self.host.dismiss, self.host.tip

    def close(self):
        self.server.close()
        assert not self.server.unknown

    def pulls(self):
        return [(pull.title, pull.body) for pull in self.server.pulls.values()]

    def delete_branch(self, branch):
        self.host.git("update-ref", "-d", f"refs/heads/{branch}")

    def parents(self, sha):
        return self.server.git("show", "-s", "--format=%P", sha).split()

    def set_state(self, number, state):
        self.server.set_state(number, state)

    def merge(self, number):
        self.server.land(self.server.pulls[number])

    def make_draft(self, number):
        self.server.pulls[number].draft, self.server.pulls[number].title = True, "WIP: held"

    def protect(self, checks=(), current=False, approval=False, bot_may_merge=True):
        self.server.required_checks, self.server.must_be_current = list(checks), current
        self.server.needs_approval, self.server.bot_may_merge = approval, bot_may_merge

    def hide(self):
        self.server.visible = False

    def let_timestamps_settle(self):
        self.server.skew_s += 63

    def await_recheck(self, number):
        """A stand-in sees at once that the base has moved."""


class GitHubSite(StandInSite):
    kind, stand_in = "github", github.GitHub

    def forbid_squash(self):
        self.server.settings["allow_squash_merge"] = False

    def fail_job(self, branch, log):
        self.server.job(self.server.start_workflow(self.tip(branch)), "tests", "failed", log)
        return self.tip(branch)


class GitLabSite(StandInSite):
    kind, stand_in = "gitlab", gitlab.GitLab

    def forbid_squash(self):
        self.server.settings["squash_option"] = "never"

    def fail_job(self, branch, log):
        self.server.job(self.server.start_pipeline(self.tip(branch)), "tests", "failed", log)
        return self.tip(branch)


class GiteaSite(Site):
    kind = "gitea"

    def __init__(self, folder):
        self.host = gitea.server().new_repository()
        self.api, self.token = self.host.api, self.host.server.tokens["bot"]

    def close(self):
        pass

    def tip(self, branch):
        return next((row["commit"]["id"] for row in self.api("GET", "branches") if row["name"] == branch), None)

    def pulls(self):
        return [(pull["title"], pull["body"]) for pull in self.api("GET", "pulls?state=all")][::-1]

    def delete_branch(self, branch):
        self.api("DELETE", f"branches/{branch}")

    def parents(self, sha):
        return [parent["sha"] for parent in self.api("GET", f"git/commits/{sha}")["parents"]]

    def report(self, sha, name, state, description=""):
        self.api(
            "POST", f"statuses/{sha}", {"context": name, "state": github.STATES[state], "description": description}
        )

    def comment(self, number, author, text):
        self.api("POST", f"issues/{number}/comments", {"body": text}, author)

    def review(self, number, author, verdict, text="", lines=()):
        comments = [{"path": path, "new_position": line, "body": words} for path, line, words in lines]
        event = {"approve": "APPROVED", "reject": "REQUEST_CHANGES"}[verdict]
        self.api("POST", f"pulls/{number}/reviews", {"event": event, "body": text, "comments": comments}, author)

    def dismiss(self, number):
        id = self.api("GET", f"pulls/{number}/reviews")[-1]["id"]
        self.api("POST", f"pulls/{number}/reviews/{id}/dismissals", {"message": ""})

    def set_state(self, number, state):
        self.api("PATCH", f"pulls/{number}", {"state": state})

    def merge(self, number):
        gitea.eventually(lambda: self.api("GET", f"pulls/{number}")["mergeable"])
        self.api("POST", f"pulls/{number}/merge", {"Do": "merge"})

    def make_draft(self, number):
        self.api("PATCH", f"pulls/{number}", {"title": "WIP: held"})

    def protect(self, checks=(), current=False, approval=False, bot_may_merge=True):
        if self.api("GET", "branch_protections"):
            self.api("DELETE", "branch_protections/main")
        rule = {"rule_name": "main", "enable_push": True, "block_on_outdated_branch": current}
        rule |= {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        rule |= {"required_approvals": int(approval), "enable_merge_whitelist": not bot_may_merge}
        self.api("POST", "branch_protections", rule)

    def forbid_squash(self):
        self.api("PATCH", "", {"has_pull_requests": True, "allow_squash_merge": False})

    def hide(self):
        self.api("DELETE", "")

    def let_timestamps_settle(self):
        """The real clock has to do it."""

    def await_recheck(self, number):
        """Gitea counts in the background how far a change is behind, and no API shows when it has."""
        query = "SELECT commits_behind FROM pull_request WHERE id = ?"
        gitea.eventually(lambda: self.host.server.query(query, self.api("GET", f"pulls/{number}")["id"])[0][0])

    def fail_job(self, branch, log):
        sha = self.commit(".gitea/workflows/ci.yml", WORKFLOW, branch)
        self.host.fail_next_job(log)
        return sha


STAND_INS = {"github": GitHubSite, "gitlab": GitLabSite}
SITES = STAND_INS | {"gitea": GiteaSite}
