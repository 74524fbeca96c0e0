"""`symphonyctl check --verify`: gives the base what every change will get, in a workspace that is then removed."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Iterator

from symphony.agents.base import Agent
from symphony.cli.output import terminal
from symphony.errors import SymphonyError
from symphony.forges.repository import Repository
from symphony.hosts.base import Host
from symphony.hosts.commands import Finished
from symphony.loop import Loop
from symphony.text import printable
from symphony.trackers.base import Finding
from symphony.worker.job_host import hook_environment
from symphony.worker.placement import scratch_agent
from symphony.worker.process.setup import Setup
from symphony.worker.repository.checkout import verify_script
from symphony.workspaces.git.checkout.host_mirror import HostMirror
from symphony.workspaces.git.checkout.workspace import Workspace
from symphony.workspaces.git.commands import LOCAL_S

_BRANCH = "symphony/check"
_LAST_LINES = 20


def verify_findings(setup: Setup, host: Host, where: str) -> Iterator[Finding]:
    """A step that fails ends the trial."""
    if not (repository := setup.access.repository):
        return
    hooks, verify, subject = setup.settings.hooks, repository.settings.verify, f"workspace{where}"
    try:
        with contextlib.closing(Loop()) as loop, scratch_agent(setup, host, loop, has_git=True) as agent:
            _check_out(repository, agent)
            for name in ("after_create", "before_run"):
                if getattr(hooks, name):
                    subject = f"hooks.{name}{where}"
                    yield _timed(subject, functools.partial(_run_hook, setup, agent, name), "hooks.timeout_ms")
            subject = f"repository.verify{where}"
            agent.start()
            if verify:
                limit_s = repository.settings.verify_timeout_ms / 1000
                yield _timed(
                    subject, lambda: agent.run_verify(verify_script(verify), limit_s), "repository.verify_timeout_ms"
                )
            else:
                yield Finding("warning", subject, "It is not set, so Symphony tests no change.")
            yield from _leavings(agent, f"workspace{where}")
    except (SymphonyError, OSError) as error:
        yield Finding("error", subject, str(error))


def _check_out(repository: Repository, agent: Agent) -> None:
    place = agent.place
    mirror = HostMirror.on(place.shell.host, repository.mirror, f"{place.shell.tag}.git")
    Workspace(mirror, place.workspace, _BRANCH, repository.identity, agent.run_script).create(repository.mirror.fetch())


def _run_hook(setup: Setup, agent: Agent, name: str) -> Finished:
    place, hooks = agent.place, setup.settings.hooks
    env = hook_environment(setup, place.workspace, None)
    return place.shell.run(name, getattr(hooks, name), place.workspace, env, hooks.timeout_ms / 1000, place.wait)


def _timed(subject: str, run: Callable[[], Finished], limit: str) -> Finding:
    terminal.remark(f"Running {subject} on the base.")
    began = time.monotonic()
    status, output = run()
    if status == 0:
        return Finding("ok", subject, f"It passes on the base, in {time.monotonic() - began:.1f} s.")
    ending = f"ran longer than {limit}" if status is None else f"exited with {status}"
    last = printable(output).strip().splitlines()[-_LAST_LINES:]
    raise SymphonyError("\n".join([f"It {ending} on the base, and so it would for every issue.", *last]))


def _leavings(agent: Agent, subject: str) -> Iterator[Finding]:
    status, output = agent.run_script("git status --porcelain", LOCAL_S)
    if status == 0 and (names := [line[3:] for line in printable(output).splitlines()]):
        advice = "Have git ignore them, or an agent may commit them."
        yield Finding("warning", subject, f"These were written or changed: {', '.join(names[:10])}. {advice}")
