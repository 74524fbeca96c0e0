"""The people's side of a task: proposals and decisions, posted under the caller's own token."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from symphony.errors import Refused
from symphony.hosts.base import TAG_VARIABLE
from symphony.http.services import neutralised
from symphony.tasks import wire
from symphony.tasks.agreements import agreement, decisions, manifest
from symphony.tasks.agreements.agreement import Condition
from symphony.tasks.agreements.facts import Note
from symphony.tasks.gitlab import notices
from symphony.tasks.handle import TaskHandle, TaskSetup
from symphony.tasks.people import drafts
from symphony.tasks.people.drafts import TaskDraft
from symphony.tasks.reducer import Task, duration
from symphony.tasks.wire import Invalid, Json
from symphony.times import exact_time
from symphony.workflow.front_matter import read_text

_RESUMED = ("pause", "clarification", "decision", "incident")
_WORDS = {
    "authorize": (0, 0, ""),
    "pause": (0, 1, "[ID]"),
    "resume": (0, None, "[ID]..."),
    "release": (1, None, "ID..."),
    "restrict": (1, 1, "KIND"),
    "budget": (1, None, "TIME"),
    "rework": (1, None, "CRITERION..."),
    "manifest": (1, 1, "FILE"),
    "accept": (0, 1, "[MANIFEST]"),
    "cancel": (1, None, "REASON"),
}


def is_agent() -> bool:
    return TAG_VARIABLE in os.environ


def require_person() -> None:
    if is_agent():
        raise Refused("This is a person's decision, and the command runs under an agent. Ask with ask_human.")


def read_object(path: str) -> Json:
    return wire.parse_object(read_text(path, 4 * wire.MAX_JSON_CHARACTERS), path)


def read_draft(setup: TaskSetup, path: str) -> TaskDraft:
    gitlab = setup.gitlab
    draft = drafts.read_draft(path, gitlab.user_id, gitlab.assignee or "me")
    if gitlab.assignee not in (None, draft.assignee):
        raise Invalid(f"{path}: this workflow runs only the tasks of tracker.provider.assignee. Leave assignee out.")
    return draft


def file_task(setup: TaskSetup, draft: TaskDraft) -> TaskHandle:
    fields = _issue_fields(draft) | {"labels": f"type:{draft.type}"}
    with setup.gitlab.tracker.well_formed():
        return TaskHandle(setup, int(setup.gitlab.tracker.request("POST", "/issues", body=fields).body["iid"]))


def amend(handle: TaskHandle, draft: TaskDraft) -> None:
    others = ",".join(f"type:{name}" for name in agreement.KINDS_BY_TYPE if name != draft.type)
    fields = _issue_fields(draft) | {"add_labels": f"type:{draft.type}", "remove_labels": others}
    handle.setup.gitlab.tracker.request("PUT", f"/issues/{handle.iid}", body=fields)


def _issue_fields(draft: TaskDraft) -> Json:
    return {"title": draft.title, "description": neutralised(draft.description), "assignee_ids": [int(draft.assignee)]}


def propose(handle: TaskHandle) -> Note:
    """The version is that of the description as GitLab stored it."""
    task = handle.peek(handle.read())
    offer = agreement.offer(task.facts.issue.description)
    text = (
        f"## Proposed agreement\n\n{notices.terms_text(agreement.Agreement.parse(offer))}\n\n"
        f"The description gives the goal and the criteria. The assignee confirms both by adding `{wire.READY}`, or "
        f"with `symphonyctl task authorize {handle.iid}`. Any later edit of the description needs a new proposal."
    )
    return _post(handle, task, f"{text}\n\n{wire.trailer('candidate', {'action': 'authorize', 'data': offer})}")


def short_form(handle: TaskHandle, task: Task, action: str, words: Sequence[str], extra: Json) -> Json:
    """The complete decision. `extra` goes into its data."""
    fewest, most, usage = _WORDS[action]
    if len(words) < fewest or (most is not None and len(words) > most):
        raise Invalid(f"Write this decision as: {action} {usage}".strip())
    if action == "authorize":
        return {"action": action, "data": agreement.offer(task.facts.issue.description)}
    if not task.contract:
        raise Invalid(f"Nobody has authorized this task. Run `symphonyctl task authorize {handle.iid}` first.")
    return {"action": action, "contract": task.contract, "data": _data(handle, task, action, words) | extra}


def _data(handle: TaskHandle, task: Task, action: str, words: Sequence[str]) -> Json:
    match action:
        case "pause":
            return {"restriction": words[0]} if words else {}
        case "resume" | "release":
            held = [restriction.id for restriction in task.restrictions if restriction.kind in _RESUMED]
            return {"restrictions": list(words or held)}
        case "restrict":
            return {"kind": words[0]}
        case "budget":
            return {"add_ms": drafts.milliseconds(" ".join(words))}
        case "rework":
            known = task.agreement.criteria if task.agreement else ()
            if unknown := [word for word in words if word not in known]:
                raise Invalid(f"The agreement has no criterion {unknown[0]}. It has: {', '.join(known)}.")
            return {"criteria": list(words), "changes": []}
        case "manifest":
            return completed(handle, task, read_object(words[0]))
        case "accept":
            if not words and not task.rulings.delivery:
                raise Invalid("No manifest has been submitted, so there is nothing to accept.")
            return {"manifest": words[0] if words else task.rulings.delivery and task.rulings.delivery.source.ref}
    return {"reason": " ".join(words)}


def completed(handle: TaskHandle, task: Task, data: Json) -> Json:
    """Fills in what a person would have to compute: the contract, and each item's present version."""
    wanted = [Condition("mr", number) for number in manifest.named_merge_requests(data)]
    facts = handle.setup.gitlab.with_related(task.facts, wanted)

    def version(url: str) -> str | None:
        if not (found := re.search(r"(#note_|/merge_requests/)([0-9]{1,18})$", url)):
            return None
        if found[1] == "#note_":
            return note.body_digest if (note := facts.notes.get(int(found[2]))) else None
        return request.sha if (request := facts.merge_requests.get(int(found[2]))) else None

    items = [{"version": version(str(item.get("url")))} | item for item in data["items"]]
    return {"contract": task.contract} | data | {"items": items}


