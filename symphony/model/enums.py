"""The closed sets of names. Their values are stored in journals and shown in JSON, so they never change."""

from __future__ import annotations

import enum


class StrEnum(str, enum.Enum):
    """A name that prints as its value, as `enum.StrEnum` does from Python 3.11."""

    def __str__(self) -> str:
        return str(self.value)


class Phase(StrEnum):
    """Where an issue stands with respect to its runs."""

    IDLE = "idle"
    RUNNING = "running"
    STOPPING = "stopping"
    ENDED = "ended"  # the scheduler has yet to say what follows


class Outcome(StrEnum):
    """How a run ended."""

    COMPLETED = "completed"  # it used its turns, or an idle limit or a blocker ended it
    HANDED_OFF = "handed_off"  # the issue is no longer one to work on
    ASKED = "asked"
    SNOOZED = "snoozed"
    STOPPED = "stopped"  # by the tracker, a pause or a cap
    SUSPENDED = "suspended"  # the daemon went away
    HELD = "held"  # the agent or the host cannot serve any issue
    NOT_STARTED = "not_started"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    STALLED = "stalled"
    LOST = "lost"  # its worker died


NORMAL_OUTCOMES = frozenset({Outcome.COMPLETED, Outcome.HANDED_OFF})
FAILED_OUTCOMES = frozenset({Outcome.FAILED, Outcome.TIMED_OUT, Outcome.STALLED, Outcome.LOST})
BLAMELESS_OUTCOMES = frozenset({Outcome.SUSPENDED, Outcome.HELD, Outcome.NOT_STARTED})


class WaitKind(StrEnum):
    """Why an issue that could run does not."""

    RETRY = "retry"
    SNOOZE = "snooze"
    QUESTION = "question"
    IDLE = "idle"
    RUNS = "runs"
    TOKENS = "tokens"  # these two are named after the unit of the cap
    USD = "usd"
    REPOSITORY = "repository"  # its work is for another than its routes now choose
    REVIEW = "review"  # that of a change, never of its record


CAP_WAITS = frozenset({WaitKind.TOKENS, WaitKind.USD})
LIMIT_WAITS = CAP_WAITS | {WaitKind.IDLE, WaitKind.RUNS}
ENDED_BY_EDIT = frozenset({WaitKind.SNOOZE, WaitKind.IDLE, WaitKind.RUNS})
ENDED_BY_REPLY = ENDED_BY_EDIT | {WaitKind.QUESTION}


class JobKind(StrEnum):
    """What a worker process is started for. All but a run are chores."""

    RUN = "run"
    SWEEP = "sweep"  # ends what a dead worker left
    REMOVE = "remove"  # moves a workspace to the trash
    PURGE = "purge"  # empties the trash
    ANNOUNCE = "announce"  # runs hooks.on_attention
    VERIFY = "verify"  # runs repository.verify for a merge queue
    RESTORE = "restore"  # brings a workspace back, in the operator's own process


class Resumable(StrEnum):
    """What stops dispatch. One `resume` lifts one of these: the one that it names, or else the first that stands."""

    PAUSE = "pause"
    HOLDS = "holds"
    CAP = "cap"
