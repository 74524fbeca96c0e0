"""The answer for one change: what to record, what to do, or what it waits for."""

from __future__ import annotations

import math
from dataclasses import dataclass

from symphony.landing.steps import Step
from symphony.model.entries.base import IssueEntry
from symphony.model.progress import Stage


@dataclass(frozen=True)
class Due:
    """What is due for one change. With no `stage`, what the journal says of the change stands."""

    stage: Stage | None = None
    reason: str = ""
    entries: tuple[IssueEntry, ...] = ()
    step: Step | None = None
    waits_for_person: bool = False
    trouble: str | None = None
    trouble_is_shared: bool = False
    awaited: tuple[str, ...] = ()  # the commits whose checks every poll must read
    until: float = math.inf  # when to decide again, if nothing happens
    is_ready: bool = False  # it has all its evidence, and wants a place in the queue
    keeps_turn: bool = False  # it had all that before the base was merged in


NOTHING = Due()


def recording(*entries: IssueEntry) -> Due:
    return Due(entries=entries)


def for_review(reason: str, awaited: tuple[str, ...] = ()) -> Due:
    return Due(Stage.REVIEW, reason, waits_for_person=True, awaited=awaited)


def in_trouble(stage: Stage, problem: str, *, is_shared: bool = False, awaited: tuple[str, ...] = ()) -> Due:
    """A shared problem has the same words for every change, and so makes one row."""
    return Due(stage, problem, trouble=problem, trouble_is_shared=is_shared, awaited=awaited)
