"""What GitLab says about a task, parsed once. A time or an actor that is missing stays missing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from symphony.issue import normalized
from symphony.tasks import wire
from symphony.tasks.agreements import decisions
from symphony.tasks.wire import Json


def seconds(stamp: object) -> float | None:
    try:
        moment = datetime.fromisoformat(str(stamp).replace("Z", "+00:00"))
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else None


def _user(node: Json | None) -> str | None:
    return str(node["id"]) if node and node.get("id") is not None else None


@dataclass(frozen=True)
class Note:
    """A comment on the issue. It is kept from poll to poll while unchanged, so that each body is read once."""

    id: int
    body: str
    author: str | None
    username: str | None
    created_at: str | None
    updated_at: str | None

    @classmethod
    def parse(cls, row: Json) -> Note:
        author = row.get("author") or {}
        times = row.get("created_at"), row.get("updated_at")
        return cls(int(row["id"]), row["body"] or "", _user(author), author.get("username"), *times)

    @cached_property
    def created(self) -> float | None:
        return seconds(self.created_at)

    @cached_property
    def updated(self) -> float | None:
        return seconds(self.updated_at)

    @cached_property
    def body_digest(self) -> str:
        return wire.digest(self.body)

    @cached_property
    def ref(self) -> str:
        version = {"body": self.body, "created_at": self.created_at, "updated_at": self.updated_at}
        return f"note:{self.id}@{wire.digest(version | {'actor': self.author and int(self.author)})}"

    @cached_property
    def statement(self) -> decisions.Statement | None:
        return decisions.read(self.body)

    @cached_property
    def meaning(self) -> str:
        """Equal for two versions that are one decision. Evidence counts to the letter; a control, by what it orders."""
        said = self.statement
        if said is None or said.problem or said.action in decisions.EVIDENCE:
            return self.body_digest
        return wire.digest([said.action, said.payload])


@dataclass(frozen=True)
class ResourceEvent:
    """A label was added or removed, or the issue was closed or reopened."""

    origin: str  # label or state
    id: int
    actor: str | None
    created_at: str | None
    action: str  # add, remove, closed or reopened
    label: str | None = None

    @classmethod
    def parse(cls, origin: str, row: Json) -> ResourceEvent:
        label = normalized(row["label"]["name"]) if row.get("label") else None
        action = row["action"] if origin == "label" else row["state"]
        return cls(origin, int(row["id"]), _user(row.get("user")), row.get("created_at"), action, label)

    @property
    def ref(self) -> str:
        return f"{self.origin}:{self.id}@{self.actor}@{self.created_at}"


@dataclass(frozen=True)
class TaskIssue:
    """The fields of an issue that the rules look at."""

    iid: int
    title: str
    description: str
    closed: bool
    labels: frozenset[str]
    assignees: Mapping[str, str | None]  # usernames by id
    url: str

    @classmethod
    def parse(cls, row: Json) -> TaskIssue:
        return cls(
            iid=int(row["iid"]),
            title=row["title"],
            description=row.get("description") or "",
            closed=row["state"] == "closed",
            labels=frozenset(map(normalized, row["labels"])),
            assignees={str(user["id"]): user.get("username") for user in row.get("assignees") or ()},
            url=row["web_url"],
        )


@dataclass(frozen=True)
class MergeRequest:
    """A merge request that a task delivers or waits for."""

    iid: int
    state: str
    sha: str | None
    text: str  # the title and the description

    @classmethod
    def parse(cls, row: Json) -> MergeRequest:
        text = f"{row.get('title') or ''}\n{row.get('description') or ''}"
        return cls(int(row["iid"]), row["state"], row.get("sha"), text)


@dataclass(frozen=True)
class TaskFacts:
    """All that GitLab says about one task."""

    engine: str  # the account whose token Symphony uses
    assignee: str | None  # the configured one
    issue: TaskIssue
    notes: Mapping[int, Note]  # without GitLab's own system notes
    events: Sequence[ResourceEvent]
    # What the task depends on or delivers. None is a confirmed "not found"; a missing key has not been read.
    merge_requests: Mapping[int, MergeRequest | None] = field(default_factory=dict)
    issues: Mapping[int, TaskIssue | None] = field(default_factory=dict)

    @property
    def project_url(self) -> str:
        return self.issue.url.rpartition("/-/")[0]

    @property
    def sole_assignee(self) -> str | None:
        """None also where the issue belongs to someone whom this Symphony does not work for."""
        only = next(iter(self.issue.assignees)) if len(self.issue.assignees) == 1 else None
        return only if self.assignee in (None, only) else None

    def username(self, user: str) -> str | None:
        by_notes = (note.username for note in self.notes.values() if note.author == user)
        return self.issue.assignees.get(user) or next(by_notes, None)
