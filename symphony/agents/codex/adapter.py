"""Codex's app-server as an agent."""

from __future__ import annotations

import dataclasses
import math
import shlex
from collections.abc import Sequence

from symphony.agents import events
from symphony.agents.base import INTERRUPT_WAIT_S, Abilities, Agent, History, Place, Readiness, folders_in
from symphony.agents.codex import proof, requests, startup
from symphony.agents.codex.connection import CodexConnection
from symphony.agents.codex.goals import CodexGoals
from symphony.agents.codex.policy import (
    PROTECTED_NAMES,
    ThreadPolicy,
    grants_of,
    home_paths,
    keep_mount_points,
    make_policy,
    may_have_instructions,
)
from symphony.agents.codex.protocol import CodexReply, CodexRequest
from symphony.agents.codex.stream import CodexStream
from symphony.agents.pipe import Json, pick
from symphony.errors import RESUME_REFUSED, AgentError, AgentUnavailable, Refused
from symphony.trackers.base import Tool
from symphony.workflow.settings import Settings
from symphony.workspaces.sandbox import Sandbox

STARTUP_WAIT_S = 60.0
REPLAY_WAIT_S = 0.3
# Codex's own bounds, by default, for one wait of a model on a background command.
SHORTEST_POLL_MS, LONGEST_POLL_MS = 5000, 300_000
NO_LOOPBACK = (
    "Codex cannot give commands a loopback of their own here, so they have no network at all: "
    "no test can start a server, and sandbox.domains has no effect."
)


