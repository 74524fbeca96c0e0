"""Tells whether two workflows' agents draw on one account, without starting either."""

from __future__ import annotations

import os
import re

from symphony.issue import short_hash
from symphony.workflow.settings import Settings

# For each kind: the variable that moves its login, the usual place, and the variables that stand in for a login.
_LOGINS = {
    "codex": ("CODEX_HOME", "~/.codex", ("CODEX_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL")),
    "claude": (
        "CLAUDE_CONFIG_DIR",
        "~/.claude",
        (
            *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_OAUTH_TOKEN"),
            *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_VERTEX"),
        ),
    ),
    "acp": ("XDG_DATA_HOME", "~/.local/share", ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENCODE_CONFIG")),
}
_ASSIGNMENT = re.compile(r"""\b([A-Z_]+)=["']?([^\s"']+)""")
_PROVIDER = re.compile(r"""(?:--profile[= ]|model_provider=)["']?([\w.-]+)""")


def account_of(settings: Settings) -> str:
    """A hash of the agent's kind and of all that is known to choose its login."""
    kind = settings.agent.kind
    command = getattr(settings, kind).command or ""
    environment = os.environ | {name: os.path.expandvars(value) for name, value in _ASSIGNMENT.findall(command)}
    variable, usual_place, keys = _LOGINS[kind]
    place = os.path.realpath(os.path.expanduser(environment.get(variable) or usual_place))
    # One ACP agent can serve many providers, and names each in front of its models.
    provider = (command, (settings.agent.model or "").rpartition("/")[0]) if kind == "acp" else None
    # A wrapper may bring a login of its own. To be held for another's account costs more than to meet a limit twice.
    program = next((os.path.basename(word) for word in command.split() if "=" not in word), "")
    chosen_by = place, program, [environment.get(key) for key in keys], _PROVIDER.findall(command), provider
    return short_hash(kind, chosen_by, sorted(settings.worker.ssh_hosts), length=16)
