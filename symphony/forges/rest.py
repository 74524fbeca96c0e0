"""What the adapters of forges share: the course of a poll, and publishing, replying and merging once."""

from __future__ import annotations

import contextlib
import time
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar, cast
from urllib.parse import quote

from symphony.errors import TokenRefused, TrackerError
from symphony.forges.base import LOG_CHARS, Forge, News, RepositoryFacts
from symphony.forges.watch import Sighting, Stamp, Watch
from symphony.http.client import Client, Reply, Unavailable
from symphony.http.payload import MALFORMED, Node, name, text, utc
from symphony.http.services import PagingClient
from symphony.model.change import (
    Check,
    Merged,
    MergeRefused,
    MergeResult,
    Method,
    Obstacle,
    Protection,
    PullRequest,
    PullState,
    Queued,
    Rerun,
    Role,
    account,
)
from symphony.model.location import Location
from symphony.model.signature import is_signed, reference_in, reference_of, signed
from symphony.text import one_line, printable, redacted

T = TypeVar("T")
TITLE_CHARS, BODY_CHARS = 250, 60_000  # within every forge's limits
REMEMBER_S = 60  # for people's rights and the repository's settings
MAX_OUTAGES = 3  # in one poll, each of which may have been a long wait

_ADVICE = {
    Obstacle.NOT_READY: "Symphony asks again.",
    Obstacle.HEAD_MOVED: "The new head needs its own checks and approval.",
    Obstacle.BEHIND: "The base must be merged into the branch first.",
    Obstacle.CONFLICT: "The conflict must be resolved on the branch.",
    Obstacle.PROTECTED: "Meet that rule, let the token's account merge into the base, or merge it by hand.",
    Obstacle.CLOSED: "Reopen it, or end its issue.",
}


def segment(value: str) -> str:
    """One part of a path, whatever it holds."""
    return quote(value, safe="")


def check_id(kind: str, commit: str, number: object) -> str:
    """Holds the commit, since Gitea numbers each commit's statuses from 1."""
    return f"{kind}:{commit}:{name(number)}"


