"""Jobs other than runs that need an issue's execution lock."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable

from symphony.errors import SymphonyError
from symphony.issue import short_hash
from symphony.model.entries.workspaces import ChoreFailed, Swept
from symphony.model.enums import JobKind
from symphony.times import backoff_s
from symphony.worker import workspace
from symphony.worker.job_host import JobHost
from symphony.worker.placement import place_agent
from symphony.worker.process.context import Context
from symphony.worker.run.hand_off import list_lost_run

FIRST_RETRY_S = 2
LONGEST_RETRY_S = 60


def perform_chore(context: Context, precondition: Callable[[Context], None] = lambda _: None) -> None:
    try:
        precondition(context)
        (_sweep if context.job.kind == JobKind.SWEEP else _remove)(context)
    except (SymphonyError, OSError) as error:
        last = context.record.chore_error
        wait_s = backoff_s(context.record.chore_failures + 1 if last else 1, FIRST_RETRY_S, LONGEST_RETRY_S)
        text = context.redact(str(error))
        if not last or last.error != text:
            context.log(logging.WARNING, f"{context.job.kind} failed, retrying: {text}")
        context.write(ChoreFailed(error=text, until=time.time() + wait_s))


def _sweep(context: Context) -> None:
    """Does for a run what its worker did not live to do, or could not prove done."""
    record, run = context.record, context.record.run
    if record.unswept:
        job_host = JobHost(context, run.host, run.tag)
        job_host.shell.end()
        if run.thread and (path := record.workspace):
            setup = context.setup.with_agent(record.thread_kinds[run.thread])
            place_agent(setup, job_host.shell, context.wait, path, record.git_roots or ()).clear_leftovers()
        if context.setup.access.repository:
            from symphony.worker.repository.jobs import settle_lost_run

            settle_lost_run(context, job_host)
        elif not context.setup.extension:
            list_lost_run(context)
        job_host.run_hook("after_run")
        job_host.clear()
        context.write(Swept())


def _remove(context: Context) -> None:
    record = context.record
    if record.workspace and not record.kept and not record.unswept:
        # The same tag every time, so that this try ends the hook of one that died.
        job_host = JobHost(context, record.host or "", short_hash(context.job.files.path, length=20))
        if context.settings.hooks.before_remove or context.settings.repository.url:
            job_host.shell.end()
        job_host.shell.adopt_orphans()
        workspace.remove(context, job_host)
        context.log(logging.INFO, "workspace removed")
