"""What the task workflow adds to the chores: the confirmed native stop, and the fence before a removal."""

from __future__ import annotations

from symphony.errors import Refused, SymphonyError
from symphony.model.enums import FAILED_OUTCOMES, JobKind
from symphony.tasks.entries import SourceConsumed, StopConfirmed, StopUnconfirmed, WorkEnded
from symphony.tasks.handle import TaskHandle
from symphony.tasks.history import TaskHistory
from symphony.tasks.reducer import ENDED
from symphony.tasks.run.watch import handle_of
from symphony.worker.job_host import JobHost
from symphony.worker.placement import scratch_agent
from symphony.worker.process.context import Context


def before_chore(context: Context) -> None:
    """Raises if the chore must wait."""
    if context.job.kind == JobKind.SWEEP:
        _stop_lost_run(context)
    else:
        fence(handle_of(context))


def _stop_lost_run(context: Context) -> None:
    run, history = context.record.run, TaskHistory.of(context.record.extension_entries)
    if not history.live or not history.run:
        return
    number = history.run.run
    try:
        job_host = JobHost(context, run.host, run.tag)
        job_host.shell.end()
        crash = WorkEnded(number, run.error if run.outcome in FAILED_OUTCOMES else None, None)
        confirm_stop(context, job_host, None, history.ending or crash)
    except (SymphonyError, OSError) as error:
        if (text := context.redact(str(error))) != history.unconfirmed:
            context.write(StopUnconfirmed(number, text))
        raise


def confirm_stop(context: Context, job_host: JobHost, last_turn: str | None, ending: WorkEnded) -> None:
    """Call it once the run's processes are gone. Without a `last_turn`, the thread has not been seen halted."""
    record = context.record
    # A run activates its Goal only after it has journaled its thread.
    thread = record.run.thread if ending.run == record.run.number else record.thread
    if last_turn is None and thread:
        with scratch_agent(context.setup, job_host.host, context.loop) as agent:
            assert agent.goals
            last_turn = agent.goals.halt_unopened(thread)
    context.write(StopConfirmed(ending.run, last_turn, ending.failure, ending.finished))


def fence(handle: TaskHandle) -> None:
    """Records nothing itself, so that what it finds goes through a poll before anything is removed."""
    task = handle.peek(handle.read())
    if task.state != ENDED or any(isinstance(item, SourceConsumed) for item in task.entries):
        raise Refused("The task has a decision or a change that no poll has reconciled yet.")
