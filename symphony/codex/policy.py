"""The workflow's approval and sandbox settings, completed with safe defaults and put in today's words for Codex."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from symphony.codex.protocol import Json
from symphony.workflow.settings import CodexSettings

_MODES = {"readOnly": "read-only", "workspaceWrite": "workspace-write", "dangerFullAccess": "danger-full-access"}
# Codex keeps these read-only at the top of each writable root.
PROTECTED_NAMES = (".agents", ".aws", ".codex", ".git")
_WORD_START = re.compile(r"[-_](\w)")
_GRANULAR_KEYS = ("sandbox_approval", "rules", "mcp_elicitations")


@dataclass(frozen=True)
class Policy:
    cwd: str
    approval: str | Json
    thread_sandbox: str
    turn_sandbox: Json

    @property
    def is_sandboxed(self) -> bool:
        return self.turn_sandbox.get("type") in ("readOnly", "workspaceWrite")

    @property
    def shared_roots(self) -> list[str]:
        """Writable folders outside the workspace, which other agents' sandboxes may be mounting too."""
        roots = self.turn_sandbox["writableRoots"] if self.turn_sandbox["type"] == "workspaceWrite" else ()
        return [root for root in roots if not f"{root}/".startswith(f"{self.cwd}/")]

    def thread_params(self, *, goals: bool = False) -> Json:
        # A login shell would bring back the secrets that the profile exports.
        config: Json = {"allow_login_shell": False, "features.shell_snapshot": False, "features.goals": goals}
        if self.turn_sandbox.get("type") == "workspaceWrite":
            # Every field is stated, or the repository's own .codex/config.toml could fill it in.
            config["sandbox_workspace_write"] = {
                "writable_roots": self.turn_sandbox["writableRoots"],
                "network_access": self.turn_sandbox["networkAccess"],
                "exclude_slash_tmp": self.turn_sandbox["excludeSlashTmp"],
                "exclude_tmpdir_env_var": self.turn_sandbox["excludeTmpdirEnvVar"],
            }
            if f"{self.cwd}/.git" in self.turn_sandbox["writableRoots"]:
                # Codex trusts such a clone anyway, but would add a line for each one to the user's config.toml.
                config["projects"] = {self.cwd: {"trust_level": "trusted"}}
        return {"cwd": self.cwd, "approvalPolicy": self.approval, "sandbox": self.thread_sandbox, "config": config}

    def turn_params(self) -> Json:
        return {"cwd": self.cwd, "approvalPolicy": self.approval, "sandboxPolicy": self.turn_sandbox}


def make_policy(settings: CodexSettings, workspace: str, git_roots: Sequence[str]) -> Policy:
    """`git_roots` are what an agent must be able to write in order to commit."""
    given = settings.turn_sandbox_policy or {}
    turn = {"type": given} if isinstance(given, str) else {k: v for k, v in given.items() if v is not None}
    turn["type"] = _camel_case(str(turn.get("type") or settings.thread_sandbox or "workspaceWrite"))
    if turn["type"] == "workspaceWrite":
        turn = {"networkAccess": False, "excludeSlashTmp": True, "excludeTmpdirEnvVar": False, **turn}
        turn["writableRoots"] = _writable_roots(turn.get("writableRoots", [".git"]), workspace, git_roots)
    mode = _camel_case(settings.thread_sandbox or turn["type"])
    thread_sandbox = _MODES.get(mode) or settings.thread_sandbox or "workspace-write"
    return Policy(workspace, _approval(settings.approval_policy), thread_sandbox, turn)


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
