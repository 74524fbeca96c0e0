"""What Symphony knows of OpenCode beyond the protocol. `launch.sh` has the rest."""

from __future__ import annotations

import json
import os
import re
import shlex
from pathlib import Path

from symphony.hosts.base import Host

NAME = "OpenCode"
# It tells its client nothing while it retries, for an hour if the provider asks for that. Only its log does.
LOG_ERRORS = "OPENCODE_PRINT_LOGS=1 OPENCODE_LOG_LEVEL=ERROR"
_FAILED_REQUEST = re.compile(r'message="stream error".* small=false .*?error\S*=("(?:[^"\\]|\\.)*"|\S+)')
_IGNORED = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n"
_ACP_COMMAND = re.compile(r"(.*opencode\S*(?:\s.*?)?)\s+acp(?:\s.*)?", re.DOTALL)


def login_file(host: Host) -> str:
    """The agent needs it, and nothing else of its folder, which has the user's own sessions."""
    return host.resolve(f"{os.environ.get('XDG_DATA_HOME') or '~/.local/share'}/opencode") + "/auth.json"


def prepare_folders(host: Host) -> None:
    """It exits if it cannot put this file in each folder of settings, and in the sandbox these are read-only."""
    for folder in map(host.resolve, filter(None, ["~/.opencode", os.environ.get("OPENCODE_CONFIG_DIR")])):
        if host.kind(folder) == "folder" and host.kind(f"{folder}/.gitignore") == "missing":
            host.claim(f"{folder}/.gitignore", _IGNORED)


def settings(workspace: str, own: str) -> str:
    """With the repository's settings off, its instructions must be named. Snapshots would copy the workspace.

    Its plugins still load, in the sandbox. Only a mount would stop them, and git would take that for their deletion.
    Our own is in the agent's `own` folder, where `launch.sh` writes it.
    """
    instructions = [f"{workspace}/AGENTS.md", f"{workspace}/CLAUDE.md"]
    plugin = Path(own, "settings/unattended.js").as_uri()
    return json.dumps({"instructions": instructions, "snapshot": False, "plugin": [plugin]})


def ignores_plugins(acp_command: str) -> bool:
    return "--pure" in acp_command or "OPENCODE_PURE" in acp_command or "OPENCODE_PURE" in os.environ


def failed_request(log_line: bytes) -> str:
    """The provider's words, if the line tells of a failed request for a turn, not for a title."""
    found = _FAILED_REQUEST.search(log_line[:8192].decode(errors="replace"))
    return found[1].strip('"')[:1000] if found else ""


def terminal_command(acp_command: str, session: str) -> str | None:
    """None if the command is not plainly OpenCode's."""
    found = _ACP_COMMAND.fullmatch(acp_command.strip())
    return f"{found[1]} --session {shlex.quote(session)}" if found else None
