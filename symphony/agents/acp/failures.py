"""Whose fault a failure is. ACP has a code only for a missing login, so the rest is told by the provider's words."""

from __future__ import annotations

import re

from symphony.errors import MODEL_UNAVAILABLE, AgentError, AgentUnavailable

_LOGIN_REQUIRED = -32000
LOGGED_OUT = "acp_logged_out"
_HOLD_REASONS = {
    "usage_limit": "The ACP agent has reached its usage limit: {}",
    "spend_limit": "The ACP agent's account has reached a spend limit ({}). Raise it or add credit, and work goes on.",
    LOGGED_OUT: "The ACP agent has no login that works ({}). Log in with its own program as this user, as with "
    "`opencode auth login`, or give the daemon its API key. A login in a hidden file needs sandbox.readable.",
    "acp_model": "The model or one of its settings was refused ({}). Change agent.model or agent.effort, or "
    "remove them and choose in acp.command.",
}
# The first that matches counts.
_CODE_BY_WORDS = {
    r"context (window|length)|prompt is too long|content (policy|filter)": "turn_failed",
    r"per min|(retry|try again) in [\d.]+ ?m?s": MODEL_UNAVAILABLE,  # whatever else it says of quotas and billing
    r"credit balance|insufficient.(quota|credit|balance|funds)|billing.(hard.limit|not.active)|payment required"
    r"|spend(ing)? (limit|cap)|exceeded your current quota": "spend_limit",
    r"usage.?limit|(hit|reached) your .{0,20}limit|(daily|weekly|monthly) (limit|quota)"
    r"|exceed your account's rate limit": "usage_limit",
    r"unauthori[sz]ed|authenticat|(invalid|incorrect|missing|no) (x-)?api.?key"
    r"|api.?key (is )?(not valid|invalid|missing)"
    r"|token (refresh failed|(has |is )?(expired|been revoked|revoked))|not logged in|run /login": LOGGED_OUT,
    r"model.?not.?found|\b(unknown|unsupported|invalid) model\b|\bmodel \S+ (does not exist|is not supported)"
    r"|(^|: )model: \S+$": "acp_model",
    r"overloaded|rate.?limit|too many requests|resource.?exhausted|(service|temporarily) unavailable|bad gateway"
    r"|internal server error|gateway time|(cannot|unable to) connect|connection (error|refused|reset)|fetch failed"
    r"|ECONN|ENOTFOUND|ETIMEDOUT": MODEL_UNAVAILABLE,
}


def hold(code: str, words: str) -> AgentUnavailable:
    return AgentUnavailable(_HOLD_REASONS[code].format(words), code)


def failure(what: str, words: str, rpc_code: int = 0, *, was_retried: bool = False) -> AgentError:
    """`what` failed, such as "The turn". An agent retries only what it takes for an outage."""
    otherwise = MODEL_UNAVAILABLE if was_retried else "turn_failed"
    codes = (code for pattern, code in _CODE_BY_WORDS.items() if re.search(pattern, words, re.IGNORECASE))
    code = next(codes, LOGGED_OUT if rpc_code == _LOGIN_REQUIRED else otherwise)
    return hold(code, words) if code in _HOLD_REASONS else AgentError(f"{what} failed: {words}", code)
