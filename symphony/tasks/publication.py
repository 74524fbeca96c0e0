"""Checks what an agent wants to put before people. One journal entry then stops it and makes the notice due."""

from __future__ import annotations

import re
import uuid

from msgspec.structs import replace

from symphony.tasks import wire
from symphony.tasks.agreements import manifest
from symphony.tasks.agreements.facts import MergeRequest
from symphony.tasks.entries import Requested
from symphony.tasks.reducer import Task
from symphony.tasks.wire import Invalid, Json

MAX_TEXT_CHARACTERS = 20_000
# GitLab's default pattern, up to the list of issues that follows the verb.
_CLOSING = re.compile(
    r"\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):? +"
    r"((?:(?:issues? +)?[^\s,]{0,200}?(?:#|/issues/|/work_items/)\d+(?: *,? +and +| *,? *))+)",
    re.I,
)


def question(task: Task, text: object) -> Requested:
    if not isinstance(text, str) or not text.strip():
        raise Invalid("the question must be text")
    return _request(task, "question", text)


def review(task: Task, request: MergeRequest, continue_after: object, text: object) -> Requested:
    after = None if continue_after is None else wire.one_of(continue_after, "continue_after", "merged")
    if task.agreement and "mr" not in task.agreement.deliverables.values():
        raise Invalid("the agreement has no merge request among its deliverables")
    _verify(task, request, may_close=False)
    return replace(_request(task, "review", text), mr=request.iid, version=request.sha, continue_after=after)


def handoff(task: Task, data: Json, request: MergeRequest | None, text: object) -> Requested:
    """`task.facts` must hold the merge requests that the manifest names."""
    entry = _request(task, "handoff", text)
    assert task.agreement and task.rulings.authorization
    if not task.rulings.authorization.is_named(data.get("contract")):
        raise Invalid(f"the manifest's contract must be {task.contract}")
    bound = {"contract": data["contract"], "items": manifest.bind(data, request, task.facts.project_url)["items"]}
    wire.parse_object(wire.canonical(bound), "the manifest")  # the limits of the trailer that will carry it
    items = manifest.parse_items(bound, task.agreement, task.facts.project_url, task.facts.issue.iid)
    for gap in manifest.gaps(items, task.facts):
        if gap.kind == "evidence":
            raise Invalid(gap.reason)
    for item in items:
        if item.kind == "mr" and (delivered := task.facts.merge_requests[item.number]):
            _verify(task, delivered, may_close=task.agreement.acceptance_mode == "merge")
    return replace(entry, contract=data["contract"], manifest=bound, project_url=task.facts.project_url)


def _verify(task: Task, request: MergeRequest, *, may_close: bool) -> None:
    what, iid = f"merge request !{request.iid}", task.facts.issue.iid
    if request.state == "closed" or not request.sha:
        raise Invalid(f"{what} is closed, or has no commit")
    closes = any(re.search(rf"[#/]{iid}\b", found[1]) for found in _CLOSING.finditer(request.text))
    if closes and not may_close and request.state != "merged":
        raise Invalid(f"merging {what} would close the issue before it is accepted; write `Related to #{iid}` in it")


def _request(task: Task, kind: str, text: object) -> Requested:
    if not isinstance(text, str) or len(text) > MAX_TEXT_CHARACTERS:
        raise Invalid(f"the text may have at most {MAX_TEXT_CHARACTERS:,} characters; put more in a report")
    if not task.proof or task.conclusion:
        raise Invalid(f"the task takes no {kind}: {task.objection}")
    if task.pending:
        raise Invalid(f"a {task.pending[0].kind} is already waiting to be posted")
    # Else a delivery would get past a pause, or wipe out a rework, that its agent has yet to hear of.
    if task.history.live and task.objection:
        raise Invalid(f"the run is being stopped, so the task takes no {kind} now: {task.objection}")
    return Requested(f"{kind}-{uuid.uuid4().hex}", kind, task.contract, text)
