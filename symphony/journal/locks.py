"""Exclusive locks on open files. The kernel lets go of one with its descriptor, so none goes stale."""

from __future__ import annotations

import os
import time

from filelock import lock_descriptor

from symphony.journal import durable


def take_lock(descriptor: int, wait_s: float) -> bool:
    deadline = time.monotonic() + wait_s
    pause_s = 0.0005
    while not lock_descriptor(descriptor, blocking=False):
        if time.monotonic() >= deadline:
            return False
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, 0.02)
    return True


def hold_lock(path: str, wait_s: float) -> int | None:
    """A descriptor that holds the lock until it is closed or its process ends; None if another holds it."""
    with durable.writing(path):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    if take_lock(descriptor, wait_s):
        return descriptor
    os.close(descriptor)
    return None
