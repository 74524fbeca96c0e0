"""Whose fault a failed turn is: the account's or the settings', which holds dispatch, an outage's, or the issue's."""

from __future__ import annotations

import re

from symphony.agents.codex.startup import LOGIN_ADVICE
from symphony.agents.pipe import Json, pick
from symphony.errors import MODEL_UNAVAILABLE, AgentError, AgentUnavailable

_HOLD_REASONS = {
    "usage_limit": "Codex has reached its usage limit: {}",
    "spend_limit": "Codex's account has reached a spend limit ({}). Raise it or add credit, and work goes on.",
    "codex_logged_out": "Codex's login was refused ({}). " + LOGIN_ADVICE,
    "codex_model": "The model or one of its settings was refused ({}). Change it in codex.command or config.toml.",
    "codex_refused": "The model's API refuses Codex ({}). Check the account's access, the base URL and any proxy.",
}
# The names that are left out, such as `contextWindowExceeded` and `cyberPolicy`, are about one thread.
_CODE_BY_NAME = {
    "usageLimitExceeded": "usage_limit",
    "apiKeySpendLimitExceeded": "spend_limit",
    "projectSpendLimitExceeded": "spend_limit",
    "organizationSpendLimitExceeded": "spend_limit",
    "unauthorized": "codex_logged_out",
    "modelNotFound": "codex_model",
    "flexUnavailable": MODEL_UNAVAILABLE,
    "internalServerError": MODEL_UNAVAILABLE,
    "policyCapacityUnavailable": MODEL_UNAVAILABLE,
    "rateLimitExceeded": MODEL_UNAVAILABLE,
    "serverOverloaded": MODEL_UNAVAILABLE,
}
_CODE_BY_STATUS = {
    401: "codex_logged_out",
    402: "spend_limit",
    **dict.fromkeys((403, 404, 405, 407, 410), "codex_refused"),
    **dict.fromkeys((0, 408, 429, *range(500, 600)), MODEL_UNAVAILABLE),  # 0 if there was no answer
}
# Codex calls nearly every HTTP 400 `other`, and passes on its body. Only the words tell these apart.
_CODE_BY_WORDS = {
    r"billing_(hard_limit|not_active)|billing hard limit|budget_exceeded|credit balance is too low": "spend_limit",
    r"\bmodel (\S+ )?(is not supported(?! (for|with) (image|audio|file))|is no longer|does not exist|(was )?not found"
    r"|requires a newer|(is|was|has been) (deprecated|retired|decommissioned|shut down))": "codex_model",
    r"\b(unknown|unsupported|invalid) model\b|organization must be verified": "codex_model",
    r'"param": ?"(model|reasoning|service_tier|text\.verbosity)\b|unsupported parameter': "codex_model",
}
_ABOUT_CONTENT = re.compile(
    r"(content|usage|safety|cyber|bio)[ _](management )?(polic|filter|system|risk)|flagged|moderation|guardrail"
    r"|item with id|previous response",
    re.IGNORECASE,
)


def turn_failure(error: Json) -> AgentError:
    message = pick(error, str, "message")[:1000] or "Codex gave no reason."
    code = _code(error.get("codexErrorInfo"), message)
    if code in _HOLD_REASONS:
        return AgentUnavailable(_HOLD_REASONS[code].format(message), code)
    return AgentError(f"The turn failed: {message}", code or "turn_failed")


def _code(info: object, message: str) -> str | None:
    """`info` is a name, or an object with the name as its one key."""
    name, detail = next(iter(pick(info, dict).items()), (pick(info, str), None))
    if name in _CODE_BY_NAME:
        return _CODE_BY_NAME[name]
    is_about_content = _ABOUT_CONTENT.search(message)
    if "httpStatusCode" in pick(detail, dict):
        if code := _CODE_BY_STATUS.get(pick(detail, int, "httpStatusCode")):
            return None if code == "codex_refused" and is_about_content else code
    elif name not in ("", "other", "badRequest"):
        return None
    codes = (code for words, code in _CODE_BY_WORDS.items() if re.search(words, message, re.IGNORECASE))
    return None if is_about_content else next(codes, None)
