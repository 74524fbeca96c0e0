"""One launched agent and its one session: the handshake, the model, and the turns."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Callable, Sequence

from symphony.agents import events
from symphony.agents.acp import failures, opencode
from symphony.agents.acp.connection import NAME, AcpConnection, AcpReply
from symphony.agents.acp.stream import AcpStream, cost_usd
from symphony.agents.acp.tool_port import ToolPort
from symphony.agents.base import Place
from symphony.agents.mcp import ToolServer
from symphony.agents.pipe import Json, Lines, pick
from symphony.errors import AgentError, AgentUnavailable
from symphony.trackers.base import Tool

PROTOCOL_VERSION = 1
STARTUP_WAIT_S = 90.0
_LOOKS_LIKE_COMMAND = re.compile(r"[\s\ufeff]*[/!]")


class Session:
    """An agent's process and its session.

    Belongs to the loop's thread. `prefix` and the agent's own id for the session make the thread's id.
    """

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        place: Place,
        prefix: str,
        tools: Sequence[Tool],
        emit: Callable[[events.Event], None],
    ) -> None:
        self._place, self._prefix, self._emit = place, prefix, emit
        self._wait_s = max(place.settings.codex.read_timeout_ms / 1000, STARTUP_WAIT_S)
        self._port = ToolPort(ToolServer(tools, self._on_tool_call), place.shell.loop)
        self.stream, self._log = AcpStream(emit, [tool.name for tool in tools]), Lines(NAME)
        self.connection = AcpConnection(process, place, self._on_update)
        self.connection.pipe.on_stderr = self._on_log
        self.connection.may_proceed = lambda: not self._is_cancelled
        self.id = self.program = self.version = ""
        self._capabilities: Json = {}
        self.model: str | None = None
        self._prompts_open = self._failed_requests = 0
        self._is_cancelled = False
        self._error: AgentError | None = None

    @property
    def thread(self) -> str:
        return self._prefix + self.id

    def initialize(self) -> None:
        params = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
        try:
            reply = self.connection.ask("initialize", params, self._wait_s)
        except AgentUnavailable:
            raise
        except AgentError as error:
            reply = AcpReply({}, str(error))
        if (version := reply.result.get("protocolVersion")) != PROTOCOL_VERSION:
            raise AgentUnavailable(
                f"acp.command does not start an agent that speaks version {PROTOCOL_VERSION} of ACP, as `opencode acp` "
                f"does. A folder that it must write needs sandbox.writable. {reply.error or f'It speaks {version}.'}",
                "acp_command",
            )
        self._capabilities = pick(reply.result, dict, "agentCapabilities")
        self.program, self.version = (pick(reply.result, str, "agentInfo", key) for key in ("name", "version"))

    def begin(self) -> None:
        reply = self._open("session/new", {})
        if reply.error or not pick(reply.result, str, "sessionId"):
            raise failures.failure("The start of a session", reply.error or "it has no id", reply.code)
        self.id = reply.result["sessionId"]
        self._configure(reply.result)

    @property
    def resume_method(self) -> str | None:
        if pick(self._capabilities, dict, "sessionCapabilities").get("resume") is not None:
            return "session/resume"
        return "session/load" if self._capabilities.get("loadSession") else None

    def resume(self, session: str) -> bool:
        """False if it is gone, which no error code tells from other refusals."""
        if not self.resume_method:
            return False
        reply = self._open(self.resume_method, {"sessionId": session})
        if not reply.error:
            self.id = session
            self._configure(reply.result)
        elif isinstance(error := failures.failure("The resume", reply.error, reply.code), AgentUnavailable):
            raise error
        return not reply.error

    def _open(self, method: str, params: Json) -> AcpReply:
        server = self._port.declaration(speaks_http=pick(self._capabilities, bool, "mcpCapabilities", "http"))
        params = params | {"cwd": self._place.workspace, "mcpServers": [server]}
        return self.connection.ask(method, params, self._wait_s)

    def _configure(self, state: Json) -> None:
        """The model comes first, since it decides which efforts there are."""
        if (models := _option(state, "model")) and not _choices(models):
            raise failures.hold(failures.LOGGED_OUT, "it offers no model")
        for category, wanted in (("model", self._place.model), ("thought_level", self._place.effort)):
            if wanted:
                state = self._choose(_option(state, category), wanted) or state
        self.model = pick(_option(state, "model"), str, "currentValue") or None

    def _choose(self, option: Json, wanted: str) -> Json:
        """A model may be named without its provider, if only one has it."""
        choices = _choices(option)
        matches = [wanted] if wanted in choices else [value for value in choices if value.endswith(f"/{wanted}")]
        if len(matches) != 1:
            offered = ", ".join((matches or choices)[:20]) or "no such choice"
            raise failures.hold("acp_model", f"{wanted} was asked for, and the agent offers {offered}")
        params = {"sessionId": self.id, "configId": option.get("id"), "value": matches[0]}
        reply = self.connection.ask("session/set_config_option", params, self._wait_s)
        if reply.error:
            raise failures.hold("acp_model", reply.error)
        return reply.result

    def start_turn(self, text: str) -> None:
        self._is_cancelled, self._error, self._failed_requests = False, None, 0
        self._prompt(text)

    def steer(self, text: str) -> None:
        """ACP has no word for this. OpenCode adds a second prompt to the turn, where others would drop the first."""
        if self._prompts_open and not self._is_cancelled and self.program == opencode.NAME:
            self._prompt(text)
            self._emit(events.InputTaken(text, is_in_thread=False))

    def cancel(self) -> None:
        self._is_cancelled = True
        self.connection.notify("session/cancel", {"sessionId": self.id})

    def close(self) -> None:
        self._port.close()
        self.connection.pipe.close()
        self.stream.end_turn()

    def _prompt(self, text: str) -> None:
        block = {"type": "text", "text": f"Message:\n{text}" if _LOOKS_LIKE_COMMAND.match(text) else text}
        self._prompts_open += 1
        self.connection.send("session/prompt", {"sessionId": self.id, "prompt": [block]}, self._on_prompt_end)

    def _on_prompt_end(self, reply: AcpReply) -> None:
        """The reply's `usage` is left out: agents disagree on what it covers, and OpenCode's is one request's."""
        reason = reply.result.get("stopReason")
        if reason == "refusal":
            self._error = AgentError("The turn failed: the model refused to go on.", "turn_failed")
        elif reply.error and not self._is_cancelled:
            was_retried = self._failed_requests > 1
            self._error = self._error or failures.failure("The turn", reply.error, reply.code, was_retried=was_retried)
        self._is_cancelled |= reason == "cancelled"
        self._prompts_open -= 1
        if not self._prompts_open:
            self.stream.end_turn()
            if self._error:
                self._emit(events.TurnOver("failed", self._error))
            else:
                self._emit(events.TurnOver("interrupted" if self._is_cancelled else "completed"))

    def _on_tool_call(self, call: events.ToolCall) -> None:
        self._emit(events.Alive(answered=True, worked=True))
        self._emit(call)

    def _on_update(self, params: Json) -> None:
        """Outside a turn, updates replay the history."""
        update = pick(params, dict, "update")
        if not self.id or params.get("sessionId") != self.id:
            return
        if (cost := cost_usd(update)) is not None:
            self._emit(events.TokensSpent(self.thread, 0, 0, model=self.model, cost_usd=cost))
        elif self._prompts_open:
            self._failed_requests = 0
            self.stream.on_update(update)

    def _on_log(self, data: bytes) -> None:
        # A progress bar would make one line without end.
        for words in filter(None, map(opencode.failed_request, self._log.feed(data.replace(b"\r", b"\n")))):
            if not self._prompts_open or self._is_cancelled:
                return
            if isinstance(error := failures.failure("The turn", words), AgentUnavailable):
                self._error = error
                self.cancel()
            else:
                self._failed_requests += 1
                self._emit(events.Retrying(words))


def _option(state: Json, category: str) -> Json:
    return next((each for each in pick(state, list, "configOptions") if pick(each, str, "category") == category), {})


def _choices(option: Json) -> list[str]:
    """They may come in groups."""
    groups = (pick(entry, list, "options") or [entry] for entry in pick(option, list, "options"))
    return [value for group in groups for choice in group if (value := pick(choice, str, "value"))]
