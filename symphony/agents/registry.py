"""Finds the adapter for a kind of agent, and imports no other."""

from __future__ import annotations

import pkgutil

from symphony.agents.base import Agent

DEFAULT_KIND = "codex"
_ADAPTERS = {
    "codex": "symphony.agents.codex.adapter:Codex",
    "claude": "symphony.agents.claude.adapter:Claude",
    "acp": "symphony.agents.acp.adapter:Acp",
}


def agent_class(kind: str = DEFAULT_KIND) -> type[Agent]:
    """The fork server calls this first, since a worker imports nothing."""
    adapter: type[Agent] = pkgutil.resolve_name(_ADAPTERS[kind])
    return adapter
