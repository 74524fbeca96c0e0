"""Where a worker process begins."""

from __future__ import annotations

import contextlib
import importlib
import logging
import time
import traceback

from symphony.agents.registry import agent_class
from symphony.errors import SymphonyError, TemplateError
from symphony.journal import claims
from symphony.journal.locks import hold_lock
from symphony.loop import Loop
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.workspaces import ChoreFailed
from symphony.model.enums import JobKind
from symphony.worker.chores.announcer import announce
from symphony.worker.chores.cleanup import perform_chore
from symphony.worker.chores.janitor import Janitor
from symphony.worker.extension import Extension
from symphony.worker.process import log
from symphony.worker.process.context import Context, Stopped
from symphony.worker.process.job import Job, PromptCheck
from symphony.worker.process.setup import Setup
from symphony.worker.run.hand_off import HandOff
from symphony.worker.run.runner import Runner
from symphony.worker.workspace import follow_moves
from symphony.workflow import routes
from symphony.workflow.prompt import Prompt
from symphony.workflow.settings import Workflow

# The last holder is a process that is just exiting, or symphonyctl restoring a workspace.
LOCK_WAIT_S = 30


def prepare(workflow: Workflow, extension: Extension | None = None) -> Setup:
    """A worker imports nothing after it starts, so that an upgrade cannot change it mid-turn."""
    setup = Setup(workflow.path, workflow.settings)
    setup.prompt, setup.extension = Prompt(workflow), extension
    IssueEntry.preload()
    for settings in routes.variants(workflow.settings):
        agent_class(settings.agent.kind)
    with contextlib.suppress(SymphonyError):  # each worker meets it again, and reports it
        setup.access.tracker.preload()
        for repository in setup.repositories.all:
            importlib.import_module("symphony.worker.repository.jobs")
            _ = repository.identity
    return setup


def work(setup: Setup, job: Job | PromptCheck) -> None:
    """The process's exit releases the lock."""
    if isinstance(job, PromptCheck):
        _check_prompt(setup)
        return
    try:
        if job.kind == JobKind.ANNOUNCE:
            announce(setup.routed(job.routing), job, Loop())
            return
        if hold_lock(job.files.execution_lock, LOCK_WAIT_S) is None:
            problem = f"Another process holds {job.files.execution_lock}. End it."
            if job.kind in (JobKind.SWEEP, JobKind.REMOVE):
                Context(setup, job, Loop()).write(ChoreFailed(error=problem, until=time.time()))
            raise SymphonyError(problem)
        if job.kind == JobKind.PURGE:
            Janitor(setup, job, Loop()).perform()
            return
        context = Context(setup, job, Loop())
        context.listen()
        if job.kind == JobKind.RUN:
            claims.mark_worker(claims.places(setup.workflow, context.tracker.scope))
        elif job.kind == JobKind.SWEEP and not context.record.host:
            with contextlib.suppress(OSError):  # a move may be what ended the run, and its after_run is still due
                follow_moves(context, setup.host(""))
        _perform(context, setup.extension)
    except (SymphonyError, Stopped) as error:
        log.send(setup.state, logging.ERROR, f"{job.kind} failed: {error}", log.fields_of(job.issue))
    except Exception:
        log.send(setup.state, logging.ERROR, f"{job.kind} failed: {traceback.format_exc()}", log.fields_of(job.issue))


def _check_prompt(setup: Setup) -> None:
    try:
        setup.prompt.check()
    except TemplateError as error:
        log.send(setup.state, logging.ERROR, f"prompt check failed: {error}", {"code": error.code})


def _perform(context: Context, extension: Extension | None) -> None:
    if context.job.kind == JobKind.VERIFY:
        from symphony.worker.repository.jobs import verify_batch

        verify_batch(context)
    elif context.job.kind != JobKind.RUN:
        perform_chore(context, extension.before_chore if extension else lambda _: None)
    elif context.record.is_live and context.record.run.pid is None:
        if extension:
            extension.run(context)
        else:
            runner = Runner(context)
            if not context.setup.access.repository:
                runner.features.append(HandOff(context, runner))
            runner.perform()
