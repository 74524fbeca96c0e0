"""Delivery manifests: what they must cover, and whether the native evidence bears them out."""

from __future__ import annotations

import re
from dataclasses import dataclass

from symphony.tasks import wire
from symphony.tasks.agreements.agreement import Agreement
from symphony.tasks.agreements.facts import MergeRequest, TaskFacts
from symphony.tasks.wire import Invalid, Json

PLACEHOLDER = "$publication"


@dataclass(frozen=True)
class Item:
    """One deliverable, at the version that was submitted."""

    id: str
    kind: str
    url: str
    number: int  # of the merge request or the note
    version: str
    criteria: tuple[str, ...]
    checks: bool
    review: bool


@dataclass(frozen=True)
class Gap:
    """Why an item is not delivered. `kind` is that of the restriction which says so."""

    item: Item
    kind: str
    reason: str


def parse_items(data: Json, agreement: Agreement, project_url: str, iid: int) -> tuple[Item, ...]:
    """`project_url` is that of the time of submission, so that renaming a project withdraws no delivery."""
    items = tuple(_item(row, agreement, project_url, iid) for row in wire.objects(data.get("items"), "items"))
    if missing := set(agreement.deliverables).difference(item.id for item in items):
        raise Invalid(f"the manifest lacks the deliverable {', '.join(sorted(missing))}")
    if missing := set(agreement.criteria).difference(*(item.criteria for item in items)):
        raise Invalid(f"no item of the manifest covers the criterion {', '.join(sorted(missing))}")
    return items


def _item(row: Json, agreement: Agreement, project_url: str, iid: int) -> Item:
    what = f"item {row['id']}"
    if not (kind := agreement.deliverables.get(row["id"])):
        raise Invalid(f"{what} is no deliverable of the agreement, which has: {', '.join(agreement.deliverables)}")
    wire.one_of(row.get("kind"), f"the kind of {what}", kind)
    criteria = wire.names(row.get("criteria"), f"the criteria of {what}")
    if unknown := set(criteria).difference(agreement.criteria):
        raise Invalid(f"{what} names a criterion that the agreement lacks: {', '.join(sorted(unknown))}")
    url = wire.name(row.get("url"), f"the url of {what}")
    route = "merge_requests/" if kind == "mr" else f"(?:issues|work_items)/{iid}#note_"
    if not (found := re.fullmatch(rf"{re.escape(project_url)}/-/{route}([1-9][0-9]{{0,18}})", url)):
        shape = "merge_requests/NUMBER" if kind == "mr" else f"issues/{iid}#note_ID"
        raise Invalid(f"the url of {what} must have the form {project_url}/-/{shape}")
    version = wire.name(row.get("version"), f"the version of {what}")
    if version == PLACEHOLDER:
        raise Invalid(f"{what} still has a {PLACEHOLDER} placeholder")
    checks, review = (wire.flag(row.get(key, False), f"{key} of {what}") for key in ("checks", "review"))
    return Item(row["id"], kind, url, int(found[1]), version, criteria, checks, review)


def named_merge_requests(data: Json) -> set[int]:
    urls = (str(item.get("url")) for item in wire.objects(data.get("items"), "items"))
    return {int(found[1]) for url in urls if (found := re.search(r"/-/merge_requests/([0-9]{1,18})$", url))}


def bind(data: Json, publication: MergeRequest | None, project_url: str) -> Json:
    """Puts the merge request that is being published in the place of its paired placeholders."""
    rows = wire.objects(data.get("items"), "items")
    open_rows = [row for row in rows if PLACEHOLDER in (row.get("url"), row.get("version"))]
    if publication is None:
        if open_rows:
            raise Invalid(f"{PLACEHOLDER} stands for the merge request being published, and none was named")
        return data
    if len(open_rows) != 1 or open_rows[0].get("url") != open_rows[0].get("version"):
        raise Invalid(f"exactly one item needs {PLACEHOLDER} as both its url and its version")
    bound = {"url": f"{project_url}/-/merge_requests/{publication.iid}", "version": publication.sha}
    return data | {"items": [row | bound if row is open_rows[0] else row for row in rows]}


def gaps(items: tuple[Item, ...], facts: TaskFacts) -> list[Gap]:
    return [Gap(item, *found) for item in items if (found := _gap(item, facts))]


def _gap(item: Item, facts: TaskFacts) -> tuple[str, str] | None:
    if item.kind == "report":
        if not (note := facts.notes.get(item.number)):
            return "evidence", f"the report of {item.id} is not a note of this issue"
        return None if note.body_digest == item.version else ("evidence", f"the report of {item.id} has changed")
    what = f"merge request !{item.number}"
    if not (request := facts.merge_requests.get(item.number)):
        return "evidence", f"{what} cannot be found"
    if request.sha != item.version:
        return "evidence", f"the source of {what} is not the submitted version"
    if request.state == "closed":
        return "evidence", f"{what} was closed without a merge"
    if not (item.checks and item.review):
        return "attestation", f"the manifest does not attest the checks and the technical review of {what}"
    return None if request.state == "merged" else ("merge", f"{what} is not merged")
