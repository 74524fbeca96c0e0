"""The shell text that every host runs a script with."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Mapping

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def after_profile(script: str, cwd: str, env: Mapping[str, str], hide: Collection[str]) -> str:
    """Undoes what a login profile may have done. It shares the script's first line, to keep bash's line numbers."""
    steps = [f"cd -- {shlex.quote(cwd)} || exit 125"]
    if hidden := sorted(filter(_VARIABLE_NAME.fullmatch, hide)):
        steps.append(f"unset -v {' '.join(hidden)}")
    if env:
        steps.append("export " + " ".join(f"{name}={_quoted(value)}" for name, value in env.items()))
    return "; ".join([*steps, script])


def _quoted(value: str) -> str:
    return shlex.quote(value.replace("\0", ""))
