"""What Symphony knows of OpenCode beyond the protocol. `launch.sh` has the rest."""

from __future__ import annotations

import json
import os
import re
import shlex
from typing import NamedTuple

from symphony.hosts.base import Host

NAME = "OpenCode"
# It tells its client nothing while it retries, for an hour if the provider asks for that. Only its log does.
LOG_ERRORS = "OPENCODE_PRINT_LOGS=1 OPENCODE_LOG_LEVEL=ERROR"
_FAILED_REQUEST = re.compile(r'message="stream error".* small=false .*?error\S*=("(?:[^"\\]|\\.)*"|\S+)')
_ACP_COMMAND = re.compile(r"(.*opencode\S*(?:\s.*?)?)\s+acp(?:\s.*)?", re.DOTALL)


class Login(NamedTuple):
    """The folder with the user's own sessions, and the file in it that the agent needs."""

    folder: str
    file: str


def login(host: Host) -> Login:
    folder = host.resolve(f"{os.environ.get('XDG_DATA_HOME') or '~/.local/share'}/opencode")
    return Login(folder, f"{folder}/auth.json")


def settings(workspace: str) -> str:
    """With the repository's settings off, its instructions must be named. Snapshots would copy the workspace."""
    return json.dumps({"instructions": [f"{workspace}/AGENTS.md", f"{workspace}/CLAUDE.md"], "snapshot": False})


def failed_request(log_line: bytes) -> str:
    """The provider's words, if the line tells of a failed request for a turn, not for a title."""
    found = _FAILED_REQUEST.search(log_line[:8192].decode(errors="replace"))
    return found[1].strip('"')[:1000] if found else ""


def terminal_command(acp_command: str, session: str) -> str | None:
    """None if the command is not plainly OpenCode's."""
    found = _ACP_COMMAND.fullmatch(acp_command.strip())
    return f"{found[1]} --session {shlex.quote(session)}" if found else None
