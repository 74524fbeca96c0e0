import contextlib
import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from symphony.agents import events
from symphony.hosts.local import LocalHost
from symphony.loop import Loop
from symphony.worker.placement import open_shell, place_agent
from symphony.worker.process.setup import Setup
from symphony.workflow.settings import AcpSettings, AgentSettings, Settings, StateSettings, WorkspaceSettings
from tests.support.stage import PATIENCE_S


class Bench:
    """ACP agents in one workspace, with a home and an environment of their own, and no worker."""

    def __init__(self, folder, cleanup):
        self.folder, self.home, self.workspace = folder, folder / "home", folder / "workspaces/ONE"
        self.private = folder / "state/agents"
        self._cleanup, self.loop = cleanup, cleanup.enter_context(contextlib.closing(Loop()))
        self.events = []
        self.on_call = None
        for path in (self.home, self.workspace):
            path.mkdir(parents=True)

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def agent(self, command, *, model=None, effort=None, host=None, **sections):
        settings = Settings(
            state=StateSettings(str(self.folder / "state")),
            workspace=WorkspaceSettings(str(self.workspace.parent)),
            agent=AgentSettings(kind="acp", model=model, effort=effort),
            acp=AcpSettings(command),
            **sections,
        )
        setup = Setup(str(self.folder / "project/WORKFLOW.md"), settings)
        shell = open_shell(setup, host or LocalHost(), os.urandom(10).hex(), self.loop)
        agent = place_agent(setup, shell, self.loop.wait, str(self.workspace))
        agent.on_event = self._on_event
        self._cleanup.callback(shell.host.remove, agent.place.temp)
        self._cleanup.callback(shell.end)
        self._cleanup.callback(agent.close)
        return agent

    def scripted(self, traits=(), **settings):
        program = Path(__file__).with_name("scripted_agent.py")
        return self.agent(shlex.join([sys.executable, "-SE", str(program), json.dumps(dict(traits))]), **settings)

    def _on_event(self, event):
        self.events.append(event)
        if isinstance(event, events.ToolCall):
            self.on_call(event)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def told(self, kind):
        return [event.text for event in self.of(events.Activity) if event.kind == kind]

    def wait(self, done):
        assert self.loop.wait(done, PATIENCE_S, poll=True), self.events

    def begin(self, agent, prompt):
        self.events.clear()
        agent.start_turn(prompt if isinstance(prompt, str) else json.dumps(prompt))

    def finish(self, agent):
        self.wait(lambda: self.of(events.TurnOver) or agent.raise_if_broken())
        (over,) = self.of(events.TurnOver)
        return over

    def turn(self, agent, prompt):
        self.begin(agent, prompt)
        return self.finish(agent)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    for name in set(os.environ) - {"PATH"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path.resolve() / "home"))
    with contextlib.ExitStack() as cleanup:
        yield Bench(tmp_path.resolve(), cleanup)
