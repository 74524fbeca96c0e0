"""Applies a task's sources in their native order: who may decide what, and what each decision does."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from symphony.tasks import wire
from symphony.tasks.agreements import manifest
from symphony.tasks.agreements.agreement import Agreement, Condition
from symphony.tasks.agreements.restrictions import Restriction
from symphony.tasks.agreements.sources import Source
from symphony.tasks.history import TaskHistory
from symphony.tasks.wire import Invalid


@dataclass
class Authorization:
    """One agreement on one version of the description. Confirming it again adds a proof, and changes nothing else."""

    terms: Agreement
    version: str
    proofs: list[Source] = field(default_factory=list)

    def is_named(self, ref: str | None) -> bool:
        return any(proof.ref == ref for proof in self.proofs)


@dataclass(frozen=True)
class Delivery:
    """A submitted manifest."""

    source: Source
    items: tuple[manifest.Item, ...]


def notice_key(restriction: Restriction) -> str:
    return f"{restriction.kind}-{wire.digest([restriction.id, restriction.source])[:16]}"


class Rulings:
    """What a task's decisions add up to: its agreement, its restrictions, its delivery and its conclusion."""

    def __init__(self, history: TaskHistory, iid: int, authorizer: str | None) -> None:
        self.authorization: Authorization | None = None
        self.restrictions: dict[str, Restriction] = {}
        self.added_ms = 0
        self.delivery: Delivery | None = None
        self.acceptances: list[Source] = []
        self.cancellation: Source | None = None
        self.reworks: list[Source] = []  # since the last delivery
        self.question: Source | None = None  # the notice of the latest one
        self.foreign_ready = False  # someone else put the ready label on, and the authorizer has not acted since
        self.refused_offer: Source | None = None  # the latest attempt to authorize that failed
        self.ignored: dict[str, str] = {}
        self.posted = {source.data["key"]: source for source in history.sources if source.action == "notice"}
        self._iid, self._requests, self._authorizer = iid, history.requests, authorizer
        self._ready_is_on = False
        self._own_removal = False
        self._used_candidates: set[int | None] = set()
        self._position = 0

        steps: list[tuple[float, float, int, Source | Restriction]] = [
            (source.time, _rank(source), position, source)
            for source, position in zip(history.sources, history.positions, strict=True)
        ]
        for time, alarm in history.alarms:
            # A decision after the alarm's notice is a later one, however far the two clocks differ.
            notice = self.posted.get(notice_key(alarm))
            place = min((time, math.inf), (notice.time, notice.id)) if notice else (time, math.inf)
            steps.append((*place, alarm.position, alarm))
        for _, _, self._position, step in sorted(steps, key=lambda step: step[:3]):
            if isinstance(step, Restriction):
                self._hold(step)
                continue
            try:
                self._apply(step)
            except Invalid as error:
                self.ignored[step.ref] = str(error)
                if step.action == "authorize":
                    self.refused_offer = step

    @property
    def _terms(self) -> Agreement:
        assert self.authorization
        return self.authorization.terms

    def _apply(self, source: Source) -> None:
        if source.action == "authorize" and source.origin == "label":
            self._ready(source)
        if source.problem:
            raise Invalid(source.problem)
        if source.action == "authorize":
            self._authorize(source)
        elif source.action == "unready":
            self._unready(source)
        elif source.action in _EVENTS:
            if self.authorization:
                _EVENTS[source.action](self, source)
        elif source.action != "candidate":
            self._check_standing(source)
            _DECISIONS[source.action](self, source)

    def _check_standing(self, source: Source) -> None:
        if not self.authorization:
            raise Invalid("no agreement had been authorized yet")
        terms = self._terms
        who, people = {
            "rework": ("the acceptor or a reviewer", (terms.acceptor, *terms.reviewers)),
            "manifest": ("the authorizer or the acceptor", (self._authorizer, terms.acceptor)),
            "accept": ("the acceptor", (terms.acceptor,)),
        }.get(source.action, ("the authorizer", (self._authorizer,)))
        if source.actor is None or source.actor not in people:
            raise Invalid(f"only {who} may decide this")
        unnamed = source.action.startswith("say_") or (source.origin, source.action) == ("label", "accept")
        if not unnamed and not self.authorization.is_named(source.contract):
            raise Invalid("its contract is not the authorization that was in force")

    def _hold(self, restriction: Restriction) -> None:
        self.restrictions[restriction.id] = restriction

    def _lift(self, *kinds: str) -> bool:
        lifted = [held.id for held in self.restrictions.values() if held.kind in kinds and self._may_lift(held)]
        for name in lifted:
            del self.restrictions[name]
        return bool(lifted)

    def _may_lift(self, restriction: Restriction) -> bool:
        return self._position > restriction.position

    def _ready(self, source: Source) -> None:
        if self._ready_is_on:  # so it came off without an event
            self._unready(replace(source, actor=None))
        publishers = [proof.publisher for proof in self.authorization.proofs] if self.authorization else []
        self._ready_is_on = True
        self.foreign_ready = source.actor is None or source.actor not in (self._authorizer, *publishers)

    def _unready(self, source: Source) -> None:
        self._ready_is_on = False
        if self.authorization:
            self._own_removal = source.actor == self._authorizer and "external_routing" not in self.restrictions
            reason = f"the label {wire.READY} was removed"
            self._hold(Restriction("external_routing", "external_routing", reason, source.ref))

    def _authorize(self, source: Source) -> None:
        if source.actor is None or source.actor != self._authorizer:
            raise Invalid(f"only {'the authorizer' if self.authorization else 'the sole assignee'} may authorize")
        current = self.authorization
        terms, version = Agreement.parse(source.data), source.data["issue_version"]
        if current and version != source.described == current.version:
            raise Invalid("it is for another version of the description")
        # The label has to come off before it can confirm a new candidate, which explains the removal.
        relabelled = self._own_removal and source.origin == "label"
        if current and relabelled and source.note not in (proof.note for proof in current.proofs):
            self._lift("external_routing")
        self._own_removal = self.foreign_ready = False
        self.refused_offer = None
        if not current or (current.terms, current.version) != (terms, version):
            self.authorization = current = Authorization(terms, version)
            self._start_over(source)
        current.proofs.append(source)

    def _start_over(self, source: Source) -> None:
        self.delivery, self.acceptances, self.cancellation, self.reworks = None, [], None, []
        self._lift("scope", "review", "continuation", "incident")
        self.restrictions = {name: held for name, held in self.restrictions.items() if held.source != "agreement"}
        for dependency in self._terms.dependencies:
            condition = dependency.condition
            name, reason = self._free_name(dependency.id, source), f"it waits for {condition}"
            self._hold(Restriction(name, "dependency", reason, "agreement", dependency.scope, condition))

    def _free_name(self, name: str, source: Source) -> str:
        """A name that another restriction has, or will have, is never taken from it."""
        while name in _ENGINE_NAMES or name in self.restrictions:
            name = f"{name}-{source.id}"
        return name

    def _hold_as(self, source: Source, kind: str, reason: str, scope: tuple[str, ...] | None = None) -> None:
        condition = source.data.get("condition") if kind == "dependency" else None
        name = source.data.get("restriction") or f"{kind}-{source.id}"
        held = self.restrictions.get(name)
        if not (held and held.kind == kind == "pause"):
            name = self._free_name(name, source)
        self._hold(Restriction(name, kind, reason, source.ref, scope, condition and Condition.parse(condition, "")))

    def _pause(self, source: Source) -> None:
        self._lift("clarification")
        self._hold_as(source, "pause", f"the authorizer paused it in note {source.id}")

    def _restrict(self, source: Source) -> None:
        data = source.data
        scope = self._local(data["scope"]) if isinstance(data.get("scope"), list) else None
        if data["kind"] == "pause":
            self._pause(source)
        elif data.get("condition"):
            self._hold_as(source, "dependency", f"it waits for {Condition.parse(data['condition'], '')}", scope)
        else:
            self._hold_as(source, "restriction", f"the authorizer restricted it ({data['kind']})", scope)

    def _local(self, criteria: list[str]) -> tuple[str, ...] | None:
        """A scope that the agreement cannot map is the whole task."""
        return tuple(criteria) if criteria and set(criteria) <= set(self._terms.criteria) else None

    def _say_unclear(self, source: Source) -> None:
        reason = f"note {source.id} may ask to pause or to resume, and does not clearly say which"
        self._hold(Restriction("clarification", "clarification", reason, source.ref))

    def _say_resume(self, source: Source) -> None:
        if not self._lift("pause", "clarification", "decision", "incident"):
            raise Invalid("no pause, question or Incident precedes it")

    def _release(self, source: Source) -> None:
        names = source.data["restrictions"]
        named = [held for held in self.restrictions.values() if held.id in names or held.source in names]
        lifted = [held for held in named if self._may_lift(held)]
        for held in lifted:
            del self.restrictions[held.id]
            self.foreign_ready &= held.kind != "external_routing"
        if not lifted and not (not names and self._lift("incident")):
            raise Invalid("it names no earlier restriction that a release can lift")

    def _budget(self, source: Source) -> None:
        self.added_ms += source.data["add_ms"]

    def _rework(self, source: Source) -> None:
        if source.origin == "label":
            if source.note in self._used_candidates:
                raise Invalid("its candidate has been used before; publish a new one")
            self._used_candidates.add(source.note)
        scope = self._local(source.data["criteria"])
        if scope is None or source.data["changes"]:
            reason = f"the rework in note {source.note} goes beyond the agreement"
            self._hold(Restriction(f"scope-{source.note}", "scope", reason, source.ref, scope))
            return
        self.delivery, self.acceptances = None, []
        self.reworks.append(source)
        self._lift("review", "continuation", "incident")

    def _manifest(self, source: Source) -> None:
        items = manifest.parse_items(source.data, self._terms, source.project_url or "", self._iid)
        self.delivery = Delivery(source, items)
        self.acceptances, self.reworks = [], []
        self._lift("review", "continuation")

    def _accept(self, source: Source) -> None:
        if not self.delivery or self.delivery.source.ref != source.data["manifest"]:
            raise Invalid("it does not name the manifest that was submitted at the time")
        self.acceptances.append(source)

    def _cancel(self, source: Source) -> None:
        self.cancellation = source

    def _reopen(self, source: Source) -> None:
        # Whoever reopens a task disputes its conclusion, and the engine must not close it again on the old one.
        if self.acceptances or self._terms.acceptance_mode == "merge":
            self.delivery = None
        self.acceptances, self.cancellation = [], None
        self._hold(Restriction("reopen", "reopen", "the issue was reopened", source.ref))

    def _notice(self, source: Source) -> None:
        """An agent's request takes its place among people's decisions where its notice stands."""
        request = self._requests.get(key := source.data["key"])
        if not request or not self.authorization or not self.authorization.is_named(request.contract):
            return
        if request.kind == "question":
            self.question = source
            self._hold(Restriction(f"question-{source.id}", "decision", f"the agent asks: {request.text}", key))
        elif request.kind == "handoff":
            self._manifest(replace(source, data=request.manifest, project_url=request.project_url))
        else:
            condition = Condition("mr", request.mr, request.version)
            kind = "continuation" if request.continue_after else "review"
            self.reworks = []
            self._hold(Restriction("review", kind, f"{condition} is published for review", key, None, condition))

    def _answer(self, source: Source) -> None:
        self.restrictions = {
            name: held for name, held in self.restrictions.items() if held.source != source.data["key"]
        }


def _rank(source: Source) -> float:
    """Orders equal times: notes by id, a label before the notes that name it, a restriction after any release."""
    if source.origin == "note":
        return source.id + (0.5 if source.action == "answer" else 0)
    return math.inf if source.action in ("unready", "reopen") else 0


_ENGINE_NAMES = frozenset({"external_routing", "reopen", "clarification", "review", "incident", "clock"})
_EVENTS: dict[str, Callable[[Rulings, Source], None]] = {
    "reopen": Rulings._reopen,
    "notice": Rulings._notice,
    "answer": Rulings._answer,
}
_DECISIONS: dict[str, Callable[[Rulings, Source], None]] = {
    "pause": Rulings._pause,
    "say_pause": Rulings._pause,
    "say_resume": Rulings._say_resume,
    "say_unclear": Rulings._say_unclear,
    "resume": Rulings._release,
    "release": Rulings._release,
    "restrict": Rulings._restrict,
    "budget": Rulings._budget,
    "rework": Rulings._rework,
    "manifest": Rulings._manifest,
    "accept": Rulings._accept,
    "cancel": Rulings._cancel,
}
