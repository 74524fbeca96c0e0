"""What a request without a token may read: numbers, times, names and kinds, but no free text.

An agent's words reach many fields: questions, errors, hook output, the titles of issues that it filed. So the fields
that may be shown are listed, and a new one is withheld until it is added here.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from symphony.status.shapes.detail import IssueBody

WITHHELD = "[needs a token]"
_NAMES = ("key", "id", "issue_id", "issue_identifier", "session_id", "thread_id", "host", "worker_host", "name")
_KINDS = ("state", "status", "kind", "outcome", "event", "last_event", "mode", "label", "restriction", "model")
_CHANGES = ("stage", "branch", "head", "pull_request_url", "verify", "since", "merged_at")
_PLACES = ("path", "workspace_path", "workflow", "logs", "url")
_TIMES = ("at", "until", "generated_at", "started_at", "ended_at", "due_at", "blocked_at", "last_event_at")
_FIGURES = ("counts", "tokens", "codex_totals", "today", "days", "hours", "rate_limits", "limits", "budget")
_OTHERS = ("last_success_at", "expires_at", "reason_time", "day", "version", "exit", "request", "question")
_SHOWN = frozenset((*_NAMES, *_KINDS, *_CHANGES, *_PLACES, *_TIMES, *_OTHERS))
_TITLE_IN_URL = re.compile(r"(/issue/[^/]+)/.*")  # Linear's


def without_text(body: Mapping[str, object]) -> dict[str, object]:
    return _row(body) | {"text_withheld": True}


def issue_without_text(body: IssueBody) -> dict[str, object]:
    events = [event | {"message": None} for event in body["recent_events"]]
    return without_text({**body, "recent_events": events, "pending_messages": [None] * len(body["pending_messages"])})


def _row(row: Mapping[str, object]) -> dict[str, object]:
    shown = dict(row)
    for name, value in row.items():
        if isinstance(value, str):
            if value and name not in _SHOWN:
                shown[name] = _TITLE_IN_URL.sub(r"\1", value) if name == "issue_url" else WITHHELD
        elif name == "checks" and isinstance(value, list):  # a change can name its own checks
            shown[name] = [_row(check) | {"name": WITHHELD} for check in value]
        elif value and name not in _FIGURES:
            shown[name] = _value(value)
    return shown


def _value(value: object) -> object:
    if isinstance(value, dict):
        return _row(value)
    if isinstance(value, list | tuple):
        return [_value(item) for item in value]
    return WITHHELD if isinstance(value, str) else value
