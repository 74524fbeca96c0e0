"""One way to act as a person on each of the trackers, so that one test or benchmark serves them all.

Issues are named by id.
"""

import os
from pathlib import Path

from symphony.trackers.registry import open_tracker
from symphony.workflow.settings import TrackerSettings
from tests.support.trackers import asana, gitea, github, gitlab, jira, linear


class Board:
    active, done = "Todo", "Done"
    server = None

    def __init__(self, folder, **server_options):
        self.folder = str(folder)
        self.server = self.stand_in(**server_options)

    def open(self, provider=(), **settings):
        return open_tracker(TrackerSettings(self.kind, self.provider | dict(provider), **settings), self.folder)

    def close(self):
        self.server.close()

    def finish(self, id):
        self.move(id, self.done)


class LinearBoard(Board):
    kind, stand_in, secret_key, token = "linear", linear.Linear, "api_key", linear.TOKEN

    def __init__(self, folder, **server_options):
        super().__init__(folder, **server_options)
        self.provider = {"endpoint": self.server.url, "api_key": self.token, "project_slug": linear.SLUG_ID}
        self._keys = {}

    def record(self, id):
        return self.server.issues[self._keys[id]]

    def add(self, description="", labels=(), old=False, **fields):
        key = self.server.add(description=description, labels=labels, old=old, **fields)
        self._keys[self.server.issues[key]["id"]] = key
        return self.server.issues[key]["id"]

    def move(self, id, state):
        self.server.edit(self._keys[id], state=state)

    def describe(self, id, text):
        self.server.edit(self._keys[id], description=text)

    def block(self, id, blocker):
        self.server.edit(self._keys[id], blocked_by=[self._keys[blocker]])

    def block_from_outside(self, id):
        """Returns a function that finishes the blocker."""
        self.block(id, blocker := self.add(project=None, old=True))
        return lambda: self.finish(blocker)

    def unblock_silently(self, id):
        self.record(id)["inverseRelations"].clear()

    def assign_to_me(self, id):
        self.server.edit(self._keys[id], assignee=self.server.viewer)

    def reply(self, id, text):
        self.server.comment(self._keys[id], text)

    def reply_as_outsider(self, id, text):
        self.server.comment(self._keys[id], text, user=None)

    def delete(self, id):
        del self.server.issues[self._keys[id]]

    def move_away(self, id):
        self.server.edit(self._keys[id], project=None)

    def hide_project(self):
        self.server.project["slugId"] = "0" * 12

    def spoil(self, id):
        self.server.edit(self._keys[id], state="Todo")
        self.record(id)["identifier"] = ""

    def closing_call(self, issue):
        query = "mutation($id: String!, $to: String) { issueUpdate(id: $id, input: {stateId: $to}) { success } }"
        return {"query": query, "variables": {"id": issue.id, "to": self.server.states["Done"]["id"]}}


class RestBoard(Board):
    def hide_project(self):
        self.server.visible = False


class GitHubBoard(RestBoard):
    kind, stand_in, secret_key, token = "github", github.GitHub, "token", github.TOKEN
    active, done = "open", "closed"

    @property
    def provider(self):
        return {"api_url": self.server.origin, "token": self.token, "repo": github.REPO}

    def add(self, description="", labels=(), old=False, **fields):
        return self.server.add(description, labels, old, **fields).removeprefix("GH-")

    def move(self, id, state):
        self.server.edit(f"GH-{id}", state=state)

    def describe(self, id, text):
        self.server.edit(f"GH-{id}", body=text)

    def block(self, id, blocker):
        self.server.block(f"GH-{id}", f"GH-{blocker}")

    def block_from_outside(self, id):
        blocker = {"number": 1, "state": "open", "repository_url": f"{self.server.origin}/repos/team/other"}
        self.server.block(f"GH-{id}", blocker)
        return lambda: blocker.update(state="closed")

    def unblock_silently(self, id):
        self.server.blockers[f"GH-{id}"].clear()

    def assign_to_me(self, id):
        self.server.assign(f"GH-{id}", "member", "member", "bot")

    def reply(self, id, text):
        self.server.comment(f"GH-{id}", "bot", text)

    def reply_as_outsider(self, id, text):
        self.server.comment(f"GH-{id}", "stranger", text)

    def delete(self, id):
        self.server.delete(f"GH-{id}")

    def move_away(self, id):
        self.server.transfer(f"GH-{id}")

    def spoil(self, id):
        self.server.edit(f"GH-{id}", title=None)

    def closing_call(self, issue):
        return {"method": "PATCH", "path": f"/repos/{github.REPO}/issues/{issue.id}", "body": {"state": "closed"}}


