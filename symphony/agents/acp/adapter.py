"""An ACP agent, in bubblewrap with a private folder that lasts as long as its thread."""

from __future__ import annotations

import dataclasses
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

from symphony.agents import bubblewrap
from symphony.agents.acp import opencode
from symphony.agents.acp.connection import NAME, AcpConnection
from symphony.agents.acp.session import Session
from symphony.agents.base import Abilities, Agent, History, Place, Readiness
from symphony.agents.codex.policy import grants_of, make_policy
from symphony.errors import RESUME_REFUSED, AgentError, AgentUnavailable, Refused
from symphony.hosts.commands import AGENT
from symphony.trackers.base import Tool
from symphony.workspaces.sandbox import Grants, Network, Sandbox

_LAUNCHER = Path(__file__).with_name("launch.sh").read_text()
_THREAD = re.compile(r"([0-9a-f]{16}):(.+)", re.DOTALL)  # the private folder's name, and the session's id
_ONLY_HERE = (
    "An ACP agent runs only on the daemon's own machine, where it can reach the port with its tools. "
    "Remove worker.ssh_hosts and worker.launcher, or choose another agent.kind."
)
_NO_DOMAINS = (
    "sandbox.domains has no effect, and `verify` reaches only its own loopback. If it needs the network, remove the "
    "domains and set networkAccess: true in codex.turn_sandbox_policy."
)
_NO_TERMINAL = "`attach` works only if acp.command is OpenCode's, as in `opencode acp`."


