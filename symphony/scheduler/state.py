"""What the scheduler knows. The methods are the events that change it; none does I/O or reads a clock."""

from __future__ import annotations

import enum
from collections import Counter, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from symphony.issue import Issue, Rules
from symphony.journal.layout import issue_key
from symphony.model import usage
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.entries.ledger import CostTransferred, DispatchPaused, DispatchResumed, Held
from symphony.model.entries.runs import Ended, StopRequested
from symphony.model.entries.turns import Progressed, TrackerWrite, TurnEnded
from symphony.model.ledger import Ledger
from symphony.model.record import Record, Run
from symphony.model.words import ENDED_BY_REPLY, JobKind, Phase
from symphony.scheduler.timers import Timers
from symphony.scheduler.writes import AgentWrites
from symphony.workflow.settings import Settings

# How long after an answer an issue counts as "just read" for a dispatch.
FRESH_S = 0.25
TOKEN_REFUSED, WORKFLOW, DISK, STORAGE = "token_refused", "workflow", "disk", "storage"


class Now(NamedTuple):
    wall: float  # for what must outlast a reboot
    mono: float  # for everything else


class Mode(enum.Enum):
    SERVING = "serving"
    DRAINING = "draining"
    STOPPING = "stopping"


class Attention(NamedTuple):
    """Something that needs a person. It is announced once for each `id`."""

    id: str
    kind: str
    reason: str
    key: str | None = None


@dataclass(frozen=True)
class Policy:
    settings: Settings
    rules: Rules
    prefix: str  # of the keys of this tracker's issues
    lease_s: float | None = None  # after this long, a run on a host that was cut off has ended itself
    prompt_version: str = ""

    @property
    def hosts(self) -> tuple[str, ...]:
        return self.settings.worker.ssh_hosts or ("",)

    @cached_property
    def agents_reach_tracker(self) -> bool:
        """Whether an agent's commands can write to the tracker: with its token, its files, or gh's or glab's login."""
        codex = self.settings.codex
        sandbox = codex.turn_sandbox_policy
        has_network = isinstance(sandbox, Mapping) and bool(sandbox.get("networkAccess"))
        is_unconfined = any(word in f"{codex.thread_sandbox} {sandbox}" for word in ("danger", "external"))
        return bool(codex.pass_env) or is_unconfined or (has_network and self.settings.tracker.kind.startswith("git"))


