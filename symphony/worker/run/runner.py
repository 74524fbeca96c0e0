"""One run from its workspace to its `ended` entry."""

from __future__ import annotations

import logging
import os
import traceback

from msgspec.structs import replace

from symphony.errors import (
    MODEL_UNAVAILABLE,
    AgentError,
    AgentUnavailable,
    HostUnreachable,
    RepositoryUnavailable,
    SymphonyError,
    TemplateError,
)
from symphony.model import usage
from symphony.model.entries.runs import Ended, Started
from symphony.model.enums import Outcome
from symphony.model.record import HoldCause
from symphony.text import words_added
from symphony.worker import workspace
from symphony.worker.job_host import JobHost
from symphony.worker.process.context import Context, Stopped
from symphony.worker.run.feature import RunFeature, TurnLoop
from symphony.worker.run.messages import RenderedPrompt
from symphony.worker.run.supervisor import Supervisor
from symphony.worker.run.tools import Toolbox
from symphony.worker.run.turns import Turns
from symphony.workspaces.folders import require_real_folder

_OUTCOME_BY_CODE = {"turn_timeout": Outcome.TIMED_OUT, "stalled": Outcome.STALLED}


class Runner:
    """Performs one run. Before that, a feature may add to `features` and `toolbox`, and replace `turns`."""

    def __init__(self, context: Context) -> None:
        assert context.job.issue
        self._context, self.issue = context, context.job.issue
        self.job_host = JobHost(context, context.record.run.host, context.record.run.tag)
        self.features: list[RunFeature] = []
        self.toolbox = Toolbox(context, self.issue)
        self.turns: TurnLoop = Turns(context, self.issue)
        self.supervisor: Supervisor | None = None  # once there is a workspace for its agent

    def perform(self) -> None:
        context, run = self._context, self._context.record.run
        context.write(Started(run=run.number, pid=os.getpid(), skips_optional=True))
        self.job_host.shell.adopt_orphans()
        context.tell("run", f"Run {run.number} started" + (f" on {run.host}." if run.host else "."))
        error = None
        try:
            ending = Ended(self._work(), clean=False, run=run.number)
        except Exception as raised:
            ending, error = self._explain(raised), raised
        for feature in self.features:
            feature.before_cleanup(ending.outcome, error)
        is_clean = self._clean_up(runs_hook=not isinstance(error, TemplateError))
        for feature in self.features:
            is_clean = feature.after_cleanup(is_clean)
        fingerprint, last_comment = self.turns.last_look()
        why = f"Stopped because {str(error).rstrip('.')}." if isinstance(error, Stopped) else ending.error
        context.tell("run", f"Run {run.number} ended: {ending.outcome}" + (f". {why}" if why else "."))
        level = logging.INFO if ending.error is None else logging.WARNING
        tokens = usage.tokens(run.spent) if run.counts_tokens else None
        context.log(level, f"run ended: {why}" if why else "run ended", outcome=ending.outcome, tokens=tokens)
        context.write(replace(ending, clean=is_clean, fingerprint=fingerprint, last_comment=last_comment))

    def _work(self) -> Outcome:
        context, job_host = self._context, self.job_host
        context.raise_if_stopped()
        if context.setup.access.repository:
            from symphony.worker.repository.jobs import join_run

            join_run(context, self)
        for feature in self.features:
            feature.admit()
        prompt = self._render_prompt()
        if job_host.host.name:
            self._require_disk()
        path = workspace.prepare(context, job_host, self.features)
        for feature in self.features:
            feature.prepare_workspace(path)
        job_host.run_hook("before_run")
        if context.settings.hooks.before_run:
            require_real_folder(job_host.host, path)
        context.raise_if_stopped()
        agent, readiness = job_host.started_agent(path)
        self.supervisor = Supervisor(context, agent, self.toolbox)
        if readiness.sandbox and readiness.caveat:
            context.log(logging.WARNING, f"sandbox narrowed: {readiness.caveat}")
        try:
            outcome = self.turns.run(self.supervisor, prompt)
        except AgentError:
            job_host.shell.confirm_agents_host()
            raise
        except Stopped:
            if self.supervisor.is_stopped_by_tracker() and self._after_turns(Outcome.STOPPED) is Outcome.HANDED_OFF:
                return Outcome.HANDED_OFF
            raise
        return self._after_turns(outcome)

    def _after_turns(self, outcome: Outcome) -> Outcome:
        for feature in self.features:
            outcome = feature.after_turns(outcome)
        return outcome

    def _render_prompt(self) -> RenderedPrompt:
        """Comes before the hooks, so that a faulty template costs nothing."""
        template, record = self._context.setup.prompt, self._context.record
        text, retry_words = template.render(self.issue, record.run.attempt), ""
        if record.thread and record.run.attempt:  # a resumed thread is told only what `attempt` adds
            retry_words = words_added(template.render(self.issue, None), text)
        added = filter(None, (feature.instructions() for feature in self.features))
        return RenderedPrompt("\n\n".join([text, *added]), retry_words)

    def _require_disk(self) -> None:
        """The daemon watches its own disk, and cannot see a host's."""
        host, settings = self.job_host.host, self._context.settings.workspace
        free_mb = host.free_mb(host.resolve(settings.root))
        if free_mb < settings.min_free_mb:
            problem = f"{host.name} has {free_mb} MB free, less than workspace.min_free_mb ({settings.min_free_mb})."
            raise HostUnreachable(f"{problem} Free some disk there.", "disk")

    def _explain(self, error: Exception) -> Ended:
        ending = Ended(Outcome.FAILED, clean=False, run=self._context.record.run.number)
        if isinstance(error, Stopped):
            return replace(ending, outcome=error.outcome)
        ending = replace(ending, error=describe_failure(self._context, error))
        if isinstance(error, AgentUnavailable | HostUnreachable | RepositoryUnavailable):
            until = self.supervisor.observer.allowance.resets_at if self.supervisor else None
            return replace(ending, outcome=Outcome.HELD, hold=HoldCause(error.code, until))
        if isinstance(error, SymphonyError):
            outcome = _OUTCOME_BY_CODE.get(error.code, Outcome.FAILED)
            return replace(ending, outcome=outcome, code=error.code, outage=error.code == MODEL_UNAVAILABLE)
        if not isinstance(error, OSError):
            self._context.log(logging.ERROR, f"worker failed: {traceback.format_exc()}")
        return ending

    def _clean_up(self, *, runs_hook: bool) -> bool:
        """Whether every process of the run is proved gone. If not, the daemon has a sweep try again."""
        context, job_host = self._context, self.job_host
        try:
            job_host.close_agent()
            context.flush()
            if runs_hook:
                job_host.run_hook("after_run")
            if job_host.shell.has_spawned:
                job_host.clear()
        except (SymphonyError, OSError) as error:
            context.log(logging.WARNING, f"cleanup failed, retrying: {error}")
            return not job_host.shell.has_spawned
        return True


def describe_failure(context: Context, error: Exception) -> str:
    text = context.redact(str(error))[:2000]
    return text if isinstance(error, SymphonyError) else f"{type(error).__name__}: {text}"
