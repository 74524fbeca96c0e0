"""Remembers for a few minutes that a sandbox holds. A proof costs as much as the start of an agent."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from symphony.issue import short_hash

KEPT_S = 600


class Proofs:
    """One host's recent proofs, in a folder that no agent can reach. `conditions` tell all that one depends on."""

    def __init__(self, folder: str, host: str) -> None:
        self._folder, self._host = Path(folder), host

    def has(self, conditions: str) -> bool:
        return _is_recent(self._file(conditions))

    def add(self, conditions: str) -> None:
        with contextlib.suppress(OSError):
            os.makedirs(self._folder, 0o700, exist_ok=True)
            self._file(conditions).touch()
            for file in self._folder.iterdir():
                if not _is_recent(file):
                    file.unlink()

    def _file(self, conditions: str) -> Path:
        return self._folder / short_hash(self._host, conditions, length=32)


def _is_recent(file: Path) -> bool:
    with contextlib.suppress(OSError):
        return 0 <= time.time() - file.stat().st_mtime < KEPT_S
    return False
