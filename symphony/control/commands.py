"""An operator's commands. Each is on disk before it returns, with or without a daemon, and gives a line to show."""

from __future__ import annotations

import os
import time

from symphony.control.journaling import check_message, tell_issue
from symphony.control.obstacles import daemon_obstacles, promise, sent_back, troubles, with_obstacles
from symphony.errors import Refused
from symphony.journal import durable, fifo, transcript
from symphony.journal.layout import STOP_BYTE, StateFolder
from symphony.journal.writer import Journal
from symphony.model.entries.base import LedgerEntry
from symphony.model.entries.ledger import DispatchPaused, DispatchResumed
from symphony.model.entries.people import ApprovalSettled, Paused, Resumed, Retried, Said, WorkGivenUp
from symphony.model.enums import CAP_WAITS, LIMIT_WAITS, Resumable, WaitKind
from symphony.model.holds import SHARED_ACCOUNT
from symphony.model.ledger import Ledger
from symphony.model.record import Record
from symphony.status.detail import find_folder
from symphony.status.issues import question_name
from symphony.status.model import read_snapshot, read_status

RESTART_WAIT_S = 90
THIS_MACHINE = "local"
_LIFTED = {
    Resumable.PAUSE: "Dispatch is resumed",
    Resumable.HOLDS: "Each hold is tried again",
    Resumable.CAP: "Today's cap is granted again",
}
_STANDS = {
    Resumable.PAUSE: "Dispatch is still paused",
    Resumable.HOLDS: "A hold still stands",
    Resumable.CAP: "Today's cap is still reached",
}


def pause(folder: StateFolder, identifier: str | None = None) -> str:
    if identifier is None:
        durable.make_folder(folder.path)
        Journal(folder.journal, LedgerEntry).append([DispatchPaused()])
        folder.wake_daemon()
        return "Dispatch is paused. Turns under way finish, and no other starts."
    record = tell_issue(folder, identifier, lambda _: Paused())
    return f"{record.identifier} is paused{', and its agent stops' if record.is_live else ''}."


def end_pause(folder: StateFolder, identifier: str) -> str:
    """Lifts an issue's pause, and never a limit."""
    name = tell_issue(folder, identifier, lambda _: Resumed(Resumable.PAUSE)).identifier
    return promise(folder, identifier, f"{name} is handed back")


def resume(folder: StateFolder, identifier: str | None = None, only: str | None = None) -> str:
    """Lifts one thing at a time, so that nobody grants tokens who meant to end a pause, nor the reverse."""
    if identifier is None:
        return _resume_all(folder, only)
    before = tell_issue(folder, identifier, _one_lifting)
    name = before.identifier
    is_limited = before.reached_caps(before.caps) or (before.wait and before.wait.kind in LIMIT_WAITS)
    if _one_lifting(before).only_hook:
        return f"The failed after_run is dismissed, but {name} waits. `symphonyctl resume {name}` again ends that."
    if before.paused and is_limited:
        return f"{name} is no longer paused, but it is at a limit. `symphonyctl resume {name}` again lifts that."
    return promise(folder, identifier, f"{name} is resumed")


def _one_lifting(record: Record) -> Resumed:
    if record.paused:
        return Resumed(Resumable.PAUSE)
    is_waiting = record.reached_caps(record.caps) or (record.wait and record.wait.kind != WaitKind.RETRY)
    return Resumed(only_hook=bool(record.failed_hook and is_waiting))


def _resume_all(folder: StateFolder, only: str | None) -> str:
    if only not in (None, *Resumable):
        raise Refused(f"Only these can be lifted: {', '.join(Resumable)}.")
    durable.make_folder(folder.path)
    journal, status = Journal(folder.journal, LedgerEntry), read_status(folder)
    is_held_by_others = any(hold["kind"] == SHARED_ACCOUNT for hold in status["holds"])
    with journal.locked():
        standing = Ledger().fold(journal.read()).standing(is_held_by_others=is_held_by_others)
        lifted = Resumable(only) if only else next(iter(standing), Resumable.PAUSE)
        journal.append([DispatchResumed(lifted)])
    folder.wake_daemon()
    left = [f"{_STANDS[name]}: `symphonyctl resume --only {name}` lifts that." for name in standing if name != lifted]
    if lifted not in standing:
        reply = with_obstacles("There was nothing to lift", "There was nothing that this lifts", troubles(status))
    else:
        reply = with_obstacles(_LIFTED[lifted], _LIFTED[lifted], troubles(status) + daemon_obstacles(status))
    return " ".join([reply, *left])