class Codex(Agent):
    """One app-server, which is launched when it is first needed."""

    name = "Codex"
    abilities = Abilities(steers=True, counts_tokens=True, input_characters=2**20)
    packaged_folders = folders_in("codex_cli_bin", "bin", "codex-path")

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._settings = settings = place.settings.codex
        self.wait_s = max(settings.read_timeout_ms / 1000, STARTUP_WAIT_S)
        self.stream = CodexStream(lambda event: self.on_event(event))
        self.goals = CodexGoals(self)
        self._poll_ms = min(max(settings.stall_timeout_ms, SHORTEST_POLL_MS), LONGEST_POLL_MS)
        self._policy = make_policy(
            settings, place.workspace, place.git_roots, commits=bool(place.settings.repository.url)
        )
        self._connection: CodexConnection | None = None
        self._server = startup.Server("unknown", "")
        self._program = ""  # the one that `codex.command` runs
        self._is_proved = False

    @classmethod
    def read_only_names(cls, settings: Settings) -> Sequence[str]:
        turn = make_policy(settings.codex, "/", ()).turn_sandbox
        names = [name for name in PROTECTED_NAMES if name != ".git"] if turn["type"] == "workspaceWrite" else []
        return [name for name in names if f"/{name}" not in turn["writableRoots"]]

    @property
    def model(self) -> str | None:
        return self.stream.model

    @property
    def connection(self) -> CodexConnection:
        if not self._connection:
            process = self.launch(self._settings.command)
            self._connection = CodexConnection(process, self.place, self.stream.on_notification, self._on_request)
            self._server = startup.initialize(self._connection, self.wait_s)
        return self._connection

    def start(self) -> Readiness:
        place, connection = self.place, self.connection
        startup.check_login(connection, self.wait_s)
        policy = dataclasses.replace(
            self._policy, own_config=startup.read_config(connection, place.workspace, self.wait_s)
        )
        caveat = policy.turn_sandbox["type"]
        if sandbox := self._sandbox():
            if self._settings.turn_sandbox_policy:
                proof.check_written_policy(connection, policy, self.wait_s)
            keep_mount_points(place.shell.host, sandbox, place.temp)
            has_some = may_have_instructions(policy.own_config, place.shell.host.names(place.workspace))
            policy, caveat = self._proved(dataclasses.replace(policy, sandbox=sandbox, has_instructions=has_some))
        self._policy, self._is_proved = policy, True
        return Readiness(self._server.version, policy.sandbox, caveat)

    def _proved(self, policy: ThreadPolicy) -> tuple[ThreadPolicy, str]:
        place, proofs = self.place, self.place.proofs
        conditions = self._settings.command + proof.conditions(policy, self._server, place.temp)
        if proofs and proofs.has(conditions):
            return policy, ""
        policy, complaint = proof.proved(self.connection, policy, place.temp, self.wait_s)
        if proofs and not complaint:
            proofs.add(conditions)
        return policy, complaint and f"{NO_LOOPBACK} It said: {complaint}"

    def _sandbox(self) -> Sandbox | None:
        host = self.place.shell.host
        if not (grants := grants_of(self._policy, host, self.place.temp)):
            return None
        login, needed = home_paths(host, self._server.home)
        return self.place.sandbox_for(dataclasses.replace(grants, readable=tuple(needed)), login)

    def check(self) -> Readiness:
        try:
            readiness = self.start()
        except AgentUnavailable as error:
            raise self.as_typed(error, "codex", "codex") from None
        self._start_thread(self._thread_params() | {"ephemeral": True}, [])
        return readiness

    def _thread_params(self) -> Json:
        params = self._policy.thread_params(goals=self.stream.has_goals)
        if self._settings.stall_timeout_ms > 0:
            params["config"]["background_terminal_max_timeout"] = self._poll_ms
        return params | ({"model": self.place.model} if self.place.model else {})

    def start_thread(self, tools: Sequence[Tool]) -> str:
        return self._start_thread(self._thread_params(), tools)

    def _start_thread(self, params: Json, tools: Sequence[Tool]) -> str:
        declared = [
            {"type": "function", "name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
            for tool in tools
        ]
        result = self.connection.call("thread/start", params | {"dynamicTools": declared}, self.wait_s)
        self.stream.thread, self.stream.model = pick(result, str, "thread", "id"), pick(result, str, "model") or None
        if not self.stream.thread:
            raise AgentError("Codex started a thread and did not name it.")
        return self.stream.thread

    def resume_thread(self, thread: str, tools: Sequence[Tool], *, has_spent: bool) -> History:
        """The thread keeps the tools that it began with."""
        self.stream.thread = thread
        try:
            params = {"threadId": thread, "excludeTurns": True, **self._present_provider(), **self._thread_params()}
            reply = self.connection.ask("thread/resume", params, self.wait_s)
            if reply.error and startup.is_unknown_thread(reply.error):
                return History.GONE
            if reply.error:
                code = None if "active writer" in reply.error else RESUME_REFUSED  # the first passes by itself
                raise AgentError(f"Codex refused to resume thread {thread}: {reply.error}", code)
            self.stream.model = pick(reply.result, str, "model") or None
            return History.EMPTY if has_spent and not self._replays_tokens() else History.KEPT
        except AgentError as error:
            if error.code == "port_exit":  # a history that crashes Codex would be tried for ever
                error.code = RESUME_REFUSED
            raise

    def _present_provider(self) -> Json:
        """A thread keeps its model, even a retired one. Naming a provider makes Codex use today's settings."""
        reply = self.connection.ask("config/read", {"cwd": self.place.workspace}, self.wait_s)
        config = pick(reply.result, dict, "config")
        return {"modelProvider": pick(config, str, "model_provider") or "openai"} if config else {}

    def _replays_tokens(self) -> bool:
        """Codex does so after a resume, unless a power cut took the thread's history, and the prompt with it."""
        if not self.stream.has_tokens:
            self.connection.ask("thread/read", {"threadId": self.stream.thread}, self.wait_s)
        return self.place.wait(lambda: self.stream.has_tokens, REPLAY_WAIT_S)

    def start_turn(self, text: str) -> str:
        stream, effort = self.stream, {"effort": self.place.effort} if self.place.effort else {}
        params = {"threadId": stream.thread, "input": _input(text), **self._policy.turn_params(), **effort}
        stream.begin_turn()
        try:
            result = self.connection.call("turn/start", params, self._settings.read_timeout_ms / 1000)
        except Exception:
            stream.in_turn = False
            raise
        stream.turn = pick(result, str, "turn", "id")
        return stream.turn

    def steer(self, text: str) -> None:
        def on_reply(reply: CodexReply) -> None:
            if not reply.error:
                self.on_event(events.InputTaken(text, is_in_thread=False))

        params = {"threadId": self.stream.thread, "expectedTurnId": self.stream.turn, "input": _input(text)}
        self.connection.send("turn/steer", params, on_reply)

    def interrupt(self) -> None:
        self.connection.send("turn/interrupt", {"threadId": self.stream.thread, "turnId": self.stream.turn})

    def _on_request(self, request: CodexRequest) -> None:
        connection, may_ask = self.connection, self._settings.approval_policy != "never"
        self.on_event(events.Alive(worked=True))
        edits = self.stream.edits
        if event := requests.event_of(request, lambda reply: connection.answer(request, reply), edits, may_ask=may_ask):
            self.on_event(event)
        else:
            connection.refuse(request)

    def excused_silence_s(self) -> float:
        if self.stream.quiet_items:
            return math.inf
        # Nothing shows that a model is polling a background command until the poll returns.
        return self._poll_ms / 1000 if self.stream.background_commands else 0

    def owes_tokens(self) -> bool:
        return self.stream.owes_tokens

    def take_question(self, *, is_idle: bool) -> str:
        return self.stream.questions.take(is_idle=is_idle)

    def close(self) -> None:
        """Sub-agents are interrupted first, since that brings their last token counts."""
        if connection := self._connection:
            turns = self.stream.sub_agent_turns
            for thread, turn in list(turns.items()):
                connection.send("turn/interrupt", {"threadId": thread, "turnId": turn})
            self.place.shell.loop.wait(lambda: not turns or connection.pipe.is_broken(), INTERRUPT_WAIT_S)
            connection.pipe.close()
            self._connection = None

    def delete_thread(self, thread: str) -> None:
        reply = self.connection.ask("thread/delete", {"threadId": thread}, STARTUP_WAIT_S)
        if reply.error and not startup.is_unknown_thread(reply.error):
            raise Refused(f"Codex refused to delete thread {thread}: {reply.error}")

    def attach_command(self, thread: str) -> str:
        self._find_program()
        options = proof.config_options(self._policy.thread_params()["config"])  # as in a run: no login shell, say
        return self._own_program(["resume", *options, "-C", self.place.workspace, thread])

    def sandboxed(self, command: Sequence[str]) -> str:
        self._find_program()
        policy = self._policy
        if not policy.sandbox:
            return f"(cd {shlex.quote(policy.cwd)} && {shlex.join(command)})"
        return self._own_program(proof.sandbox_arguments(policy, command))

    def _find_program(self) -> None:
        """Only a running Codex tells of its home and its program. One that is launched for this is closed again."""
        if not self._program:
            was_running = self._connection is not None
            try:
                if not self._is_proved:
                    self.start()
                self._program = proof.program(self.connection, self.place.temp, self.wait_s) or "codex"
            finally:
                if not was_running:
                    self.close()

    def _own_program(self, arguments: Sequence[str]) -> str:
        home = f"CODEX_HOME={shlex.quote(self._server.home)} " if self._server.home else ""
        return home + shlex.join([self._program, *arguments])


def _input(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]