class RestForge(Forge):
    """A forge with a REST API.

    A subclass may index a reply freely: whatever has the wrong shape becomes an error here.
    """

    client_class: type[PagingClient]
    settle_s: int  # see `Watch`
    marks_every_check = True  # in `_check_marks`. If not, the heads are read in turn as well
    number_key = "number"

    def __init__(self, location: Location, reviewers: Collection[str] = ()) -> None:
        self.client = self.client_class(location.api_url, location.token, [location.token])
        self.scope = f"{location.kind}:{location.api_url}:{location.project.lower()}"
        self.secrets, self.allowance = self.client.secrets, self.client.allowance
        self._project = location.project
        self._reviewers = {account(reviewer) for reviewer in reviewers}
        self._watch = Watch(self.settle_s)
        self._failed: Collection[int | str] = ()
        self._answers: dict[str, tuple[object, float]] = {}

    @abstractmethod
    def _repository_path(self) -> str: ...

    @abstractmethod
    def _pull_path(self, number: int) -> str: ...

    @abstractmethod
    def _comments_path(self, number: int) -> str: ...

    @abstractmethod
    def _repository(self, settings: Node) -> RepositoryFacts: ...

    @abstractmethod
    def _protection(self, base: str) -> Protection: ...

    @abstractmethod
    def _outline(self, node: Node) -> PullRequest:
        """What the record itself says, with no further request."""

    @abstractmethod
    def _detailed(self, node: Node) -> PullRequest:
        """With reviews, remarks and the queue."""

    @abstractmethod
    def _of_branch(self, branch: str, base: str) -> list[Node]:
        """The pull requests, in any state, from this repository's own branch."""

    @abstractmethod
    def _create(self, branch: str, base: str, title: str, body: str) -> Node: ...

    @abstractmethod
    def _edit(self, number: int, title: str, body: str) -> None: ...

    @abstractmethod
    def _close(self, number: int) -> None: ...

    @abstractmethod
    def _changed(self, since: str) -> Iterator[tuple[list[Node], Reply]]:
        """Pages with at least the pull requests that were updated since then."""

    @abstractmethod
    def _checks(self, commit: str, number: int | None) -> list[Check]: ...

    @abstractmethod
    def _log(self, check: Check) -> str: ...

    @abstractmethod
    def _merge(self, node: Node, method: Method) -> Queued | MergeRefused | None:
        """Asks to merge the head that the record shows. None if the forge agreed."""

    def _rerun(self, check: Check) -> Rerun:
        return Rerun.IMPOSSIBLE

    def _check_marks(self, heads: Mapping[str, int]) -> Mapping[str, object] | None:
        """For many heads at once, something that changes when a check fails. None where the forge has no such list."""
        return None

    def _dequeue(self, node: Node) -> None:
        """Only a forge with a queue has anything to do."""

    def _as_body(self, words: str) -> str:
        clean = redacted(printable(words), self.secrets)
        return clean if len(clean) <= BODY_CHARS else f"{clean[:BODY_CHARS]}\n\n[cut]"

    def repository(self) -> RepositoryFacts:
        with self._explained():
            return self._repository(self._fresh_settings())

    def protection(self, base: str) -> Protection:
        with self._explained():
            self._settings()  # a missing repository must not pass for an unreadable rule
            return self._protection(base)

    def publish(
        self, branch: str, base: str, title: str, body: str, *, number: int | None = None, after: int = 0
    ) -> PullRequest:
        title = redacted(one_line(title), self.secrets)[:TITLE_CHARS].strip() or branch
        body = self._as_body(body)

        def existing() -> Node | None:
            nodes = (node for node in self._of_branch(branch, base) if node[self.number_key] > after)
            return max(nodes, key=lambda node: (self._is_open(node), node[self.number_key]), default=None)

        with self._explained():
            self._settings()
            node = self._get(self._pull_path(number)) if number else existing()
            if not node:
                node = self._once(lambda: self._create(branch, base, title, body), existing)
            elif (known := self._outline(node)).state is PullState.OPEN:
                # On GitLab and Gitea it is the title that marks a draft.
                self._edit(known.number, text(node["title"]) if known.draft else title, body)
            return self._sight(node[self.number_key]).pull_request

    def read(self, number: int) -> PullRequest:
        with self._explained():
            sighting = self._sight(number)
        self._watch.doubt(number)  # a queue can take it and give it back between two polls
        return sighting.pull_request

    def poll(self, numbers: Collection[int], commits: Collection[str] = ()) -> News:
        self.allowance.begin_poll()
        self._watch.keep(numbers)
        if since := self._watch.since():
            with self._explained():
                pages = list(self._changed(since))
                stamps = {node[self.number_key]: _stamp(node) for page, _ in pages for node in page}
            self._watch.note_changes(stamps, pages[0][1].server_time)
        due, heads = self._watch.due(numbers), self._watch.heads()
        settled = {head: number for head, number in heads.items() if head and head not in commits}
        marks = None
        with contextlib.suppress(TrackerError), self._explained():  # they are then read in turn
            marks = self._check_marks(settled) if settled else None
        sightings: list[Sighting] = []
        checks: dict[str, tuple[Check, ...]] = {}

        def read(subject: int | str) -> None:
            if isinstance(subject, int):
                sighting = self._sight(subject)
                sightings.append(sighting)
                if sighting.pull_request.state is not PullState.OPEN:
                    return
                heads[sighting.pull_request.head], subject = subject, sighting.pull_request.head
            if subject not in checks:
                checks[subject] = tuple(self._checks(subject, heads.get(subject)))

        stirred = self._watch.stirred(settled, marks or {})
        in_turn = self._watch.in_turn(settled) if marks is None or not self.marks_every_check else []
        self._failed = problems = self._each([*due, *commits, *stirred, *in_turn], read)
        self._watch.note_checks(checks, marks)
        for sighting in sightings:
            if sighting.pull_request.number not in problems:
                self._watch.note(sighting)
        self.allowance.end_poll(full=bool(due))
        return News([sighting.pull_request for sighting in sightings], checks, problems)

    def checks(self, commit: str, number: int | None = None) -> tuple[Check, ...]:
        with self._explained():
            return tuple(self._checks(commit, number))

    def log(self, check: Check) -> str:
        with self._explained():
            # Cut twice: a secret must be whole to be found, and escape sequences may make up most of a log.
            return redacted(printable(self._log(check)[-20 * LOG_CHARS :]), self.secrets).strip()[-LOG_CHARS:]

    def rerun(self, check: Check) -> Rerun:
        with self._explained():
            return self._rerun(check) if check.can_rerun else Rerun.IMPOSSIBLE

    def reply(self, number: int, text: str, marker: str) -> None:
        def posted() -> Node | None:
            comments = self.client.rows(path)
            return next((node for node in comments if reference_in(node["body"] or "") == reference_of(marker)), None)

        with self._explained():
            path, body = self._comments_path(number), {"body": signed(self._as_body(text), marker)}
            if not posted():
                self._once(lambda: self.client.request("POST", path, body=body).body, posted)

    def merge(self, number: int, head: str, method: Method) -> MergeResult:
        with self._explained():
            node = self._get(self._pull_path(number))
            if outcome := self._outcome(node, head):
                return outcome
            try:
                answer = self._merge(node, method)
            except Unavailable:
                # It may be the reply alone that was lost.
                if outcome := self._outcome(self._get(self._pull_path(number)), head):
                    return outcome
                raise
            outcome = self._outcome(self._get(self._pull_path(number)), head)
            return outcome or answer or self._refused(Obstacle.NOT_READY, "the merge has not finished")

    def dequeue(self, number: int) -> None:
        with self._explained():
            self._dequeue(self._get(self._pull_path(number)))

    def close(self, number: int) -> None:
        with self._explained():
            if self._is_open(self._get(self._pull_path(number))):
                self._close(number)

    def _each(self, subjects: list[int | str], read: Callable[[int | str], None]) -> dict[int | str, str]:
        """Why each subject that cannot be read failed. Those that failed before go last, and so hold up no other."""
        problems: dict[int | str, str] = {}
        outages: list[str] = []
        for subject in sorted(subjects, key=lambda subject: subject in self._failed):
            if len(outages) >= MAX_OUTAGES:
                problems[subject] = outages[-1]
                continue
            try:
                with self._explained():
                    read(subject)
            except TokenRefused:
                raise
            except TrackerError as error:
                problems[subject] = str(error)
                if isinstance(error, Unavailable):
                    outages.append(str(error))
        return problems

    def _sight(self, number: int) -> Sighting:
        reply = self.client.cache.get(self._pull_path(number))
        return Sighting(self._detailed(reply.body), _stamp(reply.body), reply.server_time)

    def _is_open(self, node: Node) -> bool:
        return self._outline(node).state is PullState.OPEN

    def _outcome(self, node: Node, head: str) -> Merged | MergeRefused | None:
        """None while the pull request is open at that head."""
        known = self._outline(node)
        if known.state is PullState.MERGED:
            return Merged(known.head, known.merge_commit or known.head)
        if known.state is PullState.CLOSED:
            return self._refused(Obstacle.CLOSED, "it is closed")
        if known.head != head:
            return self._refused(Obstacle.HEAD_MOVED, f"its head is {known.head[:12]}, not {head[:12]}")
        if known.draft:
            return self._refused(Obstacle.PROTECTED, "it is a draft", "Mark it as ready.")
        return None

    def _refused(self, obstacle: Obstacle, cause: str, advice: str = "") -> MergeRefused:
        cause = self.client.quoted(cause).rstrip(".")
        return MergeRefused(
            obstacle, f"{self.client.service} does not merge the change: {cause}. {advice or _ADVICE[obstacle]}"
        )

    def _wrong_method(self, method: Method) -> MergeRefused | None:
        if method in (allowed := self._repository(self._settings()).methods):
            return None
        choices = "".join(f", or set repository.method to {other.value}" for other in sorted(allowed))
        advice = f"Allow it in the repository's settings{choices}."
        return self._refused(Obstacle.PROTECTED, f"the repository does not allow the method {method.value}", advice)

    def _cannot_rebase(self) -> MergeRefused:
        advice = "Set repository.method to squash or merge, or merge it by hand."
        return self._refused(Obstacle.PROTECTED, "its commits cannot be rebased one by one", advice)

    def _role(self, author: str, words: str, is_member: Callable[[], bool]) -> Role:
        if is_signed(words):
            return Role.SYMPHONY
        if account(author) in self._reviewers:
            return Role.LISTED_MEMBER if is_member() else Role.REVIEWER
        return Role.MEMBER if author and is_member() else Role.STRANGER

    def _once(self, write: Callable[[], Node], find: Callable[[], Node | None]) -> Node:
        try:
            return write()
        except TrackerError:
            # It may be the reply alone that was lost, now or at an earlier try.
            if found := find():
                return found
            raise

    def _get(self, path: str) -> Node:
        return dict(self.client.cache.get(path).body)

    def _optional(self, path: str, *absent: int) -> Node | None:
        reply = self.client.cache.get(path, allow=absent)
        return None if reply.status in absent else dict(reply.body)

    def _download(self, client: Client, path: str) -> Reply | None:
        """A log, or the redirect to one. None if it has expired, is hidden or is too large."""
        try:
            reply = client.request("GET", path, allow=[302, 403, 404, 410], headers={"Accept": "*/*"})
        except TrackerError as error:
            if type(error) is TrackerError:
                return None
            raise
        return reply if reply.status < 400 else None

    def _settings(self) -> Node:
        return self._remembered("settings", self._fresh_settings)

    def _fresh_settings(self) -> Node:
        if (settings := self._optional(self._repository_path(), 404)) is None:
            raise TrackerError(
                f"{self.client.service} at {self.client.address} shows this token no repository {self._project}. "
                "Check repository.url and repository.api_url, and that the token's account has access to it.",
                "forge_repository_not_found",
            )
        return settings

    def _remembered(self, question: str, ask: Callable[[], T]) -> T:
        known = self._answers.get(question)
        if not known or time.monotonic() - known[1] >= REMEMBER_S:
            known = self._answers[question] = ask(), time.monotonic()
        return cast(T, known[0])

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TokenRefused as error:
            raise TokenRefused(
                f"{self.client.service} refused the token for {self._project}, or it lacks a scope. "
                "Put a valid one in repository.token, or in the variable that it names."
            ) from error
        except MALFORMED as error:
            raise self.client.malformed(error, "repository.api_url") from error


def _stamp(node: Node) -> Stamp:
    return Stamp(name(utc(node["updated_at"])), (node["state"], node.get("sha"), node.get("user_notes_count")))
