"""Keeps the tracker's and the forge's secrets out of an agent's environment, under whatever name they are found."""

from __future__ import annotations

import os
import shlex
import string

from symphony.forges.repository import Logins
from symphony.hosts.commands import Hidden
from symphony.workflow.settings import CodexSettings

# Every variable's name. `compgen` would need a second process.
_ALL_NAMES = " ".join(f'"${{!{letter}@}}"' for letter in string.ascii_letters + "_")

# Each makes a shell read a start-up file even for a single command, and export again what that file holds.
_START_UP_VARIABLES = ("BASH_ENV", "ENV", "SSH_CLIENT", "SSH2_CLIENT")


def hidden_from_agents(logins: Logins, settings: CodexSettings) -> Hidden:
    kept = {*settings.pass_env, "PATH", "HOME"}
    copies = {name for name, value in os.environ.items() if any(secret in value for secret in logins.secrets)}
    names = (logins.secret_names | copies) - kept
    forget = f"unset -v {' '.join(name for name in _START_UP_VARIABLES if name not in kept)}; "
    if not logins.secrets:
        return Hidden(names, forget)
    skipped = "|".join(map(shlex.quote, ["__secret", *sorted(kept)]))
    search = (
        f"while IFS= read -rd '' __secret && [[ $__secret ]]; do for __name in {_ALL_NAMES}; do "
        f'[[ ${{!__name-}} != *"$__secret"* ]] || case $__name in {skipped}) ;; *) unset -v "$__name" ;; esac; '
        "done; done; "
    )
    return Hidden(names, forget, search, os.fsencode("".join(f"{secret}\0" for secret in (*logins.secrets, ""))))
