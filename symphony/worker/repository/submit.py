"""The `submit` tool, and the hand-in for an agent that moves its issue away in its place."""

from __future__ import annotations

import contextlib
import logging
import posixpath
from collections.abc import Callable

from msgspec.structs import replace

from symphony.agents.pipe import pick
from symphony.errors import Refused, SymphonyError, TrackerError
from symphony.hosts.commands import AGENT, Wait
from symphony.issue import Issue, Rules
from symphony.model.entries.submissions import LeftByAgent, MoveUnchecked, Submitted
from symphony.model.enums import Outcome
from symphony.model.record import Record
from symphony.text import clipped, one_line, printable
from symphony.trackers.base import Tool, ToolResult, Write
from symphony.worker.process.context import Context, Stopped
from symphony.worker.repository import other_changes
from symphony.worker.repository.checkout import JobCheckout
from symphony.worker.repository.hand_in import Request, hand_in
from symphony.worker.run.feature import RunFeature
from symphony.worker.run.runner import Runner
from symphony.workspaces.git.checkout.export import MOST_EVIDENCE_MB

TITLE_CHARACTERS, SUMMARY_CHARACTERS, MOST_EVIDENCE = 200, 20_000, 20
SUBMIT = Tool(
    "submit",
    "Hand in your committed work for review. If it is accepted, your run ends at once, and this conversation resumes "
    "only if something needs changing. If it is refused, the result says what to put right before you call it again.",
    {
        "type": "object",
        "properties": {
            "title": {
                "type": "string",
                "description": "One line on the whole change, for the pull request and the commit.",
            },
            "summary": {
                "type": "string",
                "description": "For the reviewer and the merged commit: what the whole change does, why, and how you "
                "checked. It replaces any earlier summary. End with your answers to remarks, if there were any.",
            },
            "evidence": {
                "type": "array",
                "items": {"type": "string"},
                "description": f"Up to {MOST_EVIDENCE} files in the workspace and {MOST_EVIDENCE_MB} MB in all, "
                "such as screenshots or a video. They need not be committed.",
            },
        },
        "required": ["title", "summary"],
    },
)


class Submission(RunFeature):
    """Has a run end with its work handed in."""

    def __init__(self, context: Context, runner: Runner, checkout: JobCheckout) -> None:
        self._context, self._runner, self._checkout = context, runner, checkout
        self._interrupted: Request | None = None
        self._is_checked = self._is_settled = False
        runner.toolbox.add_slow(SUBMIT, self._submit)
        runner.toolbox.around_tracker = self._call_tracker

    def instructions(self) -> str:
        checkout = self._checkout
        verify, base = checkout.repository.settings.verify, checkout.mirror.base_name
        checked = (
            f" It first runs this in your sandbox, and gives you any failure:\n\n{verify.strip()}" if verify else ""
        )
        return (
            f"How your work lands: you are on the branch {checkout.branch}, cut from origin/{base}, which Symphony "
            "keeps up to date. Commit there. Do not push, open a pull request, merge, or move the issue to review or "
            "done: Symphony does those, and waits for checks and reviewers at no cost. If a check fails, a reviewer "
            "wants a change, or the base no longer merges, this conversation resumes. Your next summary is then your "
            "reply. The last title and summary become the merged commit's message, so each must still describe the "
            "whole change. When you are done and no file is left uncommitted, call `submit`. With no commits, its "
            f"summary is your report.{checked}"
        )

    def _submit(self, arguments: object, wait: Wait) -> ToolResult:
        context, toolbox, checkout = self._context, self._runner.toolbox, self._checkout
        if toolbox.ends_run:
            return ToolResult(False, "This run is already ending. Call the tool again once you are resumed.")
        checkout.wait = wait
        try:
            self._interrupted = request = _read_request(arguments, context.record.workspace or "")
            is_checked = False
            with contextlib.suppress(TrackerError):
                check_move(context)
                is_checked = True
            submitted = hand_in(context, checkout, request)
        except Refused as refusal:
            self._interrupted = None
            return ToolResult(False, f"Nothing was handed in. {context.redact(str(refusal))}")
        finally:
            checkout.wait = context.wait
        context.refresh()
        # No sweep looks after a hand-in, and an ending that passed for a person's would close the change.
        left = context.record.run.left if is_checked else LeftByAgent(ended=True, is_guess=True)
        told = "Your work is handed in. Stop now: you are resumed if anything needs changing."
        if left:
            submitted = replace(submitted, ended_issue=left.ended, may_be_unwanted=left.is_guess)
        return toolbox.end_run(told, submitted)

    def _call_tracker(self, name: str, arguments: object, write: Write, call: Callable[[], ToolResult]) -> ToolResult:
        """In the call's thread. Only a look before and after tells the agent's move from a person's."""
        context, tracker = self._context, self._context.tracker
        if refusal := tracker.refusal_of(name, arguments) or other_changes.refusal_of(context, write):
            return refusal
        if not context.record.is_movable_by(write.issues, write.parts):
            return call()
        before, result, after = self._look(), call(), self._look()
        if move := _move_between(context.record, tracker.rules, before, after):
            context.loop.post(lambda: context.note(move))
        return result

    def _look(self) -> Issue | None:
        with contextlib.suppress(TrackerError):
            return next(iter(self._context.tracker.fetch([self._runner.issue.id]).issues), None)
        return None

    def after_turns(self, outcome: Outcome) -> Outcome:
        context, runner, run = self._context, self._runner, self._context.record.run
        assert runner.supervisor
        if runner.toolbox.ends_run or outcome not in (Outcome.HANDED_OFF, Outcome.STOPPED):
            return outcome
        # Where its moves cannot be seen, an agent that has finished its turn is taken to have made this one.
        if not run.left and outcome is Outcome.HANDED_OFF and (run.used_mcp or runner.job_host.agent_has_network):
            context.note(LeftByAgent(ended=False, is_guess=True))
        context.await_disk()
        try:
            with context.despite_tracker():
                check_move(context)
        except TrackerError:
            return outcome
        self._is_checked = True
        if not run.left:
            return outcome
        runner.job_host.close_agent()
        runner.job_host.shell.end(AGENT)  # nothing may spend tokens or edit files meanwhile
        request = self._interrupted or _request_for(context, runner.supervisor.observer.last_words)
        with context.despite_tracker():
            hand_in_for_absent_agent(context, self._checkout, request)
        self._is_settled = True
        return Outcome.HANDED_OFF

    def after_cleanup(self, is_clean: bool) -> bool:
        """A hand-in that is or may be owed is left to a sweep."""
        record = self._context.record
        may_be_owed = is_owed(record) or (_has_unchecked_move(record) and not self._is_checked)
        return is_clean and (self._is_settled or not may_be_owed)


