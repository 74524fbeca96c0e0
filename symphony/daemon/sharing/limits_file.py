"""Follows limits.yaml. Only deleting it lifts the limits; a broken one leaves the last good ones in force."""

from __future__ import annotations

import math
import os

from symphony.errors import WorkflowError
from symphony.workflow.front_matter import read_text
from symphony.workflow.limits import MAX_FILE_BYTES, SharedLimits, load_limits
from symphony.workflow.project.working_tree import Signature, signature

SAVE_S = 1.0  # an editor can leave a file missing or empty for a moment


class LimitsFile:
    """The last good limits, and what is wrong with the file now."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.limits: SharedLimits | None = None
        self.problem: str | None = None
        self._seen: Signature = None
        self._settles_at = math.inf

    @property
    def exists(self) -> bool:
        return bool(self.limits or self.problem)

    def check(self, now: float) -> None:
        """One stat, unless the file has changed."""
        if (seen := self._signature()) != self._seen:
            self._seen, self._settles_at = seen, now + SAVE_S if self.limits else now
        elif now < self._settles_at:
            return
        limits, problem = self._read() if seen is not None else (None, None)
        if limits or now >= self._settles_at:
            self.limits, self.problem = limits or (self.limits if problem else None), problem
            self._settles_at = math.inf

    def _read(self) -> tuple[SharedLimits | None, str | None]:
        try:
            if self.limits not in (None, SharedLimits()) and not read_text(self.path, MAX_FILE_BYTES).strip():
                return None, f"{self.path}: the file is empty. To lift the limits, delete it."
            return load_limits(self.path), None
        except WorkflowError as error:
            return None, str(error)

    def _signature(self) -> Signature:
        """One that is there and cannot be reached has an empty signature."""
        try:
            os.lstat(self.path)
        except OSError as error:
            return None if isinstance(error, FileNotFoundError | NotADirectoryError) else ()
        return signature(self.path) or ()
