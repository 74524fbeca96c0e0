"""The task workflow's one entrance for the daemon and its workers."""

from __future__ import annotations

from symphony.tasks.gitlab.reconciler import TaskReconciler
from symphony.tasks.handle import TaskSetup
from symphony.tasks.run import chores
from symphony.tasks.run.runner import TaskRun
from symphony.trackers.base import Tracker
from symphony.worker.extension import Extension
from symphony.worker.process.context import Context
from symphony.workflow.settings import Settings


class TaskWorkflow(Extension):
    """Runs only what a person has provably authorized, and ends it only on evidence."""

    def reconciler(self, tracker: Tracker, settings: Settings) -> TaskReconciler:
        return TaskReconciler(TaskSetup(tracker, settings))

    def run(self, context: Context) -> None:
        TaskRun(context).perform()

    def before_chore(self, context: Context) -> None:
        chores.before_chore(context)
