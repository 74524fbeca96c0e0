"""`symphonyctl restore`, which the dashboard offers too."""

from __future__ import annotations

import contextlib
import dataclasses
import os

from symphony.errors import Refused
from symphony.hosts.registry import open_host
from symphony.journal.layout import StateFolder
from symphony.journal.locks import hold_lock
from symphony.loop import Loop
from symphony.model.enums import JobKind
from symphony.status.detail import find_folder
from symphony.worker import workspace
from symphony.worker.process.context import Context
from symphony.worker.process.job import Job
from symphony.worker.process.setup import Setup
from symphony.workflow.settings import RepositorySettings, StateSettings, TrackerSettings, Workflow


def restore(workflow: Workflow, state: StateFolder, identifier: str) -> str:
    """Brings the issue's newest workspace back from the trash, in the caller's own process, and says where to."""
    # Moving a folder needs no tracker and no forge, so the caller needs no token.
    settings = dataclasses.replace(
        workflow.settings,
        tracker=TrackerSettings(),
        repository=RepositorySettings(),
        routes=(),
        state=StateSettings(state.path),
    )
    job = Job(JobKind.RESTORE, find_folder(state, identifier))
    with contextlib.ExitStack() as cleanup:
        lock = hold_lock(job.files.execution_lock, wait_s=5) if os.path.isdir(job.files.path) else None
        if lock is None:
            raise Refused("The issue has no workspace in the trash, or is running.")
        cleanup.callback(os.close, lock)
        context = Context(Setup(workflow.path, settings), job, cleanup.enter_context(contextlib.closing(Loop())))
        for place in reversed(range(len(context.record.trash))):
            name = context.record.trash[place].host
            host = cleanup.enter_context(contextlib.closing(open_host(name, settings)))
            workspace.follow_moves(context, host)
            item = context.record.trash[place]
            if item.ready and host.kind(item.to) != "missing":
                workspace.restore(context, host, item)
                return f"The workspace is back at {item.path}."
    raise Refused(f"{context.record.identifier} has no workspace in the trash. It may have been purged.")
