"""What the adapters of hosted trackers share: the course of a poll, posting once, tool results and checks."""

from __future__ import annotations

import contextlib
import threading
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from symphony.errors import RateLimited, SymphonyError, TokenRefused, TrackerError
from symphony.http.client import MAX_PAGES, Client, Reply
from symphony.http.payload import MALFORMED, Node, fault, utc
from symphony.http.transport import tls_context
from symphony.issue import Blocker, Comment, Issue, Rules
from symphony.model.progress import Destination
from symphony.model.signature import is_signed, reference_in, reference_of, signed
from symphony.text import redacted
from symphony.trackers import signature, tools, writes
from symphony.trackers.base import Finding, MoveRefused, ToolResult, Tracker, Update, Write
from symphony.trackers.hosted.memory import Memory, Reading
from symphony.trackers.options import Options

T = TypeVar("T")
REFUSED_MOVE = (400, 403, 404, 409, 412, 422)  # statuses that a repeat of the same request would get again


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class Hosted(Tracker):
    """A tracker behind a web API. A subclass may index a reply freely: a wrong shape becomes a TrackerError here."""

    overlap_s = 60  # a change can become visible this long after its timestamp
    search_lags = False  # whether a full listing can hold old versions of issues
    id_key, name_key = "id", "id"  # where a raw record has its id, and something to call it by

    def __init__(self, options: Options, client: Client, scope: str, rules: Rules) -> None:
        self.client, self.scope, self.rules = client, scope, rules
        self.secret_names, self.secrets = frozenset(options.secret_names), client.secrets
        self._options, self._stages = options, options.stages(rules)
        self._memory = Memory(rules)
        self._fetched: dict[str, Issue | None] = {}
        self._lock = threading.Lock()
        self._last_in_turn: dict[str, str] = {}

    def preload(self) -> None:
        if self.client.address.startswith("https:"):
            tls_context()

    @abstractmethod
    def _list(self) -> Reading:
        """Every active issue."""

    @abstractmethod
    def _changes(self, watch: Collection[str], since: float) -> tuple[Reading, set[str]]:
        """What changed since then, and the ids that must be read to know."""

    @abstractmethod
    def _read(self, ids: Sequence[str]) -> Reading:
        """Issues by id."""

    @abstractmethod
    def _find(self, identifiers: set[str]) -> Reading:
        """At least the issues with these identifiers, which are in upper case."""

    @abstractmethod
    def _issue(self, node: Node) -> Issue | None:
        """None for a record that is no issue of this project."""

    @abstractmethod
    def _comments(self, issue_id: str, since: str | None) -> list[Comment]:
        """At least the comments since then, in their order of arrival."""

    @abstractmethod
    def _comment(self, issue_id: str, text: str, marker: str) -> Comment:
        """Posts a comment, with one try."""

    @abstractmethod
    def _run_tool(self, arguments: object) -> tuple[bool, Node]:
        """Whether the call succeeded, and what the agent is shown."""

    def _require_allowed(self, arguments: object) -> None:
        """Raises NotAllowed if the call would write more than issues, comments and labels."""

    def _board_states(self, issue: Issue | None) -> Sequence[str]:
        """The states that the issue can have, or those of the project, in the board's order. Empty if none can move."""
        return ()

    def _set_state(self, issue: Issue, state: str) -> None:
        """Sets one of `_board_states`, with one try."""
        raise NotImplementedError

    def _write(self, arguments: object, issue: Issue) -> Write:
        """What the tool may change with these arguments."""
        return super().write_of(self.tools[0].name, arguments, issue)

    def _filed(self, arguments: object, shown: Node) -> Iterable[str]:
        """The ids of the project's issues that a call made. It may take from `shown` what only Symphony asked for."""
        return ()

    @abstractmethod
    def _check(self) -> Iterator[Finding]:
        """Findings about the login, the project and its states."""

    def poll(self, watch: Collection[str], *, full: bool) -> Update:
        memory = self._memory
        with self._lock:
            fetched = dict(self._fetched)
        # The caller holds another version of these than polling does, so a later change might not look like news.
        doubted = {id for id, issue in fetched.items() if memory.differs(id, issue)}
        self.client.allowance.begin_poll()
        with self.well_formed():
            if full or memory.server_time is None:
                full, reading = True, self._list() if self.rules.active_states else Reading()
                listed = (id for id, issue in memory.issues.items() if self._is_listed(issue))
                wanted = {*watch, *listed, *filter(None, memory.problems)}
                if self.search_lags:
                    reading.merge(self._read(sorted({*watch, *doubted})))
            else:
                reading, wanted = self._changes(watch, memory.server_time - self.overlap_s)
                wanted |= memory.problems.keys() & set(watch)
            reading.merge(self._read(sorted({*reading.unaccounted(wanted), *reading.unread(doubted)})))
            # An issue that is reported free may start at once, and a new blocker need not move its timestamp.
            freed = set() if self.listings_lag else memory.freed(reading.blockers)
            reading.merge(self._read(reading.unread(freed | memory.dependents(reading.gone))))
        self.client.allowance.end_poll(full=full)
        with self._lock:
            self._fetched = {id: issue for id, issue in self._fetched.items() if issue is not fetched.get(id, ...)}
        return memory.absorb(reading, full=full, repeat=doubted)

    def fetch(self, ids: Collection[str]) -> Update:
        with self.well_formed():
            reading = self._read(sorted(set(ids)))
        with self._lock:
            self._fetched |= reading.issues | dict.fromkeys(reading.gone)
        return reading.update()

    def find(self, identifiers: Collection[str]) -> list[Issue]:
        wanted = {identifier.strip().upper() for identifier in identifiers}
        with self.well_formed():
            return [issue for issue in self._find(wanted).issues.values() if issue.identifier.upper() in wanted]

    def comments(self, issue_id: str, since: str | None = None) -> list[Comment]:
        since = utc(since)
        with self.well_formed():
            found = self._comments(issue_id, since)
        return [_unsigned(comment) for comment in found if comment.created_at >= (since or "")]

    def post(self, issue_id: str, text: str, marker: str) -> Comment:
        def posted() -> Comment | None:
            earlier = self._comments(issue_id, None)
            return next((comment for comment in earlier if reference_in(comment.body) == reference_of(marker)), None)

        body = signed(redacted(text, self.secrets), marker)
        with self.well_formed():
            if not (comment := posted()):
                try:
                    with self.well_formed():
                        comment = self._comment(issue_id, body, marker)
                except (RateLimited, TokenRefused):
                    raise
                except TrackerError:
                    # It may be the reply alone that was lost.
                    if not (comment := posted()):
                        raise
        return _unsigned(comment)

    def call_tool(self, name: str, arguments: object, issue: Issue) -> ToolResult:
        if name not in (tool.name for tool in self.tools):
            return tools.unknown_tool(name, self.tools)
        try:
            success, shown = self._run_tool(arguments)
            filed: tuple[str, ...] = ()
            # The call has been made, so the agent must get its result whatever happens here.
            with contextlib.suppress(TrackerError, *MALFORMED):
                filed = tuple(self._filed(arguments, shown)) if self.write_of(name, arguments, issue).new_issues else ()
            return replace(tools.result(success, shown, self.secrets), filed=filed)
        except SymphonyError as error:
            return tools.failure(error, self.secrets)
        except (RecursionError, UnicodeError):
            return tools.failure(tools.BadArguments("The call or its result is nested too deeply, or is not Unicode."))
        except MALFORMED as error:
            message = f"The call or its result has not the form that the API describes: {fault(error)}."
            return tools.failure(tools.BadArguments(message), self.secrets)

    def write_of(self, name: str, arguments: object, issue: Issue) -> Write:
        try:
            return self._write(arguments, issue) if name in (tool.name for tool in self.tools) else writes.NOTHING
        except tools.BadArguments:
            return writes.NOTHING  # it will not be sent
        except MALFORMED:
            return replace(writes.ANYTHING, new_issues=1)

    def refusal_of(self, name: str, arguments: object) -> ToolResult | None:
        if name not in (tool.name for tool in self.tools):
            return None
        try:
            self._require_allowed(arguments)
        except SymphonyError as error:
            return tools.failure(error, self.secrets)
        except (RecursionError, UnicodeError, *MALFORMED):
            return tools.failure(tools.NotAllowed("what this call would write cannot be told"))
        return None

    def move_to(self, issue_id: str, stage: Destination, *, reopen: bool = False) -> Issue | None:
        issue = self._present(issue_id)
        with self.well_formed():
            if not (states := self._board_states(issue)):
                return None
            if not (state := self._stages.destination(stage, issue.state, states, reopen=reopen)):
                return issue
            self._set_state(issue, state)
        if (moved := self._present(issue_id)).state == issue.state:
            raise self._refused_move(issue, state, "it took the request, and changed nothing")
        return moved

    def check_stages(self) -> list[Finding]:
        with self.well_formed():
            states = self._board_states(None)
        return self._stages.findings(states) if states else super().check_stages()

    def _present(self, issue_id: str) -> Issue:
        update = self.fetch([issue_id])
        if issue_id in update.gone:
            raise MoveRefused(
                f"{self.client.service} no longer shows the issue in this project, so it cannot be moved."
            )
        if not (found := [issue for issue in update.issues if issue.id == issue_id]):
            raise TrackerError(" ".join(update.problems.values()) or "The issue cannot be read just now.")
        return found[0]

    def _require_moved(self, reply: Reply, issue: Issue, state: str) -> None:
        if reply.status in REFUSED_MOVE:
            raise self._refused_move(issue, state, self.client.complaint(reply))

    def _refused_move(self, issue: Issue, state: str, why: str, fix: str = "") -> MoveRefused:
        fix = fix or "Move it by hand, and see that the token's account may do so."
        return MoveRefused(f"{self.client.service} does not move {issue.identifier} to {state} ({why}). {fix}")

    def check(self) -> list[Finding]:
        findings = self._options.findings()
        try:
            with self.well_formed():
                for finding in self._check():
                    findings.append(finding)
        except TrackerError as error:
            findings.append(Finding("error", "tracker", str(error)))
        return findings

    def pause_s(self) -> float:
        return self.client.allowance.pause_s()

    @contextlib.contextmanager
    def well_formed(self) -> Iterator[None]:
        try:
            yield
        except MALFORMED as error:
            raise self.client.malformed(error, "the address") from error

    def paged(self, read: Callable[[Any], tuple[T, object]], cursor: object = None) -> Iterator[T]:
        """Calls `read` with each cursor that it returns beside a page, until that is None."""
        used: set[object] = set()
        while len(used) < MAX_PAGES and cursor not in used:
            used.add(cursor)
            page, cursor = read(cursor)
            yield page
            if cursor is None:
                return
        raise self.client.endless_list(len(used))

    def _take(self, reading: Reading, nodes: Iterable[Node]) -> Reading:
        """Adds raw records to a reading. A malformed one becomes a problem of its own."""
        for node in nodes:
            id = str(node[self.id_key]) if isinstance(node, dict) and self.id_key in node else ""
            try:
                issue = self._issue(node)
                if issue:
                    reading.issues[id], reading.blockers[id] = issue, self._as_blocker(issue, node)
                elif id in self._memory.issues:
                    reading.gone.add(id)
            except MALFORMED as error:
                called = self._called(node.get(self.name_key) or id) if id else "a record without an id"
                why = f"{self.client.service}'s record cannot be read: {fault(error)}"
                reading.problems[id] = self.client.quoted(called), self.client.quoted(why)
        return reading

    def _is_listed(self, issue: Issue) -> bool:
        """Whether a full listing would hold the issue."""
        return self.rules.is_active(issue.state)

    def _next_in_turn(self, ids: Iterable[str], count: int = 1, queue: str = "") -> list[str]:
        """For what can only be checked one by one: each tick takes the next few, so that its cost stays flat."""
        last = self._last_in_turn.get(queue, "")
        ordered = sorted(ids, key=lambda id: (id <= last, id))[:count]
        self._last_in_turn[queue] = ordered[-1] if ordered else ""
        return ordered

    def _called(self, name: object) -> str:
        return str(name)

    def _as_blocker(self, issue: Issue, node: Node) -> Blocker:
        return Blocker(issue.id, issue.identifier, issue.state, self.rules.is_terminal(issue.state))

    def _is_done(self, state: str, finished: bool) -> bool:
        """A blocker in another project can end in a state that this workflow does not name."""
        return self.rules.is_terminal(state) or (finished and not self.rules.is_active(state))


def pass_on(
    client: Client, call: tools.RestCall, following: Callable[[Any], str | None] = lambda body: None
) -> tuple[bool, Node]:
    """`following` says, from a reply's body, how to get the next page."""
    reply = client.send(call.method, call.path, call.query, call.body)
    return shown_reply(reply.status, reply.body, following(reply.body))


def shown_reply(status: int, body: object, more: str | None) -> tuple[bool, Node]:
    return 200 <= status < 300, {"status": status, "body": body} | ({"more": more} if more else {})


def assignee_refusal(wanted: str | None, names: Collection[str | None], written: str | None = None) -> str | None:
    """Why an issue whose assignees go by `names` is not for this workflow."""
    if not wanted or wanted.lower() in (name.lower() for name in names if name):
        return None
    whose = "someone else" if any(names) else "nobody"
    return f"it is assigned to {whose}, and this workflow takes only issues assigned to {written or wanted}"


def _unsigned(comment: Comment) -> Comment:
    if is_signed(comment.body) or signature.AT_END.search(comment.body):
        return replace(comment, body=comment.body.rpartition("Posted by ")[0].rstrip(), trusted=False, is_signed=True)
    return comment
