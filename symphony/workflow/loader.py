"""Turns a WORKFLOW.md into settings and the source of its prompt."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from symphony.errors import WorkflowError
from symphony.model.caps import Unit
from symphony.workflow import front_matter, routes
from symphony.workflow.keys import Key
from symphony.workflow.project import location
from symphony.workflow.project.checkout import accepted_text
from symphony.workflow.settings import (
    AgentSettings,
    CodexSettings,
    RepositorySettings,
    Settings,
    WorkerSettings,
    Workflow,
)

MAX_FILE_BYTES = 512 * 1024

_CODEX_COMMAND = re.compile(r"\bcodex\b.*\bapp-server\b", re.DOTALL)
_SETTINGS_IN_BODY = re.compile(r"^tracker: *\n[ \t]+\w+:", re.MULTILINE)


def load_workflow(path: str) -> Workflow:
    """While a switch of branches has changed the file, this is the version from before the switch."""
    path = location.workflow_path(path)
    return parse_workflow(path, accepted_text(path, MAX_FILE_BYTES))


def parse_workflow(path: str, text: str) -> Workflow:
    if not text.strip():
        raise WorkflowError(f"{path}:1: the file is empty. Write settings and a prompt, or run `symphonyctl init`.")
    document = front_matter.split(text, path)
    if not document.fields and (misplaced := _SETTINGS_IN_BODY.search(document.body)):
        line = document.body_line + document.body.count("\n", 0, misplaced.start())
        raise WorkflowError(
            f"{path}:{line}: these settings are outside the front matter. "
            "Put them at the very top of the file, between two lines of just ---"
        )
    top = Key(path, document)
    settings = _read_settings(top)
    ignored = tuple(f"{path}:{line}: {note}" for line, note in sorted(top.notes))
    return Workflow(path, top.folder, settings, document.body, document.body_line, ignored)


def _read_settings(top: Key) -> Settings:
    """Adds what depends on more than one key."""
    written = top.document.fields
    worker = Key(top.path, top.document).below("worker").read(WorkerSettings, written.get("worker"))
    if worker.ssh_hosts and worker.launcher:
        raise top.below("worker", "launcher").error("cannot be used together with worker.ssh_hosts. Keep one of them")
    settings: Settings = replace(top, is_remote=bool(worker.ssh_hosts)).read(Settings, written)
    settings = _with_agent_settled(settings, top)
    _refuse_uncountable_caps(settings, top)
    _refuse_two_forges(settings, top)
    with top.below("state", "root").checking():
        state = settings.state.root or location.default_state_root(top.path)
    state_on_host = f"~/.local/state/symphony/{os.path.basename(state)}" if worker.ssh_hosts else state
    workspaces = settings.workspace.root or os.path.join(state_on_host, "workspaces")
    return replace(
        settings, state=replace(settings.state, root=state), workspace=replace(settings.workspace, root=workspaces)
    )


def _refuse_uncountable_caps(settings: Settings, top: Key) -> None:
    """Only here can a token cap that was written be told from the default, which an ACP agent simply goes without."""
    written = top.below("agent").read_keys(AgentSettings, top.document.fields.get("agent"))
    names = [name for unit in Unit for name in (unit.setting("issue"), unit.setting("day"))]
    for place, own in [((), written), *((("routes", str(n)), route.agent) for n, route in enumerate(settings.routes))]:
        agent = {**written, **own}
        for name in filter(agent.get, names if agent.get("kind") == "acp" else ()):
            problem = "cannot be counted, since an agent of kind acp reports no tokens. Remove it, or set it to 0"
            raise top.below(*(place if name in own else ()), "agent", name).error(problem)


def _refuse_two_forges(settings: Settings, top: Key) -> None:
    """The changes for one base share a merge queue, and so one view of the forge."""
    first: dict[object, RepositorySettings] = {}
    for number, each in enumerate(routes.variants(settings)):
        other = first.setdefault(routes.target_of(each), each.repository)
        for name in ("forge", "api_url", "token", "reviewers") if other.url else ():
            if getattr(other, name) != getattr(each.repository, name):
                problem = f"gives one repository a second repository.{name}, in route {number}"
                raise top.below("routes").error(f"{problem}. Write the same wherever that url and base apply")


def _with_agent_settled(settings: Settings, top: Key) -> Settings:
    """A file that asks for another agent must never run on Codex."""
    if not settings.acp.command and any(each.agent.kind == "acp" for each in routes.variants(settings)):
        raise top.below("acp", "command").error("is missing, and the agent kind acp needs it, such as `opencode acp`")
    if not (command := settings.agent.command):
        return settings
    is_unambiguous = settings.codex.command in (command, CodexSettings().command)
    if not (settings.agent.kind == "codex" and is_unambiguous and _CODEX_COMMAND.search(command)):
        fix = "Set agent.kind to codex, claude or acp, and name the program in that section's `command`"
        raise top.below("agent", "command").error(f"is not understood. {fix}")
    return replace(settings, codex=replace(settings.codex, command=command))
