"""Finds the adapter for a kind of agent, and imports no other. It also knows where each kind keeps its login."""

from __future__ import annotations

import pkgutil
from collections.abc import Collection

from symphony.agents.base import Agent

_ADAPTERS = {
    "codex": "symphony.agents.codex.adapter:Codex",
    "claude": "symphony.agents.claude.adapter:Claude",
    "acp": "symphony.agents.acp.adapter:Acp",
}
# Logins, settings that may hold a key, and other issues' threads. Each with the variable that names another place.
_PRIVATE_PLACES = {
    # Its databases have every thread too, under names that change with its version.
    "codex": {"~/.codex": "CODEX_HOME", "~/.codex/config.toml": "", "~/.codex/sessions": ""},
    "claude": {  # not the whole folder, since other agents share its skills and instructions
        "~/.claude/.credentials.json": "CLAUDE_CONFIG_DIR",
        "~/.claude/settings.json": "",
        "~/.claude/projects": "",
        "~/.claude/history.jsonl": "",
        "~/.claude/file-history": "",
        "~/.claude/backups": "",
        "~/.claude.json": "",
        "~/.config/anthropic": "",
    },
    "acp": {
        "~/.local/share/opencode": "",
        "~/.config/opencode": "OPENCODE_CONFIG",
        "~/.gemini/oauth_creds.json": "",
        "~/.gemini/.env": "",
        "~/.gemini/settings.json": "",
        "~/.gemini/tmp": "",
    },
}
LOGIN_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
)
_CLOUD_LOGIN_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET")


def agent_class(kind: str) -> type[Agent]:
    """The fork server calls this first, since a worker imports nothing."""
    adapter: type[Agent] = pkgutil.resolve_name(_ADAPTERS[kind])
    return adapter


def login_variables(kept: Collection[str]) -> tuple[str, ...]:
    """Those that an agent may need to reach its model, and that its commands are not to see."""
    return tuple(name for name in (*LOGIN_VARIABLES, *_CLOUD_LOGIN_VARIABLES) if name not in kept)


def logins_of_others(kind: str) -> dict[str, str]:
    """What the other kinds keep private, by place. An adapter names its own, as only it knows what commands need."""
    return {place: name for other, places in _PRIVATE_PLACES.items() if other != kind for place, name in places.items()}
