"""Jobs other than runs that need an issue's execution lock."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections.abc import Callable

from symphony.errors import Refused, SymphonyError
from symphony.hosts.registry import open_host
from symphony.issue import short_hash
from symphony.journal.writer import hold_lock
from symphony.loop import Loop
from symphony.scheduler.plan import SWEEP
from symphony.worker import workspace
from symphony.worker.context import Context
from symphony.worker.job import Job
from symphony.worker.site import Site

FIRST_RETRY_S = 2
LONGEST_RETRY_S = 60


def perform_chore(context: Context, precondition: Callable[[Context], None] = lambda _: None) -> None:
    try:
        precondition(context)
        (_sweep if context.job.kind == SWEEP else _remove)(context)
    except (SymphonyError, OSError) as error:
        last = context.record.chore_error
        wait_s = min((last["until"] - last["at"]) * 2, LONGEST_RETRY_S) if last else FIRST_RETRY_S
        text = context.redact(str(error))
        if not last or last["error"] != text:
            context.log(logging.WARNING, f"{context.job.kind} failed, retrying: {text}")
        context.write("chore_failed", error=text, until=time.time() + wait_s)


def _sweep(context: Context) -> None:
    """Does for a run what its worker did not live to do, or could not prove done."""
    run = context.record.run
    if context.record.unswept:
        site = Site(context, run.host, run.tag)
        site.shell.end()
        site.run_hook("after_run")
        site.clear()
        context.write("swept")


def _remove(context: Context) -> None:
    record = context.record
    if record.workspace and not record.kept and not record.unswept:
        # The same tag every time, so that this try ends the hook of one that died.
        site = Site(context, record.host or "", short_hash(context.job.files.path, length=20))
        if context.settings.hooks.before_remove:
            site.shell.end()
        site.shell.adopt_orphans()
        workspace.remove(context, site)
        context.log(logging.INFO, "workspace removed")


def restore(job: Job) -> str:
    """Brings the issue's newest workspace back from the trash, in the caller's own process, and returns its path."""
    with contextlib.ExitStack() as cleanup:
        lock = hold_lock(job.files.execution_lock, wait_s=5) if os.path.isdir(job.files.path) else None
        if lock is None:
            raise Refused("The issue has no workspace in the trash, or is running.")
        cleanup.callback(os.close, lock)
        context = Context(job, cleanup.enter_context(contextlib.closing(Loop())))
        for item in reversed(context.record.trash):
            host = open_host(item["host"], job.settings)
            if item["ready"] and host.kind(item["to"]) != "missing":
                workspace.restore(context, host, item)
                return str(item["path"])
    raise Refused(f"{context.record.identifier} has no workspace in the trash. It may have been purged.")
