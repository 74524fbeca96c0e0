"""A GitLab stand-in on loopback: one project's issues, notes, events, links, merge requests, pipelines and uploads.

It takes GitLab's worst case: a note or a label never moves the issue's updated_at, quick actions run in any text,
stored text is normalised, notes are filtered after paging, and notes and events have separate id sequences.
"""

import hashlib
import itertools
import json
import re
from datetime import timezone
from urllib.parse import parse_qsl, urlencode

from tests.support.trackers.server import Refused, StandIn, moment_of, stamp

OWNER, BOT, STRANGER, GUEST = 7, 8, 9, 10
NAMES = {OWNER: "owner", BOT: "bot", STRANGER: "stranger", GUEST: "guest"}
PROJECT_ID, PROJECT_PATH = 42, "team/project"
QUICK_ACTION = re.compile(r"(?mi)^/(close|reopen|label|unlabel|assign|merge)\b(.*)$\n?")


def token(user_id):
    return f"glpat-test0secret0token0{user_id}"


def user(user_id):
    return {"id": user_id, "username": NAMES[user_id], "name": NAMES[user_id].title(), "state": "active"}


def stored(text):
    return text.replace("\r", "").rstrip()


class GitLab(StandIn):
    """`zone` is the one in which times are written. `path` can be changed, to rename the project."""

    def __init__(self, latency=0.0, tls=None):
        super().__init__(latency, tls)
        self.url = f"{self.origin}/api/v4"
        self.project_url = f"{self.origin}/{PROJECT_PATH}"
        self.path, self.zone = PROJECT_PATH, timezone.utc
        self.visible = True  # whether the tokens can see the project
        self.members = {OWNER: 40, BOT: 40, GUEST: 10}
        self.issues, self.notes, self.label_events, self.state_events, self.links = {}, {}, {}, {}, {}
        self.merge_requests, self.pipelines, self.uploads = {}, [], {}
        self.quick_actions = []  # every one that ran
        self._iids, self._note_ids = itertools.count(1), itertools.count(100)
        self._label_event_ids, self._state_event_ids = itertools.count(100), itertools.count(100)

    def stamp(self, old=False):
        return self.now(old).astimezone(self.zone).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def add(self, description="", labels=(), old=False, author=OWNER, **fields):
        """Files an issue and returns its iid."""
        with self.lock:
            iid, at = next(self._iids), self.stamp(old)
            self.notes[iid], self.label_events[iid], self.state_events[iid], self.links[iid] = [], [], [], []
            issue = {"id": 9000 + iid, "iid": iid, "project_id": PROJECT_ID, "title": f"Task {iid}", "state": "opened"}
            issue |= {"description": stored(description), "issue_type": "issue", "labels": list(labels)}
            issue |= {"author": user(author), "assignee": user(OWNER), "assignees": [user(OWNER)]}
            issue |= {"created_at": at, "updated_at": at, "user_notes_count": 0, "moved_to_id": None}
            issue |= {"web_url": f"{self.project_url}/-/issues/{iid}", "references": {"full": f"{PROJECT_PATH}#{iid}"}}
            self.issues[iid] = issue | fields
            return iid

    def edit(self, iid, **fields):
        with self.lock:
            self.issues[iid].update(fields, updated_at=self.stamp())

    def note(self, iid, author, body, **fields):
        """Returns the note, or None for a text that holds nothing but quick actions."""
        with self.lock:
            if not (body := self._run_quick_actions(iid, author, body)):
                return None
            at = self.stamp()
            note = {"id": next(self._note_ids), "body": body, "author": user(author), "created_at": at}
            note |= {"updated_at": at, "system": False, "internal": False, "noteable_iid": iid, **fields}
            self.notes[iid].append(note)
            self.issues[iid]["user_notes_count"] += not note["system"]
            return note

    def react(self, note):
        """An emoji moves a note's updated_at."""
        with self.lock:
            note["updated_at"] = self.stamp()

    def label(self, iid, actor, name, action="add"):
        with self.lock:
            labels = self.issues[iid]["labels"]
            if (name in labels) == (action == "add"):
                return {}
            (labels.append if action == "add" else labels.remove)(name)
            event = {"id": next(self._label_event_ids), "user": user(actor), "created_at": self.stamp()}
            event |= {"action": action, "label": {"id": 1, "name": name}}
            self.label_events[iid].append(event | {"resource_type": "Issue", "resource_id": 9000 + iid})
            return self.label_events[iid][-1]

    def rewrite(self, iid, actor, field, text):
        self.edit(iid, **{field: text})
        said = f"<p>changed title from a to {text}</p>" if field == "title" else "changed the description"
        self.note(iid, actor, said, system=True)

    def assign(self, iid, actor, *ids):
        self.edit(iid, assignees=list(map(user, ids)))
        self.note(iid, actor, f"assigned to {' and '.join(f'@{NAMES[id]}' for id in ids)}", system=True)

    def set_state(self, iid, actor, state):
        with self.lock:
            if self.issues[iid]["state"] != state:
                self.edit(iid, state=state)
                event = {"id": next(self._state_event_ids), "user": user(actor), "created_at": self.stamp()}
                event |= {"resource_type": "Issue", "state": "closed" if state == "closed" else "reopened"}
                self.state_events[iid].append(event)
                self.note(iid, actor, event["state"], system=True)

    def block(self, iid, blocker):
        """`blocker` is an iid, or the record of an issue in another project."""
        with self.lock:
            self.links[iid].append(self.issues[blocker] if isinstance(blocker, int) else blocker)

    def add_merge_request(self, source_branch, sha, author=BOT, **fields):
        with self.lock:
            iid, at = len(self.merge_requests) + 1, self.stamp()
            request = {"id": 7000 + iid, "iid": iid, "project_id": PROJECT_ID, "title": f"Change {iid}", "sha": sha}
            request |= {"state": "opened", "source_branch": source_branch, "target_branch": "main", "description": ""}
            request |= {"author": user(author), "created_at": at, "updated_at": at, "merged_at": None}
            request |= {"merge_user": None, "detailed_merge_status": "mergeable", "head_pipeline": None}
            request |= {"diff_refs": {"head_sha": sha}, "web_url": f"{self.project_url}/-/merge_requests/{iid}"}
            self.merge_requests[iid] = request | fields
            return self.merge_requests[iid]

    def merge(self, iid, actor):
        with self.lock:
            request, at = self.merge_requests[iid], self.stamp()
            request |= {"state": "merged", "merged_at": at, "updated_at": at, "detailed_merge_status": "not_open"}
            request |= {"merge_user": user(actor), "merged_by": user(actor)}
            for closed in re.findall(r"(?i)closes #(\d+)", request["description"]):
                self.set_state(int(closed), actor, "closed")
            return request

    def _run_quick_actions(self, iid, actor, text):
        text = stored(text)
        for command, argument in QUICK_ACTION.findall(text):
            self.quick_actions.append(command := command.lower())
            if command in ("close", "reopen"):
                self.set_state(iid, actor, "closed" if command == "close" else "opened")
            for name in argument.split() if command.endswith("label") else ():
                self.label(iid, actor, name.strip('~"'), "add" if command == "label" else "remove")
        return QUICK_ACTION.sub("", text).rstrip()

    def route(self, request):
        sent = request.headers.get("PRIVATE-TOKEN") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        actor = next((id for id in NAMES if token(id) == sent), None)
        if actor is None:
            raise Refused(401, "401 Unauthorized")
        asked = request.params
        if "json" in request.headers.get("Content-Type", ""):
            asked |= request.body
        elif "urlencoded" in request.headers.get("Content-Type", ""):
            asked |= dict(parse_qsl(request.raw.decode()))
        parts = [int(part) if part.isdigit() else part for part in request.parts]
        try:
            match request.method, *parts:
                case "GET", "api", "v4", "user":
                    found = user(actor)
                case "GET", "api", "v4", "users":
                    found = [user(id) for id, name in NAMES.items() if name == asked.get("username")]
                case "GET", "api", "v4", "users", int(id):
                    found = user(id)
                case method, "api", "v4", "projects", project, *tail:
                    if project not in (PROJECT_ID, self.path, PROJECT_PATH) or not self.visible:
                        raise Refused(404, "404 Project Not Found")
                    if project not in (PROJECT_ID, self.path):
                        moved = request.target.replace(PROJECT_PATH.replace("/", "%2F"), str(PROJECT_ID), 1)
                        return (301, {"Location": self.origin + moved}, {}) if method == "GET" else (405, {}, {})
                    found = self._project(actor, method, tail, asked, request)
                case _:
                    found = None
        except KeyError:
            raise Refused(404, "404 Not found") from None
        return found if found is None or isinstance(found, tuple) else self._reply(request, asked, found)

    def _reply(self, request, asked, found):
        if request.method != "GET":
            return 201 if request.method == "POST" else 200, {}, found
        headers = {}
        if isinstance(found, list) and request.parts[-1] != "links":
            page, size = int(asked.get("page", 1)), min(int(asked.get("per_page", 20)), 100)
            headers = {"X-Page": str(page), "X-Per-Page": str(size), "X-Next-Page": ""}
            if len(found) > page * size:
                following = f"{self.origin}{request.target.partition('?')[0]}?{urlencode(asked | {'page': page + 1})}"
                headers |= {"X-Next-Page": str(page + 1), "Link": f'<{following}>; rel="next"'}
            found = found[(page - 1) * size : page * size]
            if asked.get("activity_filter") == "only_comments":
                found = [note for note in found if not note["system"]]
        headers["ETag"] = f'W/"{hashlib.sha256(json.dumps(found).encode()).hexdigest()[:32]}"'
        return (304, headers, b"") if request.headers.get("If-None-Match") == headers["ETag"] else (200, headers, found)

    def _project(self, actor, method, parts, asked, request):
        def ordered(rows):
            key = asked.get("order_by", "created_at")
            return sorted(rows, key=lambda row: (moment_of(row[key]), row["id"]), reverse=asked.get("sort") != "asc")

        match method, *parts:
            case ("GET",):
                project = {"id": PROJECT_ID, "path_with_namespace": self.path, "default_branch": "main"}
                return project | {"web_url": self.project_url}
            case "GET", "members", "all":
                return [user(id) | {"access_level": level} for id, level in self.members.items()]
            case "GET", "members", "all", int(id):
                return {"access_level": self.members[id]} | user(id)
            case "GET", "issues":
                return ordered(self._listed(asked))
            case "POST", "issues":
                labels = asked.get("labels") or []
                labels = labels.split(",") if isinstance(labels, str) else labels
                iid = self.add("", labels, author=actor, title=asked["title"], assignee=None, assignees=[])
                kept = {key: asked[key] for key in ("description", "assignee_ids", "issue_type") if key in asked}
                return self._update(iid, actor, kept)
            case "GET", "issues", int(iid):
                return self.issues[iid]
            case "PUT", "issues", int(iid):
                return self._update(iid, actor, asked)
            case _, "issues", int(iid), *_ if iid not in self.issues:
                raise KeyError(iid)
            case "GET", "issues", int(iid), "notes":
                return ordered(self.notes[iid])
            case "POST", "issues", int(iid), "notes":
                return self.note(iid, actor, asked["body"]) or (202, {}, {"commands_changes": {}})
            case "GET" | "PUT", "issues", int(iid), "notes", int(id):
                note = {note["id"]: note for note in self.notes[iid]}[id]
                if method == "PUT":
                    note |= {"body": self._run_quick_actions(iid, actor, asked["body"]), "updated_at": self.stamp()}
                return note
            case "GET", "issues", int(iid), "resource_label_events":
                return self.label_events[iid]
            case "GET", "issues", int(iid), "resource_state_events":
                return self.state_events[iid]
            case "GET", "issues", int(iid), "links":
                return [blocker | {"link_type": "is_blocked_by"} for blocker in self.links[iid]]
            case "GET", "issues", int(iid), "related_merge_requests" | "closed_by":
                return [one for one in self.merge_requests.values() if re.search(rf"#{iid}\b", one["description"])]
            case _, "merge_requests", *tail:
                return self._merge_requests(actor, method, tail, asked)
            case "GET", "pipelines":
                return [
                    pipeline for pipeline in reversed(self.pipelines) if asked.get("sha") in (None, pipeline["sha"])
                ]
            case "POST", "uploads":
                name, content = re.search(rb'(?s)filename="(.*?)".*?\r\n\r\n(.*)\r\n--', request.raw).groups()
                url = f"/uploads/{hashlib.sha256(request.raw).hexdigest()[:32]}/{name.decode()}"
                self.uploads[url] = content
                return {"id": len(self.uploads), "alt": name.decode(), "url": url, "markdown": f"[file]({url})"}
            case "GET", "uploads", secret, name:
                return 200, {}, self.uploads[f"/uploads/{secret}/{name}"]
        return None

    def _listed(self, asked):
        iids = {int(iid) for iid in asked.get("iids[]", asked.get("iids", "")).split(",") if iid}
        assignee = asked.get("assignee_id") or asked.get("assignee_username")
        return [
            issue
            for issue in self.issues.values()
            if asked.get("state", "all") in ("all", issue["state"])
            and (not iids or issue["iid"] in iids)
            and asked.get("issue_type") in (None, issue["issue_type"])
            and set(filter(None, asked.get("labels", "").split(","))) <= set(issue["labels"])
            and (
                "updated_after" not in asked
                or stamp(moment_of(issue["updated_at"])) >= stamp(moment_of(asked["updated_after"]))
            )
            and (not assignee or any(assignee in (str(one["id"]), one["username"]) for one in issue["assignees"]))
        ]

    def _update(self, iid, actor, asked):
        issue = self.issues[iid]

        def names(key):
            return list(filter(None, value.split(",") if isinstance(value := asked.get(key, []), str) else value))

        # Someone who may not label gets 200 and no change.
        if self.members.get(actor, 0) >= 15:
            replaced = set(issue["labels"]) - set(names("labels")) if "labels" in asked else ()
            for name in [*names("labels"), *names("add_labels")]:
                self.label(iid, actor, name)
            for name in [*replaced, *names("remove_labels")]:
                self.label(iid, actor, name, "remove")
        if "description" in asked:
            self.edit(iid, description=self._run_quick_actions(iid, actor, asked["description"]))
        if "assignee_ids" in asked:
            people = [user(int(id)) for id in names("assignee_ids")]
            self.edit(iid, assignees=people, assignee=people[0] if people else None)
        if changed := {key: asked[key] for key in ("title", "issue_type") if key in asked}:
            self.edit(iid, **changed)
        if "state_event" in asked:
            self.set_state(iid, actor, "closed" if asked["state_event"] == "close" else "opened")
        return issue

    def _merge_requests(self, actor, method, parts, asked):
        def matching(**wanted):
            rows = reversed(self.merge_requests.values())
            return [row for row in rows if all(value in (None, "all", row[key]) for key, value in wanted.items())]

        match method, *parts:
            case ("GET",):
                rows = matching(source_branch=asked.get("source_branch"), state=asked.get("state"))
                return [{key: row[key] for key in row if key not in ("diff_refs", "head_pipeline")} for row in rows]
            case ("POST",):
                if matching(source_branch=asked["source_branch"], target_branch=asked["target_branch"], state="opened"):
                    raise Refused(409, ["Another open merge request already exists for this source branch"])
                given = {key: asked[key] for key in ("title", "target_branch", "description") if key in asked}
                return self.add_merge_request(asked["source_branch"], "0" * 40, actor, diff_refs=None, **given)
            case "GET", int(iid):
                return self.merge_requests[iid]
            case "PUT", int(iid), "merge":
                if asked.get("sha") not in (None, self.merge_requests[iid]["sha"]):
                    raise Refused(409, "SHA does not match HEAD of source branch")
                return self.merge(iid, actor)
        return None
