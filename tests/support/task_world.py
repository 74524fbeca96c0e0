"""One task in memory, for the pure reducer: what GitLab would say, a journal and a clock."""

import hashlib
import itertools
import json
from datetime import datetime, timezone

from symphony.model.entries.base import IssueEntry
from symphony.tasks.agreements.facts import MergeRequest, Note, ResourceEvent, TaskFacts, TaskIssue
from symphony.tasks.entries import (
    RunAdmitted,
    StopConfirmed,
)
from symphony.tasks.gitlab import notices
from symphony.tasks.reducer import Task, Terms

OWNER, BOT, STRANGER, ACCEPTOR, REVIEWER = 7, 8, 9, 10, 11
PROJECT = "https://gitlab.example/team/project"
REPORT, CODE = {"id": "findings", "kind": "report"}, {"id": "code", "kind": "mr"}
DEVELOPMENT = {"type": "development", "deliverables": [CODE]}
MIXED = {"type": "mixed", "deliverables": [CODE, REPORT]}


# The people's side of the formats is spelled out here, so that the tests do not take the product's word for them.
def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def digest(value):
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def trailer(kind, payload):
    return f"\n\n<!-- symphony-{kind}\n{canonical(payload)}\n-->"


def reference(note):
    version = {key: note[key] for key in ("body", "created_at", "updated_at")} | {"actor": note["author"]["id"]}
    return f"note:{note['id']}@{digest(version)}"


def contract(**terms):
    defaults = {"type": "research", "criteria": ["cause", "fix"], "deliverables": [REPORT], "acceptor": str(OWNER)}
    agreed = defaults | {"reviewers": [str(REVIEWER)], "budget_ms": 3_600_000, "close_on_conclusion": True} | terms
    agreed = {key: value for key, value in agreed.items() if value is not None}
    return agreed | {"contract_sha": digest(agreed)}


def stamp(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def stored(entry):
    return IssueEntry.from_wire(json.loads(json.dumps(entry.to_wire())))


class World:
    def __init__(self, *, propose=True, policy=None, **terms):
        self.now, self.tick_s = 1_800_000_000.0, 1
        self.settings = Terms(21_600_000, policy)
        self.engine, self.assignees, self.closed = BOT, [OWNER], False
        self.notes, self.events, self.journal = [], [], []
        self.merge_requests, self.issues = {}, {}
        self._note_ids, self._event_ids, self._runs = itertools.count(100), itertools.count(100), itertools.count(1)
        self.describe(**terms)
        self.labels = {f"type:{self.terms['type']}"}
        self.contract = None
        if propose:
            self.candidate = self.propose()

    @classmethod
    def authorized(cls, **terms):
        world = cls(**terms)
        world.authorize()
        return world

    def describe(self, prose="Find out why.", **terms):
        self.terms = contract(**terms)
        self.description = prose + trailer("contract", self.terms)

    def offer(self):
        return {"action": "authorize", "data": self.terms | {"issue_version": digest(self.description)}}

    def propose(self, author=OWNER):
        return self.say("The agreement." + trailer("candidate", self.offer()), author)

    def authorize(self, actor=OWNER):
        event = self.label("symphony:ready", actor)
        self.contract = f"label:{event['id']}@{actor}@{event['created_at']}"
        return event

    def authorize_by_note(self, author=OWNER, **changes):
        offer = self.offer()
        offer["data"] = {key: value for key, value in offer["data"].items() if key != "contract_sha"} | changes
        note = self.say("Go." + trailer("workflow", offer), author)
        self.contract = reference(note)
        return note

    def _moment(self):
        self.now += self.tick_s
        return stamp(self.now)

    def say(self, body, author=OWNER):
        at = self._moment()
        note = {"id": next(self._note_ids), "body": body, "author": {"id": author}, "created_at": at, "updated_at": at}
        self.notes.append(note)
        return note

    def edit(self, note, body=None):
        note |= {"body": f"Edited. {note['body']}" if body is None else body, "updated_at": self._moment()}

    def react(self, note):
        self.edit(note, note["body"])

    def label(self, name, actor=OWNER, action="add"):
        (self.labels.add if action == "add" else self.labels.discard)(name)
        return self._event("label", actor, action=action, label={"name": name})

    def reopen(self, actor=OWNER):
        self.closed = False
        self._event("state", actor, state="reopened")

    def _event(self, origin, actor, **fields):
        event = {"origin": origin, "id": next(self._event_ids), "user": {"id": actor}, "created_at": self._moment()}
        self.events.append(event | fields)
        return self.events[-1]

    def decision(self, action, **data):
        return {"action": action, "contract": self.contract, "data": data}

    def decide(self, action, author=OWNER, /, **data):
        return self.say("A decision." + trailer("workflow", self.decision(action, **data)), author)

    def rework(self, author=OWNER, criteria=("fix",), changes=()):
        return self.decide("rework", author, criteria=list(criteria), changes=list(changes))

    def merge_request(self, iid=9, state="opened", sha="abc", text="Related to #1"):
        self.merge_requests[iid] = MergeRequest(iid, state, sha, text)
        return self.merge_requests[iid]

    def items(self, **changes):
        """Makes each deliverable, and lists it."""
        found = []
        for deliverable in self.terms["deliverables"]:
            item = deliverable | {"criteria": self.terms["criteria"], "checks": True, "review": True}
            if item["kind"] == "mr":
                request = self.merge_request(9 + len(found))
                item |= {"url": f"{PROJECT}/-/merge_requests/{request.iid}", "version": request.sha}
            else:
                self.report = self.say("The cache was cold.", BOT)
                item |= {
                    "url": f"{PROJECT}/-/issues/1#note_{self.report['id']}",
                    "version": digest(self.report["body"]),
                }
            found.append(item | changes)
        return found

    def deliver(self, author=OWNER, **changes):
        return self.decide("manifest", author, contract=self.contract, items=self.items(**changes))

    def facts(self):
        assignees = dict.fromkeys(map(str, self.assignees))
        issue = TaskIssue(
            1, "Why", self.description, self.closed, frozenset(self.labels), assignees, f"{PROJECT}/-/issues/1"
        )
        notes = {row["id"]: Note.parse(row) for row in self.notes}
        events = [ResourceEvent.parse(row["origin"], row) for row in self.events]
        return TaskFacts(str(self.engine), str(OWNER), issue, notes, events, dict(self.merge_requests), self.issues)

    def poll(self, facts=None):
        """Nothing but the journal outlasts a call, so each one is a restart too."""
        task = Task(facts or self.facts(), self.journal, self.now, self.settings)
        self.journal += map(stored, task.entries)
        return task

    def post_notices(self):
        bodies = [body for _, body in notices.due(self.poll())]
        return [self.say(body, self.engine) for body in bodies]

    def record(self, entry):
        self.journal.append(stored(entry.stamped(self.now)))
        return self.poll()

    def start(self):
        self.run = next(self._runs)
        return self.record(RunAdmitted(self.run, self.poll().brief, self.settings.default_budget_ms))

    def stop(self, **fields):
        return self.record(StopConfirmed(self.run, **fields))

    def fail(self):
        self.start()
        self.now += 1
        return self.stop(failure="the turn failed")

    def kinds(self):
        return sorted(restriction.kind for restriction in self.poll().restrictions)

    def why_ignored(self, note):
        return next(reason for ref, reason in self.poll().ignored.items() if ref.startswith(f"note:{note['id']}@"))
