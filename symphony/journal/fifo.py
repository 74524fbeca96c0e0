"""FIFOs as signs of life and as doorbells. The kernel closes them with their process, so neither goes stale."""

from __future__ import annotations

import contextlib
import os


def hold(path: str) -> int:
    """Opens both ends. While the descriptor is open, the FIFO is a sign of life or a doorbell with a listener."""
    with contextlib.suppress(FileExistsError):
        os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)


def watch(path: str) -> int | None:
    """A descriptor that turns readable when a sign of life ends, or None if it has."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except FileNotFoundError:
        return None
    if has_ended(descriptor):
        os.close(descriptor)
        return None
    return descriptor


def has_ended(watched: int) -> bool:
    try:
        return not os.read(watched, 1)
    except BlockingIOError:
        return False


def is_held(path: str) -> bool:
    descriptor = watch(path)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is not None


def ring(path: str, message: bytes = b"", *, must_arrive: bool = False) -> bool:
    """Whether anyone listens. A message of up to PIPE_BUF bytes arrives whole, unless the listener is far behind.

    With `must_arrive`, such a listener does not count.
    """
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        os.write(descriptor, message)
    except (BlockingIOError, BrokenPipeError):
        return not must_arrive
    finally:
        os.close(descriptor)
    return True


def drain(descriptor: int) -> bytes:
    chunks = []
    with contextlib.suppress(BlockingIOError):
        while chunk := os.read(descriptor, 65536):
            chunks.append(chunk)
    return b"".join(chunks)
