"""Tokens for the HTTP API. Each is known by an empty file that is named after its hash."""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
from pathlib import Path

from symphony.journal import durable
from symphony.journal.layout import StateFolder

TOKENS_KEPT = 8


def new_token(state_folder: StateFolder) -> str:
    """Pushes out the token that has gone unused for longest, and so none of a dashboard that is open."""
    token = secrets.token_urlsafe(32)
    path = _file_of(state_folder, token)
    durable.make_folder(state_folder.path)
    durable.make_folder(str(path.parent))
    with durable.writing(str(path.parent)):
        with contextlib.suppress(FileNotFoundError):  # another process is pruning too
            for unused in sorted(path.parent.iterdir(), key=os.path.getmtime, reverse=True)[TOKENS_KEPT - 1 :]:
                unused.unlink()
        path.touch(0o600)
        durable.sync(str(path.parent))
    return token


def accepts(state_folder: StateFolder, token: str) -> bool:
    path = _file_of(state_folder, token)
    with contextlib.suppress(OSError):
        os.utime(path)
    return path.exists()


def _file_of(state_folder: StateFolder, token: str) -> Path:
    return Path(state_folder.path, "tokens", hashlib.sha256(token.encode()).hexdigest())
