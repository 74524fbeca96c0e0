"""A worker's log lines go to whichever daemon is running, and wait in a file while none is or it is behind."""

from __future__ import annotations

import contextlib
import json
import logging
import select
import time

from symphony.issue import Issue
from symphony.journal import fifo
from symphony.journal.layout import StateFolder
from symphony.model.record import Record
from symphony.text import clipped

SPOOL_BYTES = 2**20
_LENIENT = json.JSONEncoder(default=str)


def fields_of(known: Issue | Record | None) -> dict[str, object]:
    """The fields that tie a log line to its issue."""
    return {"issue_id": known.id, "issue_identifier": known.identifier} if known else {}


def send(state: StateFolder, level: int, message: str, fields: dict[str, object]) -> None:
    limit = select.PIPE_BUF
    while True:  # only a line that fits arrives in one piece
        record = {"at": time.time(), "level": level, "message": clipped(message, limit), "fields": fields}
        line = _LENIENT.encode(record).encode() + b"\n"
        if len(line) <= select.PIPE_BUF or limit < 50:
            break
        limit = limit * 3 // 4
    if not fifo.ring(state.doorbell, line, must_arrive=True):
        with contextlib.suppress(OSError), open(state.spool, "ab", buffering=0) as spool:
            if spool.tell() < SPOOL_BYTES * (1 if level < logging.WARNING else 2):
                spool.write(line)
