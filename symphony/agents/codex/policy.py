"""The workflow's approval settings and the sandbox's rules, put in today's words for Codex."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from symphony.agents.pipe import Json
from symphony.agents.registry import login_variables
from symphony.hosts.base import Host
from symphony.workflow.settings import CodexSettings
from symphony.workspaces.sandbox import Grants, Network, Sandbox, is_within

_MODES = {"readOnly": "read-only", "workspaceWrite": "workspace-write", "dangerFullAccess": "danger-full-access"}
# Codex keeps these read-only at the top of each writable root.
PROTECTED_NAMES = (".agents", ".aws", ".codex", ".git")
# The rest of Codex's home is its login, its settings and the history of every thread.
_READ_BY_COMMANDS = ("bin", "packages", "plugins", "skills", "tmp", "AGENTS.md")
_MADE_LATER = ("auth.json", ".credentials.json", "sessions", "archived_sessions", "thread_history_1.sqlite")
_WORD_START = re.compile(r"[-_](\w)")
_GRANULAR_KEYS = ("sandbox_approval", "rules", "mcp_elicitations")


@dataclass(frozen=True)
class OwnConfig:
    """What Codex's own settings, the repository's among them, have to say about an agent's reach."""

    has_connectors: bool = False
    domains: tuple[str, ...] = ()
    unix_sockets: tuple[str, ...] = ()
    repository_servers: Mapping[str, Json] = field(default_factory=dict)  # for MCP
    seeks_instructions_elsewhere: bool = False  # than in an AGENTS.md of the repository
    excluded_variables: tuple[str, ...] | None = ()  # None if they are given as `filters`
    digest: str = ""  # of all of them


@dataclass(frozen=True)
class ThreadPolicy:
    """What is sent with a thread and its turns. With no `sandbox`, the two settings for it are sent as they are."""

    cwd: str
    approval: str | Json
    thread_sandbox: str
    turn_sandbox: Json
    sandbox: Sandbox | None = None
    own_config: OwnConfig = OwnConfig()
    has_instructions: bool = True
    secret_variables: tuple[str, ...] = ()
    # Codex merges profiles of one name, so a repository's .codex/config.toml must not know it.
    profile: str = field(default_factory=lambda: f"symphony-{os.urandom(4).hex()}")

    def thread_params(self, *, goals: bool = False) -> Json:
        """For a start and a resume. The profile then holds for every turn, also those that a Goal starts."""
        # A login shell would bring back the secrets that the profile exports.
        config: Json = {"allow_login_shell": False, "features.shell_snapshot": False, "features.goals": goals}
        config["features.apps"] = self.own_config.has_connectors
        params = {"cwd": self.cwd, "approvalPolicy": self.approval, "config": config}
        if not self.sandbox:
            return params | {"sandbox": self.thread_sandbox}
        config |= self.profile_config()
        # An agent may have written them. Codex runs or calls them outside the sandbox, with any variable they name.
        for name, server in self.own_config.repository_servers.items():
            config[f"mcp_servers.{name}"] = server | {"enabled": False}
        if not self.has_instructions:
            config["project_doc_max_bytes"] = 0  # Codex would start two sandboxes to look for them
        if self.sandbox.may_write(self.cwd):
            # Codex trusts such a clone anyway, but would add a line for each one to the user's config.toml.
            config["projects"] = {self.cwd: {"trust_level": "trusted"}}
        return params | {"permissions": self.profile}

    def turn_params(self) -> Json:
        params = {"cwd": self.cwd, "approvalPolicy": self.approval}
        return params if self.sandbox else params | {"sandboxPolicy": self.turn_sandbox}

    def profile_config(self) -> Json:
        """The sandbox as a permission profile, in keys that `-c` takes as well as a thread."""
        assert self.sandbox
        sandbox = self.sandbox
        access = dict.fromkeys(sandbox.writable, "write") | dict.fromkeys(sandbox.hidden, "deny")
        # In the nested form, a path with * or [ in it is no pattern.
        filesystem = {":root": "read"} | {path: {".": mode} for path, mode in access.items()}
        network = {"enabled": sandbox.network is not Network.NONE}
        return {
            "default_permissions": self.profile,
            "features.network_proxy": self._proxy(sandbox),
            f"permissions.{self.profile}": {"filesystem": filesystem, "network": network},
            # With the network open, a workflow's tests may well call a model or a cloud.
            **({} if sandbox.network is Network.OPEN else self._without_secret_variables()),
        }

    def _without_secret_variables(self) -> Json:
        """Codex refuses a mix of its two forms, and a list replaces the one in its own settings."""
        if (own := self.own_config.excluded_variables) is None:
            return {f"shell_environment_policy.filters.{name}": "exclude" for name in self.secret_variables}
        return {"shell_environment_policy.exclude": [*own, *self.secret_variables]}

    def _proxy(self, sandbox: Sandbox) -> Json:
        """Codex merges this with its own settings, so whatever they could open is closed by name."""
        return {
            "enabled": sandbox.network is Network.PRIVATE,
            "domains": dict.fromkeys(self.own_config.domains, "deny") | dict.fromkeys(sandbox.domains, "allow"),
            "unix_sockets": dict.fromkeys(self.own_config.unix_sockets, "deny"),
            "dangerously_allow_all_unix_sockets": False,
            "dangerously_allow_non_loopback_proxy": False,
            "allow_local_binding": True,  # commands then call their own loopback directly, not through the proxy
        }


