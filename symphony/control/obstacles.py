"""What still keeps an issue from running after a command, so that no reply promises what will not happen."""

from __future__ import annotations

from symphony.journal.layout import StateFolder
from symphony.journal.reader import read_record
from symphony.model.enums import LIMIT_WAITS, WaitKind
from symphony.model.progress import Stage
from symphony.scheduler.state import Trouble
from symphony.status.detail import find_folder
from symphony.status.model import read_board, read_status
from symphony.status.shapes.fleet import Status

_TROUBLES = {trouble.value: trouble for trouble in Trouble}  # `resume` lifts none of them


def promise(folder: StateFolder, identifier: str, unhindered: str, hindered: str = "") -> str:
    """The first sentence if the issue can now run. Else the second, if there is one, with all that is in its way."""
    return with_obstacles(unhindered, hindered or unhindered, _obstacles(folder, identifier))


def sent_back(folder: StateFolder, identifier: str, name: str) -> str:
    return promise(folder, identifier, f"Sent back. {name} resumes its thread", f"{name} is sent back")


def with_obstacles(unhindered: str, hindered: str, obstacles: list[str]) -> str:
    return (
        f"{hindered}, but {'; and '.join(text.rstrip('.') for text in obstacles)}." if obstacles else f"{unhindered}."
    )


def troubles(status: Status) -> list[str]:
    """What holds all dispatch until its cause is gone."""
    standing = ((_TROUBLES.get(hold["kind"]), hold["reason"]) for hold in status["holds"])
    return [f"all dispatch is held: {reason}" for trouble, reason in standing if trouble and trouble.holds_dispatch]


def daemon_obstacles(status: Status) -> list[str]:
    daemon = status["daemon"]
    if not daemon["running"]:
        return ["no daemon is running"]
    return [f"the daemon is {daemon['mode']}"] if daemon["mode"] in ("draining", "stopping") else []


def _obstacles(folder: StateFolder, identifier: str) -> list[str]:
    files, status = find_folder(folder, identifier), read_status(folder)
    record, found = read_record(files), []
    name, wait = record.identifier, record.wait.kind if record.wait else None
    if record.paused:
        found.append(f"it is paused (`symphonyctl resume {name}` lifts that)")
    if wait in LIMIT_WAITS or record.reached_caps(record.caps):
        found.append(f"it is at a limit (`symphonyctl resume {name}` lifts that)")
    if record.change and record.has_open_submission and record.change.is_handed_in:
        found.append(f"it stays in review (`symphonyctl rework {name} TEXT` sends it back)")
    if wait is WaitKind.REPOSITORY:
        found.append(f"it is routed to another repository (`symphonyctl show {name}` says what to do)")
    if wait is WaitKind.QUESTION:
        found.append("its agent's question still waits for an answer")
    row = next((row for row in read_board(folder) or () if row["key"] == files.key), None)
    is_sent_back = record.change and record.change.stage is Stage.WORKING  # which the row may not know yet
    if row and not is_sent_back and (hindrance := row.get("hindrance")):
        found.append(hindrance)
    holds = [hold for hold in status["holds"] if hold["host"] is None and hold["kind"] not in _TROUBLES]
    if status["paused"] or any(not hold.get("only") for hold in holds):
        found.append("all dispatch is held or paused (`symphonyctl resume` without an ID lifts that)")
    elif record.routing and any(hold["only"] in record.routing.needs for hold in holds):
        found.append("its agent or repository is held (`symphonyctl resume` without an ID lifts that)")
    return found + troubles(status) + daemon_obstacles(status)