@dataclass
class State:
    policy: Policy
    nonce: str = ""  # makes this daemon's run tags unique
    mode: Mode = Mode.SERVING

    # From the journals
    ledger: Ledger = field(default_factory=Ledger)
    records: dict[str, Record] = field(default_factory=dict)
    damaged: dict[str, str] = field(default_factory=dict)
    answered_at: float = 0  # when the model last began to answer a run
    writes: AgentWrites = field(default_factory=AgentWrites)

    # From the tracker
    board: dict[str, Issue] = field(default_factory=dict)  # active issues, and those with a record
    gone: set[str] = field(default_factory=set)
    polled: bool = False
    read_at: dict[str, float] = field(default_factory=dict)
    fresh_until: dict[str, float] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)  # a run or a blocker has ended since the last read
    reading: set[str] = field(default_factory=set)
    reads_under_way: int = 0
    read_after: float = 0
    read_ahead: int = 0  # slots that may free up in a moment
    last_poll_began: float | None = None
    activity: dict[str, str | None] = field(default_factory=dict)  # as it was when comments were last read
    listening: set[str] = field(default_factory=set)
    listen_after: dict[str, float] = field(default_factory=dict)
    post_after: dict[str, float] = field(default_factory=dict)

    # From the machine
    jobs: dict[str, JobKind] = field(default_factory=dict)  # the live worker or chore of each issue
    last_job: dict[str, tuple[str, float]] = field(default_factory=dict)  # its kind, and when it ended
    kill_at: dict[str, tuple[object, float]] = field(default_factory=dict)  # unless the run gets past this point
    quiet_since: dict[str, float] = field(default_factory=dict)  # when an unswept run was first seen without a worker
    announcing: Counter[str] = field(default_factory=Counter)  # hooks.on_attention is running
    announced_on: set[str] = field(default_factory=set)  # it has run since the issue was last read
    codex_changed: bool = False
    troubles: dict[str, str] = field(default_factory=dict)  # by kind; each but STORAGE holds all dispatch
    reloading: bool = False  # the workflow file is unreadable, perhaps only while an editor saves it
    clock_offset: float = 0

    # Kept up to date for touched issues only, so that a step costs what changed
    revision: int = 0  # grows whenever the reason why some issue waits may have changed
    entries_applied: int = 0
    ended_runs: deque[tuple[str, Record, Run]] = field(default_factory=lambda: deque(maxlen=10_000))  # until shown
    touched: set[str] = field(default_factory=set)
    running: set[str] = field(default_factory=set)
    ready: set[str] = field(default_factory=set)
    awaiting_reply: set[str] = field(default_factory=set)
    queue: list[str] | None = None
    jammed_at: int | None = None  # the revision at which no issue in the queue could have a slot
    chores_due: dict[str, JobKind] = field(default_factory=dict)
    timers: Timers = field(default_factory=Timers)
    untransferred: usage.Tally = field(default_factory=usage.Tally)  # tokens that records have and the ledger lacks
    attention: dict[str, list[Attention]] = field(default_factory=dict)

    def key(self, issue_id: str) -> str:
        return issue_key(self.policy.prefix, issue_id)

    def touch_all(self) -> None:
        self.touched.update(self.records, self.board, self.ready, self.damaged)

    def configure(self, policy: Policy) -> None:
        if policy.prefix != self.policy.prefix:
            self.touch_all()
            self.board.clear()
            self.unread.clear()
            self.polled = False
        self.codex_changed |= policy.settings.codex != self.policy.settings.codex
        self.policy = policy
        self.fresh_until.clear()
        self.touch_all()

    def enter(self, mode: Mode) -> None:
        self.mode = mode
        self.revision += 1
        self.touched |= self.running

    def apply(self, key: str, entries: list[IssueEntry], now: Now) -> None:
        record = self.records.setdefault(key, Record())
        was_live, last_run = record.is_live, record.run
        self.untransferred.doubt(key)
        record.fold(entries)
        self.entries_applied += len(entries)
        self.touched.add(key)
        kinds = set(map(type, entries))
        for item in entries:
            if isinstance(item, TrackerWrite):
                self.writes.add(key, item)
            elif isinstance(item, Progressed):
                self.answered_at = max(self.answered_at, item.at)
        if Ended in kinds:
            runs = (*record.earlier_runs, record.run)
            self.ended_runs += [(key, record, run) for run in runs if run.outcome and run.number >= last_run.number]
        has_ended = record.phase is Phase.ENDED or (was_live and not record.is_live)
        if has_ended and key.startswith(self.policy.prefix):
            self._outdate(key, now)
        elif key in self.running and kinds & {TurnEnded, StopRequested}:
            self.read_ahead += 1

    def _outdate(self, key: str, now: Now) -> None:
        """We may have changed the issue, so what was read, or is being read, no longer counts."""
        self.unread.add(key)
        self.read_at[key] = now.mono
        self.fresh_until.pop(key, None)

    def finish_announcing(self, key: str, now: Now) -> None:
        self.announcing -= Counter([key])
        self.touched.add(key)
        if key in self.records and self.records[key].wait and not self.is_gone(key):
            self.announced_on.add(key)
            self._outdate(key, now)

    def be_patient(self, keys: Iterable[str]) -> None:
        """These workers have had no chance to keep their deadlines, which start over."""
        for key in list(keys):
            if self.kill_at.pop(key, None):
                self.touched.add(key)

    def apply_ledger(self, entries: list[LedgerEntry]) -> None:
        self.ledger.fold(entries)
        for item in entries:
            if isinstance(item, CostTransferred):
                self.untransferred.doubt(item.key)
        self.revision += 1
        if any(isinstance(item, DispatchPaused | DispatchResumed | Held) for item in entries):
            self.touched |= self.running

    def set_trouble(self, kind: str, reason: str | None) -> bool:
        """Whether that is news."""
        if self.troubles.get(kind) == reason:
            return False
        self.troubles.pop(kind, None)
        if reason:
            self.troubles[kind] = reason
        self.revision += 1
        return True

    def damage(self, key: str, problem: str) -> None:
        self.damaged[key] = problem
        self.touched.add(key)

    def observe(self, issues: Iterable[Issue], gone: Iterable[str], began: float, fresh_at: float | None) -> None:
        """Takes in an answer that was asked for at `began`. An answer asked for later stands."""
        found: list[tuple[str, Issue | None]] = [(self.key(issue.id), issue) for issue in issues]
        for key, issue in [*found, *((self.key(issue_id), None) for issue_id in gone)]:
            if self.read_at.get(key, began) > began:
                continue
            self.read_at[key] = began
            known = self.board.get(key)
            if key in self.running and known != issue:
                self.revision += 1  # its slot may now count for another state
            if known != issue or (key in self.records and self._is_news(key, known, issue)):
                self.touched.add(key)
            if issue and issue.activity is None and key in self.activity:
                del self.activity[key]
                self.touched.add(key)
            self.unread.discard(key)
            self.gone.discard(key)
            if issue and (key in self.records or self.policy.rules.is_active(issue.state)):
                self.board[key] = issue
                if fresh_at is not None:
                    self.fresh_until[key] = fresh_at + FRESH_S
            else:
                self._drop(key)
                if key in self.records:
                    self.gone.add(key)

    def doubt_dependents(self, issues: Iterable[Issue]) -> None:
        """Has those that wait for a finished issue read again now, so that a chain does not move at the poll's pace."""
        if finished := {issue.id for issue in issues if self.policy.rules.is_terminal(issue.state)}:
            for key, issue in self.board.items():
                if issue.blocked_by and any(blocker.id in finished for blocker in issue.open_blockers):
                    self.unread.add(key)

    def _is_news(self, key: str, known: Issue | None, issue: Issue | None) -> bool:
        if known and issue:
            return key in self.unread or known.activity != issue.activity
        return key not in self.gone

    def finish_poll(self, *, full: bool, began: float) -> None:
        if not self.polled:
            # The first listing has active issues only, so that cleanup does not delay the first dispatch.
            unlisted = {key for key in self.records.keys() - self.board.keys() if not self.is_gone(key)}
            self.unread |= {key for key in unlisted if self.records[key].id}
        self.polled = True
        if self.last_poll_began is not None and not self.unread:
            self.writes.forget_before(self.last_poll_began + self.clock_offset)
        self.last_poll_began = began
        if full:
            self.touched |= self.awaiting_reply
            self.activity = {key: seen for key, seen in self.activity.items() if key not in self.awaiting_reply}
            # A time is kept past its issue only to outrank the answers that were under way.
            self.read_at = {key: at for key, at in self.read_at.items() if key in self.board or at > began - 600}

    def finish_read(self, keys: Collection[str], answered: Collection[str]) -> None:
        """An issue that is unreadable leaves the board until a poll reads it, so that it holds up no other."""
        self.reads_under_way -= 1
        self.reading.difference_update(keys)
        for key in set(keys).difference(answered):
            self._drop(key)
            self.touched.add(key)

    def fail_read(self, keys: Collection[str], retry_at: float) -> None:
        self.finish_read(keys, keys)
        self.read_after = retry_at

    def finish_listening(self, key: str, retry_at: float | None = None) -> None:
        self.listening.discard(key)
        self.touched.add(key)
        if retry_at is not None:
            self.activity.pop(key, None)
            self.listen_after[key] = retry_at

    def finish_posting(self, key: str, retry_at: float | None) -> None:
        self.finish_listening(key)
        if retry_at is not None:
            self.post_after[key] = retry_at

    def start_job(self, key: str, kind: JobKind) -> None:
        self.jobs[key] = kind
        self.touched.add(key)

    def end_job(self, key: str, now: Now) -> None:
        """Call it after the job's journal has been read to its end."""
        self.last_job[key] = self.jobs.pop(key), now.mono
        self.kill_at.pop(key, None)
        self.touched.add(key)

    def put_off(self, key: str, until: float) -> None:
        """What was decided for the issue could not be done, and is decided again then."""
        self.touched.discard(key)
        self.ready.discard(key)
        self.queue = None
        self.timers.set(key, until)

    def forget(self, key: str) -> None:
        for table in (self.records, self.activity, self.listen_after, self.post_after, self.last_job):
            table.pop(key, None)
        self.untransferred.doubt(key)
        self.gone.discard(key)
        self._drop(key)
        self.touched.add(key)

    def _drop(self, key: str) -> None:
        self.unread.discard(key)
        self.board.pop(key, None)
        self.fresh_until.pop(key, None)

    def id_of(self, key: str) -> str:
        return self.board[key].id if key in self.board else self.records[key].id

    def is_gone(self, key: str) -> bool:
        return key in self.gone or not key.startswith(self.policy.prefix)

    def watched_ids(self, *, full: bool) -> list[str]:
        """Those whose every change matters at once; on a full poll, all that have a record."""
        if not self.polled:
            return []
        keys = self.records.keys() if full else self.running | self.awaiting_reply
        records = (self.records.get(key) for key in keys if key.startswith(self.policy.prefix))
        return [record.id for record in records if record and record.id]

    def idle_with_trash(self) -> tuple[str, ...]:
        return tuple(key for key, record in self.records.items() if record.trash and key not in self.jobs)

    def is_in_ledger(self, key: str) -> bool:
        """Whether the ledger already has the usage that the issue's record still shows."""
        return self.ledger.receipts.get(key) == self.records[key].transfers + 1

    def accounts(self) -> list[Ledger | Record]:
        """Between them, they have all usage once."""
        return [self.ledger, *(item for key, item in self.records.items() if item.usage and not self.is_in_ledger(key))]

    def spent_on(self, day: str) -> int:
        def share(key: str) -> int:
            return (
                usage.tokens(self.records[key].usage.get(day))
                if key in self.records and not self.is_in_ledger(key)
                else 0
            )

        return usage.tokens(self.ledger.usage.get(day)) + self.untransferred.total(day, self.records, share)

    def ordered_queue(self) -> list[str]:
        if self.queue is None:
            self.queue = sorted(self.ready, key=lambda key: self.board[key].rank)
        return self.queue


def awaits_reply(record: Record) -> bool:
    return record.wait is not None and record.wait.kind in ENDED_BY_REPLY
