"""Codex, Claude Code or OpenCode, on a scripted model."""

import json
import queue

from codex_cli_bin import bundled_codex_path

from symphony.demo import model as responses
from tests.support import claude, opencode
from tests.support import scripted_messages as messages
from tests.support.scripted_responses import RecordedModel

MOVE = "mutation($id: String!, $state: String!) { issueUpdate(id: $id, input: {stateId: $state}) { success } }"


class RealAgent:
    """One kind's real program on the stage. Its model takes the planned steps in order, and then ends its turn."""

    def __init__(self, stage, kind):
        self.stage, self.kind, self.home = stage, kind, stage.folder / "home"
        self._steps = queue.SimpleQueue()
        self._api = responses if kind == "codex" else messages
        self.model = (RecordedModel if kind == "codex" else messages.ScriptedMessages)(self._answer)
        self.env, self.command = self._installed(self.model.base_url)
        self.sections = {"agent": {"kind": kind}, kind: {"command": self.command}}
        stage.env = self.env | {name: stage.env[name] for name in ("TEST_STAGE", "LINEAR_API_KEY")}

    def _installed(self, url):
        """The whole environment, with which the program can reach only the scripted model, and its command."""
        if self.kind == "claude":
            return messages.claude_env(self.home, url), str(claude.program())
        if self.kind == "acp":
            return messages.opencode_env(self.home, url), f"{opencode.program()} acp"
        responses.write_codex_home(self.home / ".codex", url)
        return messages.base_env(self.home), f"{bundled_codex_path()} app-server"

    def configure(self, **sections):
        self.stage.configure(**self.sections, **sections)

    def plan(self, *steps):
        """A step is a command, or a tool's name with its arguments."""
        for step in steps:
            self._steps.put(step)

    def move(self, issue, state):
        variables = {"id": issue, "state": self.stage.linear.states[state]["id"]}
        return "linear_graphql", {"query": MOVE, "variables": variables}

    def _answer(self, request):
        try:
            step = self._steps.get_nowait()
        except queue.Empty:
            return self._api.say("Finished.")
        if self.kind == "codex":
            return responses.shell(step, yield_time_ms=30_000) if isinstance(step, str) else responses.call(*step)
        return messages.shell(request, step) if isinstance(step, str) else messages.call_mcp(request, "symphony", *step)

    def conversation(self):
        """All that the model was last sent."""
        return json.dumps(self.model.requests[-1].body)