class Acp(Agent):
    """One agent, which is launched with its thread."""

    name = NAME
    # Some report a cost, but only as a turn ends and without sub-agents. It is passed on, and cannot back a cap.
    abilities = Abilities(steers=True, counts_tokens=False)

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._command = place.settings.acp.command or ""
        self._folders = f"{place.settings.state.root}/agents"
        self._session: Session | None = None
        self._unclaimed: str | None = None  # a private folder that no thread names yet
        self._is_proved = False
        self._turns = 0

    def start(self) -> Readiness:
        host = self.place.shell.host
        if host.name or host.queues:
            raise AgentUnavailable(_ONLY_HERE, "acp_host")
        return Readiness("unknown", dataclasses.replace(self._proved(self._sandbox()), network=Network.OPEN))

    def check(self) -> Readiness:
        sandbox = self.start().sandbox
        session = self._launch(self._new_folder(), [])
        session.begin()
        version = f"{session.version or 'unknown'} of {session.program or 'the agent'}"
        assert sandbox
        return Readiness(version, sandbox, " ".join(self._caveats(session, sandbox)))

    def _caveats(self, session: Session, sandbox: Sandbox) -> list[str]:
        host, has_terminal = self.place.shell.host, opencode.terminal_command(self._command, session.id)
        login = opencode.login_file(host)
        has_oauth = session.program == opencode.NAME and '"oauth"' in (host.read(login) or "")
        caveats = {
            "It holds for files, but an ACP agent's commands reach the whole network and can read its login.": True,
            _NO_DOMAINS: sandbox.domains,
            "The agent counts no tokens, so only runs, turns and time bound it.": True,
            "Whether its provider accepts the login shows at the first turn.": True,
            f"To renew its login it must write {login}: add that to sandbox.writable, or use an API key.": (
                has_oauth and not sandbox.may_write(login)
            ),
            "Remove --pure or OPENCODE_PURE: with no plugins, a sub-agent that asks for leave hangs.": (
                session.program == opencode.NAME and opencode.ignores_plugins(self._command)
            ),
            "What you `say` waits for its next turn.": session.program != opencode.NAME,
            "It cannot resume a session, so every run gets the prompt again.": not session.resume_method,
            _NO_TERMINAL: not has_terminal,
        }
        return [text for text, applies in caveats.items() if applies]

    def _sandbox(self, *, own: str | None = None) -> Sandbox:
        """Without the agent's `own` folder it is a script's, which gets no login. No setting turns it off."""
        place, host = self.place, self.place.shell.host
        policy = make_policy(place.settings.codex, place.workspace, place.git_roots)
        grants = grants_of(policy, host, place.temp) or Grants((place.workspace, *place.git_roots), has_network=True)
        login = opencode.login_file(host)
        private = [host.resolve(self._folders), os.path.dirname(login)]
        if not own:
            private.append(host.resolve("~/.config/opencode"))
        sandbox = place.sandbox_for(dataclasses.replace(grants, readable=(login,) if own else ()), private)
        needed = [place.temp, host.resolve(own)] if own else [place.temp]  # also where the workspace is read-only
        return dataclasses.replace(sandbox, writable=(*sandbox.writable, *needed))

    def _proved(self, sandbox: Sandbox) -> Sandbox:
        if not self._is_proved:
            bubblewrap.prove(self.place, sandbox)
            self._is_proved = True
        return sandbox

    def _wrapped(self, folder: str, command: str) -> str:
        place, own = self.place, f"{self._folders}/{folder}"
        for path in (self._folders, own):
            place.shell.host.make_folder(path, private=True)
        opencode.prepare_folders(place.shell.host)
        resolved = place.shell.host.resolve(own)
        arguments = [resolved, opencode.settings(place.workspace, resolved), command]
        launcher = ["bash", "--norc", "-c", _LAUNCHER, "bash", *arguments]
        return bubblewrap.wrap(self._proved(self._sandbox(own=own)), launcher, opens_network=True)

    def _new_folder(self) -> str:
        self._unclaimed = os.urandom(8).hex()
        return self._unclaimed

    def _launch(self, folder: str, tools: Sequence[Tool]) -> Session:
        process = self.launch(f"{opencode.LOG_ERRORS} {self._wrapped(folder, self._command)}")
        self._session = Session(process, self.place, f"{folder}:", tools, lambda event: self.on_event(event))
        self._session.initialize()
        return self._session

    @property
    def model(self) -> str | None:
        return self._session.model if self._session else None

    @property
    def _open_session(self) -> Session:
        assert self._session
        return self._session

    @property
    def connection(self) -> AcpConnection:
        return self._open_session.connection

    def start_thread(self, tools: Sequence[Tool]) -> str:
        """After a resume that found nothing, the agent is running already."""
        session = self._session or self._launch(self._new_folder(), tools)
        session.begin()
        self._unclaimed = None
        return session.thread

    def resume_thread(self, thread: str, tools: Sequence[Tool], *, has_spent: bool) -> History:
        if not (parts := _THREAD.fullmatch(thread)):
            return History.GONE
        try:
            return History.KEPT if self._launch(parts[1], tools).resume(parts[2]) else History.GONE
        except AgentError as error:
            if error.code == "port_exit":  # a history that crashes the agent would be tried for ever
                error.code = RESUME_REFUSED
            raise

    def start_turn(self, text: str) -> str:
        self._open_session.start_turn(text)
        self._turns += 1
        return str(self._turns)

    def steer(self, text: str) -> None:
        self._open_session.steer(text)

    def interrupt(self) -> None:
        self._open_session.cancel()

    def excused_silence_s(self) -> float:
        return math.inf if self._open_session.stream.is_in_tool else 0

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()
        if folder := self._unclaimed:
            self._unclaimed = None
            self.place.shell.end(AGENT)
            self.place.shell.host.remove(f"{self._folders}/{folder}")

    def delete_thread(self, thread: str) -> None:
        if parts := _THREAD.fullmatch(thread):
            self.place.shell.host.remove(f"{self._folders}/{parts[1]}")

    def attach_command(self, thread: str) -> str:
        parts = _THREAD.fullmatch(thread)
        if not parts or not (command := opencode.terminal_command(self._command, parts[2])):
            raise Refused(f"{_NO_TERMINAL} Use `say`.")
        return self._wrapped(parts[1], command)

    def sandboxed(self, command: Sequence[str]) -> str:
        return bubblewrap.wrap(self._proved(self._sandbox()), command)
