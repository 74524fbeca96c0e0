"""Logs the scheduler's decisions, once they are recorded."""

from __future__ import annotations

import logging

from symphony.daemon.logs import log
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.entries.landing import ChangeEnded, IssueMoved, Landed, Published, SentBack
from symphony.model.entries.ledger import Lifted
from symphony.model.entries.people import Said
from symphony.model.entries.runs import Dispatched, Ended, StopRequested
from symphony.model.entries.waits import WaitBegan
from symphony.model.entries.workspaces import MovedHost
from symphony.model.enums import WaitKind
from symphony.model.record import Record
from symphony.scheduler import reasons
from symphony.worker.process.log import fields_of


def narrate_issue(record: Record, entries: list[IssueEntry]) -> None:
    about = fields_of(record)
    for item in entries:
        match item:
            case Dispatched():
                log(logging.INFO, "dispatched", **about, run=item.run, attempt=item.attempt, host=item.host or None)
            case StopRequested():
                log(logging.INFO, f"stopping, because {item.reason}", **about)
            case Ended():
                log(logging.WARNING, f"run ended: {item.error or 'no worker started'}", **about, outcome=item.outcome)
            case WaitBegan(kind=WaitKind.RETRY | WaitKind.SNOOZE) if record.wait and not record.standing:
                log(logging.INFO, f"retrying: {reasons.why_waiting(record)}", **about)
            case Said():
                log(logging.INFO, "comment received", **about)
            case Published():
                log(logging.INFO, "published", **about, head=item.head, pull_request=item.url)
            case SentBack():
                log(logging.INFO, f"sent back, because {item.reason}", **about)
            case IssueMoved():
                log(logging.INFO, f"issue is in the state {item.state}", **about)
            case Landed():
                log(logging.INFO, "merged" if item.head else "report accepted", **about, head=item.head)
            case ChangeEnded() if record.change and record.change.submission:
                log(logging.INFO, "change closed without a merge", **about)
            case MovedHost():
                log(logging.INFO, "moved", **about, host=item.host)


def narrate_ledger(entries: list[LedgerEntry]) -> None:
    for item in entries:
        if isinstance(item, Lifted):
            log(logging.INFO, "hold lifted", hold=item.id)
