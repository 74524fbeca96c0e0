"""Rebuilds from the journals what a daemon would publish, for when there is none."""

from __future__ import annotations

import time

from symphony.errors import JournalError
from symphony.issue import Rules
from symphony.journal import fifo
from symphony.journal.layout import IssueFolder, StateFolder
from symphony.journal.reader import JournalReader
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.ledger import Ledger
from symphony.model.record import Record
from symphony.model.words import JobKind, Phase
from symphony.scheduler import reasons, runs
from symphony.scheduler.plan import Plan
from symphony.scheduler.state import Now, Policy, State
from symphony.status import rows
from symphony.status.model import read_snapshot
from symphony.status.shapes import Limits, Services, Snapshot, WaitingRow
from symphony.workflow.settings import Settings


def read_record(folder: IssueFolder) -> Record:
    return Record().fold(JournalReader(folder.journal, IssueEntry).read())


def read_state(folder: StateFolder) -> State:
    state = State(Policy(Settings(), Rules(frozenset(), frozenset()), prefix=""))
    state.ledger = Ledger().fold(JournalReader(folder.journal, LedgerEntry).read())
    for key in folder.issue_keys():
        try:
            state.records[key] = read_record(folder.issue(key))
        except JournalError as error:
            state.damage(key, str(error))
        if fifo.is_held(folder.issue(key).alive):
            state.start_job(key, JobKind.RUN)
    return state


def rebuild(folder: StateFolder) -> tuple[Snapshot, list[WaitingRow]]:
    """The snapshot, and the rows of the issues that do not run."""
    state, now = read_state(folder), Now(time.time(), time.monotonic())
    for key, record in state.records.items():
        if record.phase is Phase.ENDED:  # show what the next daemon will make of it
            runs.judge(state, key, record, now, plan := Plan(now.wall))
            record.fold(plan.entries[key])
        state.attention[key] = reasons.issue_attention(state, key)
    state.attention |= {key: reasons.issue_attention(state, key) for key in state.damaged}
    waiting = rows.waiting_rows(state, now)
    ended = [(key, item, run) for key, item in state.records.items() for run in (*item.earlier_runs, item.run)]
    last = read_snapshot(folder)
    recent = rows.recent_runs(
        last.get("recent_runs", []) if last else [], (found for found in ended if found[2].outcome)
    )
    # No journal has the settings.
    unknown: Limits = {"max_concurrent_agents": None, "max_tokens_per_day": None, "max_tokens_today": None}
    limits = last.get("limits", unknown) if last else unknown
    services: Services = {"daemon": {"pid": None, "mode": "down"}, "tracker": None}
    return {**rows.summary(state, now, waiting), "limits": limits, "recent_runs": recent, **services}, waiting
