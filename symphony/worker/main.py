"""Where a worker process begins."""

from __future__ import annotations

import contextlib
import logging
import time
import traceback

from symphony.errors import SymphonyError
from symphony.journal.writer import hold_lock
from symphony.loop import Loop
from symphony.scheduler.plan import REMOVE, RUN, SWEEP
from symphony.trackers import registry
from symphony.worker import log
from symphony.worker.announcer import announce
from symphony.worker.chores import perform_chore
from symphony.worker.context import Context, Stopped
from symphony.worker.janitor import Janitor
from symphony.worker.job import ANNOUNCE, PURGE, Job
from symphony.worker.run import Run
from symphony.worker.shared import prepare_access
from symphony.worker.task_switch import has_tasks
from symphony.workflow.settings import TrackerSettings

# The last holder is a process that is just exiting, or symphonyctl restoring a workspace.
LOCK_WAIT_S = 30


def preload(tracker: TrackerSettings, folder: str) -> None:
    """A worker imports nothing after it starts, so that an upgrade cannot change it mid-turn."""
    registry.preload(tracker.kind)
    with contextlib.suppress(SymphonyError):  # the daemon reports a wrong setting
        prepare_access(tracker, folder)
        if has_tasks(tracker):
            import symphony.worker.task_run  # noqa: F401


def work(job: Job) -> None:
    """The process's exit releases the lock."""
    try:
        if job.kind == ANNOUNCE:
            announce(job, Loop())
            return
        if hold_lock(job.files.execution_lock, LOCK_WAIT_S) is None:
            problem = f"Another process holds {job.files.execution_lock}. End it."
            if job.kind in (SWEEP, REMOVE):
                Context(job, Loop()).write("chore_failed", error=problem, until=time.time())
            raise SymphonyError(problem)
        if job.kind == PURGE:
            Janitor(job, Loop()).perform()
            return
        context = Context(job, Loop())
        context.listen()
        if has_tasks(job.settings.tracker):
            _work_on_task(context)
        elif job.kind != RUN:
            perform_chore(context)
        elif _is_unstarted(context):
            Run(context).perform()
    except (SymphonyError, Stopped) as error:
        log.send(job.state, logging.ERROR, f"{job.kind} failed: {error}", log.fields_of(job.issue))
    except Exception:
        log.send(job.state, logging.ERROR, f"{job.kind} failed: {traceback.format_exc()}", log.fields_of(job.issue))


def _is_unstarted(context: Context) -> bool:
    return context.record.is_live and context.record.run.pid is None


def _work_on_task(context: Context) -> None:
    # Both were preloaded.
    from symphony.worker.task_chores import before_chore
    from symphony.worker.task_run import TaskRun

    if context.job.kind != RUN:
        perform_chore(context, before_chore)
    elif _is_unstarted(context):
        TaskRun(context).perform()
