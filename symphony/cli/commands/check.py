"""`symphonyctl check`: tries all that a run needs, short of a turn."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Iterator

import click

from symphony.agents.base import Readiness
from symphony.agents.registry import agent_class
from symphony.cli import exit_codes
from symphony.cli.caps_check import cap_findings, shared_limit_findings
from symphony.cli.extension import choose_extension
from symphony.cli.output import terminal
from symphony.cli.output.columns import paragraph
from symphony.cli.output.figures import counted
from symphony.cli.output.terminal import GREEN, RED, YELLOW, Span
from symphony.cli.project import Project, pass_project
from symphony.cli.repository_check import repository_findings, try_git
from symphony.cli.route_check import about, distinct, opening_errors, route_findings, without_repositories
from symphony.cli.serving import try_server
from symphony.cli.verify_check import verify_findings
from symphony.errors import SymphonyError
from symphony.forges.repository import Repositories
from symphony.hosts.base import Host
from symphony.hosts.local import LocalHost
from symphony.hosts.registry import open_host
from symphony.journal import durable
from symphony.loop import Loop
from symphony.text import known_secrets, redacted
from symphony.trackers.base import Finding, Tracker
from symphony.trackers.registry import open_tracker
from symphony.worker.placement import scratch_agent
from symphony.worker.process.setup import Setup
from symphony.workflow.project.checkout import Checkout
from symphony.workflow.prompt import Prompt
from symphony.workflow.settings import SandboxSettings, TrackerSettings, Workflow
from symphony.workspaces.sandbox import Network

_STYLES = {"ok": GREEN, "warning": YELLOW, "error": RED}


@click.command()
@click.option("--verify", is_flag=True, help="Also run the hooks and repository.verify on a checkout of the base.")
@terminal.json_option
@pass_project
def check(project: Project, verify: bool, as_json: bool) -> None:
    """Tries the settings, the prompt, the tracker, the repository, the agent, its sandbox and the folders.

    It starts no turn. It exits 1 after an error, and 0 after mere warnings.
    """
    findings = []
    for finding in _findings(project, verify=verify):
        findings.append(finding)
        if not as_json:
            label = [Span(f"{finding.level:9}", _STYLES[finding.level])]
            first, *output = finding.message.splitlines() or [""]
            terminal.show(paragraph(label, f"{finding.subject}: {first}", terminal.width()))
            for line in output:
                terminal.echo(f"{'':9}{line}")
    errors, warnings = (sum(finding.level == level for finding in findings) for level in ("error", "warning"))
    if as_json:
        terminal.echo_json({"ok": not errors, "findings": list(map(dataclasses.asdict, findings))})
    else:
        terminal.echo(f"\n{counted(errors, 'error')}, {counted(warnings, 'warning')}.")
    sys.exit(exit_codes.FAILED if errors else exit_codes.OK)


def _findings(project: Project, *, verify: bool) -> Iterator[Finding]:
    try:
        Checkout(project.path).verify()
        workflow = project.workflow
    except SymphonyError as error:
        yield Finding("error", "settings", str(error))
        return
    yield Finding("ok", "settings", workflow.path)
    yield from (Finding("warning", "settings", sentence) for sentence in workflow.ignored)
    yield from shared_limit_findings()
    try:
        tracker, has_tracker = project.tracker, True
        has_tasks = choose_extension(workflow.settings) is not None
    except SymphonyError as error:
        yield Finding("error", "tracker", str(error))
        # The agent can be tried all the same, since it gets no turn.
        tracker, has_tracker, has_tasks = open_tracker(TrackerSettings(), workflow.folder), False, False
    yield from route_findings(workflow.settings)
    # Without its tracker, a repository may lack the token that it shares with it.
    errors = list(opening_errors(workflow, tracker)) if has_tracker else []
    yield from errors
    if errors or not has_tracker:  # the agents are then tried without one
        workflow = dataclasses.replace(workflow, settings=without_repositories(workflow.settings))
    repositories = Repositories(workflow.settings, workflow.folder, tracker)
    secrets = known_secrets(repositories.logins.secrets)
    for finding in _trials(
        workflow, tracker, repositories, ask_tracker=has_tracker, has_tasks=has_tasks, verify=verify
    ):
        yield dataclasses.replace(finding, message=redacted(finding.message, secrets))


def _trials(
    workflow: Workflow,
    tracker: Tracker,
    repositories: Repositories,
    *,
    ask_tracker: bool,
    has_tasks: bool,
    verify: bool,
) -> Iterator[Finding]:
    yield _tried("prompt", lambda: _try_prompt(workflow))
    try:
        found = tracker.check() if ask_tracker else []
        yield from found
        if repositories.all and not has_tasks and all(finding.level != "error" for finding in found):
            yield from tracker.check_stages()
    except SymphonyError as error:
        yield Finding("error", "tracker", str(error))
    if has_tasks:
        yield _tried("task workflow", lambda: _try_tasks(workflow, tracker))
    yield _tried("state.root", lambda: _try_state(workflow))
    for route, settings in distinct(workflow.settings, lambda each: each.repository):
        if repository := repositories.of(settings):
            yield from about(route, repository_findings(repository, lands=not has_tasks))
    if (port := workflow.settings.server.port) is not None:
        yield _tried("server", lambda: _try_port(workflow, port))
    for name in workflow.settings.worker.ssh_hosts or ("",):
        try:
            with contextlib.closing(open_host(name, workflow.settings)) as host:
                yield from _try_host(host, workflow, tracker, verify=verify)
        except SymphonyError as error:
            yield Finding("error", name or "worker.launcher", str(error))


def _tried(subject: str, trial: Callable[[], str]) -> Finding:
    try:
        return Finding("ok", subject, trial())
    except (SymphonyError, OSError) as error:
        return Finding("error", subject, str(error))


def _try_prompt(workflow: Workflow) -> str:
    Prompt(workflow).check()
    return "It renders for sample issues." if workflow.prompt_source else "There is none, so a default applies."


def _try_tasks(workflow: Workflow, tracker: Tracker) -> str:
    from symphony.tasks.handle import TaskSetup

    return "It is on, with delegated authority." if TaskSetup(tracker, workflow.settings).delegation else "It is on."


def _try_state(workflow: Workflow) -> str:
    root = workflow.settings.state.root
    durable.make_folder(root)  # as the daemon makes it, for this user alone
    return _try_folder(LocalHost(), root, workflow)


def _try_port(workflow: Workflow, port: int) -> str:
    try_server(workflow.settings, port)
    return f"The daemon can listen on {workflow.settings.server.host}" + (f", port {port}." if port else ".")


def _try_host(host: Host, workflow: Workflow, tracker: Tracker, *, verify: bool) -> Iterator[Finding]:
    settings = workflow.settings
    where = f" on {host.name}" if host.name else ""
    root = host.resolve(settings.workspace.root)
    yield _tried(f"workspace.root{where}", lambda: _try_folder(host, root, workflow))
    setup = Setup(workflow.path, settings, tracker)
    if host.name and setup.repositories.all:
        yield _tried(f"git{where}", lambda: try_git(host))
    for route, routed in distinct(settings, lambda each: (each.agent, each.sandbox, bool(each.repository.url))):
        for finding in about(route, _try_agent(host, setup.with_settings(routed), where)):
            verify = verify and finding.level != "error"  # it needs the agent's sandbox
            yield finding
    for route, routed in distinct(settings, lambda each: (each.repository, each.hooks)) if verify else ():
        yield from about(route, verify_findings(setup.with_settings(routed), host, where))


def _try_agent(host: Host, setup: Setup, where: str) -> Iterator[Finding]:
    settings = setup.settings
    if host.queues:
        name = agent_class(settings.agent.kind).name
        terminal.remark(f"Starting {name} through worker.launcher, which may have to wait in the cluster's queue.")
    try:
        with contextlib.closing(Loop()) as loop, scratch_agent(setup, host, loop) as agent:
            readiness = agent.check()
    except (SymphonyError, OSError) as error:
        yield Finding("error", f"{settings.agent.kind}{where}", str(error))
    else:
        yield Finding("ok", f"{settings.agent.kind}{where}", f"Version {readiness.version} is ready to take a turn.")
        yield _sandbox_finding(f"sandbox{where}", readiness, settings.sandbox)
        yield from cap_findings(agent, settings)


def _sandbox_finding(subject: str, readiness: Readiness, settings: SandboxSettings) -> Finding:
    if not (sandbox := readiness.sandbox):
        none = f"There is none under {readiness.caveat}"
        if settings == SandboxSettings():
            return Finding("ok", subject, f"{none}, so an agent can do all that you can.")
        return Finding("warning", subject, f"{none}, so the `sandbox` settings have no effect.")
    if readiness.caveat:
        return Finding("warning", subject, readiness.caveat)
    reach = "the network" if sandbox.network is Network.OPEN else ", ".join(["their own loopback", *sandbox.domains])
    return Finding("ok", subject, f"It holds. Commands cannot read the hidden files, and reach {reach}.")


def _try_folder(host: Host, path: str, workflow: Workflow) -> str:
    probe, floor_mb = f"{path}/.check-{os.urandom(4).hex()}", workflow.settings.workspace.min_free_mb
    with durable.writing(path):
        host.make_folder(probe)
        host.remove(probe)
    if (free_mb := host.free_mb(path)) < floor_mb:
        raise SymphonyError(
            f"{path} has {free_mb:,} MB free, less than workspace.min_free_mb ({floor_mb:,}). Free some disk."
        )
    return f"{path} is writable, with {free_mb:,} MB free."