class GitLabBoard(RestBoard):
    kind, stand_in, secret_key, token = "gitlab", gitlab.GitLab, "api_key", gitlab.token(gitlab.BOT)
    active, done = "opened", "closed"

    @property
    def provider(self):
        return {"api_url": self.server.url, "api_key": self.token, "project_path": gitlab.PROJECT_PATH}

    def add(self, description="", labels=(), old=False, **fields):
        return str(self.server.add(description, labels, old, **fields))

    def move(self, id, state):
        self.server.set_state(int(id), gitlab.OWNER, state)

    def describe(self, id, text):
        self.server.edit(int(id), description=text)

    def block(self, id, blocker):
        self.server.block(int(id), int(blocker))

    def block_from_outside(self, id):
        blocker = {"iid": 1, "project_id": 43, "state": "opened", "references": {"full": "team/other#1"}}
        self.server.block(int(id), blocker)
        return lambda: blocker.update(state="closed")

    def unblock_silently(self, id):
        self.server.links[int(id)].clear()

    def assign_to_me(self, id):
        self.server.assign(int(id), gitlab.OWNER, gitlab.OWNER, gitlab.BOT)

    def reply(self, id, text):
        self.server.note(int(id), gitlab.BOT, text)

    def reply_as_outsider(self, id, text):
        self.server.note(int(id), gitlab.STRANGER, text)

    def delete(self, id):
        del self.server.issues[int(id)]

    def move_away(self, id):
        self.server.edit(int(id), state="closed", moved_to_id=77)

    def spoil(self, id):
        self.server.edit(int(id), title=None)

    def closing_call(self, issue):
        return {"method": "PUT", "path": f"/projects/42/issues/{issue.id}", "query": {"state_event": "close"}}


class JiraBoard(RestBoard):
    kind, stand_in, secret_key, token = "jira", jira.Jira, "api_token", jira.TOKEN
    active = "To Do"

    @property
    def provider(self):
        return {"base_url": self.server.origin, "email": jira.EMAIL, "api_token": self.token, "project_key": "PROJ"}

    def key(self, id):
        return f"PROJ-{int(id) - 20000}"

    def add(self, description="", labels=(), old=False, **fields):
        return self.server.issues[self.server.add(description, labels, old, **fields)]["id"]

    def move(self, id, state):
        self.server.edit(self.key(id), status=state)

    def describe(self, id, text):
        self.server.edit(self.key(id), description=jira.document(text))

    def block(self, id, blocker):
        self.server.block(self.key(id), self.key(blocker))

    def block_from_outside(self, id):
        self.server.block(self.key(id), blocker := self.server.add(project=jira.OTHER_PROJECT, old=True))
        return lambda: self.server.edit(blocker, status="Shipped")

    def unblock_silently(self, id):
        self.server.issues[self.key(id)]["blockers"].clear()

    def assign_to_me(self, id):
        self.server.assign(self.key(id), jira.BOT, jira.BOT)

    def reply(self, id, text):
        self.server.comment(self.key(id), jira.document(text))

    def reply_as_outsider(self, id, text):
        self.server.comment(self.key(id), jira.document(text), {"accountId": "qm:1", "accountType": "customer"})

    def delete(self, id):
        del self.server.issues[self.key(id)]

    def move_away(self, id):
        self.server.edit(self.key(id), project=jira.OTHER_PROJECT, key="OPS-9")

    def spoil(self, id):
        self.server.edit(self.key(id), summary=None)

    def closing_call(self, issue):
        path = f"/rest/api/3/issue/{issue.identifier}/transitions"
        return {"method": "POST", "path": path, "body": {"transition": {"id": "31"}}}


