"""The job that runs `verify` on a batch of changes, in a workspace of the queue's own."""

from __future__ import annotations

import contextlib
import logging

from symphony.errors import AgentError, HostUnreachable, SymphonyError
from symphony.issue import short_hash
from symphony.model.entries.submissions import BatchVerified
from symphony.model.entries.workspaces import WorkspaceMade
from symphony.model.progress import Verification
from symphony.worker.job_host import JobHost
from symphony.worker.process.context import Context, Stopped
from symphony.worker.repository.checkout import JobCheckout
from symphony.workspaces.git.errors import GitError
from symphony.workspaces.git.mirror import QUEUE_BRANCH

_SET_UP_ON = "refs/symphony/queue-bases/"  # + queue: the base on which `after_create` last ran for it


def verify_batch(context: Context) -> None:
    """The queue stays on its host for as long as that can be reached."""
    commit, hosts = context.job.commit, context.settings.worker.ssh_hosts or ("",)
    assert commit
    for host in sorted(hosts, key=lambda name: name != context.record.host):
        try:
            result = BatchVerified(commit, _Queue(context, host).verify(commit))
            break
        except Stopped:
            return
        except (SymphonyError, OSError) as error:
            result = BatchVerified(commit, error=context.redact(str(error))[:2000])
            context.log(logging.WARNING, f"the merge queue cannot run verify: {result.error}")
            if not isinstance(error, HostUnreachable):
                break
    context.write(result)


class _Queue:
    """The queue's workspace on one host. Nothing in it is anyone's work, so it never goes to the trash."""

    def __init__(self, context: Context, host: str) -> None:
        # The same tag every time, so that this job ends what one that died has left.
        self._context, self._job_host = context, JobHost(context, host, short_hash(context.job.files.path, length=20))
        # A host is fed a batch by the ref of this branch, so the queues of two bases cannot share one.
        self._checkout = JobCheckout(context, self._job_host, f"{QUEUE_BRANCH}-{short_hash(context.job.queue)}")
        self._ref = _SET_UP_ON + short_hash(context.job.queue)

    def verify(self, commit: str) -> Verification:
        context, job_host, mirror = self._context, self._job_host, self._checkout.mirror
        job_host.shell.end()
        job_host.shell.adopt_orphans()
        root = job_host.host.resolve(context.settings.workspace.root)
        path = f"{root}/.queue-{short_hash(mirror.path, context.job.queue)}"
        base = self._checkout.call(mirror.tips).base
        try:
            if (context.record.workspace, context.record.host) == (
                path,
                job_host.host.name,
            ) and job_host.has_workspace():
                is_stale = context.settings.hooks.after_create and mirror.refs(self._ref).get(self._ref) != base
                with contextlib.suppress(GitError, AgentError):  # an earlier batch may have spoilt the workspace
                    # A failure may be for want of what `after_create` would install on today's base.
                    if (verification := self._try(commit)).passed or not is_stale:
                        return verification
            self._set_up(path)
            return self._try(commit)
        finally:
            job_host.dismiss_agent()
            job_host.clear()

    def _set_up(self, path: str) -> None:
        context, job_host, checkout = self._context, self._job_host, self._checkout
        job_host.dismiss_agent()
        if context.record.workspace and context.record.host == job_host.host.name:
            job_host.host.remove(context.record.workspace)
        context.write(WorkspaceMade(path, job_host.host.name, ready=False))
        job_host.host.remove(path)
        checkout.create(tips := checkout.call(checkout.mirror.tips))
        if context.settings.hooks.after_create:
            job_host.run_hook("after_create")
            checkout.call(checkout.workspace.keep_untracked)
            checkout.mirror.set_refs({self._ref: tips.base})
        context.write(WorkspaceMade(path, job_host.host.name, ready=True))

    def _try(self, commit: str) -> Verification:
        checkout = self._checkout
        checkout.call(lambda: checkout.workspace.put(commit))
        return checkout.verify(checkout.repository.settings.verify or ":")
