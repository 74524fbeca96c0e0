"""What Symphony needs from a tracker."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from symphony.errors import TrackerError
from symphony.issue import PARTS, Comment, Issue, Rules
from symphony.model.location import Location
from symphony.model.progress import Destination


class MoveRefused(TrackerError):
    """The tracker answered, and will not make the move until a person has done what the message says."""

    code = "tracker_move_refused"


@dataclass(frozen=True)
class Update:
    """The answer to one poll."""

    # Issues in any state that may have changed. An active issue is here too when one of its blockers changed.
    issues: Sequence[Issue] = ()
    # Ids that are confirmed deleted, hidden or moved out of scope.
    gone: Sequence[str] = ()
    # Every unreadable issue known at present: its file or identifier, and what is wrong. It is not gone.
    problems: Mapping[str, str] = field(default_factory=dict)


def same(one: Issue | None, other: Issue | None) -> bool:
    """Whether a poll that has reported the one has no news in the other."""
    return one == other and (one and one.activity) == (other and other.activity)


@dataclass(frozen=True)
class Tool:
    """A tool that the agent may call, with the JSON schema of its arguments."""

    name: str
    description: str
    input_schema: Mapping[str, Any]


@dataclass(frozen=True)
class ToolResult:
    """What the agent gets back from a tool call."""

    success: bool
    text: str
    filed: tuple[str, ...] = ()  # the ids of the issues that the call made


@dataclass(frozen=True)
class Write:
    """What a tool call may change. It lets Symphony tell an agent's edit from a person's."""

    # Each by its id or its identifier, in any case. None where the call does not show which issues it changes.
    issues: frozenset[str] | None = frozenset()
    parts: frozenset[str] = frozenset()  # of `symphony.issue.PARTS`
    new_issues: int = 0


@dataclass(frozen=True)
class Finding:
    """One line of `symphonyctl check`."""

    level: str  # ok, warning or error
    subject: str
    message: str


class KeyReader(ABC):
    """Reads a tracker's keys, and so knows which were never asked for."""

    @abstractmethod
    def ignored(self) -> list[str]: ...


class Tracker(ABC):
    """A source of issues, and the place where people and agents comment on them.

    Made from settings with no request. `poll` has one thread; the other calls may come from any, also during it.

    A call fails with TrackerError, TokenRefused or RateLimited, and never passes a failure off as an empty answer.
    """

    scope: str  # names the space in which ids are unique, and holds no secret
    rules: Rules
    secret_names: frozenset[str]  # environment variables that hold a secret
    secrets: tuple[str, ...]  # their values, for redaction
    tools: Sequence[Tool]
    listings_lag = False  # True where a poll's answer can be older, or know of fewer blockers, than a read by id
    location: Location | None = None  # of a tracker that lives on a forge

    @abstractmethod
    def poll(self, watch: Collection[str], *, full: bool) -> Update:
        """What changed since the last answer, with any change to the `watch` ids, even one that moves no timestamp.

        `full` lists every active issue, and accounts for each watched or earlier listed id as an issue or as gone.
        The first poll is full. A poll that fails leaves the next one to cover its time.
        """

    @abstractmethod
    def fetch(self, ids: Collection[str]) -> Update:
        """Reads issues afresh, blockers included. An id that is neither in `issues` nor `gone` was unreadable."""

    @abstractmethod
    def find(self, identifiers: Collection[str]) -> list[Issue]:
        """The issues with these identifiers, in any case. A name that cannot be one costs no request."""

    @abstractmethod
    def comments(self, issue_id: str, since: str | None = None) -> list[Comment]:
        """Comments created at or after `since`, oldest first."""

    @abstractmethod
    def post(self, issue_id: str, text: str, marker: str) -> Comment:
        """Posts `text` as text, once: a repeat with the same marker (a UUID) returns the first comment."""

    @abstractmethod
    def call_tool(self, name: str, arguments: object, issue: Issue) -> ToolResult:
        """Runs one of `tools` for the agent of `issue`. Every failure is a result."""

    def trust(self, issue_id: str, text_hash: str) -> None:  # noqa: B027 - most have no strangers
        """Says that the issue was dispatched with this text. It may be too late to prove that a member saw it."""

    def write_of(self, name: str, arguments: object, issue: Issue) -> Write:
        """What `call_tool` may change with these arguments, at most. Makes no request, and never raises."""
        return Write(frozenset({issue.id}), frozenset(PARTS))

    def refusal_of(self, name: str, arguments: object) -> ToolResult | None:
        """Under `repository`, the answer to a call that would write more than issues, comments and labels.

        None lets the call be made. It may read from the tracker to know, and never raises.
        """
        return None

    def move_to(self, issue_id: str, stage: Destination, *, reopen: bool = False) -> Issue | None:
        """Puts the issue in the stage's state, and returns it as it then is. None from a tracker that cannot move.

        Safe to repeat. An issue that has ended stays so, unless `reopen` is set. May raise MoveRefused.
        """
        return None

    def check_stages(self) -> list[Finding]:
        """Says where `move_to` puts an issue, and changes nothing."""
        return [Finding("warning", "review state", "This tracker cannot move issues. Close each once it has merged.")]

    def link_words(self, issue: Issue, forge: Location) -> str:
        """The line in the body of a pull request on `forge` that links it to the issue."""
        is_on_web = issue.url and issue.url.startswith(("https://", "http://"))
        return f"Issue: {issue.identifier}" + (f" <{issue.url}>" if is_on_web else "")

    def ignored(self) -> list[str]:
        """A sentence for each of the tracker's keys that has no effect, going by the `Options` that it keeps."""
        return [sentence for kept in vars(self).values() if isinstance(kept, KeyReader) for sentence in kept.ignored()]

    @abstractmethod
    def check(self) -> list[Finding]:
        """Tries the login, the project and the state names, and changes nothing."""

    def preload(self) -> None:  # noqa: B027 - most have nothing to load
        """Loads, before workers are forked, all that their calls would load later. Starts no thread."""

    def pause_s(self) -> float:
        """The least time until the next poll that keeps polling within its share of the tracker's allowance."""
        return 0.0
