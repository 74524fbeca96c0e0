"""Exclusive locks on open files. The kernel lets go of one with its descriptor, so none goes stale."""

from __future__ import annotations

import operator
import os

import tenacity
from filelock import lock_descriptor

from symphony.journal import durable


def take_lock(descriptor: int, wait_s: float) -> bool:
    return tenacity.Retrying(
        retry=tenacity.retry_if_result(operator.not_),
        stop=tenacity.stop_after_delay(wait_s),
        wait=tenacity.wait_exponential(multiplier=0.0005, max=0.02),
        retry_error_callback=lambda _: False,
    )(lock_descriptor, descriptor, blocking=False)


def hold_lock(path: str, wait_s: float) -> int | None:
    """A descriptor that holds the lock until it is closed or its process ends; None if another holds it."""
    with durable.writing(path):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    if take_lock(descriptor, wait_s):
        return descriptor
    os.close(descriptor)
    return None
