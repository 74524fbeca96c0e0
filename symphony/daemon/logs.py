"""JSON lines in a rotated file, and readable lines on standard error. Neither sink can block or stop the daemon."""

from __future__ import annotations

import contextlib
import json
import logging
import logging.handlers
import os
import queue
import sys
import time
from collections.abc import Iterable

from pythonjsonlogger.json import JsonFormatter

from symphony.text import known_secrets, printable, redacted
from symphony.times import exact_time

FILE_NAME = "symphony.jsonl"
FILE_BYTES = 10 * 2**20
FILES_KEPT = 5
BACKLOG = 10_000
_logger = logging.getLogger("symphony")
_secrets: tuple[str, ...] = ()


def log(level: int, message: str, **fields: object) -> None:
    _emit(level, message, {name: value for name, value in fields.items() if value is not None}, time.time())


def relay(line: bytes) -> None:
    """Logs a worker's line."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        sent = json.loads(line)
        _emit(sent["level"], sent["message"], sent["fields"], sent["at"])


def hide(secrets: Iterable[str]) -> None:
    global _secrets
    _secrets = known_secrets([*_secrets, *secrets])


def without_secrets(text: str) -> str:
    return redacted(text, _secrets)


def _emit(level: int, message: str, fields: dict[str, object], at: float) -> None:
    record = logging.LogRecord(_logger.name, level, "", 0, without_secrets(message), None, None)
    record.created, record.fields = at, fields
    _logger.handle(record)


class _JsonLines(JsonFormatter):
    def add_fields(self, log_data: dict[str, object], record: logging.LogRecord, _: dict[str, object]) -> None:
        log_data.update(time=exact_time(record.created), level=record.levelname.lower(), message=record.getMessage())
        log_data.update(getattr(record, "fields", {}))


class _File(logging.handlers.RotatingFileHandler):
    """Says once that it fails, and tries again with each line."""

    def __init__(self, folder: str) -> None:
        super().__init__(os.path.join(folder, FILE_NAME), "a", FILE_BYTES, FILES_KEPT - 1, "utf-8", delay=True)
        self.setFormatter(_JsonLines())
        self._was_failing = self._is_failing = False

    def emit(self, record: logging.LogRecord) -> None:
        self._was_failing, self._is_failing = self._is_failing, False
        if self.stream is None:
            with contextlib.suppress(OSError):  # opening the file then fails, and is reported
                os.makedirs(os.path.dirname(self.baseFilename), 0o700, exist_ok=True)
        super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        self._is_failing = True
        if not self._was_failing:
            log(logging.WARNING, f"log file failed, going on without it: {self.baseFilename}: {sys.exc_info()[1]}")
        with contextlib.suppress(OSError):
            self.close()  # the next line opens the file anew


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = dict(getattr(record, "fields", {}))
        subject = fields.pop("issue_identifier", None)
        words = [time.strftime("%H:%M:%S", time.localtime(record.created)), f"{record.levelname.lower():7}"]
        words += [f"{subject}:"] if subject else []
        words += [record.getMessage()]
        words += [f"{name}={value}" for name, value in fields.items() if name not in ("issue_id", "session_id")]
        # Indented, a line break in someone's text cannot pass for a line of ours.
        line = printable(" ".join(words)).replace("\n", "\n    ") + "\n"
        with contextlib.suppress(OSError):  # the terminal may have closed
            os.write(2, line.encode())


class _Queued(logging.handlers.QueueHandler):
    """Gives a sink its own thread, and drops lines while the sink is far behind."""

    def __init__(self, sink: logging.Handler) -> None:
        self.backlog: queue.Queue[logging.LogRecord] = queue.Queue(BACKLOG)
        super().__init__(self.backlog)
        logging.handlers.QueueListener(self.backlog, sink).start()

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):
            self.backlog.put_nowait(record)


def start(folder: str) -> None:
    _logger.propagate = False
    _logger.handlers = [_Queued(_Terminal()), _Queued(_File(folder))]


def flush() -> None:
    deadline = time.monotonic() + 1
    for handler in _logger.handlers:
        while isinstance(handler, _Queued) and handler.backlog.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.002)
