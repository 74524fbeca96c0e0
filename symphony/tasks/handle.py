"""Brings a task's native facts and its journal to the reducer, and writes down what comes of it."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from symphony.errors import Refused, WorkflowError
from symphony.journal import durable
from symphony.journal.layout import StateFolder, issue_key
from symphony.journal.writer import Journal
from symphony.model.entries.base import ExtensionEntry, IssueEntry
from symphony.model.entries.runs import Described
from symphony.model.enums import LIMIT_WAITS, WaitKind
from symphony.model.holds import USAGE_LIMIT
from symphony.model.record import Record
from symphony.scheduler import reasons
from symphony.status.keys import key_prefix
from symphony.tasks import publication
from symphony.tasks.agreements import manifest
from symphony.tasks.agreements.agreement import Condition
from symphony.tasks.agreements.authority import Delegation
from symphony.tasks.agreements.facts import MergeRequest, TaskFacts
from symphony.tasks.entries import Requested
from symphony.tasks.gitlab.client import ReadCache, TaskClient
from symphony.tasks.reducer import Task, Terms
from symphony.tasks.wire import Invalid, Json
from symphony.trackers.base import Tracker
from symphony.trackers.gitlab.adapter import GitLab
from symphony.trackers.options import Options, invalid
from symphony.workflow import routes
from symphony.workflow.settings import Settings

Addition = Callable[[Task], list[ExtensionEntry]]
# One for each task and process: after a reload, the old settings' poll may still be about to post a notice.
_LOCKS: weakref.WeakValueDictionary[str, threading.RLock] = weakref.WeakValueDictionary()


class TaskSetup:
    """What all tasks of a workflow share. Made from its settings, with no request."""

    def __init__(self, tracker: Tracker, settings: Settings) -> None:
        options = Options(settings.tracker)
        if not isinstance(tracker, GitLab) or not options.flag("task_workflow"):
            raise WorkflowError(
                "Tasks need tracker.kind gitlab and tracker.provider.task_workflow: true.", "invalid_tracker_config"
            )
        if others := {each.agent.kind for each in routes.variants(settings)} - {"codex"}:
            raise WorkflowError(
                f"The task workflow runs only on Codex, and this file asks for the agent {min(others)}. "
                "Set agent.kind to codex, or turn tracker.provider.task_workflow off.",
                "invalid_tracker_config",
            )
        assignee = options.optional("assignee")
        self.gitlab, self.settings = TaskClient(tracker, assignee), settings
        self.state = StateFolder(settings.state.root)
        self._prefix = key_prefix(self.state, tracker)
        self.delegation = _delegation(settings.tracker.provider.get("delegated_authority"), assignee)

    def key(self, issue_id: object) -> str:
        return issue_key(self._prefix, str(issue_id))


def _delegation(given: object, assignee: str | None) -> Delegation | None:
    if given is None:
        return None
    try:
        delegation = Delegation.parse(given)
    except Invalid as error:
        raise WorkflowError(f"tracker.provider.{error}.", "invalid_tracker_config") from None
    if not assignee or (assignee.isdecimal() and assignee != delegation.principal):
        raise invalid("delegated_authority.principal", "must be the user that tracker.provider.assignee names.")
    return delegation


class TaskHandle:
    """Reads, reduces and records one task. Any thread may use it, and each process may have its own."""

    def __init__(self, setup: TaskSetup, iid: int) -> None:
        self.setup, self.iid, self.key = setup, iid, setup.key(iid)
        self.lock = _LOCKS.setdefault(self.key, threading.RLock())
        self.record = Record()
        self._journal: Journal[IssueEntry] | None = None
        self._memory = ReadCache()
        self._wanted: set[Condition] = set()
        self._gate = threading.Lock()
        self._is_closed = False

    def read(self, row: Json | None = None, also: Iterable[Condition] = ()) -> TaskFacts:
        with self.lock:
            return self.setup.gitlab.with_related(self.setup.gitlab.read(self.iid, self._memory, row), also)

    def peek(self, facts: TaskFacts) -> Task:
        """Reduces without a trace, as whoever is not the engine must: their token is not the engine's."""
        with self.lock:
            journal = self._open()  # which may start the record anew
            self.record.fold(journal.read())
            if standing := self.record.standing:
                facts = replace(facts, engine=standing.engine)
            return self._complete(facts, self._reduce)

    def examine(self, facts: TaskFacts, then: Addition = lambda _: []) -> Task:
        """Reduces and records. What `then` adds goes into the same write, with nobody else's in between."""

        def reduce_and_record(facts: TaskFacts) -> Task:
            with self._locked() as journal:
                task = self._reduce(facts)
                if task.unread:
                    return task
                entries = task.entries
                if added := [item.stamped(task.now) for item in then(task)]:
                    task = self._reduce(facts, [*entries, *added])
                    entries = [*entries, *added, *task.entries]
                self._append(journal, facts, entries)
                return task

        with self.lock:
            return self._complete(facts, reduce_and_record)

    def add(self, facts: TaskFacts, item: IssueEntry) -> None:
        with self.lock, self._locked() as journal:
            self._append(journal, facts, [item.stamped(time.time())])

    def publish(self, number: int, continue_after: object, text: str) -> None:
        """Asks for the review of one merge request."""
        self._submit({number}, lambda task: publication.review(task, _found(task, number), continue_after, text))

    def hand_off(self, data: Json, number: int | None, text: str) -> None:
        """Submits the manifest. `number` is the merge request that its placeholders stand for."""
        named = manifest.named_merge_requests(data) | ({number} if number else set())
        self._submit(
            named, lambda task: publication.handoff(task, data, _found(task, number) if number else None, text)
        )

    def _submit(self, merge_requests: set[int], request: Callable[[Task], Requested]) -> None:
        with self.lock:
            task = self.peek(self.read(also=[Condition("mr", number) for number in merge_requests]))
            self.add(task.facts, request(task))

    def close(self) -> None:
        """After this, no thread that still waits for GitLab writes to the journal."""
        with self._gate:
            self._is_closed = True

    def _complete(self, facts: TaskFacts, reduce: Callable[[TaskFacts], Task]) -> Task:
        """Which merge requests and issues matter is known only from a reduction. None is read under the file lock."""
        facts = self.setup.gitlab.with_related(facts, self._wanted)
        while (task := reduce(facts)).unread:
            facts = self.setup.gitlab.with_related(facts, task.unread)
        self._wanted = task.wanted
        return task

    def _reduce(self, facts: TaskFacts, unwritten: Iterable[ExtensionEntry] = ()) -> Task:
        run = self.record.run
        awaits_operator = run.last_turn or bool(run.hold and run.hold.kind != USAGE_LIMIT)
        terms = Terms(self.setup.settings.agent.max_task_ms, self.setup.delegation, self._hold(facts), awaits_operator)
        return Task(facts, [*self.record.extension_entries, *unwritten], time.time(), terms)

    def _hold(self, facts: TaskFacts) -> str | None:
        record = self.record
        if record.paused:
            return f"an operator paused it. Run `symphonyctl resume {record.identifier}`"
        if record.wait and record.wait.kind in (*LIMIT_WAITS, WaitKind.QUESTION):  # asked before it was a task
            return reasons.why_waiting(record)
        return self.setup.gitlab.tracker.rules.label_objection(facts.issue.labels)

    def _open(self) -> Journal[IssueEntry]:
        """The folder moves when the issue ends, and when it is reopened."""
        files = self.setup.state.find(self.key) or self.setup.state.issue(self.key)
        if not self._journal or self._journal.path != files.journal or not os.path.exists(files.journal):
            self._journal, self.record = Journal(files.journal, IssueEntry), Record()
        return self._journal

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Journal[IssueEntry]]:
        with self._gate:
            if self._is_closed:
                raise Refused("The run has ended.")
            if not self.setup.state.find(self.key):
                durable.make_folder(self.setup.state.issue(self.key).path)
            with (journal := self._open()).locked():
                self.record.fold(journal.read())
                yield journal

    def _append(self, journal: Journal[IssueEntry], facts: TaskFacts, entries: Sequence[IssueEntry]) -> None:
        if not entries:
            return
        written = list(entries)
        if not self.record.id:
            issue, state, identifier = facts.issue, self.setup.state, f"{GitLab.prefix}{self.iid}"
            written.insert(0, Described(str(self.iid), identifier, issue.title[:300], issue.url, GitLab.open_state))
            durable.make_folder(state.names)
            state.link_name(identifier, self.key)
        journal.append(written)
        self.record.fold(journal.read())
        self.setup.state.wake_daemon(self.key)


def _found(task: Task, number: int) -> MergeRequest:
    if not (request := task.facts.merge_requests[number]):
        raise Invalid(f"the project has no merge request !{number}")
    return request