def decide(handle: TaskHandle, task: Task, decision: Json, explanation: str) -> Note:
    decisions.check(decision)
    text = "\n\n".join(filter(None, (wire.inert(_headline(decision)), wire.inert(explanation).strip())))
    note = _post(handle, task, f"{text}\n\n{wire.trailer('workflow', decision)}")
    if decision["action"] == "authorize" and wire.READY not in task.facts.issue.labels:
        handle.setup.gitlab.relabel(handle.iid, [wire.READY], [])
    handle.setup.state.ask_daemon("refresh")
    return note


def _headline(decision: Json) -> str:
    action, data = decision["action"], decision["data"]
    if action == "authorize":
        return f"**Decision: authorize**\n\n{notices.terms_text(agreement.Agreement.parse(data))}"
    if action == "budget":
        return f"**Decision: budget**, {duration(data['add_ms'])} more"
    if action == "manifest":
        return "\n- ".join(["**Decision: manifest**\n", *(str(item.get("url")) for item in data["items"])])
    keys = "restriction", "restrictions", "kind", "criteria", "scope", "manifest", "reason"
    values = (value if isinstance(value, list) else [value] for key in keys if (value := data.get(key)))
    return ", ".join([f"**Decision: {action}**", *(str(item) for value in values for item in value)])


def _post(handle: TaskHandle, task: Task, body: str) -> Note:
    """Tries the note on the reducer first, so that nothing is posted which the engine would ignore."""
    facts, gitlab = task.facts, handle.setup.gitlab
    at = exact_time(max([time.time(), *(source.time + 0.002 for source in task.history.sources)]))
    trial = Note(max(facts.notes, default=0) + 1, body, gitlab.account, None, at, at)
    if not trial.statement or trial.statement.action.startswith("say_"):
        raise Invalid("The text opens a code fence and does not close it.")
    if reason := handle.peek(replace(facts, notes={**facts.notes, trial.id: trial})).ignored.get(trial.ref):
        raise Invalid(
            f"Nothing was posted, since Symphony would ignore it: {reason}. The token is user {gitlab.account}'s."
        )
    return gitlab.post(handle.iid, body)
