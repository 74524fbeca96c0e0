"""Rebuilds from the journals what a daemon would publish, for when there is none."""

from __future__ import annotations

import time
from typing import cast

from symphony.errors import JournalError
from symphony.issue import Rules
from symphony.journal import fifo
from symphony.journal.layout import StateFolder
from symphony.journal.reader import JournalReader
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.enums import JobKind, Phase
from symphony.scheduler import reasons, runs
from symphony.scheduler.plan import Plan
from symphony.scheduler.state import Config, Now, State
from symphony.scheduler.state.index import Assessment
from symphony.scheduler.state.jobs import JobStarted
from symphony.scheduler.state.journals import JournalDamaged, JournalRead, LedgerRead
from symphony.status import rows
from symphony.status.issues import recent_runs
from symphony.status.model import read_board, read_snapshot
from symphony.status.shapes.fleet import Limits, Snapshot
from symphony.status.shapes.issues import WaitingRow
from symphony.status.shapes.services import Services
from symphony.status.waiting import waiting_rows
from symphony.workflow.settings import Settings


def read_state(folder: StateFolder) -> State:
    state = State(Config(Settings(), Rules(frozenset(), frozenset()), prefix=""))
    state.apply(LedgerRead(JournalReader(folder.journal, LedgerEntry).read()))
    for key in folder.issue_keys():
        try:
            state.apply(JournalRead(key, JournalReader(folder.issue(key).journal, IssueEntry).read(), 0))
        except JournalError as error:
            state.apply(JournalDamaged(key, str(error)))
        if fifo.is_held(folder.issue(key).alive):
            state.apply(JobStarted(key, JobKind.RUN))
    return state


def rebuild(folder: StateFolder) -> tuple[Snapshot, list[WaitingRow]]:
    """The snapshot, and the rows of the issues that do not run."""
    state, now = read_state(folder), Now(time.time(), time.monotonic())
    for key, record in state.records.items():
        if record.phase is Phase.ENDED:  # show what the next daemon will make of it
            runs.judge(state, key, record, now, plan := Plan(now.wall))
            state.apply(JournalRead(key, plan.entries[key], now.mono))
    keys = (*state.records, *state.journals.damaged)
    assessments = {key: Assessment(attention=reasons.issue_attention(state, key)) for key in keys}
    state.apply(Plan(now.wall, assessments=assessments))
    published = {row["key"]: row for row in read_board(folder) or ()}
    waiting = [_as_last_seen(row, published.get(row["key"])) for row in waiting_rows(state, now)]
    ended = [(key, item, run) for key, item in state.records.items() for run in (*item.earlier_runs, item.run)]
    last = read_snapshot(folder)
    recent = recent_runs(last.get("recent_runs", []) if last else [], (found for found in ended if found[2].outcome))
    # No journal has the settings.
    limits = cast(
        "Limits", dict.fromkeys(Limits.__annotations__) | dict(last["limits"] if last and "limits" in last else ())
    )
    services: Services = {"daemon": {"pid": None, "mode": "down"}, "tracker": None}
    summary = rows.summary(state, now, waiting)
    return {**summary, "limits": limits, "recent_runs": recent, **services}, waiting


def _as_last_seen(row: WaitingRow, published: WaitingRow | None) -> WaitingRow:
    """No journal says where the tracker has put an issue since its last run, and the last daemon knew."""
    if not published or not (row["status"] == "review" or row.get("kind") == "unread"):
        return row
    is_off_the_board = published.get("kind") in ("gone", "ended")
    is_parked = published["status"] == "inactive" and row["status"] != "review"
    return published if is_off_the_board or is_parked else {**row, "state": published["state"]}
