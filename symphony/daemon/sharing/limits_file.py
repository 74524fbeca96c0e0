"""Follows limits.yaml. Only deleting it lifts the limits; a broken one leaves the last good ones in force."""

from __future__ import annotations

import contextlib
import math
import os

from symphony.errors import WorkflowError
from symphony.workflow.front_matter import read_text
from symphony.workflow.limits import MAX_FILE_BYTES, SharedLimits, load_limits

SAVE_S = 1.0  # an editor can leave a file missing or empty for a moment
_Signature = tuple[int, ...] | None


class LimitsFile:
    """The last good limits, and what is wrong with the file now."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.limits: SharedLimits | None = None
        self.problem: str | None = None
        self._seen: _Signature = None
        self._settles_at = math.inf

    @property
    def exists(self) -> bool:
        return bool(self.limits or self.problem)

    def check(self, now: float) -> None:
        """One stat, unless the file has changed."""
        if (signature := self._signature()) != self._seen:
            self._seen, self._settles_at = signature, now + SAVE_S if self.limits else now
        elif now < self._settles_at:
            return
        limits, problem = self._read(signature)
        if limits or now >= self._settles_at:
            self.limits, self.problem = limits or (self.limits if problem else None), problem
            self._settles_at = math.inf

    def _read(self, signature: _Signature) -> tuple[SharedLimits | None, str | None]:
        if signature is None:
            return None, None
        try:
            if self.limits not in (None, SharedLimits()) and not read_text(self.path, MAX_FILE_BYTES).strip():
                return None, f"{self.path}: the file is empty. To lift the limits, delete it."
            return load_limits(self.path), None
        except WorkflowError as error:
            return None, str(error)

    def _signature(self) -> _Signature:
        """One that is there and cannot be reached has an empty signature."""
        with contextlib.suppress(OSError):
            try:
                status = os.lstat(self.path)
            except (FileNotFoundError, NotADirectoryError):
                return None
            status = os.stat(self.path)
            return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
        return ()
