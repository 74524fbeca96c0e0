"""`gitea_api`, whose routes are GitHub's."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from symphony.trackers.github import tool as github_tool
from symphony.trackers.tools import BadArguments, RestCall

TOOL = replace(
    github_tool.TOOL,
    name="gitea_api",
    description="Sends one request to Gitea's REST API (v1), with Symphony's login. Labels are removed by their id.",
)
_JUDGED_KEYS = ("title", "body", "state", "labels", "assignee", "assignees")


def read_call(arguments: object) -> RestCall:
    """Gitea reads a body's keys in any case, so `Body` must be signed like `body`."""

    def folded(value: Any) -> Any:
        if not isinstance(value, dict):
            return list(map(folded, value)) if isinstance(value, list) else value
        return {key.casefold() if key.casefold() in _JUDGED_KEYS else key: folded(item) for key, item in value.items()}

    call = TOOL.read(arguments)
    if github_tool.is_graphql(call):
        raise BadArguments("Gitea has no GraphQL API. Use a REST path, such as /repos/owner/name/issues.")
    return replace(call, body=folded(call.body))
