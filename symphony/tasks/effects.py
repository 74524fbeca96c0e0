"""Does on GitLab what a reduction says is due. Only the daemon does, so no two processes post one notice."""

from __future__ import annotations

from dataclasses import replace

from symphony.errors import TrackerError
from symphony.tasks import notices, wire
from symphony.tasks.desk import Case
from symphony.tasks.reducer import Task
from symphony.tasks.summary import summary
from symphony.tasks.wire import Json

NOTICES_PER_POLL = 10


def reconcile(case: Case, row: Json | None) -> tuple[Task, str | None]:
    """The task, and what went wrong with a write. A crash between any two steps leaves the rest to the next poll."""
    project, problem = case.desk.project, None
    with case.lock:
        task = case.examine(case.read(row), lambda task: _abandoned_run(case, task))
        try:
            # A notice goes before the label, so that whoever sees the label can answer it.
            for _ in range(NOTICES_PER_POLL):
                if not (due := next(notices.due(task), None)):
                    break
                note = project.post(case.iid, due[1])
                task = case.examine(replace(task.facts, notes={**task.facts.notes, note.id: note}))
            if task.closes:
                project.close(case.iid)
                task = case.examine(case.read())
        except TrackerError as error:
            problem = str(error)
        shown = summary(task) | {"engine": task.facts.engine}
        if any(case.record.task.get(name) != value for name, value in shown.items()):
            case.add(task.facts, {"type": "task_state", **shown})
        try:
            present = task.facts.issue.labels & wire.ENGINE_LABELS
            if present != task.labels:
                project.relabel(case.iid, task.labels - present, present - task.labels)
        except TrackerError as error:
            problem = problem or str(error)
    return task, problem


def _abandoned_run(case: Case, task: Task) -> list[Json]:
    """An operator may move an issue off a host whose lease has run out. That thread is never resumed."""
    record = case.record
    if task.history.live and task.history.run and not record.is_live and not record.unswept:
        return [{"type": "task_stop", "run": task.history.run["run"]}]
    return []
