"""Reads a task's native facts from GitLab, and makes the engine's few writes, each with its readback."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from symphony.errors import TrackerError
from symphony.http.services import neutralised
from symphony.tasks.agreements.agreement import Condition
from symphony.tasks.agreements.facts import MergeRequest, Note, ResourceEvent, TaskFacts, TaskIssue
from symphony.tasks.wire import Json
from symphony.trackers.gitlab.adapter import GitLab
from symphony.trackers.hosted.numbered import PAGE

TRIES_FOR_A_STEADY_READ = 4


@dataclass
class ReadCache:
    """What earlier reads of one task gave."""

    note_rows: list[Json] = field(default_factory=list)
    notes: dict[int, Note] = field(default_factory=dict)
    newest: object = None
    state_version: object = None
    state_events: list[ResourceEvent] = field(default_factory=list)
    facts: TaskFacts | None = None


class TaskClient:
    """One GitLab project's tasks, read and written as the token's user."""

    def __init__(self, tracker: GitLab, assignee: str | None) -> None:
        self.tracker, self._assignee = tracker, assignee

    @cached_property
    def about(self) -> Json:
        return self.tracker.project()

    @cached_property
    def account(self) -> str:
        """The token's user."""
        with self.tracker.well_formed():
            return str(self.tracker.me()["id"])

    @cached_property
    def assignee(self) -> str | None:
        return self.user_id(self._assignee) if self._assignee else None

    def user_id(self, name: str) -> str:
        """Of an id, a username or `me`."""
        name = name.removeprefix("@")
        if name.isdecimal():
            return name
        if name.lower() == "me":
            return self.account
        with self.tracker.well_formed():
            if not (found := self.tracker.client.request("GET", "/users", {"username": name}).body):
                raise TrackerError(f"GitLab has no user {name}.", "tracker_not_found")
            return str(found[0]["id"])

    def issue_rows(self, ids: Collection[str]) -> dict[str, Json]:
        with self.tracker.well_formed():
            return {str(row["iid"]): row for row in self.tracker.by_number(sorted(ids))}

    def issue_row(self, iid: int) -> Json:
        if not isinstance(row := self.tracker.get(f"/issues/{iid}"), dict):
            raise TrackerError(f"{self.tracker.project_path} has no issue #{iid}.", "tracker_not_found")
        return row

    def read(self, iid: int, memory: ReadCache, row: Json | None = None) -> TaskFacts:
        """Events are read before notes, so that every note which precedes a label is there to be bound."""
        with self.tracker.well_formed():
            row = row or self.issue_row(iid)
            for _ in range(TRIES_FOR_A_STEADY_READ):
                events = [*self._events(iid, "label"), *self._state_events(iid, row, memory)]
                notes, known = self._notes(iid, row, memory), memory.facts
                issue = TaskIssue.parse(row)
                is_quiet = known and known.events == events and known.notes is notes
                # A new decision may rest on a change of the issue that came after the issue was read.
                if is_quiet or issue == TaskIssue.parse(row := self.issue_row(iid)):
                    memory.facts = TaskFacts(self.account, self.assignee, issue, notes, events)
                    return memory.facts
        raise TrackerError(f"Issue #{iid} kept changing while it was read.")

    def _events(self, iid: int, origin: str) -> list[ResourceEvent]:
        return [
            ResourceEvent.parse(origin, row) for row in self.tracker.rows(f"/issues/{iid}/resource_{origin}_events")
        ]

    def _state_events(self, iid: int, row: Json, memory: ReadCache) -> list[ResourceEvent]:
        version = row["state"], row.get("updated_at"), row.get("closed_at")
        if version != memory.state_version:
            memory.state_events, memory.state_version = self._events(iid, "state"), version
        return memory.state_events

    def _notes(self, iid: int, row: Json, memory: ReadCache) -> dict[int, Note]:
        path, newest = f"/issues/{iid}/notes", None
        if len(memory.note_rows) > PAGE:
            # A new or edited note tops this page, and a deleted one changes the count: one request covers them all.
            newest = self.tracker.get(path, {"order_by": "updated_at", "sort": "desc"}), row.get("user_notes_count")
            if newest == memory.newest:
                return memory.notes
        rows = self.tracker.rows(path, {"order_by": "created_at", "sort": "asc"})
        if rows != memory.note_rows:
            parsed, known = (Note.parse(row) for row in rows if not row.get("system")), memory.notes
            memory.notes = {note.id: known[note.id] if known.get(note.id) == note else note for note in parsed}
        memory.note_rows, memory.newest = rows, newest
        return memory.notes

    def with_related(self, facts: TaskFacts, wanted: Iterable[Condition]) -> TaskFacts:
        """The same facts if they have all that is wanted."""
        requests, issues = dict(facts.merge_requests), dict(facts.issues)
        with self.tracker.well_formed():
            for condition in wanted:
                number = condition.number
                if condition.kind == "mr" and number not in requests:
                    row = self.tracker.get(f"/merge_requests/{number}")
                    requests[number] = row and MergeRequest.parse(row)
                elif condition.kind == "issue" and number not in issues:
                    row = self.tracker.get(f"/issues/{number}")
                    issues[number] = row and TaskIssue.parse(row)
        is_same = (len(requests), len(issues)) == (len(facts.merge_requests), len(facts.issues))
        return facts if is_same else replace(facts, merge_requests=requests, issues=issues)

    def post(self, iid: int, body: str) -> Note:
        """The note as GitLab stored it."""
        with self.tracker.well_formed():
            return Note.parse(
                self.tracker.request("POST", f"/issues/{iid}/notes", body={"body": neutralised(body)}).body
            )

    def relabel(self, iid: int, add: Collection[str], remove: Collection[str]) -> None:
        changes = {"add_labels": ",".join(sorted(add)), "remove_labels": ",".join(sorted(remove))}
        labels = self._update(iid, {key: names for key, names in changes.items() if names}).labels
        if not labels.issuperset(add) or not labels.isdisjoint(remove):
            raise self._ignored(f"change the labels of #{iid}")

    def close(self, iid: int) -> None:
        if not self._update(iid, {"state_event": "close"}).closed:
            raise self._ignored(f"close #{iid}")

    def _update(self, iid: int, changes: Json) -> TaskIssue:
        self.tracker.request("PUT", f"/issues/{iid}", body=changes)
        with self.tracker.well_formed():
            return TaskIssue.parse(self.issue_row(iid))

    def _ignored(self, what: str) -> TrackerError:
        return TrackerError(f"GitLab did not {what}. Give the token's user the Reporter role or above.")
