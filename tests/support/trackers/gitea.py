"""The real Gitea as a board. A relay in front of it logs the requests, and can add faults."""

import itertools
import json

from symphony.trackers.registry import open_tracker
from symphony.workflow.settings import TrackerSettings
from tests.support import gitea
from tests.support.trackers.server import StandIn


class Relay(StandIn):
    def __init__(self, real, **options):
        super().__init__(**options)
        self.real, self.spoilt = real, set()

    def route(self, request):
        sent = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        url = self.real.origin + request.target
        reply = self.real.http.request(request.method, url, data=request.raw, headers=sent, allow_redirects=False)
        headers = {name: reply.headers[name] for name in ("Link", "X-Total-Count", "Location") if name in reply.headers}
        if "json" not in reply.headers.get("Content-Type", "") or not reply.content:
            return reply.status_code, headers, reply.content
        return reply.status_code, headers, json.loads(reply.content, object_hook=self._spoil)

    def _spoil(self, node):
        return node | {"title": None} if node.get("number") in self.spoilt else node


class GiteaBoard:
    kind, secret_key = "gitea", "token"
    active, done = "open", "closed"

    def __init__(self, folder, **relay_options):
        self.folder, self.real = str(folder), gitea.server()
        self.repository, self.server = self.real.new_repository(auto_init=False), Relay(self.real, **relay_options)
        self.api, self.token = self.repository.api, self.real.tokens["bot"]
        self.provider = {
            "api_url": f"{self.server.origin}/api/v1",
            "token": self.token,
            "repo": self.repository.project,
        }
        self._labels, self._numbers = {}, itertools.count(1)

    def open(self, provider=(), **settings):
        return open_tracker(TrackerSettings(self.kind, self.provider | dict(provider), **settings), self.folder)

    def close(self):
        self.server.close()

    def label_id(self, name):
        self._labels[name] = self._labels.get(name) or self.api("POST", "labels", {"name": name, "color": "#888888"})
        return self._labels[name]["id"]

    def add(self, description="", labels=(), old=False, author="maintainer"):
        fields = {"title": f"Task {next(self._numbers)}", "body": description}
        issue = self.api("POST", "issues", fields | {"labels": list(map(self.label_id, labels))}, author)
        if old:
            self.repository.rewrite("age", issue["number"])
        return str(issue["number"])

    def move(self, id, state):
        """Gitea refuses to close an issue that has open dependencies, so a person drops those first."""
        for blocker in self.api("GET", f"issues/{id}/dependencies") if state == self.done else ():
            if blocker["state"] == "open":
                self.unblock(id, blocker["number"])
        self.api("PATCH", f"issues/{id}", {"state": state})

    def finish(self, id):
        self.move(id, self.done)

    def describe(self, id, text):
        self.api("PATCH", f"issues/{id}", {"body": text})

    def block(self, id, blocker):
        if int(blocker) not in [row["number"] for row in self.api("GET", f"issues/{id}/dependencies")]:
            self.repository.block(id, int(blocker))

    def unblock(self, id, blocker):
        self.api(
            "DELETE", f"issues/{id}/dependencies", {"owner": "team", "repo": self.repository.name, "index": blocker}
        )

    def unblock_silently(self, id):
        self.repository.rewrite("unblock_silently", id)

    def block_from_outside(self, id, **settings):
        other = self.real.new_repository(auto_init=False, **settings)
        self.repository.block(id, number := other.add_issue(), other)
        return lambda: other.api("PATCH", f"issues/{number}", {"state": "closed"})

    def assign_to_me(self, id):
        self.api("PATCH", f"issues/{id}", {"assignees": ["maintainer", "bot"]})

    def reply(self, id, text):
        self.api("POST", f"issues/{id}/comments", {"body": text}, "bot")

    def reply_as_outsider(self, id, text):
        self.api("POST", f"issues/{id}/comments", {"body": text}, "stranger")

    def delete(self, id):
        self.api("DELETE", f"issues/{id}")

    move_away = delete  # Gitea cannot transfer an issue

    def hide_project(self):
        self.api("PATCH", "", {"private": True})
        self.api("DELETE", "collaborators/bot")

    def spoil(self, id):
        self.server.spoilt.add(int(id))
        self.describe(id, "Changed.")

    def closing_call(self, issue):
        path = f"/repos/{self.repository.project}/issues/{issue.id}"
        return {"method": "PATCH", "path": path, "body": {"state": "closed"}}
