"""Finds the adapter for `tracker.kind`, and imports no other."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import cast

from symphony.errors import WorkflowError
from symphony.issue import normalized
from symphony.trackers.base import Tracker
from symphony.workflow.settings import TrackerSettings
from symphony.workflow.spelling import suggestion

ENTRY_POINT_GROUP = "symphony.trackers"
Opener = Callable[[TrackerSettings, str], Tracker]

_CLASSES = {
    "local": "LocalBoard",
    "linear": "Linear",
    "github": "GitHub",
    "gitlab": "GitLab",
    "gitea": "Gitea",
    "jira": "Jira",
    "asana": "Asana",
}
KINDS = tuple(_CLASSES)
_HOSTED_KEYS = {
    *("endpoint", "api_url", "base_url", "api_key", "api_token", "token", "email", "assignee"),
    *("project_slug", "team_key", "repo", "project_path", "project_key", "project_gid"),
}
_STARTERS = {
    "local": ("path: board", "Todo, In Progress", "Done, Canceled"),
    "linear": (
        "api_key: $LINEAR_API_KEY\nproject_slug: $LINEAR_PROJECT_SLUG  # the last part of the project's address",
        "Todo, In Progress",
        "Done, Canceled, Duplicate",
    ),
    "github": ("token: $GITHUB_TOKEN\nrepo: $GITHUB_REPO  # owner/name", "open", "closed"),
    "gitlab": ("api_key: $GITLAB_PAT\nproject_path: $GITLAB_PROJECT_PATH  # group/project", "opened", "closed"),
    "gitea": (
        "api_url: $GITEA_API_URL  # https://your-server/api/v1\ntoken: $GITEA_TOKEN\nrepo: $GITEA_REPO  # owner/name",
        "open",
        "closed",
    ),
    "jira": (
        "base_url: $JIRA_BASE_URL  # https://your-site.atlassian.net\nemail: $JIRA_EMAIL\n"
        "api_token: $JIRA_API_TOKEN\nproject_key: $JIRA_PROJECT_KEY  # PROJ, for issues such as PROJ-12",
        "To Do, In Progress",
        "Done",
    ),
    "asana": (
        "api_key: $ASANA_PAT\nproject_gid: $ASANA_PROJECT_GID  # the number in the project's address",
        "To Do, In Progress",
        "Done",
    ),
}


def open_tracker(settings: TrackerSettings, folder: str) -> Tracker:
    """Makes no request and writes nothing. `folder` is that of WORKFLOW.md."""
    kind = normalized(settings.kind)
    if not kind and (hosted := sorted(_HOSTED_KEYS.intersection(settings.provider))):
        raise WorkflowError(
            f"tracker.kind is missing, and {hosted[0]} belongs to a hosted tracker. "
            f"Set it to one of: {', '.join(KINDS)}.",
            "unsupported_tracker_kind",
        )
    opener = _opener(kind or "local")
    return opener(settings, folder)


def starter_settings(kind: str) -> str:
    """The `tracker:` block of a new WORKFLOW.md."""
    if kind not in _STARTERS:
        raise _unsupported(kind, list(KINDS))
    keys, active, terminal = _STARTERS[kind]
    lines = ["tracker:", f"  kind: {kind}", "  provider:", *(f"    {line}" for line in keys.splitlines())]
    lines += [f"  active_states: [{active}]", f"  terminal_states: [{terminal}]"]
    if kind in ("github", "gitlab", "gitea"):
        lines.append("  required_labels: [symphony]  # without this, every open issue by a member runs")
    return "\n".join(lines) + "\n"


def _opener(kind: str) -> Opener:
    if kind in _CLASSES:
        return cast(Opener, getattr(importlib.import_module(f"symphony.trackers.{kind}.adapter"), _CLASSES[kind]))
    return _installed(kind)


def _installed(kind: str) -> Opener:
    from importlib.metadata import entry_points  # slow to import, and only other packages' kinds need it

    offered = {normalized(entry.name): entry for entry in entry_points(group=ENTRY_POINT_GROUP)}
    if kind not in offered:
        raise _unsupported(kind, [*KINDS, *offered])
    try:
        return cast(Opener, offered[kind].load())
    except Exception as error:
        raise WorkflowError(
            f"tracker.kind {kind} comes from {offered[kind].value}, which fails to load: {error!r}. "
            "Repair or reinstall that package.",
            "unsupported_tracker_kind",
        ) from error


def _unsupported(kind: str, known: list[str]) -> WorkflowError:
    return WorkflowError(
        f"tracker.kind {kind!r} is not supported.{suggestion(kind, known)} Use one of: {', '.join(known)}.",
        "unsupported_tracker_kind",
    )
