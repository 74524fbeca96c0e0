"""Keeps an agent from moving another issue that has an open change, which would pass for a person's verdict on it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from symphony.errors import JournalError
from symphony.issue import LABELS, STATE
from symphony.journal.layout import StateFolder, issue_key
from symphony.journal.reader import read_record
from symphony.model.record import Record
from symphony.trackers.base import ToolResult, Write
from symphony.worker.process.context import Context


def refusal_of(context: Context, write: Write) -> ToolResult | None:
    moving = {STATE, LABELS} if context.tracker.location else {STATE}  # on a forge, a state is a label
    if not write.parts & moving:
        return None
    state, own = context.setup.state, context.job.files.key
    prefix = own.removesuffix(issue_key("", context.record.id))
    keys = state.issue_keys() if write.issues is None else _keys_named(state, prefix, write.issues)
    for key in keys:
        if key != own and key.startswith(prefix) and (record := _read(state, key)).has_open_submission:
            return ToolResult(
                False,
                f"Nothing was sent. This call could move {record.identifier}, whose change has yet to merge. Only a "
                "person may end that issue or send it back. Say what you have found in a comment on it.",
            )
    return None


def _keys_named(state: StateFolder, prefix: str, names: Iterable[str]) -> list[str]:
    """Each name is an id or an identifier, in any case."""
    spellings = {spelling for name in names for spelling in (name, name.lower(), name.upper())}
    return sorted({key for name in spellings for key in (issue_key(prefix, name), *state.keys_of(name)[:1])})


def _read(state: StateFolder, key: str) -> Record:
    with contextlib.suppress(JournalError):  # nothing is done to the change of a damaged journal
        return read_record(state.issue(key))
    return Record()
