"""Where each kind of job meets the repository."""

from __future__ import annotations

from symphony.worker.job_host import JobHost
from symphony.worker.process.context import Context
from symphony.worker.repository.branch import Branch, open_checkout, save_work
from symphony.worker.repository.queue import verify_batch
from symphony.worker.repository.submit import Submission, check_move, hand_in_for_absent_agent, is_owed
from symphony.worker.run.runner import Runner
from symphony.workspaces.git import guarded  # noqa: F401 - or `Repository` would load it in a worker

__all__ = ["join_run", "save_work", "settle_lost_run", "verify_batch"]


def join_run(context: Context, runner: Runner) -> None:
    runner.features.append(branch := Branch(context, runner.job_host))
    if not context.setup.extension:
        runner.features.append(Submission(context, runner, branch.checkout))


def settle_lost_run(context: Context, job_host: JobHost) -> None:
    """Hands in what a run did not live to."""
    check_move(context)
    if is_owed(context.record) and job_host.has_workspace():
        hand_in_for_absent_agent(context, open_checkout(context, job_host))
        job_host.dismiss_agent()
