"""What follows from the kind of a hold. A kind is the code of the error that caused it, and is stored."""

from symphony.model.routing import Needs

# These hold every host, and end at a time that the account's provider sets.
ACCOUNT_LIMITS = USAGE_LIMIT, SPEND_LIMIT = "usage_limit", "spend_limit"
SHARED_ACCOUNT = "shared_account"  # another workflow has met one of those
# The model's API may have refused one issue's text, and not the account.
REFUSALS = "codex_refused", "codex_model", "claude_refused", "claude_model", "acp_model"
_OF_REPOSITORY = "remote_unreachable", "remote_refused", "base_missing"


def need_at_fault(kind: str, needs: Needs) -> str | None:
    """Which of a run's needs such a hold binds. With None it binds every run."""
    if kind.endswith(("_model", "_sandbox")):
        return needs.setup
    if kind in ACCOUNT_LIMITS or is_about_agent_settings(kind):
        return needs.agent
    return needs.repository if kind in _OF_REPOSITORY else None


def is_about_agent_settings(kind: str) -> bool:
    """Such a kind begins with its agent's name, and its hold lifts when the agent's settings change."""
    return kind.startswith(("codex_", "claude_", "acp_"))
