"""Does on GitLab what a reduction says is due. Only the daemon does, so no two processes post one notice."""

from __future__ import annotations

from dataclasses import replace

from symphony.errors import TrackerError
from symphony.model.entries.base import ExtensionEntry
from symphony.tasks import wire
from symphony.tasks.entries import StopConfirmed
from symphony.tasks.gitlab import notices
from symphony.tasks.handle import TaskHandle
from symphony.tasks.reducer import Task
from symphony.tasks.summary import standing
from symphony.tasks.wire import Json

NOTICES_PER_POLL = 10


def reconcile(handle: TaskHandle, row: Json | None) -> tuple[Task, str | None]:
    """The task, and what went wrong with a write. A crash between any two steps leaves the rest to the next poll."""
    gitlab, problem = handle.setup.gitlab, None
    with handle.lock:
        task = handle.examine(handle.read(row), lambda task: _abandoned_run(handle, task))
        try:
            # A notice goes before the label, so that whoever sees the label can answer it.
            for _ in range(NOTICES_PER_POLL):
                if not (due := next(notices.due(task), None)):
                    break
                note = gitlab.post(handle.iid, due[1])
                task = handle.examine(replace(task.facts, notes={**task.facts.notes, note.id: note}))
            if task.closes:
                gitlab.close(handle.iid)
                task = handle.examine(handle.read())
        except TrackerError as error:
            problem = str(error)
        shown, known = standing(task), handle.record.standing
        if not known or shown.stamped(known.at) != known:
            handle.add(task.facts, shown)
        try:
            present = task.facts.issue.labels & wire.ENGINE_LABELS
            if present != task.labels:
                gitlab.relabel(handle.iid, task.labels - present, present - task.labels)
        except TrackerError as error:
            problem = problem or str(error)
    return task, problem


def _abandoned_run(handle: TaskHandle, task: Task) -> list[ExtensionEntry]:
    """An operator may move an issue off a host whose lease has run out. That thread is never resumed."""
    record = handle.record
    if task.history.live and task.history.run and not record.is_live and not record.unswept:
        return [StopConfirmed(task.history.run.run)]
    return []
