"""The words that open a turn, ahead of any new notes. A thread is told once what it already knows."""

from __future__ import annotations

from typing import NamedTuple

from symphony.issue import Issue, short_hash
from symphony.model.entries.people import Snoozed
from symphony.model.enums import FAILED_OUTCOMES, Outcome
from symphony.model.progress import Stage
from symphony.model.record import Record

_GO_ON = "Continue from where the workspace and this conversation stand, and do not redo finished work."
_NO_PROCESSES = "Processes that you started earlier have ended."


class RenderedPrompt(NamedTuple):
    """The workflow's prompt for one run."""

    text: str
    retry_words: str = ""  # what it says only because `attempt` is set


def version_of(issue: Issue) -> str:
    """The part before the dot covers the issue's text, and the rest its state, on which a prompt may depend."""
    return f"{short_hash(issue.title, issue.description)}.{short_hash(issue.state)}"


def _knows_text(record: Record, issue: Issue) -> bool:
    return (record.briefed or "").partition(".")[0] == version_of(issue).partition(".")[0]


def opening(record: Record, issue: Issue, prompt: RenderedPrompt) -> str:
    """For a run's first turn."""
    if record.briefed is None:
        return _with_old_notes(prompt.text, record)
    text = f"{_why_resumed(record)} {_NO_PROCESSES} {_GO_ON}"
    if not _knows_text(record, issue):
        text += f"\n\nThe issue or your instructions have changed meanwhile. They now read:\n\n{prompt.text}"
    elif record.briefed != version_of(issue):
        text += f"\n\nThe issue is now in the state {issue.state}, where your instructions read:\n\n{prompt.text}"
    elif prompt.retry_words:
        text += f"\n\nFor this attempt, your instructions add:\n\n{prompt.retry_words}"
    return text


def continuation(record: Record, issue: Issue, max_turns: int, *, submits: bool) -> str:
    ending = "commit it and call `submit`" if submits else "hand the issue off as your instructions say"
    text = (
        f"{issue.identifier} is still in the state {issue.state}, so this is turn {record.run.turns + 1} of at most "
        f"{max_turns}. {_GO_ON} When the work is done, {ending}. If you can only "
        "wait, call `snooze`; if you need a person, call `ask_human`."
    )
    if not _knows_text(record, issue):
        text += f"\n\nThe issue has been edited. It now reads:\n\n{issue.title}\n\n{issue.description or ''}"
    return _with_old_notes(text, record) if record.briefed is None else text


def _why_resumed(record: Record) -> str:
    last = next((run for run in reversed(record.earlier_runs) if run.turns), None)
    if last and last.intent:
        over = "Your snooze is over." if isinstance(last.intent, Snoozed) else "Your wait for a person is over."
        return f"{over} Your call took effect, even if it shows as aborted."
    if last and last.outcome is Outcome.HANDED_OFF and record.change and record.change.stage is Stage.WORKING:
        again = " Call `submit` again when you are done." if record.has_open_submission else ""
        return f"Your work was sent back.{again}"
    if last and last.outcome in FAILED_OUTCOMES:
        return f"Your last turn did not finish ({last.error}), so check what it left half done."
    return "Your work on this issue was interrupted."


def _with_old_notes(text: str, record: Record) -> str:
    """For a thread that replaces the one which was told them."""
    heading = "Earlier, from the people who own this issue, or from Symphony:"
    return "\n\n".join([text, heading, *record.told]) if record.told else text
