"""Expected failures. Each message names the cause and the fix; anything else is a bug and keeps its traceback."""


class SymphonyError(Exception):
    """An expected failure. `code` is a stable category for logs and scripts."""

    code = "error"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        if code:
            self.code = code


class WorkflowError(SymphonyError):
    """A workflow, or another file of settings, cannot be used as it is written."""

    code = "workflow_parse_error"


class TemplateError(SymphonyError):
    """The prompt cannot be compiled, or rendered for an issue."""

    code = "template_render_error"


class TrackerError(SymphonyError):
    """A call to a tracker or a forge failed."""

    code = "tracker_error"


class TokenRefused(TrackerError):
    """The service does not take the token."""

    code = "tracker_token_refused"


class RateLimited(TrackerError):
    """The service wants no request for `wait_s`."""

    code = "tracker_rate_limited"

    def __init__(self, message: str, wait_s: float = 60) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class JournalError(SymphonyError):
    """A journal is damaged, or was written by a newer release."""

    code = "journal_damaged"


class StorageError(SymphonyError):
    """The state directory cannot be written for now."""

    code = "storage_failed"


class Unsynced(StorageError):
    """The entries are in the journal and must not be appended again, but a power cut could still lose them."""


class WorkspaceError(SymphonyError):
    """An issue's workspace cannot be made, used or removed."""

    code = "workspace_error"


class RepositoryUnavailable(WorkspaceError):
    """No issue is at fault: git or the sandbox is unfit, or the remote is away, refuses us or lacks the base."""


class HookError(SymphonyError):
    """A hook that the run depends on failed."""

    code = "hook_failed"


class HostUnreachable(SymphonyError):
    """A host cannot serve any run, or cannot prove that one has ended."""

    code = "host_unreachable"


RESUME_REFUSED = "resume_refused"
MODEL_UNAVAILABLE = "model_unavailable"


class AgentError(SymphonyError):
    """An agent, or one of its turns, failed."""

    code = "response_error"


class AgentUnavailable(AgentError):
    """No issue is at fault: the agent is missing, too old, logged out, without a sandbox or out of allowance."""

    code = "agent_not_found"


class UnknownIssue(SymphonyError):
    """No issue has the identifier that a person gave."""

    code = "issue_not_found"


class Refused(SymphonyError):
    """An operator's command does not fit the present state."""

    code = "refused"
