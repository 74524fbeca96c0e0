"""Whose fault a failed turn is: the account's or the settings', which holds dispatch, an outage's, or the issue's."""

from __future__ import annotations

from symphony.agents.pipe import Json, pick
from symphony.errors import MODEL_UNAVAILABLE, AgentError, AgentUnavailable
from symphony.model.holds import SPEND_LIMIT, USAGE_LIMIT

LOGGED_OUT = "claude_logged_out"
LOGIN_ADVICE = (
    "Run `claude auth login` as this user, and work goes on by itself. Or start Symphony with ANTHROPIC_API_KEY set."
)
_HOLD_REASONS = {
    USAGE_LIMIT: "Claude Code has reached its usage limit: {}",
    SPEND_LIMIT: "Claude Code's account has reached a spend limit ({}). Raise it or add credit, and work goes on.",
    LOGGED_OUT: "Claude Code's login was refused ({}). " + LOGIN_ADVICE,
    "claude_model": "The model was refused ({}). Change agent.model.",
    "claude_refused": "The model's API refuses Claude Code ({}). Check the account's access, base URL and any proxy.",
}
_CODE_BY_CAUSE = {
    "authentication_failed": LOGGED_OUT,
    "billing_error": SPEND_LIMIT,
    "model_not_found": "claude_model",
    "rate_limit": MODEL_UNAVAILABLE,
    "server_error": MODEL_UNAVAILABLE,
}
_CODE_BY_STATUS = {
    401: LOGGED_OUT,
    402: SPEND_LIMIT,
    **dict.fromkeys((403, 405, 407, 410), "claude_refused"),
    **dict.fromkeys((408, 429, *range(500, 600)), MODEL_UNAVAILABLE),
}
# A limit that the account's owner has set comes as a plain HTTP 400.
_SPEND_LIMIT_WORDS = "api usage limits"


def turn_failure(result: Json, cause: str, *, is_allowance_spent: bool) -> AgentError:
    """`cause` is the `error` of the turn's last message from the assistant."""
    message = said_in(result)[:1000] or "Claude Code gave no reason."
    code = _CODE_BY_STATUS.get(pick(result, int, "api_error_status")) or _CODE_BY_CAUSE.get(cause)
    if cause == "rate_limit" and is_allowance_spent:
        code = USAGE_LIMIT
    elif cause == "billing_error" or _SPEND_LIMIT_WORDS in message.lower():
        code = SPEND_LIMIT
    if code in _HOLD_REASONS:
        return AgentUnavailable(_HOLD_REASONS[code].format(message), code)
    return AgentError(f"The turn failed: {message}", code or "turn_failed")


def said_in(result: Json) -> str:
    return pick(result, str, "result") or " ".join(map(str, pick(result, list, "errors")))
