"""What Symphony needs from a coding agent. An adapter translates; the worker keeps time, caps and the journal."""

from __future__ import annotations

import importlib.util
import os
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar, NamedTuple

from symphony.agents.connection import Connection
from symphony.agents.events import Event
from symphony.agents.proofs import Proofs
from symphony.errors import AgentUnavailable
from symphony.hosts.commands import Finished, Shell, Wait
from symphony.trackers.base import Tool
from symphony.workflow.settings import Settings
from symphony.workspaces.sandbox import Grants, Sandbox
from symphony.workspaces.temp import making_temp_folder

INTERRUPT_WAIT_S = 2.0


@dataclass(frozen=True)
class Abilities:
    """What differs between kinds of agent."""

    steers: bool  # if not, what people say waits for the next turn
    counts_tokens: bool
    reports_cost: bool = False
    input_characters: int = 2**31  # a longer text is cut, and its rest is steered into the turn


@dataclass(frozen=True)
class Place:
    """Where one agent works, and with what."""

    settings: Settings
    shell: Shell  # with the host and the loop
    wait: Wait  # spins the loop, and raises if the job is to stop
    workspace: str
    temp: str
    # The workflow's rules, from what the agent needs and the paths of its own login. It needs no agent process.
    sandbox_for: Callable[[Grants, Sequence[str]], Sandbox]
    git_roots: Sequence[str] = ()  # what a commit writes
    model: str | None = None  # None: the agent's own
    effort: str | None = None
    proofs: Proofs | None = None  # for a workspace that no agent has had

    def run_confined(self, command: str, timeout_s: float, wait: Wait | None = None) -> Finished:
        """Runs it with the agent's environment and temporary folder."""
        preamble = making_temp_folder(self.shell.host, self.temp, is_shared=self.shell.has_agent)
        return self.shell.run_confined(preamble, command, timeout_s, wait or self.wait)


class Readiness(NamedTuple):
    """What was found out before the first turn."""

    version: str
    sandbox: Sandbox | None
    caveat: str = ""  # the setting under which there is no sandbox, or a sentence on how it had to be narrowed


class History(Enum):
    """What a resume found of a thread."""

    KEPT = "kept"
    EMPTY = "empty"  # the thread takes turns, but needs its prompt again
    GONE = "gone"


class Goals(ABC):
    """The ability to work towards an objective, in turns that the agent starts by itself."""

    @abstractmethod
    def enable(self) -> None:
        """Comes before the thread is opened."""

    @abstractmethod
    def activate(self, objective: str) -> None: ...

    @abstractmethod
    def status(self) -> str:
        """`active`, `paused`, or another word for a Goal that is over."""

    @abstractmethod
    def pause(self, thread: str) -> None:
        """For a thread that is not open. An active Goal would start a turn as soon as it is resumed."""

    @abstractmethod
    def pause_soon(self) -> None:
        """Lets the turn finish and keeps the next from starting. It does not wait."""

    @abstractmethod
    def halt(self) -> str | None:
        """Pauses, ends any turn and sees the open thread idle. Returns the last turn's id, or None with no thread."""

    @abstractmethod
    def halt_unopened(self, thread: str) -> str:
        """The same for a thread whose agent has gone. It needs no `start`."""


