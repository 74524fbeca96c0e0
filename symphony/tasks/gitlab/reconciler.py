"""GitLab as the scheduler sees it under the task workflow: the reducer says what may run and what has ended."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from symphony.daemon import logs
from symphony.daemon.poller import describe
from symphony.errors import TrackerError
from symphony.http.payload import utc
from symphony.issue import Comment, Issue
from symphony.tasks import wire
from symphony.tasks.gitlab import effects
from symphony.tasks.handle import TaskHandle, TaskSetup
from symphony.tasks.reducer import ENDED
from symphony.tasks.wire import Json
from symphony.trackers.base import Update
from symphony.worker.extension import Reconciler

TASKS_AT_ONCE = 4
NO_TASK = "it is not a task. `symphonyctl task new` files one"


class TaskReconciler(Reconciler):
    """Brings GitLab in line with each task, and gives the scheduler the reducer's verdict as its state."""

    def __init__(self, setup: TaskSetup) -> None:
        super().__init__(setup.gitlab.tracker)
        self.setup = setup
        self._tasks: dict[str, tuple[Issue, TaskHandle]] = {}
        self._lock = threading.Lock()

    def followed(self) -> Collection[str]:
        return list(self._tasks)

    def reconcile(self, update: Update, *, is_poll: bool) -> Update:
        """A note or a label need not move an issue's timestamp, so every poll reads every live task."""
        retained = set(self.setup.state.issue_keys())
        others = self._sort_out(update, retained)
        rows: dict[str, Json] = {}
        if is_poll:
            with self._lock:
                self._tasks = {id: pair for id, pair in self._tasks.items() if self._is_task(pair[0], retained)}
                tasks = list(self._tasks.values())
            with contextlib.suppress(TrackerError):  # each task then meets the error itself, and waits with it
                rows = self.setup.gitlab.issue_rows([issue.id for issue, _ in tasks])
        else:
            tasks = [pair for issue in update.issues if (pair := self._tasks.get(issue.id))]
        return self._reconciled(update, others, tasks, rows)

    def _is_task(self, issue: Issue, retained: Collection[str]) -> bool:
        if self.setup.key(issue.id) in retained:
            return True
        # Only members assign and label, so a stranger's issue costs no request.
        is_marked = any(label.startswith("symphony:") for label in issue.labels)
        is_offered = issue.assignee_id is not None and "symphony-contract" in (issue.description or "")
        return self.tracker.rules.is_active(issue.state) and not issue.refusal and (is_marked or is_offered)

    def _sort_out(self, update: Update, retained: Collection[str]) -> list[Issue]:
        """Keeps the tasks, and returns the other issues."""
        others = []
        with self._lock:
            for id in update.gone:
                self._tasks.pop(id, None)
            for issue in update.issues:
                known = self._tasks.pop(issue.id, None)
                if self._is_task(issue, retained):
                    self._tasks[issue.id] = issue, known[1] if known else TaskHandle(self.setup, int(issue.id))
                else:
                    others.append(replace(issue, refusal=issue.refusal or NO_TASK))
        return others

    def _reconciled(
        self, update: Update, others: list[Issue], tasks: Iterable[tuple[Issue, TaskHandle]], rows: dict[str, Json]
    ) -> Update:
        problems = dict(update.problems)

        def reconcile(issue: Issue, handle: TaskHandle) -> Issue:
            try:
                task, problem = effects.reconcile(handle, rows.get(issue.id))
            except Exception as error:  # one task's fault stops that task, and no other
                problems[issue.identifier] = problem = logs.without_secrets(describe(error))
                return _as_open(issue, f"its facts cannot be established: {problem}")
            if problem:
                problems[issue.identifier] = problem
            native = task.facts.issue
            issue = replace(issue, title=native.title, description=native.description or None)
            issue = _as_open(replace(issue, labels=tuple(sorted(native.labels))), task.objection)
            return replace(issue, state="closed") if task.state == ENDED and not problem else issue

        with ThreadPoolExecutor(TASKS_AT_ONCE) as pool:
            judged = list(pool.map(lambda pair: reconcile(*pair), tasks))
        return Update([*others, *judged], update.gone, problems)

    def comments(self, issue_id: str, since: str | None) -> list[Comment]:
        """Only the assignee's own notes wake an idle agent: membership gives no authority here."""
        handle = self._tasks[issue_id][1] if issue_id in self._tasks else TaskHandle(self.setup, int(issue_id))
        facts = handle.read()
        return [
            Comment(str(note.id), note.body, note.username, at, note.author == facts.sole_assignee)
            for note in facts.notes.values()
            if (at := utc(note.created_at)) and at >= (since or "") and not wire.is_marked(note.body)
        ]

    def post(self, issue_id: str, text: str, marker: str) -> Comment:
        return self.tracker.post(issue_id, wire.quoted(text), marker)


def _as_open(issue: Issue, refusal: str | None) -> Issue:
    """Closure alone ends nothing. The engine's own labels are left out, or they would count as someone's edit."""
    labels = tuple(label for label in issue.labels if label not in wire.ENGINE_LABELS)
    return replace(issue, state="opened", labels=labels, refusal=refusal)
