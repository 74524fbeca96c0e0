import contextlib
import dataclasses
import json
import os

import pytest

from symphony.agents import events
from symphony.hosts.local import LocalHost
from symphony.loop import Loop
from symphony.worker.placement import open_shell, place_agent
from symphony.worker.process.setup import Setup
from symphony.workflow.settings import AgentSettings, ClaudeSettings, Settings, StateSettings, WorkspaceSettings
from tests.support import claude
from tests.support.git import shell
from tests.support.scripted_messages import ScriptedMessages, claude_env, say


class Bench:
    """The adapter and the real Claude Code, with no worker. The model takes `steps` in order, and then ends."""

    def __init__(self, folder, model, loop, cleanup):
        self.folder, self.model, self._loop, self._cleanup = folder, model, loop, cleanup
        self.home, self.workspace = folder / "home", folder / "workspaces/A-1"
        self.steps, self.events = [], []
        model.script = self._answer
        self.workspace.mkdir(parents=True)
        shell("git init -q; git config user.name A; git config user.email a@example.invalid", self.workspace)

    def _answer(self, request):
        step = self.steps.pop(0) if self.steps and not request.is_subagent else say("Finished.")
        return step() if callable(step) else step

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)
        return str(self.folder / path)

    def agent(self, git_roots=None, **sections):
        settings = Settings(
            state=StateSettings(str(self.folder / "state")),
            workspace=WorkspaceSettings(str(self.workspace.parent)),
            agent=AgentSettings(kind="claude"),
            claude=ClaudeSettings(str(claude.program())),
        )
        setup, host = (
            Setup(str(self.folder / "project/WORKFLOW.md"), dataclasses.replace(settings, **sections)),
            LocalHost(),
        )
        commands = open_shell(setup, host, os.urandom(10).hex(), self._loop)
        agent = place_agent(
            setup, commands, self._loop.wait, str(self.workspace), git_roots or [f"{self.workspace}/.git"]
        )
        agent.on_event = self.events.append
        self._cleanup.callback(host.remove, agent.place.temp)
        self._cleanup.callback(commands.end)
        self._cleanup.callback(agent.close)
        return agent

    def started(self, **sections):
        agent = self.agent(**sections)
        agent.start()
        self.thread = agent.start_thread([])
        return agent

    def turn(self, agent, *steps, text="Work."):
        self.steps, before = list(steps), len(self.of(events.TurnOver))
        agent.start_turn(text)
        self.wait(lambda: len(self.of(events.TurnOver)) > before or agent.is_broken())
        agent.raise_if_broken()
        return self.of(events.TurnOver)[-1]

    def wait(self, done):
        assert self._loop.wait(done, 60, poll=True)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def seen(self):
        """All that the model was sent."""
        return json.dumps([request.body for request in self.model.requests])

    def outputs(self):
        return [request.tool_output for request in self.model.requests if request.tool_output is not None]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    with ScriptedMessages(say) as model, contextlib.closing(Loop()) as loop, contextlib.ExitStack() as cleanup:
        environment = claude_env(tmp_path / "home", model.base_url)
        for name in list(os.environ):
            monkeypatch.delenv(name)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield Bench(tmp_path, model, loop, cleanup)
