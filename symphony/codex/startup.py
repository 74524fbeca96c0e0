"""From a fresh connection to a thread, with the checks that cost no token."""

from __future__ import annotations

import re
from collections.abc import Sequence

from symphony import __version__
from symphony.codex.connection import Connection
from symphony.codex.policy import Policy
from symphony.codex.protocol import Json, pick
from symphony.errors import RESUME_REFUSED, CodexError, CodexUnavailable
from symphony.text import one_line
from symphony.workflow.settings import CodexSettings

OLDEST_VERSION = (0, 173, 0)
STARTUP_WAIT_S = 60.0
LOGIN_ADVICE = "Run `codex login` as this user, and work goes on by itself. `symphonyctl check` tries the login."
_VERSION = re.compile(r"/(\d{1,6})\.(\d{1,6})\.(\d{1,6})")
# The deltas of messages and reasoning stay on: during a long answer they are the only sign of life.
_UNUSED_NOTIFICATIONS = [
    "item/commandExecution/outputDelta",
    "item/commandExecution/terminalInteraction",
    "item/fileChange/outputDelta",
    "item/reasoning/summaryPartAdded",
    "mcpServer/startupStatus/updated",
    "thread/started",
    "thread/status/changed",
    "turn/diff/updated",
]


def startup_wait_s(settings: CodexSettings) -> float:
    return max(settings.read_timeout_ms / 1000, STARTUP_WAIT_S)


def initialize(connection: Connection, wait_s: float) -> str:
    """Returns Codex's version, or "unknown" for a server that does not name one."""
    capabilities = {"experimentalApi": True, "optOutNotificationMethods": _UNUSED_NOTIFICATIONS}
    client = {"name": "symphony", "version": __version__}
    result = connection.call("initialize", {"clientInfo": client, "capabilities": capabilities}, wait_s)
    connection.notify("initialized")
    named = _VERSION.search(pick(result, str, "userAgent"))
    version = tuple(map(int, named.groups())) if named else ()
    if any(version) and version < OLDEST_VERSION:
        raise CodexUnavailable(
            f"Codex {_dotted(version)} is too old. Install {_dotted(OLDEST_VERSION)} or later.", "codex_too_old"
        )
    return _dotted(version) or "unknown"


def check_login_and_sandbox(connection: Connection, policy: Policy, wait_s: float) -> None:
    calls: dict[str, Json] = {"account/read": {}}
    if policy.is_sandboxed:
        calls["command/exec"] = {"command": ["true"], "cwd": policy.cwd, "sandboxPolicy": policy.turn_sandbox}
    account, *probes = connection.ask(calls, wait_s)
    if account.result.get("requiresOpenaiAuth") and not account.result.get("account"):
        raise CodexUnavailable(f"Codex is not logged in. {LOGIN_ADVICE}", "codex_logged_out")
    for probe in probes:
        if probe.error and probe.error.startswith("Invalid request"):
            raise CodexUnavailable(f"Codex refuses codex.turn_sandbox_policy: {probe.error}", "codex_sandbox")
        if probe.error or probe.result.get("exitCode"):
            said = one_line(probe.error or pick(probe.result, str, "stderr"))[-300:]
            if policy.cwd in (probe.error or pick(probe.result, str, "stderr")):
                raise CodexError(f"Codex's sandbox cannot start in this workspace: {said}", "codex_sandbox")
            raise CodexUnavailable(
                f"Codex's sandbox cannot start ({said}). On Linux it needs unprivileged user namespaces: ask for "
                "user.max_user_namespaces above 0, and on Ubuntu for an AppArmor profile that allows them to bwrap.",
                "codex_sandbox",
            )


def start_thread(connection: Connection, params: Json, tools: Sequence[Json], wait_s: float) -> str:
    thread = pick(connection.call("thread/start", {**params, "dynamicTools": tools}, wait_s), str, "thread", "id")
    if not thread:
        raise CodexError("Codex started a thread and did not name it.")
    return thread


def resume_thread(connection: Connection, thread: str, params: Json, wait_s: float) -> bool:
    """False if Codex no longer has the thread."""
    (reply,) = connection.ask({"thread/resume": {"threadId": thread, "excludeTurns": True, **params}}, wait_s)
    if reply.error and not is_unknown_thread(reply.error):
        code = None if "active writer" in reply.error else RESUME_REFUSED  # the first passes by itself
        raise CodexError(f"Codex refused to resume thread {thread}: {reply.error}", code)
    return not reply.error


def is_unknown_thread(refusal: str) -> bool:
    return any(words in refusal for words in ("no rollout found", "thread not found", "is empty", "is archived"))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
