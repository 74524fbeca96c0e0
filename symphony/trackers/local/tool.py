"""The agent's tool for the local board."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from symphony.errors import Refused, SymphonyError, TrackerError
from symphony.http.payload import Node
from symphony.issue import STATE, Issue, normalized
from symphony.trackers import tools
from symphony.trackers.base import Tool, ToolResult, Write
from symphony.trackers.local import pages as local_pages
from symphony.trackers.local.view import meanings
from symphony.trackers.tools import BadArguments

if TYPE_CHECKING:
    from symphony.trackers.local.adapter import LocalBoard

MAX_GENERATIONS = 5  # filed issues start agents, which file issues

_TEXT, _NAMES = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
_ACTIONS = ("list", "read", "comment", "move", "file")
_PROPERTIES: Node = {
    "action": {"type": "string", "enum": list(_ACTIONS)},
    "identifier": _TEXT | {"description": "For read, comment and move. Default: your own issue"},
    "cursor": _TEXT | {"description": "For read and list, to go on where a result says that there is more"},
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


class PartlyFiled(TrackerError):
    """The issue exists, although the call failed."""

    def __init__(self, id: str, complaint: str) -> None:
        super().__init__(f"{id} was filed, but {complaint}")
        self.id = id


class BoardTool:
    """Carries out the calls of `TOOL`."""

    def __init__(self, board: LocalBoard, prefix: str) -> None:
        self._board, self._prefix = board, prefix

    def call(self, arguments: object, own: Issue) -> ToolResult:
        try:
            checked = _checked(arguments)
            answer = self._run(checked, own)
        except SymphonyError as error:
            return replace(tools.failure(error), filed=(error.id,) if isinstance(error, PartlyFiled) else ())
        return replace(tools.result(True, answer), filed=(answer["identifier"],) if checked["action"] == "file" else ())

    def write_of(self, arguments: object, own: Issue) -> Write:
        def named(*names: str) -> frozenset[str]:
            return frozenset(meaning for name in names for meaning in (name, *meanings(name, self._prefix)))

        try:
            checked = _checked(arguments)
            if checked["action"] == "file":
                return Write(named(*_names(checked, "blocks")), new_issues=1)
            if checked["action"] in ("comment", "move"):
                issues = named(name) if (name := _text(checked, "identifier")) else frozenset({own.id})
                return Write(issues, frozenset({STATE} if checked["action"] == "move" else ()))
        except BadArguments:
            pass  # the call fails in the same way, before it writes
        return Write()

    def _run(self, arguments: Node, own: Issue) -> Node:
        board, identifier = self._board, _text(arguments, "identifier") or own.id
        match arguments["action"]:
            case "list":
                return local_pages.issue_list(self._listed(_text(arguments, "state")), _text(arguments, "cursor"))
            case "read":
                issue, card = board.read(identifier)
                return local_pages.issue_page(issue, card.comments(), _text(arguments, "cursor"))
            case "comment":
                comment = board.comment(identifier, _needed(arguments, "text"), f"Agent of {own.id}", role="agent")
                return {"comment": comment.id}
            case "move":
                return self._outcome(board.move(identifier, _needed(arguments, "state")))
            case _:
                return self._outcome(self._file(arguments, own))

    def _listed(self, state: str) -> list[Issue]:
        update, rules = self._board.issues(), self._board.rules
        return [
            issue
            for issue in update.issues
            if (normalized(issue.state) == normalized(state) if state else not rules.is_terminal(issue.state))
        ]

    def _file(self, arguments: Node, own: Issue) -> Issue:
        if self._generation(own.id) >= MAX_GENERATIONS:
            raise Refused(f"Agents have split this work {MAX_GENERATIONS} levels deep. Do it here, or ask a person.")
        return self._board.add(
            _needed(arguments, "title"),
            _text(arguments, "description") or _text(arguments, "text"),
            state=_text(arguments, "state"),
            priority=arguments.get("priority"),
            labels=_names(arguments, "labels"),
            blocked_by=_names(arguments, "blocked_by"),
            blocks=_names(arguments, "blocks"),
            filed_by=own.id,
        )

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
        note = {"note": f"No agent works on it, because {objection}."} if objection else {}
        return local_pages.summary(issue) | note


def _checked(arguments: object) -> Node:
    if not isinstance(arguments, dict) or arguments.get("action") not in _ACTIONS:
        raise BadArguments(f"board takes an object whose action is one of: {', '.join(_ACTIONS)}.")
    if unknown := arguments.keys() - _PROPERTIES.keys():
        raise BadArguments(f"There is no argument {min(unknown)[:80]!r}. Use: {', '.join(_PROPERTIES)}.")
    return arguments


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