class Agent(ABC):
    """One agent with one thread. Making it starts nothing.

    A run calls `start`, `resume_thread` or `start_thread` or both, `start_turn` for each turn, and `close`. A program
    that takes its thread or its tools on the command line is launched with the thread. A thread's id is any text.
    Calls fail with AgentError, or with AgentUnavailable where no issue is at fault.
    """

    name: ClassVar[str]  # as people write it
    abilities: ClassVar[Abilities]
    packaged_folders: ClassVar[Sequence[str]] = ()  # of programs that came with Symphony, for the end of PATH

    def __init__(self, place: Place) -> None:
        self.place = place
        self.on_event: Callable[[Event], None] = lambda _: None  # called while the loop spins, in its thread
        self.goals: Goals | None = None

    @property
    def model(self) -> str | None:
        """The one that its open thread names. One that is named only in a TokensSpent cannot be priced ahead."""
        return None

    @property
    @abstractmethod
    def connection(self) -> Connection[Any]: ...

    @classmethod
    def read_only_names(cls, settings: Settings) -> Sequence[str]:
        """What its sandbox lets no command write at the top of a workspace, such as the agent's own settings."""
        return ()

    @abstractmethod
    def start(self) -> Readiness:
        """Checks the program and its login, and proves the sandbox. It costs no token."""

    def check(self) -> Readiness:
        """In place of `start`, tries all that a run needs short of a turn."""
        return self.start()

    @abstractmethod
    def start_thread(self, tools: Sequence[Tool]) -> str: ...

    @abstractmethod
    def resume_thread(self, thread: str, tools: Sequence[Tool], *, has_spent: bool) -> History:
        """`has_spent` says that the journal has tokens for the thread, which should therefore have a history."""

    @abstractmethod
    def start_turn(self, text: str) -> str:
        """Returns the turn's id. Events follow, up to a TurnOver."""

    def steer(self, text: str) -> None:
        """Adds to the running turn, and does not wait. A text that gets no InputTaken is sent again with the next."""
        raise NotImplementedError

    @abstractmethod
    def interrupt(self) -> None:
        """Asks for the turn's end, and does not wait."""

    def excused_silence_s(self) -> float:
        """How much longer than the stall timeout it may now be silent: infinity while a command runs, say."""
        return 0

    def owes_tokens(self) -> bool:
        """Whether it is about to count a reply, and would not after an interrupt."""
        return False

    def take_question(self, *, is_idle: bool) -> str:
        """What the model put to its user that no Question has carried yet. If idle, AttentionWanted counts too."""
        return ""

    def is_broken(self) -> bool:
        """Whether the program has gone."""
        return self.connection.pipe.is_broken()

    def raise_if_broken(self) -> None:
        self.connection.raise_if_broken()

    @abstractmethod
    def close(self) -> None:
        """Lets the program report its last tokens and exit. Safe at any time; the caller ends whatever is left."""

    def clear_leftovers(self) -> None:  # noqa: B027 - most leave nothing
        """Removes what the program leaves in a workspace when it is killed. It needs no `start`."""

    @abstractmethod
    def delete_thread(self, thread: str) -> None:
        """Needs no `start`, and accepts a thread that is gone. Raises Refused if only this thread is at fault."""

    @abstractmethod
    def attach_command(self, thread: str) -> str:
        """Shell text that opens the thread in the agent's own terminal program, on its host. It needs no `start`."""

    @abstractmethod
    def sandboxed(self, command: Sequence[str]) -> str:
        """Shell text that runs the command in the workspace and the sandbox, before `start` and after `close` too."""

    def run_script(self, script: str, timeout_s: float, *, wait: Wait | None = None) -> Finished:
        """Runs a bash script as the agent's commands run, with no model."""
        command = self.sandboxed(["bash", "--norc", "-c", f"exec 2>&1; {script}"])
        return self.place.run_confined(command, timeout_s, wait)

    def run_verify(self, script: str, timeout_s: float, *, wait: Wait | None = None) -> Finished:
        """The same for `repository.verify`, which may need `sandbox.domains`."""
        return self.run_script(script, timeout_s, wait=wait)

    def launch(self, command: str) -> subprocess.Popen[bytes]:
        """For adapters: starts the program in the workspace, with its own TMPDIR and none of the tracker's secrets."""
        place = self.place
        script = making_temp_folder(place.shell.host, place.temp) + command
        return place.shell.start_agent(script, place.workspace, place.wait)

    def as_typed(self, error: AgentUnavailable, program: str, command: str) -> AgentUnavailable:
        """With `command` where its advice has `program`. One that came with Symphony is not on a person's PATH."""
        is_found = self.place.shell.host.name or shutil.which(command)
        packaged = None if is_found else shutil.which(command, path=os.pathsep.join(self.packaged_folders))
        typed = shlex.quote(packaged) if packaged else command
        return AgentUnavailable(str(error).replace(f"`{program} ", f"`{typed} "), error.code)


def folders_in(package: str, *names: str) -> tuple[str, ...]:
    """Empty if the package is not installed."""
    spec = importlib.util.find_spec(package)
    return tuple(
        os.path.join(root, name) for root in (spec and spec.submodule_search_locations) or () for name in names
    )
