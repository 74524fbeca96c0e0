"""How each entry of an issue's journal changes its record. Daemon, worker and symphonyctl all fold with this."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from symphony.errors import RESUME_REFUSED, JournalError
from symphony.journal.reader import Entry
from symphony.model import usage
from symphony.scheduler.record import Outcome, Phase, Record, Run, Wait, Waiting

RUNS_KEPT = 100
# Three processes write one journal, so an entry can come too late for its phase. It is then dropped.
NEXT_PHASE = {
    (Phase.IDLE, "dispatched"): Phase.RUNNING,
    (Phase.RUNNING, "stop"): Phase.STOPPING,
    (Phase.RUNNING, "ended"): Phase.ENDED,
    (Phase.STOPPING, "ended"): Phase.ENDED,
    (Phase.ENDED, "judged"): Phase.IDLE,
}
_PHASED = {kind for _, kind in NEXT_PHASE}
_Handler = Callable[[Record, Entry], None]
_HANDLERS: dict[str, _Handler] = {}


def fold(record: Record, entries: Iterable[Entry], source: str = "The journal") -> Record:
    for entry in entries:
        try:
            _apply(record, entry)
        except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError) as error:
            raise JournalError(
                f"{source} has a {entry['type'][:40]!r} entry at {entry['at']} that makes no sense ({error!r}). "
                "Repair or delete its line, then run symphonyctl restart."
            ) from error
    return record


def _apply(record: Record, entry: Entry) -> None:
    kind = entry["type"]
    if kind.startswith("task_"):
        record.task_entries.append(entry)
        if kind in ("task_state", "task_meter"):
            record.task |= entry
        return
    if kind != "dispatched" and entry.get("run", record.run.number) != record.run.number:
        return
    if kind in _PHASED:
        if (record.phase, kind) not in NEXT_PHASE:
            return
        record.phase = NEXT_PHASE[record.phase, kind]
    _HANDLERS[kind](record, entry)
    record.updated_at = entry["at"]


def _handles(handler: _Handler) -> _Handler:
    _HANDLERS[handler.__name__.removeprefix("_")] = handler
    return handler


def _count(record: Record, entry: Entry, counts: usage.Counts) -> None:
    usage.merge(record.usage, {usage.day_of(entry["at"]): counts})


def _start_afresh(record: Record, ending: frozenset[str]) -> None:
    """Someone else has changed the issue or acted on it."""
    record.runs_counted = record.idle_turns = 0
    if record.wait and record.wait.kind in ending:
        record.wait = None


def _outdate_briefing(record: Record) -> None:
    record.briefed = record.briefed and "outdated"


def _take_note(record: Record, text: str) -> None:
    if record.wait and record.wait.kind == Waiting.QUESTION:
        text = f"You asked: {record.wait.reason}\nThe answer: {text}"
    elif record.phase is not Phase.IDLE and record.run.intent and record.run.intent["type"] == "asked":
        record.run.intent["answered"] = True
    record.notes_taken += 1
    record.notes[record.notes_taken] = text
    record.last_certain_note = record.notes_taken
    _start_afresh(record, Waiting.ENDED_BY_REPLY)


# The daemon's entries


@_handles
def _described(record: Record, entry: Entry) -> None:
    record.id, record.identifier, record.title = entry["id"], entry["identifier"], entry["title"]
    record.url, record.state = entry["url"], entry["state"]


@_handles
def _dispatched(record: Record, entry: Entry) -> None:
    if record.run.number:
        record.earlier_runs = [*record.earlier_runs[1 - RUNS_KEPT :], record.run]
    record.run = Run(entry["run"], entry["attempt"], entry["host"], entry["tag"], tuple(entry["probes"]))
    record.run.started_at = record.run.last_entry_at = entry["at"]
    record.wait = record.fingerprint = record.chore_error = None
    record.kept = False
    record.parts, record.parts_read_at = entry.get("parts"), entry.get("read_at", 0)
    record.heard = entry.get("heard")
    if record.prompt_version != entry["prompt"]:
        record.prompt_version = entry["prompt"]
        _outdate_briefing(record)


@_handles
def _stop(record: Record, entry: Entry) -> None:
    record.run.stop, record.run.stop_outcome = entry["reason"], entry["outcome"]


@_handles
def _token_cap(record: Record, entry: Entry) -> None:
    record.token_cap = entry["tokens"]


@_handles
def _last_turn(record: Record, entry: Entry) -> None:
    record.run.last_turn = True


@_handles
def _judged(record: Record, entry: Entry) -> None:
    record.attempt = entry["attempt"]
    record.failures += entry.get("failed", False)


@_handles
def _waiting(record: Record, entry: Entry) -> None:
    record.waits += 1
    record.wait = Wait(record.waits, entry["kind"], entry["reason"], entry["at"], entry.get("until"))
    record.wait.marker = entry.get("marker")


@_handles
def _released(record: Record, entry: Entry) -> None:
    record.wait, record.attempt = None, entry["attempt"]
    if record.attempt is None:
        record.failures = 0


@_handles
def _observed(record: Record, entry: Entry) -> None:
    record.fingerprint = entry["fingerprint"]
    record.parts, record.parts_read_at = entry.get("parts"), entry.get("read_at", 0)


@_handles
def _heard(record: Record, entry: Entry) -> None:
    record.heard = {"since": entry["since"], "ids": entry["ids"]}
    if record.wait and record.wait.serial == entry["wait"]:
        record.wait.heard = record.heard
        record.wait.posted |= entry.get("posted", True)


@_handles
def _posted(record: Record, entry: Entry) -> None:
    if record.wait and record.wait.serial == entry["wait"]:
        record.wait.posted = True


@_handles
def _replied(record: Record, entry: Entry) -> None:
    if record.wait and record.wait.serial == entry["wait"]:
        _take_note(record, entry["text"])


@_handles
def _moved(record: Record, entry: Entry) -> None:
    record.host, record.move_to = entry["host"], None
    record.workspace = record.git_roots = record.thread = record.chore_error = None
    record.unswept = False


@_handles
def _booked(record: Record, entry: Entry) -> None:
    record.usage, record.hours = {}, {}
    record.transfers += 1


# A worker's entries


@_handles
def _started(record: Record, entry: Entry) -> None:
    record.run.pid = entry["pid"]


@_handles
def _workspace(record: Record, entry: Entry) -> None:
    if (record.workspace, record.host) != (entry["path"], entry["host"]) or not entry["ready"]:
        record.git_roots = record.thread = None
    record.workspace, record.host, record.workspace_ready = entry["path"], entry["host"], entry["ready"]


@_handles
def _relocated(record: Record, entry: Entry) -> None:
    """Folders were moved by hand. It is the same work, so the thread stays."""
    record.workspace, record.git_roots, record.trash = entry["workspace"], entry["git_roots"], entry["trash"]


@_handles
def _git_roots(record: Record, entry: Entry) -> None:
    record.git_roots = entry["paths"]


@_handles
def _thread(record: Record, entry: Entry) -> None:
    record.run.thread = entry["id"]
    if entry["id"] != record.thread:
        record.thread, record.briefed, record.fruitless_runs = entry["id"], None, 0
        record.threads.append((record.run.host, entry["id"]))
        record.told = record.told if entry["replaces"] else []


@_handles
def _turn_started(record: Record, entry: Entry) -> None:
    run = record.run
    run.turns, run.in_turn, run.last_entry_at = run.turns + 1, True, entry["at"]
    run.edited_in_turn = False
    run.turn_timeout_s = entry.get("timeout_s", run.turn_timeout_s)


@_handles
def _told(record: Record, entry: Entry) -> None:
    record.briefed = entry.get("briefed", record.briefed)
    record.told += [record.notes.pop(number) for number in entry["notes"] if number in record.notes]


@_handles
def _progressed(record: Record, entry: Entry) -> None:
    record.run.progressed = True


@_handles
def _tokens(record: Record, entry: Entry) -> None:
    """Codex's totals are journaled, not differences, so that one which comes twice counts once."""
    total = entry["input"], entry["output"]
    before = record.baselines.get(entry["thread"], (0, 0))
    record.baselines[entry["thread"]] = total
    if total[0] < before[0] or total[1] < before[1]:
        return  # a full context window, or a history cut short, made Codex count from lower down
    spent_in, spent_out = total[0] - before[0], total[1] - before[1]
    record.run.input_tokens += spent_in
    record.run.output_tokens += spent_out
    record.run.last_entry_at = entry["at"]
    record.tokens += spent_in + spent_out
    _count(record, entry, {"input": spent_in, "output": spent_out})
    usage.add_hours(record.hours, {usage.hour_of(entry["at"]): spent_in + spent_out})


