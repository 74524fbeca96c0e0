"""A GitHub stand-in on loopback: one repository's issues, comments and dependencies.

As on GitHub, pull requests are listed among the issues, times count whole seconds, links name the repository by its
id, a 304 is free and bare, and a transferred issue redirects to its new home.
"""

import hashlib
import itertools
import json
from urllib.parse import urlencode

from tests.support.trackers.server import Refused, StandIn, moment_of

TOKEN = "ghp_test0secret0token0123456789"
REPO = "team/project"
# The token is the bot's. `private` is a collaborator whose membership the token cannot see.
ASSOCIATIONS = {"member": "MEMBER", "bot": "COLLABORATOR", "private": "CONTRIBUTOR", "ci[bot]": "MEMBER"}
COLLABORATORS = ("member", "bot", "private")


def user(login):
    return {"login": login, "id": sum(login.encode()), "type": "Bot" if login.endswith("[bot]") else "User"}


def _labelled(actor, name, at):
    return {"event": "labeled", "actor": user(actor), "label": {"name": name}, "created_at": at}


class GitHub(StandIn):
    """`allowance` is how many requests are left. `repo` can be changed, to rename the repository."""

    def __init__(self, latency=0.0, tls=None):
        super().__init__(latency, tls)
        self.repo, self.visible = REPO, True
        self.allowance, self.refill_s = None, 3600
        self.issues, self.comments, self.blockers = {}, [], {}
        self.events, self.edits = {}, {}
        self.deleted, self.transferred = set(), {}
        self._numbers = itertools.count(1)

    @property
    def url(self):
        return f"{self.origin}/repos/{self.repo}"

    def stamp(self, old=False):
        return self.now(old).strftime("%Y-%m-%dT%H:%M:%SZ")

    def _written(self, author, body, at):
        by = {"user": user(author), "author_association": ASSOCIATIONS.get(author, "NONE")}
        return by | {"body": body or None, "created_at": at, "updated_at": at}

    def add(self, description="", labels=(), old=False, author="member", **fields):
        """Files an issue and returns its identifier."""
        with self.lock:
            number = next(self._numbers)
            issue = self._written(author, description, self.stamp(old))
            issue |= {"id": 9000 + number, "node_id": f"I_{number}", "number": number, "title": f"Task {number}"}
            issue |= {"state": "open", "comments": 0, "html_url": f"{self.origin}/{REPO}/issues/{number}"}
            issue |= {"labels": [{"name": name} for name in labels], "assignee": None, "assignees": []}
            self.issues[f"GH-{number}"] = issue | fields
            # An issue template labels in the author's name.
            self.events[f"GH-{number}"] = [_labelled(author, name, issue["created_at"]) for name in labels]
            return f"GH-{number}"

    def edit(self, key, /, **fields):
        with self.lock:
            if "labels" in fields:
                fields["labels"] = [{"name": name} for name in fields["labels"]]
            self.issues[key].update(fields, updated_at=self.stamp())
            return self.issues[key]

    def label(self, key, actor, name):
        with self.lock:
            self.edit(key, labels={name, *(label["name"] for label in self.issues[key]["labels"])})
            self.events[key].append(_labelled(actor, name, self.stamp()))

    def rewrite(self, key, actor, field, text):
        with self.lock:
            self.edit(key, **{"title" if field == "title" else "body": text})
            self.edits.setdefault((key, field), []).append({"at": self.stamp(), "by": {"login": actor}})

    def _edits(self, key):
        return {
            "author": {"login": self.issues[key]["user"]["login"]},
            "userContentEdits": {"nodes": self.edits.get((key, "description"), [])[::-1]},
            "timelineItems": {"nodes": self.edits.get((key, "title"), [])},
        }

    def assign(self, key, actor, *logins):
        with self.lock:
            self.edit(key, assignees=list(map(user, logins)))
            for person in map(user, logins):
                self.events[key].append(
                    {"event": "assigned", "actor": person, "assignee": person, "assigner": user(actor)}
                    | {"created_at": self.stamp()}
                )

    def comment(self, key, author, body):
        with self.lock:
            issue = self.edit(key, comments=self.issues[key]["comments"] + 1)
            comment = {"id": 100 + len(self.comments), "issue_url": f"{self.url}/issues/{issue['number']}"}
            self.comments.append(comment | self._written(author, body, self.stamp()))
            return self.comments[-1]

    def block(self, key, blocker):
        """`blocker` is an identifier, or the record of an issue elsewhere. It moves no timestamp."""
        with self.lock:
            self.blockers.setdefault(key, []).append(self.issues[blocker] if isinstance(blocker, str) else blocker)

    def delete(self, key):
        with self.lock:
            self.deleted.add(str(self.issues.pop(key)["number"]))

    def transfer(self, key):
        with self.lock:
            issue = self.issues.pop(key)
            self.transferred[str(issue["number"])] = issue | {"repository_url": f"{self.origin}/repos/team/other"}

    def route(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refused(401, "Bad credentials")
        if not request.headers.get("User-Agent"):
            raise Refused(403, "Please make sure your request has a User-Agent header")
        if self.allowance == 0:
            return 403, self._limits(), self.error("API rate limit exceeded for user ID 8.")
        if not (reply := self._route(request)):
            return None
        status, headers, body = reply
        if (request.method, status) == ("GET", 200):
            headers["ETag"] = f'W/"{hashlib.sha256(json.dumps(body).encode()).hexdigest()}"'
            if headers["ETag"] == request.headers.get("If-None-Match"):
                return 304, {"ETag": headers["ETag"]} | self._limits(), b""
        if self.allowance:
            self.allowance -= 1
        return status, headers | self._limits(), body

    def _limits(self):
        if self.allowance is None:
            return {}
        return {
            "x-ratelimit-remaining": str(self.allowance),
            "x-ratelimit-reset": str(int(self.time() + self.refill_s)),
        }

    def _route(self, request):
        match request.parts:
            case ["user"]:
                return 200, {}, user("bot")
            case ["graphql"] if "userContentEdits" in request.body["query"]:
                issue = self._edits(f"GH-{request.body['variables']['number']}")
                return 200, {}, {"data": {"repository": {"issue": issue}}}
            case ["repositories", "43", "issues", number]:
                return 200, {}, self.transferred[number]
            case ["repositories", "42", *parts] if self.visible:
                return self._repository(request, parts)
            case ["repos", owner, name, *parts] if self.visible and f"{owner}/{name}" == self.repo:
                return self._repository(request, parts)
            case ["repos", "team", "project", *_] if self.visible:
                moved = self.origin + request.target.replace(f"/repos/{REPO}", "/repositories/42")
                return 301 if request.method == "GET" else 307, {"Location": moved}, self.error("Moved Permanently")
        raise Refused(404, "Not Found")

    def _shown(self, issue):
        blockers = self.blockers.get(f"GH-{issue['number']}", ())
        counts = {"blocked_by": sum(one["state"] == "open" for one in blockers), "total_blocked_by": len(blockers)}
        return {"repository_url": self.url, "issue_dependencies_summary": counts} | issue

    def _repository(self, request, parts):
        query = request.params

        def page(rows, show=dict):
            if "since" in query:
                rows = [row for row in rows if moment_of(row["updated_at"]) >= moment_of(query["since"])]
            number, size = int(query.get("page", 1)), min(int(query.get("per_page", 30)), 100)
            following = f"{self.origin}/repositories/42/{'/'.join(parts)}?{urlencode(query | {'page': number + 1})}"
            headers = {"Link": f'<{following}>; rel="next"'} if len(rows) > number * size else {}
            return 200, headers, list(map(show, rows[(number - 1) * size : number * size]))

        match request.method, *parts:
            case ("GET",):
                return 200, {}, {"id": 42, "full_name": self.repo, "url": self.url, "has_issues": True}
            case "GET", "collaborators":
                return page(list(map(user, COLLABORATORS)))
            case "GET", "collaborators", login:
                return (204, {}, b"") if login in COLLABORATORS else (404, {}, self.error("Not Found"))
            case "POST", "issues":
                return 201, {}, self._shown(self.issues[self.add(author="bot", title=request.body["title"])])
            case "PATCH", "issues", "comments", id:
                self.comments[int(id) - 100].update(body=request.body["body"])
                return 200, {}, self.comments[int(id) - 100]
            case "GET", "issues":
                rows = [one for one in self.issues.values() if query.get("state", "open") in ("all", one["state"])]
                order = f"{query.get('sort', 'created')}_at"
                rows.sort(key=lambda row: (row[order], row["id"]), reverse=query.get("direction") != "asc")
                return page(rows, self._shown)
            case _, "issues", number, *_ if number in self.deleted:
                raise Refused(410, "This issue was deleted")
            case "GET", "issues", number if number in self.transferred:
                return 301, {"Location": f"{self.origin}/repositories/43/issues/{number}"}, self.error("Moved")
            case method, "issues", number, *tail:
                if not (issue := self.issues.get(key := f"GH-{number}")):
                    raise Refused(404, "Not Found")
                match method, *tail:
                    case ("GET",):
                        return 200, {}, self._shown(issue)
                    case ("PATCH",):
                        return 200, {}, self._shown(self.edit(key, **request.body))
                    case "GET", "comments":
                        return page([one for one in self.comments if one["issue_url"].endswith(f"/{number}")])
                    case "POST", "comments":
                        return 201, {}, self.comment(key, "bot", request.body["body"])
                    case "GET", "events":
                        return page(self.events.get(key, []))
                    case "GET", "dependencies", "blocked_by":
                        return page(self.blockers.get(key, []), self._shown)
        return None
