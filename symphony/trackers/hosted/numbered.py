"""What GitHub, GitLab and Gitea share: numbered issues in two states, pages with ETags, and strangers."""

from __future__ import annotations

import math
import re
import time
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlencode

from symphony.errors import TrackerError, WorkflowError
from symphony.http.client import Query, Reply
from symphony.http.payload import MALFORMED, Node, utc
from symphony.http.services import PagingClient, linked_page
from symphony.issue import Blocker, Issue
from symphony.model.location import Location
from symphony.times import exact_time
from symphony.trackers.hosted.adapter import Hosted, assignee_refusal, shown_reply
from symphony.trackers.hosted.memory import Reading
from symphony.trackers.hosted.vouching import Mark, Vouching
from symphony.trackers.options import Options
from symphony.trackers.tools import RestCall

PAGE, CHANGES_PAGE = 100, 50
MEMBERSHIP_TTL_S = 60
FEW_AUTHORS = 5  # more than these are looked up in the list of members, not one by one

NOT_FOUND = "tracker_not_found"  # the code of a list that is missing from a project that is there
NUMBER = re.compile(r"[1-9][0-9]{0,8}")


class NumberedTracker(Hosted):
    """A tracker whose issues have numbers, are open or closed, and may be filed by strangers."""

    client: PagingClient
    prefix: str  # of identifiers
    open_state: str
    not_found: str  # the message for a project that the token cannot see, with {} for its name

    def __init__(self, options: Options, client: PagingClient, project: str, token: str) -> None:
        self._assignee = (options.optional("assignee") or "").removeprefix("@")
        rules = options.rules([self.open_state], ["closed"])
        for key, names, only in (
            ("active_states", rules.active_states, self.open_state),
            ("terminal_states", rules.terminal_states, "closed"),
        ):
            if others := names - {only}:
                raise WorkflowError(
                    f"tracker.{key} lists {min(others)!r}, but on {client.service} it can only be [{only}]. "
                    "Choose issues with tracker.required_labels.",
                    "invalid_tracker_config",
                )
        super().__init__(options, client, f"{client.service.lower()}:{client.address}:{project.lower()}", rules)
        kind, bare_token = client.service.lower(), token.removeprefix("Bearer ")
        self.location: Location = Location(kind, client.address, project, bare_token, self.secret_names)
        self._cache = client.cache
        self._me: Node | None = None
        self._members: dict[str, tuple[bool, float]] = {}  # whether a user is one, and when that was learnt
        self._vouching = Vouching(rules.required_labels, self._assignee, self._marks)

    @abstractmethod
    def _doubtful_author(self, node: Node) -> str | None:
        """The key of an issue's or comment's author, if membership has to be asked for."""

    @abstractmethod
    def _author(self, node: Node) -> str | None:
        """The name of an issue's author."""

    def _by_member(self, node: Node) -> bool:
        """Whether a member wrote an issue or comment, going by what has been learnt."""
        return self._members.get(self._doubtful_author(node) or "", (False, 0))[0]

    @abstractmethod
    def _marks(self, issue: Issue) -> Iterable[Mark]:
        """Each time that the issue was labelled, assigned or edited. Those with no time come oldest first."""

    @abstractmethod
    def _members_among(self, users: set[str]) -> set[str]: ...

    def _why_no_member(self, author: str) -> str:
        return "is not a member of the project"

    @abstractmethod
    def _blockers(self, issue: Issue) -> Iterable[Blocker]: ...

    def _not_found(self) -> TrackerError:
        return TrackerError(self.not_found.format(self.location.project), "tracker_project_not_found")

    def trust(self, issue_id: str, text_hash: str) -> None:
        self._vouching.trust(issue_id, text_hash)

    def link_words(self, issue: Issue, forge: Location) -> str:
        own = self.location
        # GitLab also takes a project's number, which a reference cannot hold.
        if (forge.kind, forge.api_url.lower()) != (own.kind, own.api_url.lower()) or "/" not in own.project:
            return super().link_words(issue, forge)
        return f"Closes {'' if forge.project.lower() == own.project.lower() else own.project}#{issue.id}"

    def _board_states(self, issue: Issue | None) -> Sequence[str]:
        return self.open_state, "closed"

    def me(self) -> Node:
        """The token's user."""
        self._me = self._me or dict(self.client.request("GET", "/user").body)
        return self._me

    def _pages(self, path: str, query: Query, *, cached: bool = True) -> Iterator[tuple[list[Node], Reply]]:
        return self.client.pages(path, query, missing=lambda reply: self._missing(reply, path), cached=cached)

    def _missing(self, reply: Reply, path: str) -> TrackerError:
        if path.endswith("/issues"):
            return self._not_found()
        return TrackerError(str(self.client.failure(reply, f"GET {path}")), NOT_FOUND)

    def _rows(self, path: str, query: Query | None = None) -> list[Node]:
        return [row for page, _ in self._pages(path, query or {}) for row in page]

    def _rows_if_any(self, path: str, query: Query | None = None) -> list[Node]:
        """A list that an older server lacks, as does an issue that has just gone."""
        try:
            return self._rows(path, query)
        except TrackerError as error:
            if error.code != NOT_FOUND:
                raise
            return []

    def _listing(self, path: str, query: Query) -> tuple[list[Node], Reading]:
        self._vouching.doubt_a_few()
        nodes, reading = [], Reading()
        for page, reply in self._pages(path, query, cached=False):
            nodes += page
            reading.server_time = reading.server_time or reply.server_time
        reading.stamps = dict(map(self._stamp, nodes))
        return nodes, reading

    def _latest(self, path: str, query: Query, since: float) -> tuple[list[Node], Reading, str]:
        """Reads a list in the order of update until it reaches what is known. Also gives the time that it got to.

        The address never changes, so its ETag holds from tick to tick.
        """
        nodes, reading, start, reached = [], Reading(), exact_time(since), ""
        for page, reply in self._pages(path, {**query, "per_page": CHANGES_PAGE}):
            reading.server_time = reading.server_time or reply.server_time
            stamps = list(map(self._stamp, page))
            reading.stamps.update(stamps)
            for node, (id, stamp) in zip(page, stamps, strict=True):
                if not stamp or stamp >= start or id in self._memory.issues or node.get("state") == self.open_state:
                    nodes.append(node)
            id, stamp = next((pair for pair in reversed(stamps) if pair[1]), ("", ""))
            if stamp and linked_page(reply) and (stamp < start or not self._memory.is_new(id, stamp)):
                reached = stamp
                break
        return nodes, reading, reached

    def _stamp(self, node: Node) -> tuple[str, str]:
        return (str(node.get(self.id_key)), utc(node.get("updated_at")) or "") if isinstance(node, dict) else ("", "")

    def _parsed(self, reading: Reading, nodes: Sequence[Node], max_age_s: float = MEMBERSHIP_TTL_S) -> Reading:
        self._take(reading, nodes)
        offered = {}
        for node in nodes:
            if issue := reading.issues.get(self._stamp(node)[0]):
                if self.rules.objection(issue):
                    self._vouching.forget(issue.id)
                else:
                    offered[issue.id] = node
        self._learn_members(offered.values(), max_age_s)
        for id, node in offered.items():
            if not self._by_member(node):
                author = self.client.quoted(self._author(node) or "a deleted user")
                who = f"its author, {author}, {self._why_no_member(author)}"
                refusal = self._vouching.refusal(reading.issues[id], who, self._wanted_assignee())
                reading.issues[id] = replace(reading.issues[id], refusal=refusal)
        return reading

    def _learn_members(self, nodes: Iterable[Node], max_age_s: float = MEMBERSHIP_TTL_S) -> None:
        now, unknown = time.monotonic(), set()
        for node in nodes:
            try:
                user = self._doubtful_author(node)
            except MALFORMED:
                continue  # reported when the record is parsed
            if user and now - self._members.get(user, (False, -math.inf))[1] >= max_age_s:
                unknown.add(user)
        members = self._members_among(unknown)
        self._members |= {user: (user in members, now) for user in unknown}

    def _wanted_assignee(self) -> str:
        return (self.me().get("login") or self.me()["username"]) if self._assignee.lower() == "me" else self._assignee

    def _refusal(self, assignees: Collection[str]) -> str | None:
        return assignee_refusal(self._wanted_assignee(), assignees, self._assignee)

    def _block(self, reading: Reading, id: str, blockers: Iterable[Blocker]) -> None:
        reading.issues[id] = replace(reading.issues[id], blocked_by=tuple(blockers))

    def _keep_blockers(self, reading: Reading, id: str) -> None:
        if (known := self._memory.issues.get(id)) and known.blocked_by:
            self._block(reading, id, known.blocked_by)
        reading.shallow.add(id)

    def _read_blockers(self, reading: Reading, only: Callable[[Issue], bool] = lambda issue: True) -> Reading:
        """Those of the issues that could run. One that `only` leaves out keeps the blockers that it had."""
        for issue in self._wanted(reading):
            if only(issue):
                self._block(reading, issue.id, self._blockers(issue))
            else:
                self._keep_blockers(reading, issue.id)
        return reading

    def _may_be_unblocked(self, issue: Issue) -> bool:
        known = self._memory.issues.get(issue.id)
        return bool(known and known.open_blockers and known.updated_at != issue.updated_at)

    def _wanted(self, reading: Reading) -> list[Issue]:
        """The issues that could run. Only their blockers are worth a request."""
        return [issue for issue in reading.issues.values() if not self.rules.objection(issue)]

    def _blocked(self) -> set[str]:
        """The issues that could run but for their blockers."""
        return {id for id in self._memory.blocked() if not self.rules.objection(self._memory.issues[id])}

    def _pass_on(self, call: RestCall, *, newest_last: bool) -> tuple[bool, Node]:
        """Unless the agent names a page, a list of comments that has the newest last is shown from its end."""
        reply = self.client.send(call.method, call.path, call.query, call.body)
        if not (following := linked_page(reply)):
            return shown_reply(reply.status, reply.body, None)
        if not newest_last or "page" in call.fields:
            more = f"The list goes on: ask again with {urlencode(following)}."
            return shown_reply(reply.status, reply.body, more)
        size, path = len(reply.body), call.path.partition("?")[0]
        pages = self._pages(path, call.fields | {"per_page": PAGE}, cached=False)
        found = [row for page, _ in pages for row in page]
        more = f"These are the newest {size} of {len(found)}. For earlier ones, ask with page=1, page=2 and so on."
        return shown_reply(reply.status, found[-size:], more)

    def _find(self, identifiers: set[str]) -> Reading:
        numbers = (name.removeprefix(self.prefix) for name in identifiers if name.startswith(self.prefix))
        return self._read(sorted(filter(NUMBER.fullmatch, numbers)))

    def _called(self, name: object) -> str:
        return f"{self.prefix}{name}"
