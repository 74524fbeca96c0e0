"""An operator's commands. Each is on disk before it returns, with or without a daemon, and gives a line to show."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from symphony.errors import Refused
from symphony.journal import durable, fifo, transcript
from symphony.journal.issue_journal import IssueJournal
from symphony.journal.layout import STOP_BYTE, StateFolder
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.entries.ledger import DispatchPaused, DispatchResumed
from symphony.model.entries.people import ApprovalSettled, Paused, Resumed, Retried, Said
from symphony.model.entries.runs import Described
from symphony.model.ledger import Ledger
from symphony.model.record import Record
from symphony.model.words import LIMIT_WAITS, Resumable, WaitKind
from symphony.status.detail import find_folder
from symphony.status.model import read_board, read_snapshot, read_status

MESSAGE_CHARACTERS = 100_000
RESTART_WAIT_S = 90
THIS_MACHINE = "local"
_LIFTED = {
    Resumable.PAUSE: "Dispatch is resumed.",
    Resumable.HOLDS: "Each hold is tried again.",
    Resumable.CAP: "Today's tokens are granted again.",
}
_STANDS = {
    Resumable.PAUSE: "Dispatch is still paused",
    Resumable.HOLDS: "A hold still stands",
    Resumable.CAP: "Today's token cap is still reached",
}


def pause(folder: StateFolder, identifier: str | None = None) -> str:
    if identifier is None:
        durable.make_folder(folder.path)
        Journal(folder.journal, LedgerEntry).append([DispatchPaused()])
        folder.wake_daemon()
        return "Dispatch is paused. Turns under way finish, and no other starts."
    return f"{_tell_issue(folder, identifier, lambda _: Paused()).identifier} is paused, and its agent stops."


def resume(folder: StateFolder, identifier: str | None = None, only: str | None = None) -> str:
    """Lifts one thing at a time, so that nobody grants tokens who meant to end a pause, nor the reverse."""
    if identifier is None:
        return _resume_all(folder, only)
    before = _tell_issue(folder, identifier, lambda record: Resumed(Resumable.PAUSE if record.paused else None))
    name, status = before.identifier, read_status(folder)
    is_limited = before.is_over_token_cap(before.token_cap) or (before.wait and before.wait.kind in LIMIT_WAITS)
    if before.paused and is_limited:
        return f"{name} is no longer paused, but it is at a limit. `symphonyctl resume {name}` again lifts that."
    if status["paused"] or any(hold["host"] is None for hold in status["holds"]):
        return f"{name} is resumed, but all dispatch is held or paused. `symphonyctl resume` without an ID lifts that."
    return f"{name} is resumed."


def _resume_all(folder: StateFolder, only: str | None) -> str:
    if only not in (None, *Resumable):
        raise Refused(f"Only these can be lifted: {', '.join(Resumable)}.")
    durable.make_folder(folder.path)
    journal = Journal(folder.journal, LedgerEntry)
    with journal.locked():
        standing = Ledger().fold(journal.read()).standing()
        lifted = Resumable(only) if only else next(iter(standing), Resumable.PAUSE)
        journal.append([DispatchResumed(lifted)])
    folder.wake_daemon()
    left = [f"{_STANDS[name]}: `symphonyctl resume --only {name}` lifts that." for name in standing if name != lifted]
    return " ".join([_LIFTED[lifted] if lifted in standing else "There was nothing to lift.", *left])


def retry(folder: StateFolder, identifier: str, host: str | None = None) -> str:
    def entry_for(record: Record) -> Retried:
        name = record.identifier
        # A run with no turn yet may only be trying a host that is down, which must not stand in the way of a move.
        if record.is_live and (host in (None, record.run.host) or record.run.turns):
            raise Refused(f"{name} is running. To move or restart it, run `symphonyctl pause {name}` first.")
        if host is None and (record.paused or (record.wait and record.wait.kind == WaitKind.TOKENS)):
            raise Refused(f"{name} is paused or at its token cap. Run `symphonyctl resume {name}`.")
        if host is None:
            return Retried()
        snapshot = read_snapshot(folder)
        hosts = [row["name"] for row in (snapshot["hosts"] if snapshot else ())] or [THIS_MACHINE]
        if host not in hosts:
            raise Refused(f"{host} is not in worker.ssh_hosts. Use one of: {', '.join(hosts)}.")
        target = "" if hosts == [THIS_MACHINE] else host
        return Retried(None if target == record.host else target)

    record = _tell_issue(folder, identifier, entry_for)
    where = f" on {host}" if host else ""
    condition = "its last run is proved over" if record.unswept else "it has a slot"
    return f"{record.identifier} runs{where} as soon as {'it is resumed' if record.paused else condition}."


def say(folder: StateFolder, identifier: str, text: str) -> str:
    if not text.strip() or len(text) > MESSAGE_CHARACTERS:
        raise Refused(f"A message needs between 1 and {MESSAGE_CHARACTERS:,} characters.")
    record = _tell_issue(folder, identifier, lambda _: Said(text))
    transcript.append(find_folder(folder, identifier).transcript, "operator", text)
    if record.is_live:
        return f"Sent to the agent of {record.identifier}."
    if record.wait and record.wait.kind == WaitKind.QUESTION:
        return f"Answered. {record.identifier} resumes its thread."
    return f"Kept for the next turn of {record.identifier}."


def settle(folder: StateFolder, identifier: str, *, approved: bool, request: str | None = None) -> str:
    """Settles the named approval request, or else the oldest."""
    texts = []

    def entry_for(record: Record) -> ApprovalSettled:
        name = request or next(iter(record.approvals), "")
        if name not in record.approvals:
            raise Refused(f"{record.identifier} has no such approval request. It may have been declined for its age.")
        texts.append(record.approvals[name].text)
        return ApprovalSettled(name, approved)

    _tell_issue(folder, identifier, entry_for)
    return f"{'Approved' if approved else 'Denied'}: {texts[0]}"


def refresh(folder: StateFolder) -> str:
    _ask(folder, "refresh")
    return "The tracker is being read."


def stop(folder: StateFolder, *, drain: bool = False) -> str:
    """Returns at once; `folder.has_daemon()` tells when it is done."""
    left = [] if drain or folder.has_daemon() else folder.issue_keys()
    if told := sum(fifo.ring(folder.issue(key).doorbell, STOP_BYTE) for key in left):
        return f"No daemon is running. The agents that it left are stopping: {told}."
    _ask(folder, "drain" if drain else "stop")
    return "The daemon exits once the turns under way have finished." if drain else "The daemon is stopping its agents."


def ask_restart(folder: StateFolder) -> str:
    """Returns the name under which the daemon publishes its answer."""
    request = os.urandom(4).hex()
    _ask(folder, f"restart {request}")
    return request


def restart(folder: StateFolder) -> str:
    """Returns once the new daemon serves."""
    request = ask_restart(folder)
    deadline = time.monotonic() + RESTART_WAIT_S
    while folder.has_daemon() and time.monotonic() < deadline:
        snapshot = read_snapshot(folder)
        if snapshot and (answer := snapshot["daemon"].get("restart")) and answer["request"] == request:
            if answer["error"]:
                raise Refused(f"The old daemon keeps running, because a new one cannot start: {answer['error']}")
            return "The daemon has restarted."
        time.sleep(0.02)
    raise Refused("The daemon did not confirm the restart. `symphonyctl logs` may say why.")


def _ask(folder: StateFolder, request: str) -> None:
    if not folder.ask_daemon(request):
        raise Refused("No daemon is running. Start one with `symphony`.", "daemon_not_running")


def _tell_issue(folder: StateFolder, identifier: str, entry_for: Callable[[Record], IssueEntry]) -> Record:
    """Returns the record as it was before. `entry_for` may refuse; nothing is written in between."""
    files = find_folder(folder, identifier)
    if files != folder.issue(files.key):
        raise Refused(f"{identifier} has ended. Reopen it on the tracker first.")
    durable.make_folder(files.path)
    journal = IssueJournal(files)
    with journal.locked():
        record = Record().fold(journal.read())
        entries: list[IssueEntry] = []
        if not record.id and (row := next((row for row in read_board(folder) or () if row["key"] == files.key), None)):
            entries.append(
                Described(row["issue_id"], row["issue_identifier"], row["title"], row["issue_url"], row["state"])
            )
            record.fold(entries)
            with durable.writing(folder.names):
                folder.link_name(record.identifier, files.key)
        journal.append([*entries, entry_for(record)])
    fifo.ring(files.doorbell, b"\n")
    folder.wake_daemon(files.key)
    return record
