"""An Asana stand-in on loopback: one project's tasks, sections, dependencies and stories.

As on Asana, a record holds only the fields that are asked for, a task's section and its `completed` flag are
independent, and each action of a batch counts against the limit. A move to another section leaves modified_at alone.
"""

import itertools
import json
import re
from dataclasses import replace
from urllib.parse import urlencode

from tests.support.trackers.server import Refused, StandIn, moment_of, stamp


def record(gid, name):
    return {"gid": str(gid), "name": name}


TOKEN = "2/1200/1201:test0secret0token0123456789"
PROJECT, OTHER_PROJECT, BOT = record(42, "Launch"), record(43, "Operations"), record(8, "Bot")
SECTIONS = {
    str(gid): record(gid, name) for gid, name in enumerate(("To Do", "In Progress", "Done", "Backlog", "In Review"), 51)
}
ELSEWHERE = {"project": OTHER_PROJECT, "section": record(61, "Done")}


def shown(value, paths):
    """The parts of a record that `opt_fields` names."""
    if isinstance(value, list):
        return [shown(item, paths) for item in value]
    if not isinstance(value, dict):
        return value
    inner = {"gid": []}
    for head, _, rest in (path.partition(".") for path in paths):
        inner.setdefault(head, []).append(rest)
    return {name: shown(value[name], rest) for name, rest in inner.items() if name in value}


class Asana(StandIn):
    """`allowance`, when set, is how many requests are left. Tasks in `hidden` answer 403."""

    def __init__(self, latency=0.0, tls=None):
        super().__init__(latency, tls)
        self.url = f"{self.origin}/api/1.0"
        self.tasks, self.stories = {}, {}
        self.hidden, self.visible, self.allowance = set(), True, None
        self._gids = itertools.count(1001)

    def add(self, description="", labels=(), old=False, **fields):
        """Files a task and returns its identifier."""
        with self.lock:
            task, at = record(next(self._gids), f"Task {len(self.tasks) + 1}"), stamp(self.now(old))
            gid = task["gid"]
            task |= {"resource_subtype": "default_task", "notes": description, "created_at": at, "modified_at": at}
            task |= {
                "completed": False,
                "assignee": None,
                "dependencies": [],
                "tags": [record(5, name) for name in labels],
            }
            task |= {"memberships": [ELSEWHERE, {"project": PROJECT, "section": SECTIONS["51"]}]}
            self.tasks[gid], self.stories[gid] = task | {"permalink_url": f"{self.origin}/task/{gid}"} | fields, []
            return f"ASANA-{gid}"

    def edit(self, gid, /, **fields):
        with self.lock:
            self.tasks[gid].update(fields, modified_at=stamp(self.now()))
            return self.tasks[gid]

    def move(self, gid, section):
        """Leaves the task at its place in the order, which may be far down the section."""
        with self.lock:
            self.tasks[gid]["memberships"] = [ELSEWHERE, {"project": PROJECT, "section": SECTIONS[section]}]
            self._story(gid, "section_changed", f"Bot moved this task to {SECTIONS[section]['name']}", BOT)

    def block(self, gid, blocker):
        self.edit(gid, dependencies=[*self.tasks[gid]["dependencies"], {"gid": blocker}])

    def comment(self, gid, text, author=BOT):
        with self.lock:
            self.edit(gid)
            return self._story(gid, "comment_added", text, author)

    def _story(self, gid, subtype, text, author):
        story = {"gid": str(next(self._gids)), "resource_subtype": subtype, "text": text, "created_by": author}
        self.stories[gid].append(story | {"created_at": stamp(self.now())})
        return self.stories[gid][-1]

    def error(self, message):
        return {"errors": [{"message": message}]}

    def route(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refused(401, "Not Authorized")
        if (request.method, *request.parts[2:]) == ("POST", "batch"):
            if not 0 < len(actions := request.body["data"]["actions"]) <= 10:
                raise Refused(400, "actions: A batch holds between 1 and 10 actions.")
            return 200, {}, {"data": [self._batched(request, action) for action in actions]}
        if self.allowance is not None:
            self.allowance -= 1
            if self.allowance < 0:
                return 429, {"Retry-After": "30"}, self.error("You have made too many requests recently.")
        query, found = request.params, self._data(request)
        if found is None:
            return None
        fields = query.get("opt_fields", "name").split(",")
        if not isinstance(found, list):
            return 201 if request.method == "POST" and found else 200, {}, {"data": shown(found, fields)}
        if "limit" not in query and request.parts[-1] == "stories":
            return 200, {}, {"data": shown(found, fields)}
        if not 1 <= int(query.get("limit", 0)) <= 100:
            raise Refused(400, "limit: Must be between 1 and 100.")
        start = int(query.get("offset", "at0").removeprefix("at"))
        end = start + int(query["limit"])
        following = {"offset": f"at{end}"} if end < len(found) else None
        return 200, {}, {"data": shown(found[start:end], fields), "next_page": following}

    def _batched(self, outer, action):
        query = {"opt_fields" if name == "fields" else name: value for name, value in action.get("options", {}).items()}
        method, data = action["method"].upper(), action.get("data", {})
        target = f"/api/1.0{action['relative_path']}?{urlencode(query | (data if method == 'GET' else {}), doseq=True)}"
        inner = replace(outer, method=method, target=target, raw=json.dumps({"data": data}).encode())
        return dict(zip(("status_code", "headers", "body"), self.answer(inner), strict=True))

    def _listed(self, section, query):
        since = stamp(moment_of(query["modified_since"])) if "modified_since" in query else ""
        return [
            task
            for task in reversed(self.tasks.values())
            if task["modified_at"] >= since and not (task["completed"] and "completed_since" in query)
            if any(
                one["project"] is PROJECT and section in (None, one["section"]["gid"]) for one in task["memberships"]
            )
            if task["gid"] not in self.hidden
        ]

    def _data(self, request):
        query = request.params
        match request.method, *request.parts[2:]:
            case "GET", "users", "me":
                return BOT
            case _ if not self.visible:
                raise Refused(403, "You do not have access to this project.")
            case "GET", "projects", "42":
                return PROJECT
            case "GET", "projects", "42", "sections":
                return list(SECTIONS.values())
            case "GET", "projects", "42", "tasks":  # modified_since works only on /tasks
                return self._listed(None, query.keys() & {"completed_since"})
            case "GET", "projects", *_:
                raise Refused(404, "project: Unknown object")
            case "GET", "tasks":
                if (query.get("project") == "42") == (query.get("section") in SECTIONS):
                    raise Refused(400, "Must specify exactly one of project, tag, section, or assignee + workspace")
                return self._listed(query.get("section"), query)
            case "POST", "tasks":
                return self.tasks[self.add(name=request.body["data"]["name"]).removeprefix("ASANA-")]
            case "POST", "sections", section, "addTask":
                self.move(request.body["data"]["task"], section)
                return {}
            case _, "tasks", gid, *_ if gid not in self.tasks or gid in self.hidden:
                raise Refused(403 if gid in self.hidden else 404, "task: Unknown object")
            case "GET", "tasks", gid:
                return self.tasks[gid]
            case "PUT", "tasks", gid:
                return self.edit(gid, **request.body["data"])
            case "GET", "tasks", gid, "stories":
                return self.stories[gid]
            case "POST", "tasks", gid, "stories":
                data = request.body["data"]
                return self.comment(
                    gid, data.get("text") or re.fullmatch("(?s)<body>(.*)</body>", data["html_text"])[1]
                )
        return None