def _move_between(
    record: Record, rules: Rules, before: Issue | None, after: Issue | None
) -> LeftByAgent | MoveUnchecked | None:
    """What a call has done, by the looks around it. A look that has failed is None."""
    if not after:
        return MoveUnchecked()
    if not record.objection(rules, after):
        return LeftByAgent(False, is_undone=True) if record.run.left else None
    is_ended = rules.is_terminal(after.state)
    if not before:
        return LeftByAgent(is_ended, is_guess=True)
    has_moved = not record.objection(rules, before) or (is_ended and not rules.is_terminal(before.state))
    return LeftByAgent(is_ended) if has_moved else None


def _has_unchecked_move(record: Record) -> bool:
    return (record.run.is_moving or record.run.is_move_unchecked) and not record.run.intent


def check_move(context: Context) -> None:
    """Makes up for a missing look after a call, whose move would pass for a person's. Raises while it cannot."""
    record, tracker = context.record, context.tracker
    if not _has_unchecked_move(record):
        return
    is_late = record.run.is_move_unchecked or not record.is_live
    for issue in context.call(lambda: tracker.fetch([record.id])).issues:
        is_ended, left = tracker.rules.is_terminal(issue.state), record.run.left
        if record.objection(tracker.rules, issue) and not (left and left.ended == is_ended):
            context.write(LeftByAgent(is_ended, is_guess=is_late))


def is_owed(record: Record) -> bool:
    """An agent that has asked or snoozed is not done, wherever it has put its issue."""
    return bool(record.run.left and not record.run.intent)


def hand_in_for_absent_agent(context: Context, checkout: JobCheckout, request: Request | None = None) -> None:
    """For an issue that its agent has moved away. What the agent would have been told, a person is."""
    record, rules, left = context.record, context.tracker.rules, context.record.run.left
    assert left
    request, is_ended = request or _request_for(context, ""), left.ended
    with contextlib.suppress(TrackerError):  # the journal's word then stands
        update = context.call(lambda: context.tracker.fetch([record.id]))
        for issue in update.issues:
            is_ended = rules.is_terminal(issue.state)
            if not record.objection(rules, issue):
                return
        if update.gone or (is_ended and not left.ended):
            return  # a person has ended it since
    try:
        submitted = hand_in(context, checkout, request)
    except Stopped:
        raise
    except (SymphonyError, OSError) as error:
        problem = f"Its agent moved it away, and its work cannot be published. {context.redact(str(error))}"
        context.log(logging.WARNING, f"hand-in failed: {one_line(problem)[:500]}")
        title, summary = context.redact(request.title), context.redact(request.summary)
        submitted = Submitted(title, summary, checkout.branch, None, problem=clipped(problem, 4000))
    if submitted.head or submitted.problem or not is_ended:  # an issue may well end with no change
        context.write(replace(submitted, ended_issue=is_ended, may_be_unwanted=left.is_guess))


def _request_for(context: Context, last_words: str) -> Request:
    title = one_line(context.redact(context.record.title))[:TITLE_CHARACTERS] or context.record.identifier
    summary = clipped(context.redact(printable(last_words)).strip(), SUMMARY_CHARACTERS)
    return Request(title, summary or "The agent gave no summary.")


def _read_request(arguments: object, workspace: str) -> Request:
    title, summary = one_line(pick(arguments, str, "title")), printable(pick(arguments, str, "summary")).strip()
    for name, text, most in (("title", title, TITLE_CHARACTERS), ("summary", summary, SUMMARY_CHARACTERS)):
        if not 0 < len(text) <= most:
            raise Refused(f"`{name}` must be text of 1 to {most} characters.")
    given = pick(arguments, dict).get("evidence") or []
    if not isinstance(given, list) or len(given) > MOST_EVIDENCE or not all(isinstance(each, str) for each in given):
        raise Refused(f"`evidence` must be a list of at most {MOST_EVIDENCE} paths.")
    paths = [posixpath.normpath(each).removeprefix(f"{workspace}/") for each in given]
    for path in paths:
        if not path.isprintable() or len(path) > 1000 or {"", ".", "..", ".git"} & set(path.split("/")):
            raise Refused(f"The evidence {one_line(path)[:200]} is not among the workspace's files. Copy it there.")
    return Request(title, summary, tuple(dict.fromkeys(paths)))
