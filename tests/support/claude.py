"""The real Claude Code, from its makers' package."""

from pathlib import Path

from symphony.agents.claude.adapter import Claude


def program():
    return Path(Claude.packaged_folders[0], "claude")
