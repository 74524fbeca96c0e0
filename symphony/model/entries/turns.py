"""What an agent does within a run, and what it costs."""

from __future__ import annotations

from typing import Any

from symphony.model import usage
from symphony.model.entries.base import IssueEntry
from symphony.model.record import Record


class ThreadOpened(IssueEntry, tag="thread", frozen=True):
    """The run has started or resumed this thread. One that `replaces` a lost thread is told all that the other was."""

    id: str
    replaces: bool
    kind: str = "codex"  # of agent

    def apply(self, record: Record) -> None:
        record.run.thread, record.thread_kinds[self.id] = self.id, self.kind
        if self.id != record.thread:
            record.thread, record.briefed, record.fruitless_runs = self.id, None, 0
            record.threads.append((record.run.host, self.id))
            record.told = record.told if self.replaces else []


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


class Tokens(IssueEntry, tag="tokens", frozen=True):
    """A thread's totals so far. They are not differences, so one that comes twice counts once."""

    thread: str
    input: int
    output: int

    def apply(self, record: Record) -> None:
        before = record.baselines.get(self.thread, (0, 0))
        record.baselines[self.thread] = self.input, self.output
        spent_in, spent_out = self.input - before[0], self.output - before[1]
        if spent_in < 0 or spent_out < 0:
            return  # a full context window, or a history cut short, made the agent count from lower down
        record.run.input_tokens += spent_in
        record.run.output_tokens += spent_out
        record.run.last_entry_at = self.at
        record.tokens += spent_in + spent_out
        usage.merge(record.usage, {usage.day_of(self.at): {"input": spent_in, "output": spent_out}})
        usage.add_hours(record.hours, {usage.hour_of(self.at): spent_in + spent_out})


class TokenCap(IssueEntry, tag="token_cap", frozen=True):
    """Passes agent.max_tokens_per_issue on to the worker."""

    tokens: int

    def apply(self, record: Record) -> None:
        record.token_cap = self.tokens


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


class UsedMcp(IssueEntry, tag="used_mcp", frozen=True):
    """The agent called an MCP server, which may write to the tracker unseen."""

    def apply(self, record: Record) -> None:
        record.run.used_mcp = True