class AsanaBoard(RestBoard):
    kind, stand_in, secret_key, token = "asana", asana.Asana, "api_key", asana.TOKEN
    active = "To Do"

    @property
    def provider(self):
        return {"endpoint": self.server.url, "api_key": self.token, "project_gid": "42"}

    def add(self, description="", labels=(), old=False, **fields):
        return self.server.add(description, labels, old, **fields).removeprefix("ASANA-")

    def move(self, id, state):
        self.server.move(id, next(gid for gid, section in asana.SECTIONS.items() if section["name"] == state))

    def describe(self, id, text):
        self.server.edit(id, notes=text)

    def block(self, id, blocker):
        self.server.block(id, blocker)

    def block_from_outside(self, id):
        self.block(id, blocker := self.add(memberships=[asana.ELSEWHERE], old=True))
        return lambda: self.server.edit(blocker, completed=True)

    def unblock_silently(self, id):
        self.server.tasks[id]["dependencies"].clear()

    def assign_to_me(self, id):
        self.server.edit(id, assignee=asana.BOT)

    def reply(self, id, text):
        self.server.comment(id, text)

    def reply_as_outsider(self, id, text):
        self.server.comment(id, text, None)

    def delete(self, id):
        del self.server.tasks[id]

    def move_away(self, id):
        self.server.edit(id, memberships=[asana.ELSEWHERE])

    def spoil(self, id):
        self.server.edit(id, name=None)

    def closing_call(self, issue):
        return {"method": "POST", "path": "/sections/53/addTask", "body": {"data": {"task": issue.id}}}


class FolderBoard(Board):
    """The local board, changed as with an editor."""

    kind = "local"

    def __init__(self, folder):
        self.folder, self.provider, self._count = str(folder), {}, 0
        self.path = Path(folder, "board")
        self.path.mkdir()

    def close(self):
        pass

    def file(self, id):
        return self.path / f"{id}.md"

    def _swap(self, id, old, new):
        self.file(id).write_text(self.file(id).read_text().replace(old, new, 1))

    def add(self, description="", labels=(), old=False):
        self._count += 1
        front = f"title: Task {self._count}\nstate: Todo\nlabels: [{', '.join(labels)}]\nblocked_by:\n"
        self.file(id := f"TASK-{self._count}").write_text(f"---\n{front}---\n{description}\n")
        return id

    def move(self, id, state):
        old = next(line for line in self.file(id).read_text().splitlines() if line.startswith("state:"))
        self._swap(id, old, f"state: {state}")

    def describe(self, id, text):
        self._swap(id, "\n---\n", f"\n---\n{text}\n")

    def block(self, id, blocker):
        self._swap(id, "blocked_by:\n", f"blocked_by:\n  - {blocker}\n")

    def reply(self, id, text):
        self.open().comment(id, text, "ann")

    def reply_as_outsider(self, id, text):
        self.open().comment(id, text, role="agent")

    def delete(self, id):
        self.file(id).unlink()

    def move_away(self, id):
        self.file(id).rename(Path(self.folder, f"{id}.md"))

    def hide_project(self):
        os.rename(self.path, f"{self.path}.old")

    def spoil(self, id):
        self._swap(id, "title: ", "title: [")

    def closing_call(self, issue):
        return {"action": "move", "state": "done"}


HOSTED = {board.kind: board for board in (LinearBoard, GitHubBoard, GitLabBoard, JiraBoard, AsanaBoard)}
BOARDS = {"local": FolderBoard} | HOSTED | {"gitea": gitea.GiteaBoard}  # the real server, not a stand-in
