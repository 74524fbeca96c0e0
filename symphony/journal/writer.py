"""Appends to a journal that other processes append to as well."""

from __future__ import annotations

import contextlib
import errno
import os
import time
from collections.abc import Iterator, Sequence

from symphony.errors import Unsynced
from symphony.journal import durable
from symphony.journal.locks import take_lock
from symphony.journal.reader import HEADER, JournalReader, encode
from symphony.model.entries.base import E

# A holder needs milliseconds. One that is frozen must not freeze the daemon too.
LOCK_WAIT_S = 3.0


class Journal(JournalReader[E]):
    """Appends entries durably. It learns of its own by reading, as of everyone's, so replay equals live state."""

    def __init__(self, path: str, family: type[E]) -> None:
        super().__init__(path, family)
        self._descriptor: int | None = None

    @contextlib.contextmanager
    def locked(self) -> Iterator[int]:
        """Keeps other writers out, for a read and the append that depends on it."""
        if self._descriptor is not None:
            yield self._descriptor
            return
        with durable.writing(self.path):
            self._descriptor = descriptor = self._open_locked()
        try:
            yield descriptor
        finally:
            self._descriptor = None
            os.close(descriptor)

    def append(self, entries: Sequence[E]) -> None:
        """All of the entries or none. With none, it only syncs."""
        entries = [entry.stamped(time.time()) for entry in entries]
        with self.locked() as descriptor, durable.writing(self.path):
            unread = os.pread(descriptor, max(os.fstat(descriptor).st_size - self.offset, 0), self.offset)
            end = self.offset + self._parse(unread)[1]
            if end < self.offset + len(unread):
                os.ftruncate(descriptor, end)
            data = (b"" if end else HEADER) + (encode(entries) if entries else b"")
            while data:
                data = data[os.write(descriptor, data) :]
            with durable.writing(self.path, Unsynced):
                os.fsync(descriptor)
                if not end:
                    durable.sync(os.path.dirname(self.path))

    def start_over(self, checkpoint: E, keep_as: str) -> None:
        """Replaces the journal with one entry that sums it up. Call it under the lock, then `read_again`."""
        with durable.writing(keep_as):
            with contextlib.suppress(FileExistsError):  # a crash came between the two steps last time
                os.link(self.path, keep_as)
            durable.sync(os.path.dirname(keep_as))
        durable.replace_file(self.path, HEADER + encode([checkpoint.stamped(time.time())]))

    def _open_locked(self) -> int:
        while True:
            descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                if not take_lock(descriptor, LOCK_WAIT_S):
                    raise OSError(errno.EAGAIN, "another process keeps it locked")
                # The last holder may have replaced the file, or moved its folder.
                if os.path.samestat(os.fstat(descriptor), os.stat(self.path)):
                    return descriptor
            except BaseException:
                os.close(descriptor)
                raise
            os.close(descriptor)
