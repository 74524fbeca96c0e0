"""Claude Code as an agent."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import math
import os
import re
import shlex
import uuid
from collections.abc import Sequence
from pathlib import Path

from symphony.agents import bubblewrap, checks
from symphony.agents.base import Abilities, Agent, History, Place, Readiness, folders_in
from symphony.agents.claude import checkout, installation
from symphony.agents.claude.connection import NAME, Answer, ClaudeConnection
from symphony.agents.claude.policy import Policy
from symphony.agents.claude.spending import SessionUsage
from symphony.agents.claude.stream import ClaudeStream
from symphony.agents.codex.policy import grants_of, make_policy
from symphony.agents.mcp import SERVER_NAME, ToolServer
from symphony.agents.pipe import Json, pick
from symphony.errors import RESUME_REFUSED, AgentError, AgentUnavailable, Refused, SymphonyError
from symphony.hosts.commands import Finished, Wait
from symphony.text import one_line
from symphony.trackers.base import Tool
from symphony.workflow.settings import Settings
from symphony.workspaces.sandbox import Sandbox
from symphony.workspaces.temp import making_temp_folder

# With a subscription, each question about usage may also ask Anthropic for the account's limits.
SUBSCRIPTION_USAGE_PAUSE_S = 20.0
_BASH_TOOL = Path(__file__).with_name("bash_tool.sh").read_text()
_USAGE: tuple[str, Json] = "get_usage", {"skip_behaviors": True}
_STREAMING = (
    *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--include-partial-messages", "--replay-user-messages", "--permission-prompt-tool", "stdio"),
    *("--mcp-config", json.dumps({"mcpServers": {SERVER_NAME: {"type": "sdk", "name": SERVER_NAME}}})),
)
_ENVIRONMENT = (
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",  # or a sub-agent outlives its turn, and starts another
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR=1",  # or the sandbox's placeholders follow a `cd`
    f"MCP_TOOL_TIMEOUT={2**31 - 1}",  # our tools keep their own time
    # The shell that starts the sandbox is outside it, and must not export what a start-up file holds.
    'CLAUDE_CODE_SHELL="$BASH" SHLVL=2',
)


class Claude(Agent):
    """One process, which is launched with its session."""

    name = NAME
    abilities = Abilities(steers=True, counts_tokens=True, reports_cost=True)
    packaged_folders = folders_in("claude_agent_sdk", "_bundled")

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._wait_s = max(place.settings.codex.read_timeout_ms / 1000, installation.WAIT_S)
        self._allowed = make_policy(place.settings.codex, place.workspace, place.git_roots)
        self._stream = ClaudeStream(lambda event: self.on_event(event), self._ask_for_usage)
        self._connection: ClaudeConnection | None = None
        self._instructions = ""
        self._usage_due_at = 0.0
        self._is_proved = False

    @classmethod
    def read_only_names(cls, settings: Settings) -> Sequence[str]:
        is_confined = make_policy(settings.codex, "/", ()).turn_sandbox["type"] == "workspaceWrite"
        return checkout.READ_ONLY_NAMES if is_confined else ()

    @functools.cached_property
    def _installation(self) -> installation.Installation:
        return installation.survey(self.place)

    @property
    def _commands_temp(self) -> str:
        """Claude Code's choice. The folder above has its settings, which no command may touch."""
        return f"{self.place.temp}/claude-{self._installation.user_id}"

    @property
    def _scripts_temp(self) -> str:
        """Claude Code writes in its commands' folder from outside the sandbox, so a script gets another."""
        return f"{self.place.temp}/scripts"

    @functools.cached_property
    def _policy(self) -> Policy:
        return Policy(self.place, self._sandbox(), self._installation.home)

    def _sandbox(self) -> Sandbox | None:
        host = self.place.shell.host
        if not (grants := grants_of(self._allowed, host, self._commands_temp)):
            return None
        home = self._installation.home
        usual = ("~/.claude/.credentials.json", "~/.claude.json", "~/.config/anthropic")
        # An old installer put the program in `local`, and the sandbox runs parts of it.
        grants = dataclasses.replace(grants, readable=(f"{home}/local",))
        return self.place.sandbox_for(grants, [home, *map(host.resolve, usual)])

    def start(self) -> Readiness:
        """The program and its login are checked as it is launched, which is still before any turn."""
        caveat = self._allowed.turn_sandbox["type"]
        if sandbox := self._policy.sandbox:
            installation.require_sandbox_programs(self._installation)
            bubblewrap.prove(self.place, sandbox)
            caveat = ""
        status, output = self.run_script(checkout.PREPARE, self._wait_s)
        if status != 0:
            raise AgentError(f"The repository's instructions cannot be read: {one_line(output)[-300:]}")
        self._instructions = checkout.instructions(output)
        return Readiness("unknown", sandbox, caveat)

    def check(self) -> Readiness:
        try:
            return self.start()._replace(version=self._open_new("", (), ["--no-session-persistence"]))
        except AgentUnavailable as error:
            raise self.as_typed(error, "claude", self.place.settings.claude.command.strip()) from None

    def start_thread(self, tools: Sequence[Tool]) -> str:
        thread = str(uuid.uuid4())
        self._open_new(thread, tools, ["--session-id", thread])
        return thread

    def resume_thread(self, thread: str, tools: Sequence[Tool], *, has_spent: bool) -> History:
        try:
            self._open(thread, tools, [f"--resume={thread}"])
        except AgentError as error:
            if error.code != "port_exit":
                raise
            self.close()
            refusal = self._stream.refusal or str(error)
            if "No conversation found" in refusal:
                return History.GONE
            raise AgentError(f"{NAME} refused to resume session {thread}: {refusal}", RESUME_REFUSED) from None
        return History.KEPT

    def _open_new(self, thread: str, tools: Sequence[Tool], options: Sequence[str]) -> str:
        """A program that cannot start a new session would fail every issue alike."""
        try:
            return self._open(thread, tools, options)
        except AgentError as error:
            if error.code != "port_exit":
                raise
            advice = f"Check claude.command, and that its version is {installation.OLDEST_VERSION} or later."
            raise AgentUnavailable(f"{error} {advice}", "claude_start") from None

    def _open(self, thread: str, tools: Sequence[Tool], options: Sequence[str]) -> str:
        """Returns the program's version."""
        place, policy, stream = self.place, self._policy, self._stream
        on_request = functools.partial(self._on_request, ToolServer(tools, lambda call: self.on_event(call)))
        # The settings may hold a key, so they come as the first line of input and not on a command line.
        file = f"{place.temp}/settings.json"
        saving = f'IFS= read -r settings && (umask 77; printf %s "$settings" >{shlex.quote(file)}) || exit; '
        process = self.launch(saving + self._command([*_STREAMING, *policy.options(""), "--settings", file, *options]))
        connection = self._connection = ClaudeConnection(process, place, stream.on_message, on_request)
        connection.pipe.write(self._installation.settings | policy.settings())
        greeting = connection.call("initialize", {"appendSystemPrompt": self._instructions}, self._wait_s)
        version = installation.require_fit(greeting, self._installation, place)
        if policy.sandbox:
            policy.require_in_force(greeting, connection.call("get_sandbox_dialog", {}, self._wait_s))
            self._prove(policy.sandbox, version)
        stream.spending = SessionUsage(
            thread, pick(connection.call(*_USAGE, self._wait_s), dict, "session", "model_usage")
        )
        return version

    def _prove(self, sandbox: Sandbox, version: str) -> None:
        """Its report says what it means to enforce. A command in its sandbox shows what it does."""
        place, proofs = self.place, self.place.proofs
        conditions = repr((place.settings.claude.command, version, self._policy.settings()))
        conditions = conditions.replace(place.workspace, "WORKSPACE").replace(place.temp, "TEMP")
        if self._is_proved or (proofs and proofs.has(conditions)):
            return
        # It shows its commands a few folders of its home, such as that with the shell's state.
        home = self._installation.home
        hidden = tuple(path for path in sandbox.hidden if os.path.dirname(path) != home or path.endswith(".json"))
        script = checks.script(dataclasses.replace(sandbox, hidden=hidden), place.temp, bubblewrap.IS_COVERED, hidden)
        status, output = self._run_as_command(script, self._wait_s)
        if status != 0:
            said = one_line(output)[-300:] or "it gave no answer"
            if place.workspace in said:
                raise AgentError(f"The sandbox of {NAME} fails in this workspace: {said}", "claude_sandbox")
            advice = "Check claude.command, the `sandbox` settings, and the settings that an administrator manages."
            raise AgentUnavailable(f"A command in the sandbox of {NAME} failed: {said}. {advice}", "claude_sandbox")
        self._is_proved = True
        if proofs:
            proofs.add(conditions)

    def run_verify(self, script: str, timeout_s: float, *, wait: Wait | None = None) -> Finished:
        """Only Claude Code's own sandbox has a proxy for `sandbox.domains`."""
        if self._policy.sandbox and self._policy.sandbox.domains:
            return self._run_as_command(script, timeout_s, wait)
        return self.run_script(script, timeout_s, wait=wait)

    def _run_as_command(self, script: str, timeout_s: float, wait: Wait | None = None) -> Finished:
        """As if the model had asked for it. The script's argument is the network namespace outside the sandbox."""
        place, sandbox, folder = self.place, self._policy.sandbox, self._scripts_temp
        assert sandbox
        policy = dataclasses.replace(
            self._policy, sandbox=dataclasses.replace(sandbox, writable=(*sandbox.writable, folder))
        )
        arguments = [*policy.options(""), "--settings", json.dumps(policy.settings()), "mcp", "serve"]
        server = f"cd {shlex.quote(place.workspace)} || exit; {self._command(arguments, takes_turns=False)}"
        command = shlex.join(["bash", "--norc", "-c", _BASH_TOOL, "bash", folder, script, server])
        return place.run_confined(f"mkdir -p {shlex.quote(folder)}; {command}", timeout_s, wait)

    def _command(self, arguments: Sequence[str], *, takes_turns: bool = True) -> str:
        place, shown = self.place, self._policy.shown_folder
        chosen = [f"--{name}={value}" for name, value in (("model", place.model), ("effort", place.effort)) if value]
        longest_command = f"BASH_MAX_TIMEOUT_MS=${{BASH_MAX_TIMEOUT_MS:-{place.settings.codex.turn_timeout_ms}}}"
        return (
            f'export CLAUDE_CODE_TMPDIR="$TMPDIR" TMPDIR={shlex.quote(shown)}; mkdir -p "$TMPDIR"; '
            f"{checkout.ignoring_placeholders(place, shown)}export {' '.join(_ENVIRONMENT)} {longest_command}; "
            f"{place.settings.claude.command.strip()} {shlex.join([*arguments, *(chosen if takes_turns else ())])}"
        )

    @property
    def connection(self) -> ClaudeConnection:
        assert self._connection
        return self._connection

    def start_turn(self, text: str) -> str:
        if self._stream.untaken:  # they are sent again with this text
            self.connection.call("interrupt", {"cancel_queued": True}, self._wait_s)
        self._stream.begin_turn()
        return self._send(text)

    def steer(self, text: str) -> None:
        if self._stream.in_turn:
            self._send(text)

    def _send(self, text: str) -> str:
        name = str(uuid.uuid4())
        self._stream.untaken[name] = text
        # Unless it is `client_composed`, an @path in the text attaches that file, and a leading / runs a command.
        message = {"role": "user", "content": text}
        self.connection.pipe.write({"type": "user", "uuid": name, "client_composed": True, "message": message})
        return name

    def interrupt(self) -> None:
        self._stream.is_interrupted = True
        self.connection.send("interrupt", {"cancel_queued": True})

    def _on_request(self, tools: ToolServer, request: Json, answer: Answer) -> None:
        match request.get("subtype"):
            case "mcp_message":  # a notification wants an answer too
                tools.handle(
                    pick(request, dict, "message"),
                    lambda reply: answer({"mcp_response": reply or {"jsonrpc": "2.0", "result": {}}}),
                )
            case "can_use_tool":
                answer(self._policy.verdict(pick(request, str, "tool_name"), pick(request, dict, "input")))
            case _:
                answer({})

    def _ask_for_usage(self) -> None:
        """A turn's end brings the totals too, but the caps must hold before that, and a power cut must lose little."""
        loop = self.place.shell.loop

        def on_reply(reply: Json) -> None:
            if pick(reply, bool, "response", "rate_limits_available"):
                self._usage_due_at = loop.now() + SUBSCRIPTION_USAGE_PAUSE_S
            self._stream.count(pick(reply, dict, "response", "session", "model_usage"))

        if self._connection and loop.now() >= self._usage_due_at:
            self._connection.send(*_USAGE, on_reply)

    def excused_silence_s(self) -> float:
        """Claude Code times each command itself."""
        return math.inf if self._stream.is_compacting or "Bash" in self._stream.open_calls.values() else 0

    def close(self) -> None:
        if connection := self._connection:
            if self._stream.in_turn or self._stream.untaken:  # the end of its input stops no turn
                self.interrupt()
            connection.pipe.close()
            self._connection = None
            if "Bash" in self._stream.open_calls.values():
                with contextlib.suppress(SymphonyError, OSError):
                    self.clear_leftovers()

    def clear_leftovers(self) -> None:
        """One of them is .git/config.lock, on which a hook's `git config` would fail for ever."""
        place = dataclasses.replace(self.place, wait=self.place.shell.loop.wait)  # also after a stop
        installation.run(place, checkout.removing_placeholders(place))

    def delete_thread(self, thread: str) -> None:
        if not re.fullmatch(r"[0-9a-f-]{36}", thread):
            raise Refused(f"{thread} is not the id of a session of {NAME}.")
        home = shlex.quote(self._installation.home)
        installation.run(self.place, f"rm -rf -- {home}/{{projects/*,session-env,file-history}}/{thread}{{,.jsonl}}")

    def attach_command(self, thread: str) -> str:
        """A person answers for what the rules leave open, and so has their own settings too."""
        place, policy = self.place, self._policy
        arguments = [*policy.options("user"), "--settings", json.dumps(policy.settings()), "--resume", thread]
        entering = f"{making_temp_folder(place.shell.host, place.temp)}cd {shlex.quote(place.workspace)} || exit; "
        return f"({entering}{self._command(arguments)})"

    def sandboxed(self, command: Sequence[str]) -> str:
        if not (sandbox := self._policy.sandbox):
            return f"(cd {shlex.quote(self.place.workspace)} && {shlex.join(command)})"
        temp = self._scripts_temp
        writable = tuple(temp if path == self._commands_temp else path for path in sandbox.writable)
        wrapped = bubblewrap.wrap(dataclasses.replace(sandbox, writable=writable), command)
        forgotten = " ".join(self._policy.secret_variables())
        return f'(unset -v {forgotten}; export TMPDIR={shlex.quote(temp)}; mkdir -p "$TMPDIR"; {wrapped})'
