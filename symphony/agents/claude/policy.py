"""The sandbox's rules in Claude Code's words. Its own sandbox confines commands, and permissions its file tools."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from symphony.agents.base import Place
from symphony.agents.claude.stream import OUR_TOOLS
from symphony.agents.pipe import Json, pick
from symphony.agents.registry import login_variables
from symphony.errors import AgentUnavailable
from symphony.workspaces.git_folders import shared_git_folders
from symphony.workspaces.sandbox import Network, Sandbox, is_within

PERMISSION_MODE = "acceptEdits"
_PATTERN_SIGNS = re.compile(r"[][*?\\(){}]")
# What a command sees in these is its own, and what a file tool would see is Claude Code's.
_PER_PROCESS = ("/proc", "/dev", "/sys")
_OUTSIDE = "The sandbox keeps this tool from that path. Commands can reach all that the sandbox allows."


@dataclass(frozen=True)
class Policy:
    """What one Claude Code may do. With no `sandbox`, that is all that its user may."""

    place: Place
    sandbox: Sandbox | None
    home: str

    @property
    def shown_folder(self) -> str:
        """Claude Code's TMPDIR. Commands must see it, since the sockets of the sandbox's proxy are there."""
        return f"{self.place.temp}/shown"

    def options(self, sources: str) -> list[str]:
        """Nothing of the repository's is loaded, since hooks, plugins and MCP servers would run outside the sandbox."""
        # Searching is left to commands, for which the sandbox hides what lies below the folder that they search.
        tools = ["Bash", "Read", "Agent", *(["Edit", "Write"] if self._may_edit() else [])]
        return [
            *("--setting-sources", sources, "--strict-mcp-config", "--tools", ",".join(tools)),
            *("--permission-mode", PERMISSION_MODE),
        ]

    def settings(self) -> Json:
        # A sub-agent's worktree would be checked out by a git outside the sandbox.
        allowed, denied = ["Bash", OUR_TOOLS], ["Agent(isolation:*)", *_rules(["Edit"], [self.home])]
        settings = {"autoMemoryEnabled": False, "disableAllHooks": True}
        if not (sandbox := self.sandbox):
            return settings | {"permissions": {"allow": allowed, "deny": denied}, "sandbox": {"enabled": False}}
        shared = [path for path in self._writable_beyond(sandbox) if path not in self.place.git_roots]
        allowed += _rules(["Read", "Edit"], (path for path in shared if not _PATTERN_SIGNS.search(path)))
        # A rule that denies has no exceptions, so a hidden folder around the workspace is left to `verdict`.
        opened = (sandbox.workspace, *shared)
        covered = [path for path in sandbox.hidden if any(is_within(path, folder) for folder in opened)]
        denied += _rules(["Read", "Edit"], covered)
        return settings | {"permissions": {"allow": allowed, "deny": denied}, "sandbox": self._commands(sandbox)}

    def _commands(self, sandbox: Sandbox) -> Json:
        is_open, secret = sandbox.network is Network.OPEN, self.secret_variables()
        # Claude Code lets commands write the workspace unasked, and all of the repository that it is a worktree of.
        repositories = shared_git_folders(self.place.git_roots) or self.place.git_roots
        closed = [path for folder in repositories for path in self._unwritable_parts(sandbox, folder)]
        return {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {
                "allowWrite": [*([sandbox.workspace] if self._may_edit() else []), *self._writable_beyond(sandbox)],
                "denyWrite": [*closed, f"{sandbox.workspace}/.claude" if self._may_edit() else sandbox.workspace],
                "denyRead": list(map(_pattern, sandbox.hidden)),
                "allowRead": [self.shown_folder],
            },
            "network": {
                "allowedDomains": ["*"] if is_open else _domains(sandbox.domains),
                "strictAllowlist": True,
                "allowAllUnixSockets": is_open,
            },
            # The sandbox's own list of credentials has the workflow's exceptions.
            "credentials": {"preset": "none", "envVars": [{"name": name, "mode": "deny"} for name in secret]},
        }

    def _unwritable_parts(self, sandbox: Sandbox, path: str) -> Iterator[str]:
        if not any(is_within(root, path) for root in sandbox.writable):
            yield path
        elif path not in sandbox.writable:
            for name in self.place.shell.host.names(path):
                if not name.endswith(".lock"):  # another git is about to remove it, and a placeholder would stay
                    yield from self._unwritable_parts(sandbox, f"{path}/{name}")

    def secret_variables(self) -> tuple[str, ...]:
        return login_variables(self.place.settings.codex.pass_env)

    def _may_edit(self) -> bool:
        return not self.sandbox or self.sandbox.may_write(self.sandbox.workspace)

    def _writable_beyond(self, sandbox: Sandbox) -> list[str]:
        return [path for path in sandbox.writable if not is_within(path, sandbox.workspace)]

    def verdict(self, tool: str, given: Json) -> Json:
        """The answer for a call that the rules leave open. Nobody is asked."""
        if not (sandbox := self.sandbox) or (tool == "Bash" and not given.get("dangerouslyDisableSandbox")):
            return {"behavior": "allow", "updatedInput": given}
        if tool == "Read" and (path := self._fixed_path(sandbox, pick(given, str, "file_path"))):
            return {"behavior": "allow", "updatedInput": given | {"file_path": path}}
        return {"behavior": "deny", "message": _OUTSIDE}

    def _fixed_path(self, sandbox: Sandbox, given: str) -> str | None:
        """The resolved path, if commands may read it and none could swap it for a symlink before it is read."""
        try:
            path = self.place.shell.host.resolve(posixpath.join(sandbox.workspace, given))
        except (OSError, ValueError):
            return None
        closed = (*sandbox.hidden, *sandbox.writable, *_PER_PROCESS)
        return None if any(is_within(path, folder) for folder in closed) else path

    def require_in_force(self, greeting: Json, report: Json) -> None:
        """`report` is Claude Code's account of its sandbox, after claude.command and an administrator's settings."""
        assert self.sandbox
        rules = pick(report, dict, "restrictions")
        unhidden = set(map(_pattern, self.sandbox.hidden)).difference(map(str, pick(rules, list, "fs_deny_read")))
        faults = {
            "it is off": not (report.get("enabled") and greeting.get("sandbox_enabled")),
            "commands may leave it": report.get("unsandboxed_fallback") or report.get("excluded_commands"),
            "file tools are not confined": greeting.get("current_permission_mode") != PERMISSION_MODE,
            "it loads a repository's settings": report.get("setting_sources"),
            f"{min(unhidden, default='')} is readable": unhidden,
            **dict.fromkeys(map(str, pick(report, list, "dependencies", "errors")), True),
        }
        if found := [fault for fault, is_found in faults.items() if is_found]:
            raise AgentUnavailable(
                f"Claude Code's sandbox does not hold: {'; '.join(found)}. Take any options for permissions and "
                "settings out of claude.command, and check the settings that an administrator manages.",
                "claude_sandbox",
            )


def _rules(tools: Iterable[str], paths: Iterable[str]) -> list[str]:
    return [f"{tool}(/{_pattern(path)}{below})" for path in paths for tool in tools for below in ("", "/**")]


def _pattern(path: str) -> str:
    """Matches the path, and at most a few that are nearly the same."""
    return _PATTERN_SIGNS.sub("?", path)


def _domains(written: Iterable[str]) -> list[str]:
    """`**.` stands for a domain together with those below it."""
    return [name for each in written for name in ((each[1:], each[3:]) if each.startswith("**.") else (each,))]
