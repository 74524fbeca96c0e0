"""The people's side of a task: proposals and decisions, posted under the caller's own token."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from symphony.errors import Refused
from symphony.hosts.base import TAG_VARIABLE
from symphony.http.payload import utc_at
from symphony.tasks import agreement, decisions, drafts, manifest, notices, wire
from symphony.tasks.agreement import Condition
from symphony.tasks.desk import Case, Desk
from symphony.tasks.drafts import Draft
from symphony.tasks.facts import Note
from symphony.tasks.reducer import Task, duration
from symphony.tasks.wire import Invalid, Json
from symphony.trackers.gitlab.adapter import neutralised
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


def read_draft(desk: Desk, path: str) -> Draft:
    project = desk.project
    draft = drafts.read_draft(path, project.user_id, project.assignee or "me")
    if project.assignee not in (None, draft.assignee):
        raise Invalid(f"{path}: this workflow runs only the tasks of tracker.provider.assignee. Leave assignee out.")
    return draft


def file_task(desk: Desk, draft: Draft) -> Case:
    fields = _issue_fields(draft) | {"labels": f"type:{draft.type}"}
    with desk.project.tracker.well_formed():
        return Case(desk, int(desk.project.tracker.request("POST", "/issues", body=fields).body["iid"]))


def amend(case: Case, draft: Draft) -> None:
    others = ",".join(f"type:{name}" for name in agreement.KINDS_BY_TYPE if name != draft.type)
    fields = _issue_fields(draft) | {"add_labels": f"type:{draft.type}", "remove_labels": others}
    case.desk.project.tracker.request("PUT", f"/issues/{case.iid}", body=fields)


def _issue_fields(draft: Draft) -> Json:
    return {"title": draft.title, "description": neutralised(draft.description), "assignee_ids": [int(draft.assignee)]}


def propose(case: Case) -> Note:
    """The version is that of the description as GitLab stored it."""
    task = case.peek(case.read())
    offer = agreement.offer(task.facts.issue.description)
    text = (
        f"## Proposed agreement\n\n{notices.terms_text(agreement.Agreement.parse(offer))}\n\n"
        f"The description gives the goal and the criteria. The assignee confirms both by adding `{wire.READY}`, or "
        f"with `symphonyctl task authorize {case.iid}`. Any later edit of the description needs a new proposal."
    )
    return _post(case, task, f"{text}\n\n{wire.trailer('candidate', {'action': 'authorize', 'data': offer})}")


def short_form(case: Case, task: Task, action: str, words: Sequence[str], extra: Json) -> Json:
    """The complete decision. `extra` goes into its data."""
    fewest, most, usage = _WORDS[action]
    if len(words) < fewest or (most is not None and len(words) > most):
        raise Invalid(f"Write this decision as: {action} {usage}".strip())
    if action == "authorize":
        return {"action": action, "data": agreement.offer(task.facts.issue.description)}
    if not task.contract:
        raise Invalid(f"Nobody has authorized this task. Run `symphonyctl task authorize {case.iid}` first.")
    return {"action": action, "contract": task.contract, "data": _data(case, task, action, words) | extra}


def _data(case: Case, task: Task, action: str, words: Sequence[str]) -> Json:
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
            return completed(case, task, read_object(words[0]))
        case "accept":
            if not words and not task.ledger.delivery:
                raise Invalid("No manifest has been submitted, so there is nothing to accept.")
            return {"manifest": words[0] if words else task.ledger.delivery and task.ledger.delivery.source.ref}
    return {"reason": " ".join(words)}


def completed(case: Case, task: Task, data: Json) -> Json:
    """Fills in what a person would have to compute: the contract, and each item's present version."""
    wanted = [Condition("mr", number) for number in manifest.named_merge_requests(data)]
    facts = case.desk.project.with_related(task.facts, wanted)

    def version(url: str) -> str | None:
        if not (found := re.search(r"(#note_|/merge_requests/)([0-9]{1,18})$", url)):
            return None
        if found[1] == "#note_":
            return note.body_digest if (note := facts.notes.get(int(found[2]))) else None
        return request.sha if (request := facts.merge_requests.get(int(found[2]))) else None

    items = [{"version": version(str(item.get("url")))} | item for item in data["items"]]
    return {"contract": task.contract} | data | {"items": items}


def decide(case: Case, task: Task, decision: Json, explanation: str) -> Note:
    decisions.check(decision)
    text = "\n\n".join(filter(None, (wire.inert(_headline(decision)), wire.inert(explanation).strip())))
    note = _post(case, task, f"{text}\n\n{wire.trailer('workflow', decision)}")
    if decision["action"] == "authorize" and wire.READY not in task.facts.issue.labels:
        case.desk.project.relabel(case.iid, [wire.READY], [])
    case.desk.state.ask_daemon("refresh")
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


def _post(case: Case, task: Task, body: str) -> Note:
    """Tries the note on the reducer first, so that nothing is posted which the engine would ignore."""
    facts, project = task.facts, case.desk.project
    at = utc_at(max([time.time(), *(source.time + 0.002 for source in task.history.sources)]))
    trial = Note(max(facts.notes, default=0) + 1, body, project.account, None, at, at)
    if not trial.statement or trial.statement.action.startswith("say_"):
        raise Invalid("The text opens a code fence and does not close it.")
    if reason := case.peek(replace(facts, notes={**facts.notes, trial.id: trial})).ignored.get(trial.ref):
        raise Invalid(
            f"Nothing was posted, since Symphony would ignore it: {reason}. The token is user {project.account}'s."
        )
    return project.post(case.iid, body)
