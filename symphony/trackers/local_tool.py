"""The agent's tool for the local board."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from symphony.errors import Refused, SymphonyError
from symphony.issue import Issue, normalized
from symphony.trackers.base import Tool
from symphony.trackers.payload import Node
from symphony.trackers.tools import BadArguments

if TYPE_CHECKING:
    from symphony.trackers.local import LocalBoard

# Filed issues start agents, which file issues. These two keep that tree finite.
MAX_FILED_PER_RUN = 25
MAX_GENERATIONS = 5
MAX_LISTED = 200
MAX_COMMENTS_SHOWN = 30

_TEXT, _NAMES = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
_ACTIONS = ("list", "read", "comment", "move", "file")
_PROPERTIES: Node = {
    "action": {"type": "string", "enum": list(_ACTIONS)},
    "identifier": _TEXT | {"description": "For read, comment and move. Default: your own issue"},
    "text": _TEXT | {"description": "For comment"},
    "state": _TEXT | {"description": "For move, the new state. For file, optional. For list, a filter"},
    "title": _TEXT | {"description": "For file"},
    "description": _TEXT | {"description": "For file. Its agent will know nothing else"},
    "priority": {"type": "integer", "description": "For file: 1 is urgent, 4 is low"},
    "labels": _NAMES,
    "blocked_by": _NAMES | {"description": "For file: issues that must finish before the new one starts"},
    "blocks": _NAMES | {"description": "For file: issues, such as your own, that must wait for the new one"},
}
TOOL = Tool(
    "board",
    "The issue board. Actions: list (unfinished issues), read, comment, move (to another state), file (a new issue). "
    "To split your work, file the parts with your own issue in `blocks`, then end your turn: "
    "you are started again when they are finished.",
    {"type": "object", "additionalProperties": False, "required": ["action"], "properties": _PROPERTIES},
)


class BoardTool:
    def __init__(self, board: LocalBoard) -> None:
        self._board = board
        self._filed: Counter[str] = Counter()

    def run(self, arguments: object, own: Issue) -> Node:
        if not isinstance(arguments, dict) or arguments.get("action") not in _ACTIONS:
            raise BadArguments(f"board takes an object whose action is one of: {', '.join(_ACTIONS)}.")
        if unknown := arguments.keys() - _PROPERTIES.keys():
            raise BadArguments(f"There is no argument {min(unknown)!r}. Use: {', '.join(_PROPERTIES)}.")
        board, identifier = self._board, _text(arguments, "identifier") or own.id
        match arguments["action"]:
            case "list":
                return self._list(_text(arguments, "state"))
            case "read":
                return self._read(identifier)
            case "comment":
                comment = board.comment(identifier, _needed(arguments, "text"), f"Agent of {own.id}", role="agent")
                return {"comment": comment.id}
            case "move":
                return self._outcome(board.move(identifier, _needed(arguments, "state")))
            case _:
                return self._outcome(self._file(arguments, own))

    def _list(self, state: str) -> Node:
        update, rules = self._board.issues(), self._board.rules
        found = [
            issue
            for issue in update.issues
            if (normalized(issue.state) == normalized(state) if state else not rules.is_terminal(issue.state))
        ]
        listing: Node = {"count": len(found), "issues": [_summary(issue) for issue in found[-MAX_LISTED:]]}
        return listing | ({"note": f"Only the last {MAX_LISTED} are shown."} if len(found) > MAX_LISTED else {})

    def _read(self, identifier: str) -> Node:
        issue, card = self._board.read(identifier)
        comments = [
            {"author": comment.author, "by_person": comment.trusted, "at": comment.created_at, "text": comment.body}
            for comment in card.comments[-MAX_COMMENTS_SHOWN:]
        ]
        shown = {"description": issue.description, "comment_count": len(card.comments), "comments": comments}
        return _summary(issue) | shown

    def _file(self, arguments: Node, own: Issue) -> Issue:
        if self._filed[own.id] >= MAX_FILED_PER_RUN:
            raise Refused(f"One run may file {MAX_FILED_PER_RUN} issues. Describe the rest in a comment.")
        if self._generation(own.id) >= MAX_GENERATIONS:
            raise Refused(f"Agents have split this work {MAX_GENERATIONS} levels deep. Do it here, or ask a person.")
        issue = self._board.add(
            _needed(arguments, "title"),
            _text(arguments, "description") or _text(arguments, "text"),
            state=_text(arguments, "state"),
            priority=arguments.get("priority"),
            labels=_names(arguments, "labels"),
            blocked_by=_names(arguments, "blocked_by"),
            blocks=_names(arguments, "blocks"),
            filed_by=own.id,
        )
        self._filed[own.id] += 1
        return issue

    def _generation(self, id: str) -> int:
        for generation in range(MAX_GENERATIONS):
            try:
                parent = self._board.read(id)[1].filed_by
            except SymphonyError:
                parent = None
            if not parent:
                return generation
            id = parent
        return MAX_GENERATIONS

    def _outcome(self, issue: Issue) -> Node:
        """Says what follows, so that a misspelt state or a missing label does not go unnoticed."""
        objection = self._board.rules.objection(issue)
        return _summary(issue) | ({"note": f"No agent works on it, because {objection}."} if objection else {})


def _summary(issue: Issue) -> Node:
    blockers = {blocker.identifier: blocker.state for blocker in issue.blocked_by}
    optional = {"priority": issue.priority, "labels": issue.labels, "blocked_by": blockers}
    named = {"identifier": issue.identifier, "title": issue.title, "state": issue.state}
    return named | {key: value for key, value in optional.items() if value}


def _text(arguments: Node, key: str) -> str:
    if not isinstance(value := arguments.get(key), str | None):
        raise BadArguments(f"{key} must be text.")
    return (value or "").strip()


def _needed(arguments: Node, key: str) -> str:
    if not (value := _text(arguments, key)):
        raise BadArguments(f"The action {arguments['action']} needs {key}.")
    return value


def _names(arguments: Node, key: str) -> list[str]:
    value = arguments.get(key) or []
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BadArguments(f"{key} must be a list of texts.")
    return [name.strip() for name in names]
