"""The steps that write to a change's issue. Each runs in a thread."""

from __future__ import annotations

import logging

from symphony.daemon.logs import log
from symphony.forges.base import Forge
from symphony.issue import Issue
from symphony.landing.facts import StepResult
from symphony.landing.steps import Link, Move
from symphony.model.entries.landing import IssueMoved, Linked
from symphony.model.progress import Destination
from symphony.trackers.base import MoveRefused, Tracker
from symphony.worker.process.log import fields_of


def perform(step: Link | Move, issue: Issue, tracker: Tracker, forge: Forge | None) -> StepResult:
    if isinstance(step, Move):
        return StepResult({step.key: [_move(step, issue, tracker)]})
    if forge and step.pull_request:
        forge.reply(step.pull_request, step.reply, f"{step.marker} {step.submission}")
    posted = tracker.post(issue.id, step.comment, step.marker)
    if step.reply_marker:
        tracker.post(issue.id, step.reply, step.reply_marker)
    return StepResult({step.key: [Linked(step.submission, posted.author)]})


def _move(step: Move, issue: Issue, tracker: Tracker) -> IssueMoved:
    try:
        moved = tracker.move_to(issue.id, step.to, reopen=step.may_reopen)
    except MoveRefused as error:
        if step.to is not Destination.WORK or step.may_reopen:
            raise
        log(logging.WARNING, f"issue not moved back, and runs where it is: {error}", **fields_of(issue))
        moved = None
    found = moved or next(iter(tracker.fetch([issue.id]).issues), issue)
    return IssueMoved(step.to, found.state, found.updated_at, tracker.rules.is_terminal(found.state))
