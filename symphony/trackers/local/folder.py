"""The files of the local board: cached reads, and locked writes that lose no one's edit."""

from __future__ import annotations

import codecs
import contextlib
import encodings.utf_8_sig  # noqa: F401  (files are decoded with it, and a worker imports nothing later)
import fcntl
import os
import re
import stat
import time
from collections.abc import Callable, Iterator

from symphony.errors import Refused, TrackerError, WorkflowError
from symphony.journal import durable
from symphony.times import exact_time
from symphony.trackers.local import comments as local_comments
from symphony.trackers.local import file as local_file
from symphony.trackers.local.file import Card
from symphony.workflow.front_matter import read_text

MAX_FILE_BYTES = 4 * 2**20
LOCK_WAIT_S = 15
SAVE_GAP_S = 0.4  # how long an editor may leave a file missing or half written while it saves

Signature = tuple[int, int, int, int]


def _signature(status: os.stat_result) -> Signature:
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _is_settled(status: os.stat_result) -> bool:
    """A second edit within one tick of the file system's clock would leave the same signature."""
    tick_s = 0.05 if status.st_ctime_ns % 10**9 else 2
    return abs(time.time() - status.st_ctime) > tick_s


def _is_issue(name: str) -> bool:
    return name.endswith(".md") and not name.startswith((".", "#", "~")) and name.lower() != "readme.md"


class BoardFolder:
    """Reads and writes the board's files."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._seen = False
        self._cache: dict[str, tuple[Signature | None, Card | str]] = {}

    def file(self, id: str) -> str:
        return os.path.join(self.path, f"{id}.md")

    def entries(self, *, expected: bool = False) -> dict[str, os.DirEntry[str]]:
        """By id. A folder that was never made is an empty board, unless issues are `expected` in it."""
        try:
            with os.scandir(self.path) as found:
                entries = {entry.name[:-3]: entry for entry in found if _is_issue(entry.name)}
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not (self._seen or expected):
                return {}
            raise TrackerError(
                f"The board {self.path} cannot be read: {error.strerror}. Restore the folder, or make an empty one."
            ) from error
        self._seen = True
        if len(self._cache) > len(entries):
            self._cache = {id: kept for id, kept in self._cache.copy().items() if id in entries}
        return entries

    def card(self, id: str, entry: os.DirEntry[str]) -> Card | str:
        """The file's content, or what is wrong with it. An unchanged file gives the same object."""
        try:
            status = entry.stat()
        except OSError as error:
            return f"{entry.path}: cannot be read: {error.strerror}."
        signature, card = self._cache.get(id, (None, ""))
        if signature != _signature(status):
            settled = _is_settled(status)
            try:
                id.encode()
                card = local_file.parse(read_text(entry.path, MAX_FILE_BYTES), entry.path, exact_time(status.st_mtime))
            except WorkflowError as error:
                card = str(error)
            except UnicodeError:
                card = f"{entry.path!a}: the file's name is not UTF-8. Rename it."
            self._cache[id] = _signature(status) if settled else None, card
        return card

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Excludes other writers of this board, in any process or thread."""
        if not os.path.isdir(self.path):
            self.entries()
            durable.make_folder(self.path)
        path, deadline = os.path.join(self.path, ".lock"), time.monotonic() + LOCK_WAIT_S
        with durable.writing(self.path), open(path, "ab") as lock:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise TrackerError(f"Another process has held {path} for {LOCK_WAIT_S} s.") from None
                    time.sleep(0.005)
            yield

    def create(self, prefix: str, text: str) -> str:
        """Needs the lock. A number is never given twice: a deleted issue's journal and workspace may remain."""
        counter, pattern = os.path.join(self.path, ".last-number"), re.compile(rf"(?i){prefix}-([0-9]{{1,15}})")
        used = list(self.entries())
        with contextlib.suppress(WorkflowError):
            used.append(read_text(counter, 100).strip())
        id = f"{prefix}-{max((int(found[1]) for name in used if (found := pattern.fullmatch(name))), default=0) + 1}"
        content = self._encoded(id, text)
        durable.replace_file(counter, f"{id}\n".encode())
        durable.replace_file(self.file(id), content)
        return id

    def edit(self, id: str, change: Callable[[str, Card], str]) -> None:
        """Needs the lock. Editors take no lock, so the change is made anew if one saves in the meantime."""
        path = os.path.realpath(self.file(id))
        draft = os.path.join(os.path.dirname(path), f".{id}.draft")
        for _ in range(5):
            with durable.writing(path):
                before = os.stat(path)
                content = self._changed(id, path, before, change)
                with open(draft, "wb") as file:
                    os.fchmod(file.fileno(), stat.S_IMODE(before.st_mode) | stat.S_IWUSR)
                    file.write(content)
                durable.sync(draft)
                if _signature(os.stat(path)) == _signature(before):
                    os.replace(draft, path)
                    durable.sync(os.path.dirname(path))
                    return
                os.unlink(draft)
        raise TrackerError(f"{path} keeps changing, so it was left alone. Try again.")

    def _changed(self, id: str, path: str, status: os.stat_result, change: Callable[[str, Card], str]) -> bytes:
        modified_at = exact_time(status.st_mtime)
        try:
            written = read_text(path, MAX_FILE_BYTES)
            text = local_file.plain_lines(written)
            card = local_file.parse(text, self.file(id), modified_at)
        except WorkflowError as error:
            raise TrackerError(str(error)) from None
        with open(path, "rb") as file:
            mark = codecs.BOM_UTF8 if file.read(3) == codecs.BOM_UTF8 else b""
        text = change(local_comments.with_times(text, modified_at), card)
        return mark + self._encoded(id, text.replace("\n", "\r\n") if "\r\n" in written else text)

    def _encoded(self, id: str, text: str) -> bytes:
        content = text.encode()
        if len(content) > MAX_FILE_BYTES - len(codecs.BOM_UTF8):
            raise Refused(f"{self.file(id)} would pass the limit of {MAX_FILE_BYTES // 2**20} MiB. Write less.")
        return content
