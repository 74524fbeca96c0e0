"""Writes that outlast a power cut, or at least are never seen half done."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from symphony.errors import StorageError


@contextlib.contextmanager
def writing(path: str, failure: type[StorageError] = StorageError) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise failure(f"Cannot write {path}: {error.strerror}. Free some disk or fix its permissions.") from error


def sync(path: str) -> None:
    """Flushes a file, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: str) -> None:
    if not os.path.isdir(path):
        with writing(path):
            os.makedirs(path, 0o700, exist_ok=True)
            sync(os.path.dirname(path))


def move(source: str, target: str) -> None:
    with writing(target):
        os.rename(source, target)
        sync(os.path.dirname(target))
        sync(os.path.dirname(source))


def replace_file(path: str, content: bytes, *, durable: bool = True) -> None:
    """Readers see the old content or the new. What a journal can rebuild need not be `durable`."""
    draft = f"{path}.draft"
    with writing(path):
        with open(draft, "wb") as file:
            file.write(content)
        if durable:
            sync(draft)
        os.replace(draft, path)
        if durable:
            sync(os.path.dirname(path))