def retry(folder: StateFolder, identifier: str, host: str | None = None) -> str:
    def entry_for(record: Record) -> Retried:
        name = record.identifier
        # A run with no turn yet may only be trying a host that is down, which must not stand in the way of a move.
        if record.is_live and (host in (None, record.run.host) or record.run.turns):
            raise Refused(f"{name} is running. To move or restart it, run `symphonyctl pause {name}` first.")
        if host is None and record.change and record.change.is_handed_in and record.has_open_submission:
            raise Refused(f"{name} is in review. `symphonyctl rework {name} TEXT` sends it back to its agent.")
        if host is None and (record.paused or (record.wait and record.wait.kind in CAP_WAITS)):
            raise Refused(f"{name} is paused or at its cap. Run `symphonyctl resume {name}`.")
        if host is None and record.wait and record.wait.kind is WaitKind.REPOSITORY:
            raise Refused(f"{name} cannot run, as {record.wait.reason}.")
        if host is None:
            return Retried()
        snapshot = read_snapshot(folder)
        hosts = [row["name"] for row in (snapshot["hosts"] if snapshot else ())] or [THIS_MACHINE]
        if host not in hosts:
            raise Refused(f"{host} is not in worker.ssh_hosts. Use one of: {', '.join(hosts)}.")
        target = "" if hosts == [THIS_MACHINE] else host
        return Retried(None if target == record.host else target)

    record = tell_issue(folder, identifier, entry_for)
    where = f" on {host}" if host else ""
    condition = "its last run is proved over" if record.unswept else "it has a slot"
    name = record.identifier
    return promise(folder, identifier, f"{name} runs{where} as soon as {condition}", f"{name} is to run{where}")


def start_afresh(folder: StateFolder, identifier: str) -> str:
    def entry_for(record: Record) -> WorkGivenUp:
        if not (entry := WorkGivenUp()).is_in_time(record):
            raise Refused(f"{record.identifier} does not wait to change its repository. Leave out --fresh.")
        return entry

    name = tell_issue(folder, identifier, entry_for).identifier
    starts = f"The workspace of {name} goes to the trash, and it starts anew in its new repository"
    return promise(folder, identifier, starts, f"{name} may change its repository")


def say(folder: StateFolder, identifier: str, text: str, question: str | None = None) -> str:
    """With `question`, the text is an answer to that question and to no other."""

    def entry_for(record: Record) -> Said:
        if question is not None and question != (waiting := question_name(record)):
            since = "Its agent now asks another; read that first" if waiting else "Somebody may have answered it"
            raise Refused(f"That question of {record.identifier} no longer waits. {since}.", "question_changed")
        return Said(text)

    check_message(text)
    record = tell_issue(folder, identifier, entry_for)
    transcript.append(find_folder(folder, identifier).transcript, "operator", text)
    name = record.identifier
    if record.is_live and not (record.run.stop or record.paused):
        return f"Sent to the agent of {name}."
    if record.change and record.has_open_submission and record.change.is_handed_in:
        return sent_back(folder, identifier, name)
    if question_name(record):
        return promise(folder, identifier, f"Answered. {name} resumes its thread", f"The answer is kept for {name}")
    return promise(folder, identifier, f"Kept for the next turn of {name}")


def settle(folder: StateFolder, identifier: str, *, approved: bool, request: str | None = None) -> str:
    """Settles the named approval request, or else the oldest."""
    texts = []

    def entry_for(record: Record) -> ApprovalSettled:
        name = request or next(iter(record.approvals), "")
        if name not in record.approvals:
            if name in record.lapsed or (record.lapsed and not request):
                raise Refused(f"The request of {record.identifier} has lapsed, and was declined.", "approval_lapsed")
            raise Refused(f"{record.identifier} has no such approval request. Somebody may have settled it.")
        texts.append(record.approvals[name].text)
        return ApprovalSettled(name, approved)

    tell_issue(folder, identifier, entry_for)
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
