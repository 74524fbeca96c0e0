"""An issue's place on its host, as one job uses it: the processes, the hooks and the temp directory."""

from __future__ import annotations

import logging

from symphony.agents.base import Agent, Readiness
from symphony.agents.proofs import Proofs
from symphony.errors import AgentError, HookError
from symphony.hosts.commands import AGENT
from symphony.issue import Issue
from symphony.model.entries.runs import HookFailed
from symphony.model.entries.workspaces import GitRoots
from symphony.model.signature import HOOK_LINE, HOOK_VARIABLE
from symphony.text import one_line
from symphony.worker.placement import open_shell, place_agent
from symphony.worker.process.context import Context
from symphony.worker.process.setup import Setup
from symphony.workspaces.git_folders import worktree_roots
from symphony.workspaces.sandbox import Network
from symphony.workspaces.temp import temp_folder

# A hook that cleans up after a run is not cut short by the stop that ended the run.
_CLEANUP_HOOKS = ("after_run", "before_remove")


def hook_environment(setup: Setup, workspace: str | None, issue: Issue | None) -> dict[str, str]:
    return {
        "SYMPHONY_WORKFLOW_DIR": setup.workflow_folder,
        "SYMPHONY_AGENT": setup.settings.agent.kind,
        "SYMPHONY_WORKSPACE": workspace or "",
        "SYMPHONY_ISSUE_ID": issue.id if issue else "",
        "SYMPHONY_ISSUE_IDENTIFIER": issue.identifier if issue else "",
        "SYMPHONY_ISSUE_BRANCH": (issue and issue.branch_name) or "",
        "SYMPHONY_ISSUE_LABELS": one_line(",".join(issue.labels)) if issue else "",
        "SYMPHONY_ISSUE_STATE": one_line(issue.state) if issue else "",
        HOOK_VARIABLE: HOOK_LINE,
    }


def hook_problem(name: str, status: int | None, output: str, timeout_ms: int) -> str:
    said = one_line(output[-2000:])[-400:]
    return f"The {name} hook {_ending(status, timeout_ms)}" + (f": {said}" if said else ".")


def _ending(status: int | None, timeout_ms: int) -> str:
    return f"ran longer than hooks.timeout_ms ({timeout_ms})" if status is None else f"exited with {status}"


class JobHost:
    """A host, as one job for one issue uses it."""

    def __init__(self, context: Context, host_name: str, tag: str) -> None:
        self._context = context
        self.host = context.setup.host(host_name)
        self.shell = open_shell(context.setup, self.host, tag, context.loop, self._show_queue)
        self.has_new_workspace = False  # this job has made it
        self._agent: Agent | None = None
        self._readiness: Readiness | None = None

    def _show_queue(self, queued: bool) -> None:
        self._context.live.show(activity="waiting in the cluster's queue" if queued else None, at_once=True)

    def agent(self, workspace: str) -> Agent:
        """One that is not started. A worktree's paths are read once, before an agent could have edited them."""
        context, own = self._context, f"{workspace}/.git"
        if (roots := context.record.git_roots) is None:
            context.note(GitRoots(paths=(roots := worktree_roots(self.host, workspace))))
        roots = roots or ([own] if self.host.kind(own) in ("folder", "missing") else [])
        # A cluster's next job may be on another node.
        shares_proof = self.has_new_workspace and not self.host.queues
        proofs = Proofs(context.setup.state.proofs, self.host.name) if shares_proof else None
        return place_agent(context.setup, self.shell, context.wait, workspace, roots, proofs)

    def started_agent(self, workspace: str) -> tuple[Agent, Readiness]:
        """Git's scripts and the turns share one, unless a hook runs between them."""
        if not (self._agent and self._readiness):
            self.dismiss_agent()
            self._agent = self.agent(workspace)
            try:
                self._readiness = self._agent.start()
            except AgentError:
                self.shell.confirm_agents_host()
                raise
        return self._agent, self._readiness

    @property
    def agent_has_network(self) -> bool:
        sandbox = self._readiness and self._readiness.sandbox
        return not sandbox or sandbox.network is Network.OPEN

    def close_agent(self) -> None:
        if self._agent:
            self._agent.close()

    def dismiss_agent(self) -> None:
        """Returns once none of its processes is left."""
        if self._agent:
            self.close_agent()
            self.shell.end(AGENT)
        self._agent = self._readiness = None

    def has_workspace(self) -> bool:
        record = self._context.record
        return bool(record.workspace and record.workspace_ready and self.host.is_real_folder(record.workspace))

    def run_hook(self, name: str) -> None:
        """Raises HookError if a hook fails that the run depends on. Any other failure is logged."""
        context, hooks = self._context, self._context.settings.hooks
        script, workspace, is_cleanup = getattr(hooks, name), context.record.workspace, name in _CLEANUP_HOOKS
        if not script or not workspace or (is_cleanup and not self.has_workspace()):
            return
        self.dismiss_agent()  # a hook may change what an agent reads as it starts
        context.log(logging.INFO, "hook started", hook=name)
        context.live.show(activity=f"running the {name} hook", at_once=True)
        context.live.publish()
        env = hook_environment(context.setup, workspace, context.job.issue)
        wait = context.loop.wait if is_cleanup else context.wait
        status, output = self.shell.run(name, script, workspace, env, hooks.timeout_ms / 1000, wait)
        context.live.show(activity=None)
        context.tell("hook", f"{name} {_ending(status, hooks.timeout_ms)}\n{output}".rstrip())
        if status != 0:
            problem = hook_problem(name, status, context.redact(output), hooks.timeout_ms)
            if not is_cleanup:
                raise HookError(problem, "hook_timeout" if status is None else None)
            if name == "after_run":  # it is how many workflows bring the work back
                context.note(HookFailed(error=problem))
                context.log(logging.WARNING, f"hook failed: {problem}", hook=name)
            else:
                context.log(logging.WARNING, f"hook failed, ignored: {problem}", hook=name)

    def clear(self) -> None:
        """Returns once no process of the job is left."""
        self.shell.end()
        try:
            self.host.remove(temp_folder(self.host, self.shell.tag))
        except OSError as error:
            self._context.log(logging.WARNING, f"temp directory removal failed: {error}")
