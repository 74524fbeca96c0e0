"""Turns a short YAML file into an issue's title, description and checked contract."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from symphony.tasks import wire
from symphony.tasks.agreements import agreement
from symphony.tasks.agreements.facts import seconds
from symphony.tasks.wire import Invalid, Json
from symphony.workflow import front_matter
from symphony.workflow.spelling import suggestion

MAX_FILE_BYTES = 200_000
_KEYS = (
    *("title", "goal", "type", "criteria", "deliverables", "assignee", "acceptor", "reviewers", "acceptance_mode"),
    *("budget", "deadline", "close_on_conclusion", "dependencies"),
)
_UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_SPAN = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(s|m|h|d)(?:ec(?:ond)?s?|in(?:ute)?s?|(?:ou)?rs?|ays?)? ?")


@dataclass(frozen=True)
class TaskDraft:
    """An issue that is ready to be filed."""

    title: str
    description: str
    type: str
    assignee: str


def milliseconds(text: object) -> int:
    written = str(text).strip().lower()
    if not written or _SPAN.sub("", written):
        raise Invalid(f"{written!r} is not a length of time; write it as 90m, 6h or 1h30m")
    return round(sum(float(count) * _UNIT_MS[unit] for count, unit in _SPAN.findall(written)))


def read_draft(path: str, user_id: Callable[[str], str], assignee: str) -> TaskDraft:
    """`user_id` looks a person up, and `assignee` serves where the file names none."""
    document = front_matter.parse_yaml(front_matter.read_text(path, MAX_FILE_BYTES), path)
    given = {key: value for key, value in document.fields.items() if value is not None}

    @contextlib.contextmanager
    def at(key: str) -> Iterator[object]:
        try:
            yield given.get(key)
        except Invalid as error:
            raise Invalid(f"{path}:{document.line(key)}: {error}.") from None

    for key in given.keys() - set(_KEYS):
        raise Invalid(f"{path}:{document.line(key)}: there is no key {key!r}.{suggestion(key, _KEYS)}")
    with at("title") as value:
        title = wire.name(str(value or "").strip(), "title")
    with at("goal") as value:
        if not isinstance(goal := value, str):
            raise Invalid("goal must say, as text, what is wanted and what the agent may do")
    with at("type") as value:
        task_type = wire.one_of(str(value).lower(), "type", *agreement.KINDS_BY_TYPE)
    with at("criteria") as value:
        criteria = _named(value, "criteria")
    with at("deliverables") as value:
        usual = {"code" if kind == "mr" else kind: kind for kind in sorted(agreement.KINDS_BY_TYPE[task_type])}
        kinds = usual if value is None else _named(value, "deliverables")
    assignee = user_id(str(given.get("assignee", assignee)))
    reviewers = given.get("reviewers", [])
    terms: Json = {
        "type": task_type,
        "criteria": list(criteria),
        "deliverables": [{"id": name, "kind": kind} for name, kind in kinds.items()],
        "acceptor": user_id(str(given.get("acceptor", assignee))),
        "reviewers": [user_id(str(name)) for name in (reviewers if isinstance(reviewers, list) else [reviewers])],
        "acceptance_mode": "separate",
    }
    terms |= {key: given[key] for key in ("acceptance_mode", "close_on_conclusion", "dependencies") if key in given}
    with at("budget") as value:
        terms |= {} if value is None else {"budget_ms": milliseconds(value)}
    with at("deadline") as value:
        if value is not None:
            if not (moment := seconds(value)):
                raise Invalid("deadline must be a time with its zone, such as 2027-03-01T18:00:00Z")
            terms["deadline"] = round(moment * 1000)
    try:
        agreement.Agreement.parse(terms)
    except Invalid as error:
        raise Invalid(f"{path}: {error}.") from None
    listed = "\n".join(f"- **{name}**" + (f": {text}" if text else "") for name, text in criteria.items())
    prose = wire.inert(f"{goal.strip()}\n\n## Acceptance criteria\n\n{listed}")
    description = f"{prose}\n\n{wire.trailer('contract', agreement.sealed(terms))}"
    with at("goal"):
        if not agreement.described(description):
            raise Invalid("goal opens a code fence and does not close it")
    return TaskDraft(title, description, task_type, assignee)


def _named(value: object, what: str) -> dict[str, str]:
    """A map of ids to text, also when it is written as a list of ids or of such maps."""
    found: dict[str, str] = {}
    for item in value if isinstance(value, list) else [value]:
        pairs = list(item.items()) if isinstance(item, dict) else [(item, None)]
        if isinstance(item, dict) and item.keys() == {"id", "kind"}:
            pairs = [(item["id"], item["kind"])]
        for name, text in pairs:
            if not isinstance(name, str | int | float) or str(name) in found or isinstance(text, list | dict):
                raise Invalid(f"{what} must map each id, once, to one piece of text")
            found[str(name)] = "" if text is None else str(text).strip()
    return found
