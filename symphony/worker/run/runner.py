"""One run from its workspace to its `ended` entry."""

from __future__ import annotations

import contextlib
import logging
import os
import traceback
from typing import Any

from symphony.agents.codex import events, startup
from symphony.agents.codex.connection import Connection
from symphony.agents.codex.policy import Policy
from symphony.errors import CodexError, CodexUnavailable, HostUnreachable, SymphonyError, TemplateError, TrackerError
from symphony.model.entries.runs import Ended, Started
from symphony.model.entries.workspaces import GitRoots
from symphony.model.record import CommentCursor, HoldCause
from symphony.model.words import Outcome
from symphony.worker import workspace
from symphony.worker.confinement import NO_LOOPBACK, Place, confine, lacks_loopback, start_codex
from symphony.worker.job_host import JobHost
from symphony.worker.process.context import Context, Stopped
from symphony.worker.run.supervisor import Agent
from symphony.worker.run.tools import Toolbox
from symphony.worker.run.turns import Turns
from symphony.worker.shell import AGENT
from symphony.workspaces.git_folders import worktree_roots

_OUTCOME_BY_CODE = {"turn_timeout": Outcome.TIMED_OUT, "stalled": Outcome.STALLED}
_Ending = dict[str, Any]


class Run:
    def __init__(self, context: Context) -> None:
        assert context.job.issue
        self._context, self._issue = context, context.job.issue
        self._job_host = JobHost(context, context.record.run.host, context.record.run.tag)
        self._turns = Turns(context, self._issue)
        self._connection: Connection | None = None
        self._agent: Agent | None = None
        self._has_faulty_prompt = False

    def perform(self) -> None:
        context, run = self._context, self._context.record.run
        context.write(Started(run=run.number, pid=os.getpid(), skips_optional=True))
        self._job_host.shell.adopt_orphans()
        context.tell("run", f"Run {run.number} started" + (f" on {run.host}." if run.host else "."))
        try:
            ending: _Ending = {"outcome": self._work()}
        except Exception as error:
            ending, self._has_faulty_prompt = self._explain(error), isinstance(error, TemplateError)
        ending["clean"] = self._wind_down()
        ending["last_comment"] = self._read_what_the_run_left()
        why = ending.pop("reason", None) or ending.get("error")
        context.tell("run", f"Run {run.number} ended: {ending['outcome']}" + (f". {why}" if why else "."))
        level = logging.WARNING if "error" in ending else logging.INFO
        tokens = run.input_tokens + run.output_tokens
        context.log(level, f"run ended: {why}" if why else "run ended", outcome=ending["outcome"], tokens=tokens)
        context.write(Ended(run=run.number, fingerprint=self._turns.fingerprint, **ending))

    def _work(self) -> Outcome:
        context, job_host = self._context, self._job_host
        context.raise_if_stopped()
        self._turns.render_prompt()
        if job_host.host.name:
            self._require_disk()
        path = workspace.prepare(context, job_host)
        job_host.run_hook("before_run")
        if context.settings.hooks.before_run:
            workspace.require_real_folder(job_host, path)
        place = Place(job_host.host, path, job_host.temp_folder, self._git_roots(path))
        context.raise_if_stopped()
        self._connection = connection = start_codex(job_host.shell, context.settings.codex, place, context.wait)
        try:
            server = startup.initialize(connection, startup.startup_wait_s(context.settings.codex))
            policy = confine(connection, server, context.setup, place)
            if lacks_loopback(policy):
                context.log(logging.WARNING, f"sandbox narrowed: {NO_LOOPBACK}")
            self._agent = self._make_agent(connection, policy)
            return self._turns.run(self._agent)
        except CodexError:
            job_host.host.confirm_connection(connection.process)
            raise

    def _git_roots(self, path: str) -> list[str]:
        """What a commit writes. A worktree's paths are read once, before an agent could have edited them."""
        host, own = self._job_host.host, f"{path}/.git"
        if (roots := self._context.record.git_roots) is None:
            self._context.note_in_passing(GitRoots(paths=(roots := worktree_roots(host, path))))
        return roots or ([own] if host.kind(own) in ("folder", "missing") else [])

    def _make_agent(self, connection: Connection, policy: Policy) -> Agent:
        return Agent(self._context, connection, policy, Toolbox(self._context, self._issue))

    def _require_disk(self) -> None:
        """The daemon watches its own disk, and cannot see a host's."""
        host, settings = self._job_host.host, self._context.settings.workspace
        free_mb = host.free_mb(host.resolve(settings.root))
        if free_mb < settings.min_free_mb:
            problem = f"{host.name} has {free_mb} MB free, less than workspace.min_free_mb ({settings.min_free_mb})."
            raise HostUnreachable(f"{problem} Free some disk there.", "disk")

    def _explain(self, error: Exception) -> _Ending:
        if isinstance(error, Stopped):
            return {"outcome": error.outcome, "reason": f"Stopped because {str(error).rstrip('.')}."}
        text = self._context.redact(str(error))[:2000]
        if isinstance(error, CodexUnavailable | HostUnreachable):
            until = events.reset_time(self._agent.observer.rate_limits) if self._agent else None
            return {"outcome": Outcome.HELD, "error": text, "hold": HoldCause(error.code, until)}
        if isinstance(error, SymphonyError):
            ending: _Ending = {"outcome": _OUTCOME_BY_CODE.get(error.code, Outcome.FAILED), "error": text}
            return ending | {"code": error.code, "outage": error.code == events.MODEL_UNAVAILABLE}
        if not isinstance(error, OSError):
            self._context.log(logging.ERROR, f"worker failed: {traceback.format_exc()}")
        return {"outcome": Outcome.FAILED, "error": f"{type(error).__name__}: {text}"}

    def _wind_down(self) -> bool:
        """Whether every process of the run is proved gone. If not, the daemon has a sweep try again."""
        context, job_host = self._context, self._job_host
        try:
            if self._agent:
                self._agent.close()
                context.flush()
            if self._connection:
                self._connection.close()
                if context.settings.hooks.after_run:
                    job_host.shell.end(AGENT)
            if not self._has_faulty_prompt:
                job_host.run_hook("after_run")
            if job_host.shell.has_spawned:
                job_host.clear()
        except (SymphonyError, OSError) as error:
            context.log(logging.WARNING, f"cleanup failed, retrying: {error}")
            return not job_host.shell.has_spawned
        return True

    def _read_what_the_run_left(self) -> CommentCursor | None:
        """Only a change or a comment after this read is someone else's. A daemon makes the read itself."""
        context = self._context
        if context.settings.hooks.after_run:
            self._turns.fingerprint = None
        if context.record.run.turns and not context.setup.state.has_daemon():
            with contextlib.suppress(TrackerError, Stopped):
                if self._turns.fingerprint is None:
                    self._turns.read_issue()
                return CommentCursor.after(context.call(lambda: context.tracker.comments(self._issue.id)))
        return None
