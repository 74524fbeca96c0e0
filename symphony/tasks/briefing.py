"""What an agent is told about its task, after the workflow's own prompt."""

from __future__ import annotations

from symphony.tasks import wire
from symphony.tasks.agreements.sources import Source, replies
from symphony.tasks.gitlab.notices import terms_text
from symphony.tasks.reducer import Task, duration

REPLIES_SHOWN = 10
NOTE_CHARACTERS = 20_000

_RULES = """\
Work only within this agreement. Deliver through the tools, which stop your run where a person has to act:

- `task_report` posts a report, and gives the url and version for its manifest item.
- `task_publish` puts one merge request up for review while other work remains.
- `task_handoff` submits the manifest of all deliverables. Nothing is delivered until you have called it.
- `ask_human` asks a question that blocks you.

Only people authorize, pause, resume, accept, cancel, merge or close. Do not try any of it, with any client."""


def objective(task: Task) -> str:
    """The native Goal, which may have 4,000 characters."""
    issue = task.facts.issue
    return (
        f"Meet the agreement of issue #{issue.iid} ({issue.title[:300]}) for these criteria: "
        f"{', '.join(task.available)[:3000]}. The goal is complete once task_handoff has succeeded."
    )


def instructions(task: Task) -> str:
    assert task.agreement
    parts = [f"## Your task agreement\n\n{terms_text(task.agreement)}", _RULES]
    if "mr" in task.agreement.deliverables.values() and task.agreement.acceptance_mode == "separate":
        parts.append(f"Write `Related to #{task.facts.issue.iid}` in a merge request, and no word that closes it.")
    parts.append(f"{duration(task.limit_ms - task.used_ms)} of the budget remain.")
    if restricted := [criterion for criterion in task.agreement.criteria if criterion not in task.available]:
        reasons = "; ".join(restriction.reason for restriction in task.restrictions)
        parts.append(
            f"Work on {', '.join(task.available)} only, and leave {', '.join(restricted)} alone for now ({reasons}). "
            "When nothing else is left to do, mark the goal complete."
        )
    parts += (
        f"{held.condition} has been merged."
        for held in task.rulings.restrictions.values()
        if held.kind == "continuation"
    )
    parts += (_rework(task, source) for source in task.rulings.reworks)
    if asked := task.rulings.question:
        parts.append(f"You asked: {task.history.requests[asked.data['key']].text}")
        notes = replies(task.facts, asked)[:REPLIES_SHOWN]
        parts += (f"The assignee then wrote: {note.body[:NOTE_CHARACTERS]}" for note in notes)
    return "\n\n".join(parts)


def _rework(task: Task, source: Source) -> str:
    note = task.facts.notes.get(source.note or 0)
    words = note.body if note and note.body_digest == source.note_digest else wire.canonical(source.data)
    criteria = ", ".join(source.data["criteria"])
    return f"Rework is requested for {criteria}; hand off again afterwards: {words[:NOTE_CHARACTERS]}"


def reminder(task: Task) -> str:
    assert task.agreement
    return (
        "You ended the goal, but no manifest has been submitted, so nothing is delivered. "
        f"Call task_handoff with an item for each of: {', '.join(task.agreement.deliverables)}. "
        "If something keeps you from that, call ask_human."
    )
