"""The local board: a folder with one Markdown file for each issue."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from symphony.errors import Refused, SymphonyError, TrackerError, UnknownIssue
from symphony.http.payload import utc
from symphony.issue import Comment, Issue, normalized, short_hash
from symphony.model.progress import Destination
from symphony.text import one_line
from symphony.times import exact_time
from symphony.trackers import tools
from symphony.trackers.base import Finding, MoveRefused, ToolResult, Tracker, Update, Write, same
from symphony.trackers.local import comments as local_comments
from symphony.trackers.local import file as local_file
from symphony.trackers.local.file import MAX_NAMES, Card
from symphony.trackers.local.finished import MOVED_KEY, FinishedVersions
from symphony.trackers.local.folder import SAVE_GAP_S, BoardFolder
from symphony.trackers.local.tool import TOOL, BoardTool, PartlyFiled
from symphony.trackers.local.view import NOT_ON_BOARD, View
from symphony.trackers.options import Options, invalid
from symphony.workflow.project.checkout import Checkout, Switched
from symphony.workflow.settings import TrackerSettings
from symphony.workflow.spelling import suggestion

ACTIVE_STATES = ("Todo", "In Progress")
TERMINAL_STATES = ("Done", "Canceled", "Cancelled", "Closed", "Duplicate")
REVIEW_STATE = "Human Review"
MAX_NAME_CHARS = 500

T = TypeVar("T")


class LocalBoard(Tracker):
    """A folder of issue files. `add`, `issues`, `move` and `comment` are for people, and raise SymphonyError."""

    secret_names: frozenset[str] = frozenset()
    secrets = ()
    tools = (TOOL,)

    def __init__(self, settings: TrackerSettings, folder: str) -> None:
        self._options = options = Options(settings)
        self.path = os.path.abspath(os.path.join(folder, os.path.expanduser(options.optional("path") or "board")))
        self._prefix = options.optional("prefix") or "TASK"
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", self._prefix):
            raise invalid("prefix", "must be a letter followed by letters, digits, - or _, such as TASK.")
        self.scope = f"local:{os.path.realpath(self.path)}"
        self.rules = options.rules(ACTIVE_STATES, TERMINAL_STATES)
        self._states = (*(settings.active_states or ACTIVE_STATES), *(settings.terminal_states or TERMINAL_STATES))
        self._stages = options.stages(self.rules)
        # Any state is allowed here, so those that the workflow names exist.
        self._stage_states = (*self._states, settings.review_state or REVIEW_STATE, settings.done_state or "Done")
        self._folder = BoardFolder(self.path)
        self.checkout = Checkout(self.path, is_board=True)
        self._tool = BoardTool(self, self._prefix)
        self._polled: dict[str, Card | str] = {}
        self._reported: dict[str, Issue] = {}
        self._problems: dict[str, str] = {}
        self._troubled: set[str] = set()  # missing or broken at the last poll, so not worth another wait
        self._fetched: set[str] = set()
        self._watched: set[str] = set()

    def poll(self, watch: Collection[str], *, full: bool) -> Update:
        repeat = set(self._fetched)
        view = self._whole_view({*watch, *self._reported} - self._troubled, expected=bool(watch))
        self._fetched -= repeat
        repeat |= set(watch) - self._watched
        self._watched = set(watch)
        cards = view.all_cards()
        gone = sorted({*watch, *self._reported}.difference(cards))
        self._troubled = {*gone, *(id for id, card in cards.items() if isinstance(card, str))}
        if cards != self._polled:
            update, before = view.update(cards), self._reported
            # A full poll leaves out the board's history.
            repeat |= {
                issue.id
                for issue in update.issues
                if not same(issue, before.get(issue.id)) and (not full or issue.id in before)
            }
            # A broken file is not gone, so its last good reading is kept.
            kept = {id: issue for id, issue in self._reported.items() if isinstance(cards.get(id), str)}
            self._reported = kept | {issue.id: issue for issue in update.issues}
            self._polled, self._problems = cards, dict(update.problems)
        if full:
            repeat |= {id for id, issue in self._reported.items() if self.rules.is_active(issue.state)}.union(watch)
        issues = [self._reported[id] for id in sorted(repeat) if isinstance(cards.get(id), Card)]
        return Update(issues, gone, self._problems)

    def fetch(self, ids: Collection[str]) -> Update:
        if not ids:
            return Update()
        update = self._unswitched(lambda: self._view(ids, expected=True).update(ids))
        self._fetched.update(ids)  # an edit that is undone before the next poll would otherwise go unreported
        return update

    def find(self, identifiers: Collection[str]) -> list[Issue]:
        wanted = set(map(normalized, identifiers))

        def found(view: View) -> Update:
            return view.update([id for id in view.entries if normalized(id) in wanted])

        return list(self._unswitched(lambda: found(self._view())).issues)

    def comments(self, issue_id: str, since: str | None = None) -> list[Comment]:
        found = self._existing(issue_id).comments()
        return [comment for comment in found if comment.created_at >= (utc(since) or "")]

    def post(self, issue_id: str, text: str, marker: str) -> Comment:
        self._existing(issue_id)
        try:
            return self.comment(issue_id, text, "Symphony", role="notice", id=short_hash(marker, length=12))
        except SymphonyError as error:
            raise TrackerError(str(error)) from error

    def call_tool(self, name: str, arguments: object, issue: Issue) -> ToolResult:
        if name != TOOL.name:
            return tools.unknown_tool(name, self.tools)
        return self._tool.call(arguments, issue)

    def write_of(self, name: str, arguments: object, issue: Issue) -> Write:
        return self._tool.write_of(arguments, issue) if name == TOOL.name else Write()

    def move_to(self, issue_id: str, stage: Destination, *, reopen: bool = False) -> Issue:
        def destination(card: Card) -> str | None:
            return self._stages.destination(stage, card.issue.state, self._stage_states, reopen=reopen)

        try:
            card = self.read(issue_id)[1]
            is_taken_back = stage is Destination.WORK and card.digest in FinishedVersions(self.path).noted()
            if destination(card) or is_taken_back:
                # It is decided anew under the lock, since a person may have just ended the issue.
                self._move(issue_id, lambda card: destination(card) or card.issue.state)
            return self.read(issue_id)[0]
        except TrackerError:
            raise
        except SymphonyError as error:
            raise MoveRefused(str(error)) from error

    def check_stages(self) -> list[Finding]:
        return self._stages.findings(self._stage_states)

    def check(self) -> list[Finding]:
        findings = self._options.findings()
        try:
            view = self._whole_view()
        except TrackerError as error:
            return [*findings, Finding("error", "tracker", str(error))]
        update = view.update(view.all_cards())
        count = f"{len(update.issues)} issue{'' if len(update.issues) == 1 else 's'}"
        made = "" if os.path.isdir(self.path) else " The folder is made with the first issue."
        findings.append(Finding("ok", "tracker", f"Local board: {count} in {self.path}.{made}"))
        findings += [Finding("warning", "board", problem) for problem in update.problems.values()]
        for issue in update.issues:
            findings += [Finding("warning", issue.identifier, doubt) for doubt in self._doubts(issue, view)]
        return findings

    def issues(self) -> Update:
        """Every issue in any state, in the order of their numbers, and the files that are broken."""
        view = self._whole_view()
        return view.update(sorted(view.all_cards(), key=lambda id: (id.rstrip("0123456789"), len(id), id)))

    def read(self, identifier: str) -> tuple[Issue, Card]:
        def found(view: View) -> tuple[Issue, Card]:
            card = view.require(identifier)
            return view.update([card.issue.id]).issues[0], card

        return self._unswitched(lambda: found(self._view_of(identifier)))

    def add(
        self,
        title: str,
        description: str = "",
        *,
        state: str | None = None,
        priority: int | str | None = None,
        labels: Sequence[str] = (),
        blocked_by: Sequence[str] = (),
        blocks: Sequence[str] = (),
        filed_by: str | None = None,
    ) -> Issue:
        """Files an issue, by default in the first active state. The issues in `blocks` are made to wait for it."""
        if max(len(labels), len(blocked_by), len(blocks)) > MAX_NAMES:
            raise Refused(f"An issue can have at most {MAX_NAMES} labels or blockers.")
        fields: dict[str, object] = {
            "title": _name("title", title),
            "state": self._state(state or self._states[0]),
            "priority": local_file.priority_of(priority),
            "labels": [_name("label", label) for label in labels if label.strip()],
        }
        self._unswitched(lambda: None)  # taking the lock may make the folder
        with self._folder.locked():
            view = self._view()
            blockers = list(dict.fromkeys(view.require(name).issue.id for name in blocked_by))
            waiting = list(dict.fromkeys(view.require(name).issue.id for name in blocks))
            if circular := view.waits(blockers).keys() & waiting:
                raise Refused(f"{min(circular)} cannot wait for an issue that itself waits for {min(circular)}.")
            fields |= {"blocked_by": blockers, "filed_by": filed_by, "created": exact_time(time.time())}
            id = self._folder.create(self._prefix, local_file.new_text(fields, description))
            for other in waiting:
                try:
                    self._add_blocker(other, id)
                except SymphonyError as error:
                    raise PartlyFiled(id, f"{other} does not wait for it: {error}") from error
        try:
            return self.read(id)[0]
        except SymphonyError as error:
            raise PartlyFiled(id, f"cannot be read: {error}") from error

    def move(self, identifier: str, state: str) -> Issue:
        id, state = self.read(identifier)[0].id, self._state(state)
        self._move(id, lambda card: state)
        return self.read(id)[0]

    def comment(
        self, identifier: str, text: str, author: str | None = None, *, role: str = "person", id: str = ""
    ) -> Comment:
        """Only a person's comment is trusted. A comment whose `id` is in the file already is not added again."""
        issue, id = self.read(identifier)[0], id or os.urandom(6).hex()
        if not (body := local_comments.cleaned(text)):
            raise Refused("The comment is empty.")
        author = local_comments.author_of(author or os.environ.get("USER") or role)
        written: list[Comment] = []

        def change(content: str, card: Card) -> str:
            comments = card.comments()
            earlier = [comment for comment in comments if comment.id == id]
            at = local_comments.after(comments[-1].created_at if comments else None, exact_time(time.time()))
            written[:] = earlier or [Comment(id, body, author, at, role == "person")]
            content = content if earlier else local_comments.with_comment(content, written[0], role)
            if role != "person":
                FinishedVersions(self.path).carry_over(card.digest, issue.id, content)
            return content

        with self._folder.locked():
            self._folder.edit(issue.id, change)
        return written[0]

    def _add_blocker(self, id: str, blocker: str) -> None:
        def change(text: str, card: Card) -> str:
            blockers = list(dict.fromkeys([*card.blocked_by, blocker]))
            text = local_file.with_field(text, self._folder.file(id), "blocked_by", blockers)
            FinishedVersions(self.path).carry_over(card.digest, id, text)
            return text

        self._folder.edit(id, change)

    def _move(self, id: str, destination: Callable[[Card], str]) -> None:
        path, finished = self._folder.file(id), FinishedVersions(self.path)
        in_git, left_behind = finished.in_git(id), set[str]()

        def change(text: str, card: Card) -> str:
            state = destination(card)
            is_finishing = in_git and not self.rules.is_active(state)
            if is_finishing:
                left_behind.update(in_git, [card.digest])
            text = local_file.with_field(text, path, "state", state)
            # With a new time it is a new version, so a move also lets an issue run that git has taken back.
            if is_finishing or local_file.digest_of(id, text) in finished.noted():
                return local_file.with_field(text, path, MOVED_KEY, exact_time(time.time()))
            return text

        with self._folder.locked():
            self._folder.edit(id, change)
            if left_behind:
                finished.note(left_behind)

    def _state(self, state: str) -> str:
        """Any state is allowed, such as one for review. One that the workflow names gets its spelling."""
        return next((known for known in self._states if normalized(known) == normalized(state)), _name("state", state))

    def _unswitched(self, look: Callable[[], T]) -> T:
        """Another branch's board is no news about the issues, so it counts as a tracker that does not answer."""
        try:
            return self.checkout.read(look)
        except Switched as switch:
            raise TrackerError(str(switch), switch.code) from None

    def _whole_view(self, awaited: Collection[str] = (), *, expected: bool = False) -> View:
        def look() -> View:
            view = self._view(awaited, expected=expected)
            view.all_cards()
            return view

        return self._unswitched(look)

    def _view(self, awaited: Collection[str] = (), *, expected: bool = False) -> View:
        """Looks again for a moment if an `awaited` file is missing or broken: an editor may be saving it."""
        deadline = time.monotonic() + SAVE_GAP_S
        while True:
            view = View(self._folder, self._prefix, self.rules, expected=expected)
            awaited = [id for id in awaited if not isinstance(view.card(id), Card)]
            if not awaited or time.monotonic() > deadline:
                return view
            time.sleep(SAVE_GAP_S / 8)

    def _view_of(self, identifier: str) -> View:
        view = self._view()
        id = view.resolve(identifier) or identifier
        return view if isinstance(view.card(id), Card) else self._view([id])

    def _existing(self, issue_id: str) -> Card:
        try:
            return self.read(issue_id)[1]
        except UnknownIssue as error:
            raise TrackerError(str(error)) from None

    def _doubts(self, issue: Issue, view: View) -> list[str]:
        if self.rules.is_terminal(issue.state):
            return []
        doubts = [
            f"It waits for {blocker.identifier}, which is not on the board. Take that out of its blocked_by."
            for blocker in issue.blocked_by
            if blocker.state == NOT_ON_BOARD
        ]
        if issue.refusal:
            doubts.append(f"It cannot start because {issue.refusal}.")
        if not self.rules.is_active(issue.state) and (near := suggestion(issue.state, self._states, 0.75)):
            doubts.append(f"Its state, {issue.state}, is neither active nor terminal.{near}")
        for key in view.require(issue.id).other_keys:
            if near := suggestion(key, local_file.KEYS, 0.8):
                doubts.append(f"Its key {key} is ignored.{near}")
        return doubts


def _name(what: str, text: str) -> str:
    name = one_line(re.sub("[\ufffe\uffff]", "", text))  # YAML allows neither
    if not 0 < len(name) <= MAX_NAME_CHARS:
        raise Refused(f"A {what} must have 1 to {MAX_NAME_CHARS} characters.")
    return name
