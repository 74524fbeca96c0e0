"""Claude Code on one host: its home, the user's way of logging in, and whether it is fit to take a turn."""

from __future__ import annotations

import os
import re
import shlex
from typing import NamedTuple

from symphony.agents.base import Place
from symphony.agents.claude.failures import LOGGED_OUT, LOGIN_ADVICE
from symphony.agents.pipe import Json, parse, pick
from symphony.errors import AgentError, AgentUnavailable
from symphony.text import one_line

WAIT_S = 60.0
OLDEST_VERSION = "2.1.358"
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat"}
_MARK = "symphony-survey"
_SURVEY = f"""
home=${{CLAUDE_CONFIG_DIR:-$HOME/.claude}}
printf '\\0%s' {_MARK} "$home" "$UID"
printf '\\0'; for name in {" ".join(_PACKAGES)}; do command -v $name >/dev/null || echo $name; done
printf '\\0'; head -c 60000 "$home/settings.json" 2>/dev/null
true
"""
# The rest of the user's settings could open the sandbox, or run a workspace's programs outside it.
_KEPT_SETTINGS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "model", "effortLevel")
_KEPT_VARIABLES = re.compile(
    r"(ANTHROPIC|AWS|GOOGLE|VERTEX|CLOUD_ML|CLAUDE_CODE_(USE|OAUTH|CLIENT))_\w+|CLAUDE_CODE_SKIP_\w+_AUTH"
    r"|(HTTPS?|NO)_PROXY|NODE_EXTRA_CA_CERTS|API_TIMEOUT_MS|DISABLE_\w+|CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"
)


class Installation(NamedTuple):
    """What a login shell on the host knows, before Claude Code runs."""

    home: str
    user_id: str
    missing: list[str]  # the packages that a sandbox needs
    settings: Json  # those of the user's that choose the account and the model


def survey(place: Place) -> Installation:
    output = run(place, _SURVEY)
    if len(fields := output.partition(f"\0{_MARK}\0")[2].split("\0", 3)) < 4:
        raise AgentError(f"The login shell did not tell of Claude Code's home: {one_line(output)[-300:]}")
    home, user_id, missing, text = fields
    own = parse(os.fsencode(text))
    settings = {key: own[key] for key in _KEPT_SETTINGS if key in own}
    settings["env"] = {name: value for name, value in pick(own, dict, "env").items() if _KEPT_VARIABLES.fullmatch(name)}
    packages = [_PACKAGES[name] for name in missing.split()]
    return Installation(place.shell.host.resolve(home), user_id, packages, settings)


def run(place: Place, script: str) -> str:
    """Runs a script of Symphony's own with the agent's environment, outside the sandbox and the workspace."""
    status, output = place.run_confined(shlex.join(["bash", "--norc", "-c", script]), WAIT_S)
    if status != 0:
        raise AgentError(f"A command for Claude Code failed: {one_line(output)[-300:] or 'it took too long'}")
    return output


def require_sandbox_programs(installation: Installation) -> None:
    if missing := installation.missing:
        raise AgentUnavailable(
            f"Claude Code's sandbox needs Linux with {' and '.join(missing)}. Run `apt install {' '.join(missing)}`, "
            "or without root install from conda-forge into a folder on PATH.",
            "claude_sandbox",
        )


def require_fit(greeting: Json, installation: Installation, place: Place) -> str:
    """Returns the version. `greeting` is the answer to `initialize`."""
    version = pick(greeting, str, "claude_code_version")
    if _numbers(version) < _numbers(OLDEST_VERSION):
        problem = f"Claude Code {version or 'here'} is too old. Install {OLDEST_VERSION} or later."
        raise AgentUnavailable(problem, "claude_too_old")
    home = os.path.dirname(pick(greeting, str, "user_output_styles_dir"))
    if home and home != installation.home and place.shell.host.resolve(home) != installation.home:
        raise AgentUnavailable(
            f"claude.command keeps its login in {home}, where the sandbox would not hide it. "
            "Export CLAUDE_CONFIG_DIR before Symphony starts, or in the host's login profile.",
            "claude_sandbox",
        )
    if place.effort and place.effort not in _EFFORTS:  # Claude Code would ignore it
        problem = f"agent.effort is {place.effort}, which Claude Code does not know. Use one of: {', '.join(_EFFORTS)}."
        raise AgentUnavailable(problem, "claude_model")
    account = pick(greeting, dict, "account")
    is_direct = account.get("apiProvider", "firstParty") == "firstParty"  # a cloud's own login shows only in a turn
    if is_direct and account.get("tokenSource") == "none" and not account.get("apiKeySource"):
        raise AgentUnavailable(f"Claude Code is not logged in. {LOGIN_ADVICE}", LOGGED_OUT)
    return version


def _numbers(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d{1,9}", version)))
