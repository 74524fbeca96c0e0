"""The people around tasks on the GitLab stand-in, and a model that plays a part for each task."""

import json
import re

from symphony.demo.model import call, shell
from tests.support.stage import until
from tests.support.task_world import contract, digest, trailer
from tests.support.trackers.gitlab import BOT, OWNER, PROJECT_PATH, token

MARKER = "<!-- symphony-engine-notice -->"
ENGINE_LABELS = {"symphony:running", "symphony:review", "symphony:blocked", "symphony:failed"}


def configure(stage, gitlab, engine=BOT, provider=None, **sections):
    stage.env["GITLAB_PAT"] = token(engine)
    keys = {"api_url": gitlab.url, "project_path": PROJECT_PATH, "assignee": "owner", "task_workflow": True}
    stage.configure(tracker={"kind": "gitlab", "provider": keys | (provider or {})}, **sections)


def let_polls_pass(gitlab, count=3):
    def polls():
        return sum(
            request.params.get("order_by") == "updated_at" and request.parts[-1] == "issues"
            for request in list(gitlab.requests)
        )

    target = polls() + count
    until(f"{count} more polls", lambda: polls() >= target)


class Task:
    """Described and proposed, and unless told otherwise authorized."""

    def __init__(self, gitlab, authorized=True, **terms):
        self.gitlab, agreed = gitlab, contract(**{"reviewers": []} | terms)
        with gitlab.lock:
            self.iid = gitlab.add("Find out why." + trailer("contract", agreed), [f"type:{agreed['type']}"])
            self.name, self.issue, self.notes = f"GL-{self.iid}", gitlab.issues[self.iid], gitlab.notes[self.iid]
            offer = {"action": "authorize", "data": agreed | {"issue_version": digest(self.issue["description"])}}
            self.say("The agreement." + trailer("candidate", offer))
            if authorized:
                self.authorize()

    def authorize(self):
        event = self.label("symphony:ready")
        self.contract = f"label:{event['id']}@{OWNER}@{event['created_at']}"

    def say(self, body, author=OWNER):
        return self.gitlab.note(self.iid, author, body)

    def label(self, name, action="add", actor=OWNER):
        return self.gitlab.label(self.iid, actor, name, action)

    def decide(self, action, /, **data):
        return self.say(
            "A decision." + trailer("workflow", {"action": action, "contract": self.contract, "data": data})
        )

    @property
    def labels(self):
        return {name.removeprefix("symphony:") for name in ENGINE_LABELS.intersection(self.issue["labels"])}

    def notices(self, words=""):
        return [note for note in list(self.notes) if note["body"].endswith(MARKER) and words in note["body"]]

    def wait_for(self, *labels):
        until(f"{self.name} has the labels {labels}", lambda: self.labels == set(labels))

    def wait_for_notice(self, words, count=1):
        until(f"{self.name} has {count} x {words!r}", lambda: len(self.notices(words)) >= count)

    def wait_until_closed(self):
        until(f"{self.name} is closed", lambda: self.issue["state"] == "closed" and not self.labels)


class Cast:
    """A task's part is a generator that yields replies and is sent the requests. Without one, the agent works on."""

    def __init__(self, model):
        self._model, self._parts, self._started = model, {}, set()
        model.script = self._reply

    def give(self, task, part):
        self._parts[task.name] = part

    def requests(self, task):
        return [request for request in list(self._model.requests) if _name(request) == task.name]

    def wait_for(self, task, words, since=0):
        def told():
            return any(words in json.dumps(request.body, ensure_ascii=False) for request in self.requests(task)[since:])

        until(f"the agent of {task.name} is told {words!r}", told)

    def _reply(self, request):
        name = _name(request)
        part, is_first = self._parts.get(name), name not in self._started
        self._started.add(name)
        try:
            return part.send(None if is_first else request) if part else work()
        except StopIteration:
            return work()


def _name(request):
    return re.search(r"Work on (GL-\d+)", json.dumps(request.body))[1]


def work():
    return shell("sleep 30", yield_time_ms=30_000)


def end_goal(request):
    place = {"namespace": "goals"} if "goals.update_goal" in request.tool_names else {}
    return call("update_goal", {"status": "complete"}, **place)


def report_item(request):
    """The manifest's item for the report that has just been posted."""
    return {"id": "findings", "kind": "report", "criteria": ["cause", "fix"], **json.loads(request.tool_output)}


def code_item(**changes):
    item = {"id": "code", "kind": "mr", "url": "$publication", "version": "$publication", "criteria": ["cause", "fix"]}
    return item | {"checks": True, "review": True} | changes
