"""The typed settings of a WORKFLOW.md. Workers load this module, so it imports nothing heavy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class TrackerSettings:
    kind: str = ""
    # The adapter's own keys as written, `$VAR` unresolved, with those found directly under `tracker` merged in.
    provider: Mapping[str, Any] = field(default_factory=dict, repr=False)
    active_states: tuple[str, ...] | None = None  # None: the adapter's default
    terminal_states: tuple[str, ...] | None = None
    required_labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class PollingSettings:
    interval_ms: int = 30_000


@dataclass(frozen=True)
class StateSettings:
    root: str = ""  # absolute once loaded


@dataclass(frozen=True)
class WorkspaceSettings:
    root: str = ""  # absolute once loaded, except with SSH hosts, which resolve `~` and relative paths themselves
    trash_days: int = 7
    min_free_mb: int = 1024


@dataclass(frozen=True)
class HookSettings:
    after_create: str | None = None
    before_run: str | None = None
    after_run: str | None = None
    before_remove: str | None = None
    on_attention: str | None = None
    timeout_ms: int = 60_000


@dataclass(frozen=True)
class AgentSettings:
    max_concurrent_agents: int = 10
    max_concurrent_agents_by_state: Mapping[str, int] = field(default_factory=dict)  # keys are normalized
    max_turns: int = 20
    max_retry_backoff_ms: int = 300_000
    # 0 lifts each of the next four.
    max_idle_turns: int = 3
    max_runs: int = 10
    max_tokens_per_issue: int = 50_000_000
    max_tokens_per_day: int = 1_000_000_000
    max_task_ms: int = 21_600_000
    max_run_ms: int = 7_200_000


@dataclass(frozen=True)
class CodexSettings:
    command: str = "codex app-server"
    approval_policy: str | Mapping[str, Any] = "never"
    thread_sandbox: str | None = None
    turn_sandbox_policy: str | Mapping[str, Any] | None = None
    turn_timeout_ms: int = 3_600_000
    read_timeout_ms: int = 5_000
    stall_timeout_ms: int = 300_000
    pass_env: tuple[str, ...] = ()


@dataclass(frozen=True)
class SandboxSettings:
    # Once loaded, a path is absolute or starts with a host's `~`. A relative one in `hidden` is in the workspace.
    writable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()


@dataclass(frozen=True)
class ServerSettings:
    port: int | None = None
    host: str = "127.0.0.1"


@dataclass(frozen=True)
class WorkerSettings:
    ssh_hosts: tuple[str, ...] = ()
    max_concurrent_agents_per_host: int | None = None
    launcher: str | None = None


@dataclass(frozen=True)
class Settings:
    tracker: TrackerSettings = field(default_factory=TrackerSettings)
    polling: PollingSettings = field(default_factory=PollingSettings)
    state: StateSettings = field(default_factory=StateSettings)
    workspace: WorkspaceSettings = field(default_factory=WorkspaceSettings)
    hooks: HookSettings = field(default_factory=HookSettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
    codex: CodexSettings = field(default_factory=CodexSettings)
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    server: ServerSettings = field(default_factory=ServerSettings)
    worker: WorkerSettings = field(default_factory=WorkerSettings)


@dataclass(frozen=True)
class Workflow:
    """One version of a WORKFLOW.md."""

    path: str
    folder: str
    settings: Settings
    prompt_source: str
    prompt_line: int  # the line of the file on which the prompt starts
    ignored: tuple[str, ...]  # a sentence for each key or value that has no effect as written
