"""All that an issue's journal says, as values. `fold.py` builds them."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any

from symphony.journal.reader import Entry
from symphony.model.usage import Counts, Usage

FAILURES_TOLERATED = 3


class Phase(enum.Enum):
    IDLE = "idle"
    RUNNING = "running"
    STOPPING = "stopping"
    ENDED = "ended"  # the scheduler has yet to say what follows


class Outcome:
    """How a run ended."""

    COMPLETED = "completed"  # it used its turns, or an idle limit or a blocker ended it
    HANDED_OFF = "handed_off"  # the issue is no longer one to work on
    ASKED = "asked"
    SNOOZED = "snoozed"
    STOPPED = "stopped"  # by the tracker, a pause or a cap
    SUSPENDED = "suspended"  # the daemon went away
    HELD = "held"  # Codex or the host cannot serve any issue
    NOT_STARTED = "not_started"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    STALLED = "stalled"
    LOST = "lost"  # its worker died

    NORMAL = frozenset({COMPLETED, HANDED_OFF})
    FAILURES = frozenset({FAILED, TIMED_OUT, STALLED, LOST})
    BLAMELESS = frozenset({SUSPENDED, HELD, NOT_STARTED})


class Waiting:
    """Why an issue that could run does not."""

    RETRY = "retry"
    SNOOZE = "snooze"
    QUESTION = "question"
    IDLE = "idle"
    RUNS = "runs"
    TOKENS = "tokens"

    LIMITS = frozenset({IDLE, RUNS, TOKENS})
    ENDED_BY_CHANGE = frozenset({SNOOZE, IDLE, RUNS})
    ENDED_BY_REPLY = ENDED_BY_CHANGE | {QUESTION}


@dataclass(slots=True)
class Wait:
    serial: int
    kind: str
    reason: str | None
    at: float
    until: float | None = None
    marker: str | None = None  # lets the tracker recognise a question that is posted again
    posted: bool = False
    heard: dict[str, Any] | None = None  # the record's `heard`, once comments have been read during this wait


@dataclass(slots=True)
class Run:
    number: int = 0
    attempt: int | None = None
    host: str = ""
    tag: str = ""
    probes: tuple[str, ...] = ()  # the holds that this run tries
    started_at: float = 0
    ended_at: float | None = None
    last_entry_at: float = 0
    pid: int | None = None
    thread: str | None = None
    turns: int = 0
    in_turn: bool = False
    turn_timeout_s: float | None = None
    progressed: bool = False  # the model has answered
    worked: bool = False  # a turn had a command, an edit or a tool call
    used_mcp: bool = False
    asked_approval: bool = False
    edited_in_turn: bool = False  # by a person, so the turn is not an idle one
    input_tokens: int = 0
    output_tokens: int = 0
    stop: str | None = None
    stop_outcome: str = Outcome.STOPPED
    last_turn: bool = False  # the turn under way may finish, and no other may start
    intent: Entry | None = None  # the agent's question or snooze
    outcome: str | None = None
    error: str | None = None
    heard: dict[str, Any] | None = None  # the place among the comments at its end, if it had no daemon
    hold: dict[str, Any] | None = None


@dataclass(slots=True)
class Record:
    id: str = ""
    identifier: str = ""
    title: str = ""
    url: str | None = None
    state: str = ""
    updated_at: float = 0

    phase: Phase = Phase.IDLE
    run: Run = field(default_factory=Run)
    earlier_runs: list[Run] = field(default_factory=list)
    unswept: bool = False  # a process of the last run may still live
    chore_error: Entry | None = None

    attempt: int | None = None  # for the next run
    misfires: int = 0
    failures: int = 0  # runs in a row that failed with no turn completed
    failed_hook: Entry | None = None  # after_run, until it succeeds or a person has seen to it
    wait: Wait | None = None
    waits: int = 0
    paused: bool = False
    fingerprint: str | None = None  # of the issue as the last run left it
    parts: dict[str, str] | None = None  # the hashes of the version whose edits are accounted for
    parts_read_at: float = 0
    heard: dict[str, Any] | None = None  # `since` and `ids`: the newest comments that have been dealt with
    runs_counted: int = 0
    idle_turns: int = 0

    host: str | None = None  # once set, the issue runs nowhere else
    move_to: str | None = None
    workspace: str | None = None
    workspace_ready: bool = False
    git_roots: list[str] | None = None
    kept: bool = False  # restored from the trash, so the terminal state does not remove it
    trash: list[Entry] = field(default_factory=list)

    thread: str | None = None  # the one to resume
    fruitless_runs: int = 0  # in a row on that thread: they failed before the model answered
    prompt_version: str = ""
    briefed: str | None = None  # the version of the issue that the thread knows
    threads: list[tuple[str, str]] = field(default_factory=list)  # host and id of all that Symphony started
    notes: dict[int, str] = field(default_factory=dict)  # what people said, until the agent has it
    notes_taken: int = 0
    last_certain_note: int = 0  # later ones may be the agent's own comments
    told: list[str] = field(default_factory=list)  # the notes that the thread has
    approvals: dict[str, Entry] = field(default_factory=dict)
    verdicts: dict[str, bool] = field(default_factory=dict)

    baselines: dict[str, tuple[int, int]] = field(default_factory=dict)  # Codex's own totals, by thread
    tokens: int = 0
    tokens_forgiven: int = 0
    token_cap: int = 0  # as the daemon last had it, for a worker that started under another
    rate_limits: Entry | None = None
    usage: Usage = field(default_factory=dict)  # what the daemon's journal has not yet booked
    hours: Counts = field(default_factory=dict)  # the latest of those tokens, by hour
    transfers: int = 0

    task_entries: list[Entry] = field(default_factory=list)
    task: dict[str, Any] = field(default_factory=dict)  # what the task workflow last made of them

    @property
    def is_live(self) -> bool:
        return self.phase is Phase.RUNNING or self.phase is Phase.STOPPING

    @property
    def keeps_failing(self) -> bool:
        return self.failures >= FAILURES_TOLERATED

    def is_over_token_cap(self, cap: int, unwritten: int = 0) -> bool:
        return 0 < cap <= self.tokens + unwritten - self.tokens_forgiven
