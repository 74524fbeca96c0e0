"""Sorts what can go wrong with a step: whether it may pass by itself, and whether it is one change's."""

from __future__ import annotations

import math

from symphony.daemon import logs
from symphony.daemon.poller import describe
from symphony.errors import RateLimited, RepositoryUnavailable, SymphonyError, TokenRefused
from symphony.landing.step_attempts import Failure
from symphony.landing.steps import Land, Step, Verify
from symphony.trackers.base import MoveRefused

PASSING_TRIES = 2  # of a failure that may pass by itself, before a person is told
ROUTINE_TRIES = 12  # some minutes
_LASTING = ("remote_refused", "base_missing", "git_unusable", "push_refused", "branch_protected", "foreign_branch")
MERGE_REFUSED = "merge_refused"


class NotYet(SymphonyError):
    """The step has to wait a little, as is usual: the forge is still computing, or something has just moved."""

    code = "not_yet"

    def __init__(self, message: str, *, is_open_ended: bool = False) -> None:
        super().__init__(message)
        self.patience = math.inf if is_open_ended else ROUTINE_TRIES


def failure_of(step: Step, error: Exception) -> Failure:
    code, message = getattr(error, "code", "error"), logs.without_secrets(describe(error))[-2000:]
    if isinstance(error, NotYet):
        return Failure(step, code, message, error.patience, is_routine=True)
    is_lasting = isinstance(error, TokenRefused | MoveRefused) or code in (*_LASTING, "checkout_busy", MERGE_REFUSED)
    is_shared = isinstance(step, Verify | Land) or isinstance(error, TokenRefused | RateLimited | RepositoryUnavailable)
    least_wait_s = error.wait_s if isinstance(error, RateLimited) else 0
    return Failure(step, code, message, 0 if is_lasting else PASSING_TRIES, is_shared, least_wait_s)
