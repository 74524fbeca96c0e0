"""Shows that Codex enforces a sandbox, with a command in it. This costs no token."""

from __future__ import annotations

import dataclasses
import json
import posixpath
from collections.abc import Mapping, Sequence

from symphony.agents import checks
from symphony.agents.codex.connection import CodexConnection
from symphony.agents.codex.policy import ThreadPolicy
from symphony.agents.codex.protocol import CodexReply
from symphony.agents.codex.startup import Server
from symphony.agents.pipe import Json, pick
from symphony.errors import AgentError, AgentUnavailable
from symphony.text import one_line
from symphony.workspaces.sandbox import Network

_TRIES = 3  # on a busy machine a sandbox can fail to start once, which says nothing of the next time
_HAS_LOOPBACK = '[ "$1" ] && [ "$HTTP_PROXY" ] || fail "there is no private loopback"'
# `command/exec` knows no profile that a thread defines, and `codex.command` is any shell text, which takes no more
# options. So the server runs its own program again, as `codex sandbox`, with the profile on the command line.
_FIND_CODEX = 'codex=/proc/$PPID/exe; [ -e "$codex" ] || codex=$(ps -o comm= -p $PPID)'
_RUN_CODEX = f'{_FIND_CODEX}; exec "$codex" "$@" {checks.NAMESPACE}'


def program(connection: CodexConnection, temp: str, wait_s: float) -> str:
    """The path of the server's own program, or nothing."""
    reply = _run_outside(connection, [f'{_FIND_CODEX}; readlink "$codex" || echo "$codex"'], temp, wait_s)
    return pick(reply.result, str, "stdout").strip().removesuffix(" (deleted)")


def config_options(config: Mapping[str, object]) -> list[str]:
    return [word for key, value in config.items() for word in ("-c", f"{key}={_toml(value)}")]


def sandbox_arguments(policy: ThreadPolicy, command: Sequence[str]) -> list[str]:
    """What follows `codex` in order to run one command in the policy's sandbox, with no server and no model."""
    options = config_options(policy.profile_config())
    return ["sandbox", *options, "--include-managed-config", "-P", policy.profile, "-C", policy.cwd, "--", *command]


def proved(connection: CodexConnection, policy: ThreadPolicy, temp: str, wait_s: float) -> tuple[ThreadPolicy, str]:
    """The policy. Where commands cannot have a loopback of their own, the same with no network, and the reason."""
    assert policy.sandbox
    for _ in range(_TRIES):
        if not (complaint := _complaint(_try(connection, policy, temp, wait_s))):
            return policy, ""
    if policy.sandbox.network is not Network.PRIVATE:
        raise _failure(complaint, policy.cwd)
    policy = dataclasses.replace(policy, sandbox=dataclasses.replace(policy.sandbox, network=Network.NONE))
    if still := _complaint(_try(connection, policy, temp, wait_s)):
        raise _failure(still, policy.cwd)
    return policy, one_line(complaint)[-300:]


def conditions(policy: ThreadPolicy, server: Server, temp: str) -> str:
    """All that a proof depends on, in words that are the same for every new workspace."""
    assert policy.sandbox
    # Codex's own files come and go as it runs.
    hidden = tuple(path for path in policy.sandbox.hidden if posixpath.dirname(path) != server.home)
    text = repr((server, dataclasses.replace(policy.sandbox, hidden=hidden), policy.own_config))
    return text.replace(policy.cwd, "WORKSPACE").replace(temp, "TEMP")


def check_written_policy(connection: CodexConnection, policy: ThreadPolicy, wait_s: float) -> None:
    """Codex is the judge of the keys in `codex.turn_sandbox_policy`, although a profile takes their place."""
    # An empty command is refused too, but only once the parameters have been read.
    params: Json = {"command": [], "sandboxPolicy": policy.turn_sandbox}
    reply = connection.ask("command/exec", params, wait_s)
    if reply.error and reply.error.startswith("Invalid request"):
        raise AgentUnavailable(f"Codex refuses codex.turn_sandbox_policy: {reply.error}", "codex_sandbox")


def _try(connection: CodexConnection, policy: ThreadPolicy, temp: str, wait_s: float) -> CodexReply:
    assert policy.sandbox
    script = checks.script(policy.sandbox, temp, '[ ! -r "$path" ]')
    if policy.sandbox.network is Network.PRIVATE:
        script += f"\n{_HAS_LOOPBACK}"
    arguments = sandbox_arguments(policy, ["/bin/sh", "-c", script, "sh"])
    return _run_outside(connection, [_RUN_CODEX, "sh", *arguments], temp, wait_s)


def _run_outside(connection: CodexConnection, arguments: Sequence[str], temp: str, wait_s: float) -> CodexReply:
    params = {
        "command": ["/bin/sh", "-c", *arguments],
        "cwd": temp,  # this shell is outside the sandbox, so it stays out of the workspace
        "sandboxPolicy": {"type": "dangerFullAccess"},
        "timeoutMs": int(wait_s * 1000),
    }
    return connection.ask("command/exec", params, wait_s)


def _complaint(reply: CodexReply) -> str:
    if status := reply.result.get("exitCode"):
        return pick(reply.result, str, "stderr") or f"it exited with status {status}"
    return reply.error or ""


def _failure(complaint: str, workspace: str) -> Exception:
    said = one_line(complaint)[-300:]
    if workspace in complaint:
        return AgentError(f"Codex's sandbox cannot start in this workspace: {said}", "codex_sandbox")
    if breach := said.partition(checks.BREACH)[2]:
        advice = "Check the `sandbox` settings and Codex's own, or install another version of Codex."
        return AgentUnavailable(f"{checks.BREACH}{breach}. {advice}", "codex_sandbox")
    advice = "If that names a hidden path that Codex needs, add it to sandbox.readable."
    return AgentUnavailable(
        f"Codex's sandbox cannot start ({said}). {advice} On Linux it {checks.NEEDS_NAMESPACES}", "codex_sandbox"
    )


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
