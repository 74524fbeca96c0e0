"""The settings of a WORKFLOW.md. Each key is declared here, once, with its type, its rule and its default.

They are plain dataclasses, so that a process which only uses settings need not load pydantic.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from symphony.workflow import rules


@dataclass(frozen=True)
class TrackerSettings:
    """Where issues come from, and which of them run."""

    kind: Annotated[str, rules.LOWER_CASE_TEXT] = ""
    # The adapter's own keys as written, `$VAR` unresolved, with those found directly under `tracker` merged in.
    provider: Annotated[Mapping[str, Any], rules.LOWER_CASE_MAP] = field(default_factory=dict, repr=False)
    active_states: Annotated[tuple[str, ...] | None, rules.NAMES] = None  # None: the adapter's default
    terminal_states: Annotated[tuple[str, ...] | None, rules.NAMES] = None
    required_labels: Annotated[tuple[str, ...], rules.LABELS] = ()
    exclude_labels: Annotated[tuple[str, ...], rules.NAMES] = ()
    review_state: Annotated[str | None, rules.TEXT] = None  # None, for both: the tracker finds its own
    done_state: Annotated[str | None, rules.TEXT] = None

    @property
    def is_local(self) -> bool:
        return self.kind in ("", "local")


@dataclass(frozen=True)
class PollingSettings:
    """How often the tracker is read."""

    interval_ms: Annotated[int, rules.DURATION] = 30_000


@dataclass(frozen=True)
class StateSettings:
    """Where journals and logs are kept."""

    root: Annotated[str, rules.STATE_ROOT] = ""  # absolute once loaded


@dataclass(frozen=True)
class WorkspaceSettings:
    """Where agents work, and how the disk is kept from filling."""

    # Absolute once loaded, except with SSH hosts, which resolve `~` and relative paths themselves.
    root: Annotated[str, rules.WORKSPACE_ROOT] = ""
    trash_days: Annotated[int, rules.whole_number("a whole number of days from 0 to 36500", 0, 36_500)] = 7
    min_free_mb: Annotated[int, rules.COUNT] = 1024
    spare_mb: Annotated[int, rules.COUNT] = 1024


@dataclass(frozen=True)
class HookSettings:
    """Shell scripts that run at points in a workspace's life."""

    after_create: Annotated[str | None, rules.SCRIPT] = None
    before_run: Annotated[str | None, rules.SCRIPT] = None
    after_run: Annotated[str | None, rules.SCRIPT] = None
    before_remove: Annotated[str | None, rules.SCRIPT] = None
    on_attention: Annotated[str | None, rules.SCRIPT] = None
    timeout_ms: Annotated[int, rules.DURATION_OR_DEFAULT] = 60_000


@dataclass(frozen=True)
class RepositorySettings:
    """The repository whose checkouts, branches, pull requests and merges Symphony owns, if `url` is set."""

    url: Annotated[str | None, rules.REPOSITORY_URL] = field(default=None, repr=False)  # a path is absolute
    base: Annotated[str | None, rules.TEXT] = None
    forge: Annotated[str | None, rules.one_of("github", "gitlab", "gitea", "none", forgejo="gitea")] = None
    api_url: Annotated[str | None, rules.TEXT] = None  # these two as written, `$VAR` unresolved
    token: Annotated[str | None, rules.TEXT] = field(default=None, repr=False)
    verify: Annotated[str | None, rules.SCRIPT] = None
    verify_timeout_ms: Annotated[int, rules.DURATION] = 1_800_000
    checks: Annotated[tuple[str, ...] | None, rules.NAMES] = None  # None: those that the base's protection requires
    merge: Annotated[str, rules.one_of("manual", "approved", "auto")] = "manual"
    method: Annotated[str, rules.one_of("squash", "merge", "rebase")] = "squash"
    reviewers: Annotated[tuple[str, ...], rules.NAMES] = ()


@dataclass(frozen=True)
class AgentSettings:
    """Which agent runs, how many at once, and what they may spend."""

    kind: Annotated[str, rules.one_of("codex", "claude", "acp", claude_code="claude")] = "codex"
    model: Annotated[str | None, rules.TEXT] = None  # None, for both: the agent's own
    effort: Annotated[str | None, rules.LOWER_CASE_TEXT] = None
    command: Annotated[str | None, rules.TEXT] = None  # other implementations' name for codex.command
    max_concurrent_agents: Annotated[int, rules.POSITIVE] = 10
    max_concurrent_agents_by_state: Annotated[Mapping[str, Any], rules.LIMITS_BY_STATE] = field(default_factory=dict)
    max_turns: Annotated[int, rules.POSITIVE] = 20
    max_retry_backoff_ms: Annotated[int, rules.DURATION] = 300_000
    # 0 lifts each of the next six.
    max_idle_turns: Annotated[int, rules.COUNT] = 3
    max_runs: Annotated[int, rules.COUNT] = 10
    max_tokens_per_issue: Annotated[int, rules.COUNT] = 50_000_000
    max_tokens_per_day: Annotated[int, rules.COUNT] = 1_000_000_000
    max_usd_per_issue: Annotated[float, rules.DOLLARS] = 0
    max_usd_per_day: Annotated[float, rules.DOLLARS] = 0
    max_task_ms: Annotated[int, rules.DURATION] = 21_600_000
    max_run_ms: Annotated[int, rules.DURATION] = 7_200_000


