"""A fresh connection's handshake, and the checks that cost no token."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from symphony import __version__
from symphony.agents.codex.connection import CodexConnection
from symphony.agents.codex.policy import OwnConfig
from symphony.agents.pipe import Json, pick
from symphony.errors import AgentUnavailable
from symphony.issue import short_hash

OLDEST_VERSION = (0, 173, 0)
LOGIN_ADVICE = "Run `codex login` as this user, and work goes on by itself. `symphonyctl check` tries the login."
_SEARCH_KEYS = {"project_doc_fallback_filenames", "project_root_markers"}
_VERSION = re.compile(r"/(\d{1,6})\.(\d{1,6})\.(\d{1,6})")
# The deltas of messages and reasoning stay on: during a long answer they are the only sign of life.
_UNUSED_NOTIFICATIONS = [
    "item/commandExecution/outputDelta",
    "item/fileChange/outputDelta",
    "item/reasoning/summaryPartAdded",
    "mcpServer/startupStatus/updated",
    "thread/started",
    "thread/status/changed",
    "turn/diff/updated",
]


class Server(NamedTuple):
    """What a Codex says of itself."""

    version: str  # "unknown" if it names none
    home: str


def initialize(connection: CodexConnection, wait_s: float) -> Server:
    capabilities = {"experimentalApi": True, "optOutNotificationMethods": _UNUSED_NOTIFICATIONS}
    client = {"name": "symphony", "version": __version__}
    result = connection.call("initialize", {"clientInfo": client, "capabilities": capabilities}, wait_s)
    connection.notify("initialized")
    named = _VERSION.search(pick(result, str, "userAgent"))
    version = tuple(map(int, named.groups())) if named else ()
    if any(version) and version < OLDEST_VERSION:
        raise AgentUnavailable(
            f"Codex {_dotted(version)} is too old. Install {_dotted(OLDEST_VERSION)} or later.", "codex_too_old"
        )
    return Server(_dotted(version) or "unknown", pick(result, str, "codexHome"))


def check_login(connection: CodexConnection, wait_s: float) -> None:
    account = connection.ask("account/read", {}, wait_s)
    if account.result.get("requiresOpenaiAuth") and not account.result.get("account"):
        raise AgentUnavailable(f"Codex is not logged in. {LOGIN_ADVICE}", "codex_logged_out")


def read_config(connection: CodexConnection, cwd: str, wait_s: float) -> OwnConfig:
    reply = connection.ask("config/read", {"cwd": cwd, "includeLayers": True}, wait_s)
    # Only `codex.command` counts. A config.toml that has connectors on is meant for its owner's own sessions.
    layers = pick(reply.result, list, "layers")
    options = _of_type(layers, "sessionFlags")
    proxies = [pick(layer, dict, "config", "features", "network_proxy") for layer in layers]
    return OwnConfig(
        has_connectors=any(pick(layer, bool, "config", "features", "apps") for layer in options),
        domains=tuple(name for proxy in proxies for name in pick(proxy, dict, "domains")),
        unix_sockets=tuple(path for proxy in proxies for path in pick(proxy, dict, "unix_sockets")),
        repository_servers=_repository_servers(layers),
        seeks_instructions_elsewhere=any(_SEARCH_KEYS & pick(layer, dict, "config").keys() for layer in layers),
        excluded_variables=_excluded_variables(layers),
        digest=short_hash(json.dumps(layers, sort_keys=True).replace(cwd, "WORKSPACE"), length=32),
    )


def _of_type(layers: list[object], kind: str) -> list[object]:
    return [layer for layer in layers if pick(layer, str, "name", "type") == kind]


def _excluded_variables(layers: list[object]) -> tuple[str, ...] | None:
    policies = [pick(layer, dict, "config", "shell_environment_policy") for layer in layers]
    if any("filters" in policy for policy in policies):
        return None
    return tuple(str(name) for policy in policies for name in pick(policy, list, "exclude"))


def _repository_servers(layers: list[object]) -> dict[str, Json]:
    """Without those that `codex.command` enables by name."""
    return {
        name: pick(server, dict)
        for layer in _of_type(layers, "project")
        for name, server in pick(layer, dict, "config", "mcp_servers").items()
        if not any(
            pick(option, bool, "config", "mcp_servers", name, "enabled") for option in _of_type(layers, "sessionFlags")
        )
    }


def is_unknown_thread(refusal: str) -> bool:
    return any(words in refusal for words in ("no rollout found", "thread not found", "is empty", "is archived"))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
