"""What Symphony needs from a forge."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from symphony.http.allowance import RequestAllowance
from symphony.model.change import Check, MergeResult, Method, Protection, PullRequest, Rerun

LOG_CHARS = 8000


@dataclass(frozen=True)
class RepositoryFacts:
    """What a forge says of a repository and of the token's rights there."""

    default_branch: str
    can_push: bool | None  # None where the forge does not say, as for an app's token
    methods: frozenset[Method]  # those that its settings allow


@dataclass(frozen=True)
class News:
    """The answer to one poll. It may repeat what is known."""

    pull_requests: Sequence[PullRequest] = ()
    checks: Mapping[str, tuple[Check, ...]] = field(default_factory=dict)  # by commit
    # Each pull request or commit that could not be read, and why. The next poll tries it again.
    problems: Mapping[int | str, str] = field(default_factory=dict)


class Forge(ABC):
    """One repository. Made with no request. `poll` has one thread; the other calls may come from any.

    A call fails as the HTTP client does, and never passes a failure off as an empty answer. Each is safe to repeat.
    """

    scope: str  # names the repository, and holds no secret
    secrets: tuple[str, ...]  # for redaction
    merge_lasts_s = 0  # for so long a merge that was asked for may go on unseen, and a second would not notice it
    allowance: RequestAllowance  # its `pause_s` is the least time until the next poll

    @abstractmethod
    def repository(self) -> RepositoryFacts: ...

    @abstractmethod
    def protection(self, base: str) -> Protection: ...

    @abstractmethod
    def publish(
        self, branch: str, base: str, title: str, body: str, *, number: int | None = None, after: int = 0
    ) -> PullRequest:
        """Opens or updates the pull request of a pushed branch. A closed or merged one is returned untouched.

        Give its `number` once that is known. Those up to `after` are over, as when a merged issue is reopened.
        """

    @abstractmethod
    def read(self, number: int) -> PullRequest: ...

    @abstractmethod
    def poll(self, numbers: Collection[int], commits: Collection[str] = ()) -> News:
        """Those of the pull requests that are new to it or may have changed, and the checks of all `commits`.

        Each commit costs a few requests, so name only those whose checks are awaited. A check moves no timestamp:
        the other heads' come when a list of all shows a change, and where no list shows every check, a few in turn.
        """

    @abstractmethod
    def checks(self, commit: str, number: int | None = None) -> tuple[Check, ...]:
        """Of any commit. For a head, give its pull request: GitLab may test a trial merge in its place."""

    @abstractmethod
    def log(self, check: Check) -> str:
        """The last LOG_CHARS characters, printable and redacted. Empty where the forge has none."""

    @abstractmethod
    def rerun(self, check: Check) -> Rerun:
        """Runs a failed check again, unless that very run has been repeated already."""

    @abstractmethod
    def reply(self, number: int, text: str, marker: str) -> None:
        """Comments on a pull request, once for each marker."""

    @abstractmethod
    def merge(self, number: int, head: str, method: Method) -> MergeResult:
        """Merges or queues that very commit. The caller has the evidence: a forge may well merge a red head."""

    @abstractmethod
    def dequeue(self, number: int) -> None:
        """Takes a pull request out of the merge queue, if it is there."""

    @abstractmethod
    def close(self, number: int) -> None:
        """Keeps the branch, and leaves a merged pull request alone."""
