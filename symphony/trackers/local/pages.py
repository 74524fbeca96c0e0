"""What the board tool shows of issues, a page at a time: Codex cuts the middle out of a long result."""

from __future__ import annotations

import bisect
import json
import re
from collections.abc import Iterable, Sequence

from symphony.http.payload import Node
from symphony.issue import Comment, Issue
from symphony.trackers.tools import BadArguments

# In bytes of JSON, which is how Codex measures.
PAGE_BYTES = 32_000
TEXT_BYTES = 12_000  # of one description or comment on a page that has others
FIELD_BYTES = 1000


def summary(issue: Issue) -> Node:
    blockers = [[blocker.identifier, blocker.state] for blocker in sorted(issue.blocked_by, key=lambda one: one.done)]
    fields = {"title": issue.title, "state": issue.state, "labels": issue.labels, "blocked_by": blockers}
    shown: Node = {key: value[: _fitting(value, FIELD_BYTES)] for key, value in fields.items()}
    is_cut = shown != fields
    shown |= {"priority": issue.priority, "blocked_by": dict(shown["blocked_by"])}
    note = {"more_fields": _more("Some fields are cut short", "fields:0")} if is_cut else {}
    return {"identifier": issue.identifier} | {key: value for key, value in shown.items() if value} | note


def issue_list(issues: Sequence[Issue], cursor: str) -> Node:
    """The last issues, or those before the cursor."""
    end = _place(cursor, "issues")[1] if cursor else len(issues)
    rows = _last_rows(map(summary, reversed(issues[:end])), PAGE_BYTES)
    left = len(issues[:end]) - len(rows)
    note = {"more": _more(f"{left} earlier issues are not shown", f"issues:{left}", "list")} if left else {}
    return {"count": len(issues)} | note | {"issues": rows}


def issue_page(issue: Issue, comments: Sequence[Comment], cursor: str) -> Node:
    """The issue with its newest comments, or else the part of it that the cursor names."""
    if not cursor:
        page = summary(issue) | _excerpt("description", issue.description or "", 0, TEXT_BYTES, "description")
        return page | _comment_list(comments, len(comments), PAGE_BYTES - _size(page))
    name, place = _place(cursor, r"comments|description|fields|comment-[0-9]{1,9}")
    page = {"identifier": issue.identifier}
    if name == "comments":
        return page | _comment_list(comments, min(place, len(comments)), PAGE_BYTES)
    if name == "description":
        text = issue.description or ""
    elif name == "fields":
        blockers = ", ".join(f"{blocker.identifier} ({blocker.state})" for blocker in issue.blocked_by)
        text = f"title: {issue.title}\nstate: {issue.state}\nlabels: {', '.join(issue.labels)}\nblocked_by: {blockers}"
    elif 0 < (number := int(name.removeprefix("comment-"))) <= len(comments):
        return page | _comment(comments, number, place, PAGE_BYTES)
    else:
        raise BadArguments(f"{issue.identifier} has no comment {number}. Read it again without a cursor.")
    return page | _excerpt(name, text, place, PAGE_BYTES, name)


def _comment_list(comments: Sequence[Comment], end: int, room: int) -> Node:
    rows = _last_rows((_comment(comments, number, 0, TEXT_BYTES) for number in range(end, 0, -1)), room)
    left = end - len(rows)
    note = {"more_comments": _more(f"{left} older comments are not shown", f"comments:{left}")} if left else {}
    return {"comment_count": len(comments)} | note | {"comments": rows}


def _comment(comments: Sequence[Comment], number: int, start: int, room: int) -> Node:
    comment = comments[number - 1]
    about = {"author": comment.author, "by_person": comment.trusted, "at": comment.created_at}
    return about | _excerpt("text", comment.body, start, room, f"comment-{number}")


def _excerpt(key: str, text: str, start: int, room: int, name: str) -> Node:
    end = start + _fitting(text[start : start + room], room)
    note = {f"more_{key}": _more(f"{len(text) - end} more characters", f"{name}:{end}")} if end < len(text) else {}
    return {key: text[start:end]} | note


def _last_rows(newest_first: Iterable[Node], room: int) -> list[Node]:
    """As many as fit, oldest first."""
    rows = []
    for row in newest_first:
        if (room := room - _size(row) - len(", ")) < 0:
            break
        rows.append(row)
    return rows[::-1]


def _fitting(items: Sequence[object], room: int) -> int:
    """How many characters or items fit, from the start."""
    if len(items) <= room and _size(items) <= room:
        return len(items)
    return bisect.bisect(range(1, min(len(items), room) + 1), room, key=lambda count: _size(items[:count]))


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _more(what: str, cursor: str, action: str = "read") -> str:
    return f"{what}. For the rest, {action} with cursor {cursor}"


def _place(cursor: str, names: str) -> tuple[str, int]:
    if not (found := re.fullmatch(rf"({names}):([0-9]{{1,9}})", cursor)):
        raise BadArguments("cursor must be one that an earlier result of this action gave. Leave it out to start over.")
    return found[1], int(found[2])