@dataclass(frozen=True)
class CodexSettings:
    """How Codex is started, and how long it is waited for."""

    command: Annotated[str, rules.FILLED_TEXT] = "codex app-server"
    approval_policy: Annotated[str | Mapping[str, Any], rules.POLICY] = "never"
    thread_sandbox: Annotated[str | None, rules.TEXT] = None
    turn_sandbox_policy: Annotated[str | Mapping[str, Any] | None, rules.TURN_POLICY] = None
    turn_timeout_ms: Annotated[int, rules.DURATION] = 3_600_000
    read_timeout_ms: Annotated[int, rules.DURATION] = 5_000
    stall_timeout_ms: Annotated[int, rules.DURATION_OR_OFF] = 300_000
    pass_env: Annotated[tuple[str, ...], rules.NAMES] = ()


@dataclass(frozen=True)
class ClaudeSettings:
    """How Claude Code is started."""

    command: Annotated[str, rules.FILLED_TEXT] = "claude"


@dataclass(frozen=True)
class AcpSettings:
    """How an agent that speaks the Agent Client Protocol is started."""

    command: Annotated[str | None, rules.TEXT] = None


@dataclass(frozen=True)
class SandboxSettings:
    """What an agent's commands may reach, beyond the defaults."""

    # Once loaded, a path is absolute or starts with a host's `~`. A relative one in `hidden` is in the workspace.
    writable: Annotated[tuple[str, ...], rules.PATHS] = ()
    hidden: Annotated[tuple[str, ...], rules.HIDDEN_PATHS] = ()
    readable: Annotated[tuple[str, ...], rules.PATHS] = ()
    domains: Annotated[tuple[str, ...], rules.DOMAINS] = ()


@dataclass(frozen=True)
class ServerSettings:
    """The address of the dashboard and the HTTP API."""

    port: Annotated[int | None, rules.whole_number("a port number from 0 to 65535", 0, 65_535)] = None
    host: Annotated[str, rules.FILLED_TEXT] = "127.0.0.1"


@dataclass(frozen=True)
class WorkerSettings:
    """Where agents run, if not on this machine."""

    ssh_hosts: Annotated[tuple[str, ...], rules.SSH_HOSTS] = ()
    max_concurrent_agents_per_host: Annotated[int | None, rules.POSITIVE] = None
    launcher: Annotated[str | None, rules.TEXT] = None


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens of one model."""

    input: Annotated[float, rules.DOLLARS] = 0
    output: Annotated[float, rules.DOLLARS] = 0
    cached_input: Annotated[float, rules.DOLLARS] = 0


@dataclass(frozen=True)
class RouteCondition:
    """When a route applies: each key that is set must hold, and any one of a list will do."""

    label: Annotated[tuple[str, ...], rules.NAMES] = ()
    state: Annotated[tuple[str, ...], rules.NAMES] = ()
    priority: Annotated[tuple[int, ...], rules.NUMBERS] = ()
    min_attempt: Annotated[int, rules.COUNT] = 0

    UNKNOWN_KEY: ClassVar[str] = "is no condition"  # ignoring it would have the route match every issue
    EMPTY_KEY: ClassVar[str] = "is empty, so the route would match every issue. Give it a value"


_ROUTABLE = ("kind", "model", "effort", "max_turns", "max_idle_turns", "max_runs")
_ROUTABLE_CAPS = ("max_tokens_per_issue", "max_usd_per_issue")


@dataclass(frozen=True)
class Route:
    """The keys that some issues have in place of the workflow's."""

    when: RouteCondition = RouteCondition()
    agent: Annotated[Mapping[str, Any], rules.overrides(AgentSettings, *_ROUTABLE, *_ROUTABLE_CAPS)] = field(
        default_factory=dict
    )
    repository: Annotated[Mapping[str, Any], rules.overrides(RepositorySettings)] = field(
        default_factory=dict, repr=False
    )
    hooks: Annotated[Mapping[str, Any], rules.overrides(HookSettings)] = field(default_factory=dict)
    sandbox: Annotated[Mapping[str, Any], rules.overrides(SandboxSettings)] = field(default_factory=dict)

    UNKNOWN_KEY: ClassVar[str] = "is no part of a route"


@dataclass(frozen=True)
class Settings:
    """All sections of the front matter."""

    tracker: TrackerSettings = field(default_factory=TrackerSettings)
    polling: PollingSettings = field(default_factory=PollingSettings)
    state: StateSettings = field(default_factory=StateSettings)
    workspace: WorkspaceSettings = field(default_factory=WorkspaceSettings)
    hooks: HookSettings = field(default_factory=HookSettings)
    repository: RepositorySettings = field(default_factory=RepositorySettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
    codex: CodexSettings = field(default_factory=CodexSettings)
    claude: ClaudeSettings = field(default_factory=ClaudeSettings)
    acp: AcpSettings = field(default_factory=AcpSettings)
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    server: ServerSettings = field(default_factory=ServerSettings)
    worker: WorkerSettings = field(default_factory=WorkerSettings)
    routes: tuple[Route, ...] = ()
    prices: Annotated[Mapping[str, Any], rules.prices(Price)] = field(default_factory=dict)  # by normalized model


@dataclass(frozen=True)
class Workflow:
    """One version of a WORKFLOW.md."""

    path: str
    folder: str
    settings: Settings
    prompt_source: str
    prompt_line: int  # the line of the file on which the prompt starts
    ignored: tuple[str, ...]  # a sentence for each key or value that has no effect as written
