"""What an agent does within a run, and what it costs."""

from __future__ import annotations

from typing import Any, NamedTuple

from symphony.model import usage
from symphony.model.caps import NANOS, Unit
from symphony.model.entries.base import IssueEntry
from symphony.model.record import Record, ThreadTotals


class ThreadOpened(IssueEntry, tag="thread", frozen=True):
    """The run has started or resumed this thread. One that `replaces` a lost thread is told all that the other was."""

    id: str
    replaces: bool
    kind: str = "codex"  # of agent
    model: str | None = None
    counts_tokens: bool = True

    def apply(self, record: Record) -> None:
        record.run.thread, record.thread_kinds[self.id] = self.id, self.kind
        record.run.model, record.run.counts_tokens = self.model, self.counts_tokens
        if self.id != record.thread:
            record.thread, record.briefed, record.fruitless_runs = self.id, None, 0
            record.threads.append((record.run.host, self.id))
            record.told = record.told if self.replaces or record.carries_told else []
        record.carries_told = False


class HistoryLost(IssueEntry, tag="forgot", frozen=True):
    """The resumed thread has lost its history, and the prompt with it."""

    def apply(self, record: Record) -> None:
        record.outdate_briefing()


class TurnStarted(IssueEntry, tag="turn_started", frozen=True):
    """A turn is about to be paid for."""

    timeout_s: float | None = None

    def apply(self, record: Record) -> None:
        run = record.run
        run.turns, run.in_turn, run.last_entry_at, run.edited_in_turn = run.turns + 1, True, self.at, False
        run.turn_timeout_s = self.timeout_s or run.turn_timeout_s
        if not run.counts_tokens:
            _spend(record, {usage.UNCOUNTED: 1}, run.model, self.at)


class Told(IssueEntry, tag="told", frozen=True):
    """The thread has these notes, and perhaps this version of the issue."""

    notes: list[int]
    briefed: str | None = None

    def apply(self, record: Record) -> None:
        record.briefed = self.briefed or record.briefed
        record.told += [record.notes.pop(number) for number in self.notes if number in record.notes]


class Progressed(IssueEntry, tag="progressed", frozen=True):
    """The model has answered for the first time in this run."""

    def apply(self, record: Record) -> None:
        record.run.progressed = True


class TurnEnded(IssueEntry, tag="turn_ended", frozen=True):
    """`worked` says that the turn had a command, an edit or a tool call."""

    status: str
    worked: bool

    def apply(self, record: Record) -> None:
        run = record.run
        run.in_turn, run.last_entry_at, run.worked = False, self.at, run.worked or self.worked
        if self.worked or run.edited_in_turn:
            record.idle_turns = 0
        elif self.status == "completed":
            record.idle_turns += 1
        if self.status == "completed":
            record.failures = 0


class Rates(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    cached: float
    output: float


class Tokens(IssueEntry, tag="tokens", frozen=True):
    """A thread's totals so far. They are not differences, so one that comes twice counts once.

    What they add is charged to `model` at these `rates`, so a later change of prices leaves it as it is.
    """

    thread: str
    input: int
    output: int
    cached: int | None = None
    usd: float = 0  # the agent's own figure, which serves where there are no rates
    model: str | None = None
    rates: Rates | None = None

    def apply(self, record: Record) -> None:
        before = record.baselines.get(self.thread, ThreadTotals())
        record.baselines[self.thread] = ThreadTotals(self.input, self.output, self.cached, self.usd)
        spent_in, spent_out = self.input - before.input, self.output - before.output
        if spent_in < 0 or spent_out < 0:
            return  # a full context window, or a history cut short, made the agent count from lower down
        counts: usage.Counts = {"input": spent_in, "output": spent_out}
        tokens, cached = spent_in + spent_out, 0
        if tokens and self.cached is not None and (before.cached is not None or not before.input):
            cached = counts[usage.CACHED] = min(max(self.cached - (before.cached or 0), 0), spent_in)
        if tokens and (rates := self.rates):
            usd = ((spent_in - cached) * rates.input + cached * rates.cached + spent_out * rates.output) / 1e6
            counts |= {usage.USD: round(usd * NANOS), usage.PRICED: tokens}
        elif self.usd > before.usd and not (self.rates and record.run.counts_tokens):  # 0 is an agent's "unknown"
            counts |= {usage.USD: round(self.usd * NANOS) - round(before.usd * NANOS), usage.PRICED: tokens}
        record.run.last_entry_at, record.run.model = self.at, record.run.model or self.model
        _spend(record, counts, self.model, self.at)
        usage.add_hours(record.hours, {usage.hour_of(self.at): tokens})


def _spend(record: Record, counts: usage.Counts, model: str | None, at: float) -> None:
    usage.add(record.run.spent, counts)
    usage.add(record.spent, counts)
    usage.merge(record.usage, {usage.day_of(at): usage.with_model(counts, model)})


class CapsSet(IssueEntry, tag="token_cap", frozen=True):
    """Passes the caps for one issue on to the worker. 0 is none."""

    tokens: int
    usd_nanos: int = 0

    def apply(self, record: Record) -> None:
        record.caps = {unit: cap for unit, cap in ((Unit.TOKENS, self.tokens), (Unit.USD, self.usd_nanos)) if cap}


class RateLimits(IssueEntry, tag="rate_limits", frozen=True):
    """The account's allowance, in the agent's own form."""

    limits: dict[str, Any]

    def apply(self, record: Record) -> None:
        record.rate_limits = self


class TrackerWrite(IssueEntry, tag="writes", frozen=True):
    """A tool call may change these parts of these issues, or of any, until then. The scheduler's state keeps it."""

    issues: list[str] | None
    parts: list[str]
    until: float

    def apply(self, record: Record) -> None:
        if record.is_movable_by(self.issues, self.parts):
            # A call's end has an entry too. It lasts no time, but for the rounding of `at`.
            record.run.may_have_moved, record.run.is_moving = True, self.until > self.at + 1


class UsedMcp(IssueEntry, tag="used_mcp", frozen=True):
    """The agent called an MCP server, which may write to the tracker unseen."""

    def apply(self, record: Record) -> None:
        record.run.used_mcp = True
