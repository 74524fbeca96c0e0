"""Asks git, in the mirror, how each change stands to the base. It runs in a thread."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from symphony.landing.facts import Position
from symphony.workspaces.git import diffs, merges
from symphony.workspaces.git.errors import GitError
from symphony.workspaces.git.mirror import Mirror, Tips

NEW_SUBJECTS_S = 2.0


@dataclass(frozen=True)
class Subject:
    """A change to look at, and what the last look found."""

    branch: str
    head: str
    known: Position | None
    guarded: Callable[[str], dict[str, str]] | None  # for a change that could merge with nobody asked


def survey(mirror: Mirror, subjects: Mapping[str, Subject]) -> tuple[Tips, dict[str, Position]]:
    """A change for which neither its branch nor the base has moved costs nothing.

    Give the most urgent first. Of many that are new to it, as after a start, it leaves the later ones to the next call.
    """
    tips = mirror.poll()
    left = {each.head for each in subjects.values() if each.known and each.known.base != tips.base}
    merely_behind = merges.merely_behind(mirror, tips.base, left)
    positions, deadline = {}, math.inf
    for key, subject in subjects.items():
        known, blank = subject.known, Position(subject.head, tips.base, tips.branches.get(subject.branch))
        is_whole = known and not known.problem and not (subject.guarded and known.guarded is None)
        if known and is_whole and (known.head, known.base, known.tip) == (blank.head, blank.base, blank.tip):
            positions[key] = known
            continue
        if not known:
            if time.monotonic() > deadline:
                continue
            deadline = min(deadline, time.monotonic() + NEW_SUBJECTS_S)
        try:
            positions[key] = _examine(mirror, subject, blank, bool(known) and subject.head in merely_behind)
        except GitError as error:
            positions[key] = replace(blank, problem=str(error))
    return tips, positions


def has_landed(mirror: Mirror, head: str, base: str) -> bool:
    """Commits that change nothing are not merged just because the base has their files."""
    return merges.has_landed(mirror, head, base) and (
        mirror.contains(base, head) or bool(diffs.stats(mirror, head).files)
    )


def _examine(mirror: Mirror, subject: Subject, blank: Position, is_merely_behind: bool) -> Position:
    head, base, tip = blank.head, blank.base, blank.tip
    if tip and tip != head:
        size = diffs.size(mirror, tip)
        return replace(blank, tip_only_merges_base=merges.only_merges_base(mirror, tip, head), tip_size=size)
    if is_merely_behind:
        position = replace(blank, is_behind=True)
    elif mirror.contains(head, base):
        position = replace(blank, has_landed=head == base)
    else:
        tree, conflicts = merges.merge_trees(mirror, base, head)
        # The full search is dear, and a change that still adds something to the base cleanly has not landed since.
        is_open = subject.known and not conflicts and tree != mirror.git("rev-parse", f"{base}^{{tree}}")
        landed = not is_open and has_landed(mirror, head, base)
        position = replace(blank, has_landed=landed, is_behind=True, conflicts=conflicts)
    if not subject.guarded:
        return replace(position, guarded=None)
    known = subject.known  # those that are guarded pile up, and stay so
    return replace(
        position, guarded=known.guarded if known and known.head == head and known.guarded else subject.guarded(head)
    )