def make_policy(
    settings: CodexSettings, workspace: str, git_roots: Sequence[str], *, commits: bool = False
) -> ThreadPolicy:
    """The `codex` settings with safe defaults. `git_roots` are what an agent must be able to write to commit.

    An agent that `commits` may write them even where `writableRoots` leaves them out.
    """
    given = settings.turn_sandbox_policy or {}
    turn = {"type": given} if isinstance(given, str) else {k: v for k, v in given.items() if v is not None}
    turn["type"] = _camel_case(str(turn.get("type") or settings.thread_sandbox or "workspaceWrite"))
    if turn["type"] == "workspaceWrite":
        turn = {"networkAccess": False, "excludeSlashTmp": True, "excludeTmpdirEnvVar": False, **turn}
        roots = _writable_roots(turn.get("writableRoots", [".git"]), workspace, git_roots)
        turn["writableRoots"] = roots + [root for root in git_roots if commits and root not in roots]
    mode = _camel_case(settings.thread_sandbox or turn["type"])
    thread_sandbox = _MODES.get(mode) or settings.thread_sandbox or "workspace-write"
    approval, secret = _approval(settings.approval_policy), login_variables(settings.pass_env)
    return ThreadPolicy(workspace, approval, thread_sandbox, turn, secret_variables=secret)


def grants_of(policy: ThreadPolicy, host: Host, temp: str) -> Grants | None:
    """What the `codex` settings allow, or None if they ask for no sandbox of Codex's."""
    turn = policy.turn_sandbox
    has_network = turn.get("networkAccess") is True
    if turn["type"] != "workspaceWrite":
        return Grants(has_network=has_network) if turn["type"] == "readOnly" else None
    roots = [*turn["writableRoots"], *([] if turn["excludeSlashTmp"] else ["/tmp"])]
    # An agent could have put a symlink in its workspace.
    writable = [policy.cwd, *(root if is_within(root, policy.cwd) else host.resolve(root) for root in roots)]
    return Grants((*writable, *([] if turn["excludeTmpdirEnvVar"] else [temp])), has_network=has_network)


def may_have_instructions(own_config: OwnConfig, names: Sequence[str]) -> bool:
    """Whether Codex could find an AGENTS.md for a workspace with these names at its top."""
    is_there = any(name.lower() in ("agents.md", "agents.override.md") for name in names)
    return is_there or ".git" not in names or own_config.seeks_instructions_elsewhere


def home_paths(host: Host, codex_home: str) -> tuple[list[str], list[str]]:
    """Those to hide, and those among them that commands need."""
    if not codex_home:
        return [], []
    home = host.resolve(codex_home)
    hidden = [home, *(host.resolve(f"{home}/{name}") for name in _MADE_LATER)]
    # A database's latest writes are in a log beside it, which exists only while some Codex has it open.
    paths = {*hidden, *(f"{home}/{name}" for name in host.names(home))}
    logs = sorted(f"{path}-wal" for path in paths if path.endswith(".sqlite"))
    return [*hidden, *logs], [f"{home}/{name}" for name in _READ_BY_COMMANDS]


def keep_mount_points(host: Host, sandbox: Sandbox, temp: str) -> None:
    """Codex makes missing ones for a command and removes them after it, from under another Codex that is starting one.

    Its processes agree on that through their temp directory, and ours each have their own.
    """
    for root in set(sandbox.writable) - {temp, host.resolve("/tmp")}:
        with contextlib.suppress(OSError):
            if not is_within(root, sandbox.workspace) and host.kind(root) == "folder":
                for name in set(PROTECTED_NAMES).difference(host.names(root)):
                    host.make_folder(f"{root}/{name}")


def _camel_case(name: str) -> str:
    return _WORD_START.sub(lambda match: match[1].upper(), name.strip())


def _writable_roots(given: object, workspace: str, git_roots: Sequence[str]) -> list[str]:
    roots: list[str] = []
    for root in given if isinstance(given, list | tuple) else [given]:
        path = posixpath.normpath(posixpath.join(workspace, str(root)))
        roots += git_roots if path == f"{workspace}/.git" else [path]
    return roots


def _approval(given: str | Mapping[str, Any]) -> str | Json:
    """Files written for an earlier Codex name two policies that it has since dropped."""
    if isinstance(given, str):
        return {"on-failure": "on-request", "reject": "never"}.get(given, given)
    if isinstance(rejected := given.get("reject"), Mapping):
        return {"granular": dict.fromkeys(_GRANULAR_KEYS, True) | {key: not no for key, no in rejected.items()}}
    if isinstance(granular := given.get("granular"), Mapping):
        return {"granular": dict.fromkeys(_GRANULAR_KEYS, False) | dict(granular)}
    return dict(given)
