"""What one note says, before anyone asks who wrote it."""

from __future__ import annotations

from dataclasses import dataclass, field

from symphony.tasks import wire
from symphony.tasks.agreements import agreement
from symphony.tasks.agreements.agreement import Agreement, Condition
from symphony.tasks.agreements.intents import intent
from symphony.tasks.wire import Invalid, Json

ACTIONS = "authorize", "pause", "resume", "release", "restrict", "budget", "rework", "manifest", "accept", "cancel"
EVIDENCE = "authorize", "candidate", "manifest", "accept"  # what a later proof rests on


@dataclass(frozen=True)
class Statement:
    """What a note asks for."""

    action: str  # one of ACTIONS, or candidate, notice, malformed, say_pause, say_resume or say_unclear
    payload: Json = field(default_factory=dict)
    problem: str | None = None


def read(body: str) -> Statement | None:
    """None for discussion."""
    if wire.is_marked(body):
        return Statement("notice", {"key": key}) if (key := wire.notice_key(body)) else None
    try:
        block = wire.read_trailer(body, "workflow", "candidate")
    except Invalid as error:
        return Statement("malformed", problem=str(error))
    if block is None:
        return Statement(f"say_{said}") if (said := intent(body)) else None
    kind, payload = block
    action = "candidate" if kind == "candidate" else payload.get("action")
    try:
        check(payload)
        if kind == "candidate":
            _check_candidate(payload)
    except Invalid as error:
        return Statement(str(action) if action in (*ACTIONS, "candidate") else "malformed", payload, str(error))
    return Statement(str(action), payload)


def _check_candidate(payload: Json) -> None:
    if wire.one_of(payload["action"], "a candidate's action", "authorize", "rework") == "authorize":
        agreement.checked(agreement.contract_of(payload["data"]))


def check(decision: Json) -> None:
    """Checks all that can be told without the agreement."""
    action = wire.one_of(decision.get("action"), "action", *ACTIONS)
    if not isinstance(data := decision.get("data"), dict):
        raise Invalid("data must be an object")
    if action != "authorize" and not isinstance(decision.get("contract"), str):
        raise Invalid("the decision needs a top-level contract that names its authorization")
    if action == "authorize":
        wire.name(data.get("issue_version"), "data.issue_version")
        (agreement.checked if "contract_sha" in data else Agreement.parse)(agreement.contract_of(data))
    elif action in ("pause", "restrict"):
        _check_restriction(action, data)
    elif action in ("resume", "release"):
        if not wire.names(data.get("restrictions"), "data.restrictions") and action == "release":
            raise Invalid("data.restrictions must name what to release")
    elif action == "budget":
        wire.positive(data.get("add_ms"), "data.add_ms")
    elif action == "rework":
        wire.names(data.get("criteria"), "data.criteria")
        if not isinstance(data.get("changes"), list):
            raise Invalid("data.changes must be a list, and an empty one for rework within the agreement")
    elif action == "manifest":
        if data.get("contract") != decision["contract"]:
            raise Invalid("contract and data.contract must name the same authorization")
        wire.objects(data.get("items"), "data.items")
    elif action == "accept":
        wire.name(data.get("manifest"), "data.manifest, the reference of the manifest's note,")
    elif not isinstance(data.get("reason"), str) or not data["reason"].strip():
        raise Invalid("data.reason must say why the task is cancelled")


def _check_restriction(action: str, data: Json) -> None:
    if data.get("restriction") is not None:
        wire.name(data["restriction"], "data.restriction")
    if action == "restrict":
        wire.name(data.get("kind"), "data.kind")
        if data.get("scope") not in (None, "task"):
            wire.names(data["scope"], "data.scope")
        if data.get("condition") is not None:
            Condition.parse(data["condition"], "data.condition")
