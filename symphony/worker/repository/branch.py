"""Puts a run's workspace on the issue's branch, and saves what it holds before the trash."""

from __future__ import annotations

import dataclasses
import logging
import os
import time

from symphony.errors import AgentError
from symphony.model.entries.people import Said
from symphony.model.entries.submissions import BranchSeen, OnRepository
from symphony.worker.job_host import JobHost
from symphony.worker.process.context import Context
from symphony.worker.repository.checkout import JobCheckout
from symphony.worker.run.feature import RunFeature
from symphony.workspaces.git.checkout import export
from symphony.workspaces.git.checkout.workspace import Refreshed
from symphony.workspaces.git.errors import GitError
from symphony.workspaces.git.mirror import Tips, branch_name


def open_checkout(context: Context, job_host: JobHost) -> JobCheckout:
    """An issue keeps the branch of its change when its identifier changes."""
    record, repository = context.record, context.setup.access.repository
    assert repository
    submission = record.change.submission if record.change and record.has_open_submission else None
    branch = submission.branch if submission else branch_name(record.identifier)
    return JobCheckout(context, job_host, branch, repository.remote.url if context.setup.extension else None)


class Branch(RunFeature):
    """Makes and refreshes the workspace. Under an extension the agent publishes for itself, and owns its branch."""

    def __init__(self, context: Context, job_host: JobHost) -> None:
        self._context, self.checkout = context, open_checkout(context, job_host)
        self._job_host, self._lands = job_host, not context.setup.extension
        self._tips: Tips
        self.is_behind = False  # the branch has commits that could not be merged into the workspace

    def admit(self) -> None:
        live, since = self._context.live, self._context.record.run.started_at
        live.show(activity="fetching the repository")
        self._tips = self.checkout.call(lambda: self.checkout.mirror.fetch(since))
        live.show(activity=None)

    def fill_workspace(self, path: str) -> None:
        self.checkout.create(self._tips)

    def complete_workspace(self, path: str) -> None:
        checkout, tips = self.checkout, self._tips
        seen = self._context.record.branch_seen if self._lands else tips.branches.get(checkout.branch)
        self._note(checkout.call(lambda: checkout.workspace.take_up(tips, seen)))
        self._context.note(OnRepository())

    def prepare_workspace(self, path: str) -> None:
        checkout, record = self.checkout, self._context.record
        if self._job_host.has_new_workspace or not (self._lands or record.is_on_repository):
            return
        tips = self._tips if self._lands else dataclasses.replace(self._tips, branches={})
        self._note(checkout.call(lambda: checkout.workspace.refresh(tips, record.branch_seen, record.landed_head)))
        if not record.is_on_repository:
            self._context.note(OnRepository())
        self._context.await_disk()

    def catch_up(self) -> None:
        """Outside a run. It takes the mirror as it is, and so needs no network."""
        self._tips = self.checkout.call(self.checkout.mirror.tips)
        self.prepare_workspace(self.checkout.workspace.path)

    def _note(self, refreshed: Refreshed) -> None:
        context, branch = self._context, self.checkout.branch
        if self._lands and refreshed.seen != context.record.branch_seen:
            context.note(BranchSeen(refreshed.seen))
        self.is_behind = bool(refreshed.behind)
        if refreshed.behind and context.record.is_live:  # on a change in review, a note would hold the merge
            text = (
                f"Symphony: origin/{branch} has commits that your branch lacks, up to {refreshed.behind[:12]}, and "
                f"they could not be merged for you. Commit your work, and run `git merge origin/{branch}`."
            )
            if text not in context.record.notes.values():
                context.note(Said(text, doubtful=True))


def save_unmerged(context: Context, checkout: JobCheckout) -> str | None:
    """Returns the command that gets the work back, if there is any."""
    name = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"
    target = f"{context.setup.state.saved(context.job.files.key)}/{name}"
    if not (saved := checkout.call(lambda: export.save(checkout.workspace, target, context.record.landed_head))):
        return None
    context.write(saved)
    context.tell("run", f"Unmerged work was saved. In any clone, run: {saved.command}")
    return saved.command


def save_work(context: Context, job_host: JobHost) -> None:
    """Raises if work may be lost, which keeps the workspace out of the trash."""
    record = context.record
    if not job_host.has_workspace() or job_host.host.kind(f"{record.workspace}/.git") == "missing":
        return
    checkout = open_checkout(context, job_host)
    try:
        save_unmerged(context, checkout)
    except (GitError, AgentError) as error:
        if record.is_on_repository:
            raise
        # It may be a clone of any repository.
        context.log(logging.WARNING, f"work not saved, it is only in the trash: {error}")
        return
    finally:
        job_host.dismiss_agent()
    job_host.host.remove(checkout.workspace.read_only_note)
