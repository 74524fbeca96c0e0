"""A job's workspace on the mirror: git's work in a thread, and its scripts and `verify` in the agent's sandbox."""

from __future__ import annotations

import functools
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from symphony.agents.registry import agent_class
from symphony.hosts.commands import Finished, Wait
from symphony.model.entries.workspaces import GitRoots
from symphony.model.progress import Verification
from symphony.text import printable
from symphony.worker.job_host import JobHost
from symphony.worker.process.context import Context
from symphony.workspaces.git.checkout.host_mirror import HostMirror
from symphony.workspaces.git.checkout.spares import note_taken
from symphony.workspaces.git.checkout.workspace import Workspace
from symphony.workspaces.git.errors import GitError
from symphony.workspaces.git.mirror import Tips

T = TypeVar("T")
OUTPUT_CHARACTERS = 8000
_SIGN_OF_LIFE_S = 10.0


def verify_script(command: str) -> str:
    """Of several lines, bash would let the last one hide the failures of the others."""
    return f"set -e; {command}" if "\n" in command.strip() else command


class JobCheckout:
    """A job's workspace, as a checkout of the repository.

    `push_url` is for a workflow whose agent pushes for itself.
    """

    def __init__(self, context: Context, job_host: JobHost, branch: str, push_url: str | None = None) -> None:
        repository = context.setup.access.repository
        assert repository
        self._context, self._job_host, self._push_url = context, job_host, push_url
        self.repository, self.mirror, self.branch = repository, repository.mirror, branch
        self.wait: Wait = context.wait  # a tool call brings its own
        self._thread = threading.local()
        self._sign_due = time.monotonic() + _SIGN_OF_LIFE_S

    @functools.cached_property
    def workspace(self) -> Workspace:
        """Its methods block, so they are for `call`."""
        job_host, settings, path = self._job_host, self._context.settings, self._context.record.workspace
        assert path
        host = HostMirror.on(job_host.host, self.mirror, f"{job_host.shell.tag}.git")
        read_only = agent_class(settings.agent.kind).read_only_names(settings)
        return Workspace(host, path, self.branch, self.repository.identity, self._sandboxed, self._push_url, read_only)

    def call(self, work: Callable[[], T]) -> T:
        """Does git's work in such a way that a stop need not wait for it."""
        results: list[T | Exception] = []
        # Each call has its own, so that the thread of one that was stopped gets no further.
        scripts: deque[tuple[str, float, Future[Finished]]] = deque()

        def in_thread() -> T:
            self._thread.scripts = scripts
            return work()

        self._context.loop.in_thread(in_thread, results.append)
        while not results:
            self._wait_visibly(lambda: results or scripts, None)
            if scripts:
                script, timeout_s, finished = scripts.popleft()
                finished.set_result(self._run(script, timeout_s))
        if isinstance(results[0], Exception):
            raise results[0]
        return results[0]

    def create(self, tips: Tips) -> None:
        if not self.call(lambda: self.workspace.create(tips)):
            raise GitError(f"Something else has put files in {self.workspace.path}. Move them away.")
        note_taken(self.mirror, self._job_host.host.name)

    def verify(self, command: str) -> Verification:
        context, timeout_ms, began = self._context, self.repository.settings.verify_timeout_ms, time.monotonic()
        context.live.show(activity="running repository.verify", at_once=True)
        try:
            status, output = self._run(verify_script(command), timeout_ms / 1000, is_verify=True)
        finally:
            context.live.show(activity=None)
        # A secret is taken out before a cut could hide it from the search.
        output = context.redact(printable(output)).strip()
        if len(output) > OUTPUT_CHARACTERS:
            output = f"[Only the last {OUTPUT_CHARACTERS:,} characters are shown.]\n{output[-OUTPUT_CHARACTERS:]}"
        if status is None:
            output += f"\n[It ran longer than repository.verify_timeout_ms ({timeout_ms}), and was ended.]"
        elif status:
            output += f"\n[It exited with {status}.]"
        verdict = f"verify {'passed' if status == 0 else 'failed'}"
        context.tell("hook", f"{verdict}\n{output}".rstrip())
        context.log(logging.INFO, verdict)
        return Verification(status == 0, round(time.monotonic() - began, 1), output.strip())

    def _sandboxed(self, script: str, timeout_s: float) -> Finished:
        """Git's thread hands the script to the loop's."""
        finished: Future[Finished] = Future()
        self._context.loop.post(functools.partial(self._thread.scripts.append, (script, timeout_s, finished)))
        return finished.result()

    def _run(self, script: str, timeout_s: float, *, is_verify: bool = False) -> Finished:
        context, job_host, path = self._context, self._job_host, self._context.record.workspace
        assert path
        if context.record.git_roots and job_host.host.kind(f"{path}/.git") == "folder":
            context.write(GitRoots(paths=[]))  # a linked worktree has become a repository of its own
            job_host.dismiss_agent()
        agent = job_host.started_agent(path)[0]
        return (agent.run_verify if is_verify else agent.run_script)(script, timeout_s, wait=self._wait_visibly)

    def _wait_visibly(self, done: Callable[[], object], timeout_s: float | None) -> bool:
        """Keeps the daemon from taking a long wait for a frozen worker."""
        context = self._context
        deadline = float("inf") if timeout_s is None else context.loop.now() + timeout_s
        while not self.wait(done, max(min(deadline - context.loop.now(), self._sign_due - time.monotonic()), 0)):
            if context.loop.now() >= deadline:
                return False
            if context.record.is_live:
                context.setup.state.ask_daemon(f"wait-for {context.job.files.key}")
            self._sign_due = time.monotonic() + _SIGN_OF_LIFE_S
        return True
