"""Logs the scheduler's decisions, once they are recorded."""

from __future__ import annotations

import logging

from symphony.daemon.logs import log
from symphony.journal.reader import Entry
from symphony.scheduler import reasons
from symphony.scheduler.record import Record, Waiting
from symphony.worker.process.log import fields_of


def narrate_issue(record: Record, entries: list[Entry]) -> None:
    about = fields_of(record)
    for item in entries:
        match item["type"]:
            case "dispatched":
                log(
                    logging.INFO,
                    "dispatched",
                    **about,
                    run=item["run"],
                    attempt=item["attempt"],
                    host=item["host"] or None,
                )
            case "stop":
                log(logging.INFO, f"stopping, because {item['reason']}", **about)
            case "ended":
                log(
                    logging.WARNING,
                    f"run ended: {item.get('error', 'no worker started')}",
                    **about,
                    outcome=item["outcome"],
                )
            case "waiting" if record.wait and not record.task and item["kind"] in (Waiting.RETRY, Waiting.SNOOZE):
                log(logging.INFO, f"retrying: {reasons.why_waiting(record)}", **about)
            case "said":
                log(logging.INFO, "comment received", **about)
            case "moved":
                log(logging.INFO, "moved", **about, host=item["host"])


def narrate_ledger(entries: list[Entry]) -> None:
    for item in entries:
        if item["type"] == "lifted":
            log(logging.INFO, "hold lifted", hold=item["id"])
