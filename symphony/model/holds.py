"""What follows from the kind of a hold. A kind is the code of the error that caused it, and is stored."""

# These hold every host, and end at a time that the account's provider sets.
ACCOUNT_LIMITS = USAGE_LIMIT, SPEND_LIMIT = "usage_limit", "spend_limit"
# The model's API may have refused one issue's text, and not the account.
REFUSALS = "codex_refused", "codex_model", "claude_refused", "claude_model", "acp_model"


def is_about_agent_settings(kind: str) -> bool:
    """Such a kind begins with its agent's name, and its hold lifts when the agent's settings change."""
    return kind.startswith(("codex_", "claude_", "acp_"))