@_handles
def _rate_limits(record: Record, entry: Entry) -> None:
    record.rate_limits = entry


@_handles
def _turn_ended(record: Record, entry: Entry) -> None:
    record.run.in_turn, record.run.last_entry_at = False, entry["at"]
    record.run.worked |= entry["worked"]
    if entry["worked"] or record.run.edited_in_turn:
        record.idle_turns = 0
    elif entry["status"] == "completed":
        record.idle_turns += 1
    if entry["status"] == "completed":
        record.failures = 0


@_handles
def _writes(record: Record, entry: Entry) -> None:
    """They concern other issues too, so the scheduler's state keeps them."""


@_handles
def _used_mcp(record: Record, entry: Entry) -> None:
    record.run.used_mcp = True


@_handles
def _hook_failed(record: Record, entry: Entry) -> None:
    since = record.failed_hook["since"] if record.failed_hook else entry["at"]
    record.failed_hook = entry | {"since": since, "run": record.run.number}


@_handles
def _edited(record: Record, entry: Entry) -> None:
    _start_afresh(record, Waiting.ENDED_BY_CHANGE)
    record.run.edited_in_turn = record.run.in_turn
    if not record.is_live:
        _outdate_briefing(record)


@_handles
def _forgot(record: Record, entry: Entry) -> None:
    _outdate_briefing(record)


