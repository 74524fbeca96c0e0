"""`symphonyctl attach`: lends an issue's thread to a person, in the agent's own terminal program."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import signal
import subprocess
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING

from symphony.agents.base import Agent
from symphony.control import commands
from symphony.control.journaling import IssueEnded, live_folder, tell_issue
from symphony.errors import Refused, SymphonyError
from symphony.hosts.commands import Hidden
from symphony.hosts.shell import after_profile
from symphony.journal.layout import IssueFolder, StateFolder
from symphony.journal.locks import hold_lock
from symphony.journal.reader import read_record
from symphony.loop import Loop
from symphony.model.entries.people import Paused
from symphony.model.enums import JobKind
from symphony.model.record import Record
from symphony.worker.job_host import JobHost
from symphony.worker.process.context import Context
from symphony.worker.process.job import Job
from symphony.worker.process.setup import Setup
from symphony.workflow.settings import StateSettings, Workflow
from symphony.workspaces.temp import making_temp_folder

if TYPE_CHECKING:
    from symphony.control.attached_work import AttachedWork

STOP_WAIT_S = 120
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


class _WorkLeftOut(Refused):
    """What a person has changed in the workspace cannot be handed in."""


def attach(workflow: Workflow, state: StateFolder, identifier: str, report: Callable[[str], None]) -> int:
    """Returns the program's exit status. Its own pause is always lifted, unless a person's work is left out."""
    files = live_folder(state, identifier)
    setup = Setup(workflow.path, dataclasses.replace(workflow.settings, state=StateSettings(state.path)))
    record = read_record(files)
    _thread_of(record)
    if setup.host(record.host or "").queues:
        raise Refused(f"{record.identifier} runs through worker.launcher, which gives no terminal. Use `say`.")
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(setup.host(record.host or "").close)
        for number in _ENDING_SIGNALS:
            cleanup.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        pause = cleanup.enter_context(contextlib.ExitStack())
        if not record.paused:
            pause.callback(_hand_back, state, identifier, report)
            if tell_issue(state, identifier, lambda _: Paused()).is_live:
                report(f"{record.identifier} is paused. Waiting for its agent to stop.")
        cleanup.callback(os.close, _take_from_worker(files))
        context = Context(setup, Job(JobKind.RESTORE, files), cleanup.enter_context(contextlib.closing(Loop())))
        try:
            return _open_thread(context, report)
        except _WorkLeftOut:
            pause.pop_all()
            raise


def _hand_back(state: StateFolder, identifier: str, report: Callable[[str], None]) -> None:
    with contextlib.suppress(IssueEnded):  # and was shelved the instant that its workspace was free
        report(commands.end_pause(state, identifier))


def _thread_of(record: Record) -> str:
    """After a hand-off no run would resume it, but it is still the one that did the work."""
    on_host = (thread for host, thread in reversed(record.threads) if host == (record.host or ""))
    thread = record.thread or next(on_host, None)
    if not thread or not record.workspace:
        raise Refused(f"{record.identifier} has no thread yet, or no workspace. `symphonyctl show` says why it waits.")
    return thread


def _take_from_worker(files: IssueFolder) -> int:
    """While the lock is held no run starts, even if somebody resumes the issue."""
    if (lock := hold_lock(files.execution_lock, STOP_WAIT_S)) is None:
        raise Refused("The issue's agent has not stopped, or somebody else is attached. Try again later.")
    return lock


def _open_thread(context: Context, report: Callable[[str], None]) -> int:
    record = context.record
    thread = _thread_of(record)
    if record.is_live or record.unswept:
        raise Refused(f"The last run of {record.identifier} is not yet proved over. A daemon sees to that; try again.")
    context.use(context.setup.with_agent(record.thread_kinds[thread]))
    job_host = JobHost(context, record.host or "", os.urandom(10).hex())
    if not (record.workspace and job_host.has_workspace()):
        raise Refused(f"The workspace of {record.identifier} is missing: {record.workspace}.")
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(job_host.clear)
        cleanup.callback(job_host.dismiss_agent)
        if work := _work_on_change(context, job_host, report):
            work.prepare()
        agent = job_host.agent(record.workspace)
        try:
            status = _run_in_terminal(agent, agent.attach_command(thread), context.setup.access.hidden)
        finally:
            _on_signals(signal.SIG_IGN)  # a second one must not keep the issue from being handed back
            agent.close()
        if work:
            _hand_in(context, work)
        return status


def _work_on_change(context: Context, job_host: JobHost, report: Callable[[str], None]) -> AttachedWork | None:
    if not (context.record.has_open_submission and context.setup.access.repository):
        return None  # the agent's next hand-in has whatever is committed meanwhile
    from symphony.control.attached_work import AttachedWork

    return AttachedWork(context, job_host, report)


def _hand_in(context: Context, work: AttachedWork) -> None:
    try:
        _on_signals(signal.default_int_handler)  # `verify` may take long
        work.hand_in()
    except (SymphonyError, OSError, KeyboardInterrupt) as error:
        if work.save_if_over():
            return
        name, why = context.record.identifier, context.redact(str(error)) or "It was interrupted."
        raise _WorkLeftOut(
            f"Your work is not handed in. {why}\n{name} stays paused, so that it does not merge without that work. "
            f"Attach again to put it right, or run `symphonyctl rework {name} TEXT` to have the agent do so. "
            f"Then run `symphonyctl resume {name}`."
        ) from error
    else:
        work.save_if_over()
    finally:
        _on_signals(signal.SIG_IGN)


def _on_signals(handler: signal.Handlers | Callable[[int, FrameType | None], object]) -> None:
    for number in (*_ENDING_SIGNALS, signal.SIGINT):
        signal.signal(number, handler)


def _run_in_terminal(agent: Agent, command: str, hidden: Hidden) -> int:
    """The program gets no more of the tracker's secrets than in a run."""
    place, host = agent.place, agent.place.shell.host
    secrets, feed = os.pipe()
    search = f"{{ {hidden.search} :; }} </dev/fd/{secrets}; " if hidden.search and not host.name else ""
    script = f"{search}{hidden.forget}{making_temp_folder(host, place.temp)}exec env {command}"
    words = host.terminal_command(after_profile(script, place.workspace, {}, hidden.names))
    environment = {name: value for name, value in os.environ.items() if name not in hidden.names}
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the program's, which would inherit SIG_IGN
    with subprocess.Popen(words, env=environment, pass_fds=[secrets]) as program:
        for number in _ENDING_SIGNALS:
            signal.signal(number, lambda *_: program.terminate())
        os.close(secrets)
        with contextlib.suppress(BrokenPipeError), open(feed, "wb") as file:
            file.write(hidden.search_input if search else b"")
    return program.returncode if program.returncode >= 0 else 128 - program.returncode
