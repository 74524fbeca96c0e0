"""What the engine writes in an issue. Each notice has a key, by which it is found again and so posted once."""

from __future__ import annotations

import time
from collections.abc import Iterator

from symphony.tasks import wire
from symphony.tasks.agreements import manifest
from symphony.tasks.agreements.agreement import Agreement
from symphony.tasks.agreements.decisions import EVIDENCE
from symphony.tasks.agreements.restrictions import Restriction
from symphony.tasks.agreements.rulings import notice_key
from symphony.tasks.agreements.sources import EDITED
from symphony.tasks.entries import Requested
from symphony.tasks.reducer import ENDED, Task, duration
from symphony.tasks.summary import need, person

TO_DO = "### 需要你做什么 / What you need to do"
_EDITED = (
    "## A decision was not applied\n\n{link} was edited, or got a reaction before Symphony saw it. GitLab does not "
    f"show who changes a note.\n\n{TO_DO}\n\nIts author: if you mean it, post it again as a new note."
)


def due(task: Task) -> Iterator[tuple[str, str]]:
    """The key and the body of each notice that the issue lacks."""
    if task.state == ENDED or not task.is_touched:
        return
    yield from ((key, wire.marked(text, key)) for key, text in _due(task) if key not in task.rulings.posted)


def _due(task: Task) -> Iterator[tuple[str, str]]:
    stopped = not task.history.live
    if stopped and task.pending and not task.conclusion:
        # Once posted, a request changes what else there is to say.
        request = task.pending[0]
        yield request.key, _request(task, request)
        return
    delivery = task.rulings.delivery
    if stopped and delivery and delivery.source.action == "manifest" and not task.conclusion:
        heading = f"## Delivery submitted\n\nThe manifest is `{delivery.source.ref}`."
        yield f"manifest-{delivery.source.id}", f"{heading}\n\n{_checklist(task, delivery.items)}"
    for restriction in task.restrictions:
        # Work on the other criteria may go on for hours, and a local dispute cannot wait for that.
        if restriction.announced and (stopped or (restriction.scope and task.available and not task.objection)):
            yield notice_key(restriction), _restriction(task, restriction)
    for source in task.history.sources if task.agreement and not task.conclusion else ():
        # Spoilt evidence has a restriction that says so.
        if source.problem == EDITED and source.action not in EVIDENCE:
            yield f"edited-{source.id}", _EDITED.format(link=f"{task.facts.issue.url}#note_{source.id}")


def _code(text: str) -> str:
    return "`" + " ".join(wire.inert(text).replace("`", "'").split()) + "`"


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _restriction(task: Task, restriction: Restriction) -> str:
    wanted = need(task, restriction)
    heading = "Incident" if restriction.kind == "incident" else "This task needs a decision"
    action = wire.inert(f"{_capital(wanted.who)}: {wanted.what}.")
    return f"## {heading}\n\n{wire.quoted(_capital(wanted.why))}\n\n{TO_DO}\n\n{action}"


def _request(task: Task, request: Requested) -> str:
    assert task.agreement
    words = f"{wire.quoted(request.text)}\n\n" if request.text.strip() else ""
    if request.kind == "question":
        action = f"{_capital(person(task, 'assignee'))}: answer in a note below, and the work goes on."
        return f"## The agent has a question\n\n{words}{TO_DO}\n\n{action}"
    if request.kind == "review":
        kind = "continuation" if request.continue_after else "review"
        action = (
            f"{_capital(person(task, 'acceptor'))}: {Restriction('review', kind, '').remedy(task.facts.issue.iid)}."
        )
        link = f"{task.facts.project_url}/-/merge_requests/{request.mr} at {_code(request.version)}"
        return f"## Published for review\n\n{words}Part of the work is in {link}.\n\n{TO_DO}\n\n{action}"
    items = manifest.parse_items(request.manifest, task.agreement, request.project_url, task.facts.issue.iid)
    decision = {"action": "manifest", "contract": request.contract, "data": request.manifest}
    return f"## Delivery submitted\n\n{words}{_checklist(task, items)}\n\n{wire.trailer('workflow', decision)}"


def _checklist(task: Task, items: tuple[manifest.Item, ...]) -> str:
    assert task.agreement
    lines = []
    for item in items:
        line = f"- {_code(item.id)}: {item.url} at {_code(item.version)}, for {', '.join(map(_code, item.criteria))}"
        if item.kind == "mr":
            checks, review = ("attested" if done else "**pending**" for done in (item.checks, item.review))
            line += f"; checks {checks}, technical review {review}"
        lines.append(line)
    requests = [item for item in items if item.kind == "mr"]
    steps = [f"Read the report {item.url}" for item in items if item.kind == "report"]
    merged = {number for number, found in task.facts.merge_requests.items() if found and found.state == "merged"}
    steps += [
        f"Look over {item.url}, which is merged"
        if item.number in merged
        else f"Merge {item.url} once you approve of it"
        for item in requests
    ]
    if not all(item.checks and item.review for item in requests):
        steps.append("Finish the pending checks and review, then submit a manifest that attests them")
    if task.agreement.acceptance_mode == "separate":
        steps.append(f"To accept the delivery, add the label `{wire.ACCEPT}` (afresh, if it is on already)")
    else:
        steps[-1] += ". The merge accepts the delivery"
    rework = f'symphonyctl task decide {task.facts.issue.iid} rework CRITERION -m "what to repair"'
    steps.append(f"Or request rework within the agreement: `{rework}`")
    no_request = "" if requests else " This task delivers reports only, so it is right that there is no merge request."
    opening = f"This is for {person(task, 'acceptor')}.{no_request}"
    return "\n".join([*lines, "", TO_DO, "", opening, "", *(f"1. {step}" for step in steps)])


def terms_text(terms: Agreement) -> str:
    """An agreement for people to read."""
    deliverables = (
        f"{_code(name)} ({'merge request' if kind == 'mr' else kind})" for name, kind in terms.deliverables.items()
    )
    lines = {
        "Type": terms.type,
        "Criteria": ", ".join(map(_code, terms.criteria)),
        "Deliverables": ", ".join(deliverables),
        "Acceptor": f"user {terms.acceptor}, by {'the merge' if terms.acceptance_mode == 'merge' else 'a decision'}",
        "Reviewers": ", ".join(f"user {reviewer}" for reviewer in terms.reviewers),
        "Budget": duration(terms.budget_ms) if terms.budget_ms else "the workflow's default",
        "Deadline": terms.deadline and time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(terms.deadline / 1000)),
        "Depends on": ", ".join(str(dependency.condition) for dependency in terms.dependencies),
        "Closing": "Symphony closes the issue" if terms.close_on_conclusion else "a person closes the issue",
    }
    return "\n".join(f"- **{title}:** {text}" for title, text in lines.items() if text)