@_handles
def _asked(record: Record, entry: Entry) -> None:
    record.run.intent = dict(entry)


@_handles
def _snoozed(record: Record, entry: Entry) -> None:
    record.run.intent = dict(entry)


@_handles
def _approval(record: Record, entry: Entry) -> None:
    record.approvals[entry["id"]] = entry
    record.run.asked_approval = True


@_handles
def _ended(record: Record, entry: Entry) -> None:
    run = record.run
    run.worked |= run.in_turn  # nobody knows what a turn that was cut off did
    run.outcome, run.error, run.hold, run.in_turn = entry["outcome"], entry.get("error"), entry.get("hold"), False
    # Nobody saw a lost run end, perhaps for days. It is charged up to its last sign of work.
    run.ended_at = run.last_entry_at if run.outcome == Outcome.LOST else entry["at"]
    record.unswept, record.fingerprint = not entry["clean"], entry.get("fingerprint")
    record.approvals, record.verdicts = {}, {}
    record.misfires = record.misfires + 1 if run.outcome == Outcome.NOT_STARTED else 0
    run.heard = entry.get("heard")
    if run.outcome in Outcome.FAILURES or record.misfires > 1:
        record.failures += 1
    elif run.outcome not in Outcome.BLAMELESS:
        record.failures = 0
    if entry["clean"] and run.turns and record.failed_hook and record.failed_hook["run"] != run.number:
        record.failed_hook = None
    record.fruitless_runs += entry.get("code") == RESUME_REFUSED
    if run.progressed:
        record.fruitless_runs = 0
    if run.turns and run.outcome not in Outcome.BLAMELESS and (run.progressed or not entry.get("outage")):
        record.runs_counted += 1
        record.fruitless_runs += run.outcome == Outcome.FAILED and not run.progressed
    if run.outcome in Outcome.NORMAL:
        record.thread = None
    seconds = round(max(run.ended_at - run.started_at, 0), 3)
    _count(record, entry, {"runs": 1, "seconds": seconds, usage.OUTCOME + entry["outcome"]: 1})


# A chore's entries


@_handles
def _swept(record: Record, entry: Entry) -> None:
    record.unswept, record.chore_error = False, None


@_handles
def _chore_failed(record: Record, entry: Entry) -> None:
    record.chore_error = entry


@_handles
def _trashing(record: Record, entry: Entry) -> None:
    record.trash.append(entry)


@_handles
def _purged(record: Record, entry: Entry) -> None:
    record.trash = [item for item in record.trash if item["to"] != entry["path"]]


@_handles
def _removed(record: Record, entry: Entry) -> None:
    record.workspace = record.host = record.git_roots = record.thread = record.chore_error = None


@_handles
def _threads_deleted(record: Record, entry: Entry) -> None:
    record.threads = [(host, thread) for host, thread in record.threads if host != entry["host"]]


# An operator's entries


@_handles
def _paused(record: Record, entry: Entry) -> None:
    record.paused = True


@_handles
def _resumed(record: Record, entry: Entry) -> None:
    if entry.get("only") == "pause":
        record.paused = False
        return
    record.failed_hook = None
    if record.is_over_token_cap(record.token_cap) or (record.wait and record.wait.kind == Waiting.TOKENS):
        record.tokens_forgiven = record.tokens
    # Lifting a pause does not answer the question that the issue had before it.
    ending = Waiting.LIMITS if record.paused else Waiting.LIMITS | Waiting.ENDED_BY_REPLY
    record.paused = False
    _start_afresh(record, ending)


@_handles
def _retried(record: Record, entry: Entry) -> None:
    record.move_to, record.chore_error = entry.get("host"), None
    _start_afresh(record, Waiting.ENDED_BY_REPLY | {Waiting.RETRY})


@_handles
def _said(record: Record, entry: Entry) -> None:
    if entry.get("doubtful"):
        record.notes_taken += 1
        record.notes[record.notes_taken] = entry["text"]
    else:
        _take_note(record, entry["text"])


@_handles
def _settled(record: Record, entry: Entry) -> None:
    if record.approvals.pop(entry["id"], None):
        record.verdicts[entry["id"]] = entry["approved"]


@_handles
def _restored(record: Record, entry: Entry) -> None:
    record.workspace, record.host, record.git_roots = entry["path"], entry["host"], entry["git_roots"]
    record.workspace_ready = record.kept = True
