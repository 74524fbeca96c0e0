"""The one reducer: native facts, journal entries and the time give a task's state and all that is due.

It is pure. The poll, the worker, cleanup and the command line all call it, and none decides anything besides.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from symphony.model.entries.base import ExtensionEntry
from symphony.model.entries.extension import BudgetReading
from symphony.tasks import wire
from symphony.tasks.agreements import agreement, manifest
from symphony.tasks.agreements.agreement import Condition
from symphony.tasks.agreements.authority import Delegation
from symphony.tasks.agreements.facts import TaskFacts
from symphony.tasks.agreements.restrictions import Restriction
from symphony.tasks.agreements.rulings import Rulings
from symphony.tasks.agreements.sources import Intake, Source
from symphony.tasks.entries import AuthorizerProved, ClockWentBack, SourceConsumed
from symphony.tasks.history import TaskHistory

READY, RUNNING, WAITING, REVIEW, ENDED = "ready", "running", "waiting", "review", "ended"
# An open interval is written down this often, which bounds what a clock that is set back can hide.
CHECKPOINT_S = 60
CLOCK_SLACK_S = 1


@dataclass(frozen=True)
class Terms:
    """What the rest of Symphony contributes."""

    default_budget_ms: int
    delegation: Delegation | None = None
    hold: str | None = None  # why the scheduler will not run the task, until a person acts
    awaits_operator: bool = False  # dispatch is paused, or Codex needs a repair


class Task:
    """The outcome of one reduction. It holds only once `entries` are in the journal."""

    def __init__(self, facts: TaskFacts, entries: Iterable[ExtensionEntry], now: float, terms: Terms) -> None:
        self.facts, self.history, self.now, self._delegation = facts, TaskHistory.of(entries), now, terms.delegation
        self.entries: list[ExtensionEntry] = []
        history = self.history
        self.authorizer = history.authorizer or facts.sole_assignee
        kinds = {key: request.kind for key, request in history.requests.items()}
        intake = Intake(facts, terms.delegation, history.sources, kinds, self.authorizer)
        for source in intake.fresh:
            self._record(SourceConsumed(source))
        if clock_went_back := now < history.meter.at - CLOCK_SLACK_S:
            self._record(ClockWentBack())
        self.rulings = rulings = Rulings(history, facts.issue.iid, self.authorizer)
        self.ignored = intake.ignored | rulings.ignored
        self.agreement = rulings.authorization.terms if rulings.authorization else None
        self.proof, self._doubt = self._prove()
        if self.proof and self.authorizer and not history.authorizer:
            self._record(AuthorizerProved(self.authorizer))

        agreed_ms = self.agreement.budget_ms if self.agreement else None
        self.limit_ms = (agreed_ms or history.default_budget_ms or terms.default_budget_ms) + rulings.added_ms
        self.pending = [
            request
            for key, request in history.requests.items()
            if key not in rulings.posted and rulings.authorization and rulings.authorization.is_named(request.contract)
        ]
        self.conclusion, undelivered = self._conclude()
        self.restrictions = (
            [*self._after_conclusion()] if self.conclusion else [*self._before_conclusion(), *undelivered]
        )
        if history.unconfirmed:
            reason = f"its last run is not proved stopped: {history.unconfirmed}"
            self.restrictions.insert(0, _whole("unconfirmed_stop", reason, history.run and history.run.run))
        self.available = self._available()
        self.brief = self._brief()
        if self.available and history.stop and history.stop.finished == self.brief:
            self.restrictions.append(_whole("scope_done", "the criteria that are not restricted have been worked on"))
            self.available = ()
        self.used_ms = self._meter(bool(terms.hold) or terms.awaits_operator, clock_went_back)
        if self.used_ms >= self.limit_ms and not (self.conclusion or rulings.delivery):
            reason = f"its budget of {duration(self.limit_ms)} is used up"
            self.restrictions.append(_whole("budget", reason, self.limit_ms))
            self.available = ()
        if terms.hold and self.available:
            self.restrictions.append(_whole("held", terms.hold))
        self.state = self._state()

    @property
    def contract(self) -> str | None:
        """The reference that a decision names."""
        authorization = self.rulings.authorization
        return (self.proof or authorization.proofs[-1]).ref if authorization else None

    @property
    def is_touched(self) -> bool:
        """Whether anyone has tried to start it. Until then the engine writes nothing on the issue."""
        return bool(self.agreement or self.rulings.refused_offer or wire.READY in self.facts.issue.labels)

    @property
    def labels(self) -> frozenset[str]:
        """The engine's labels that belong on the issue."""
        failed = {wire.FAILED} if self._has("incident", "unconfirmed_stop") else set()
        if self.history.live:
            return frozenset({wire.RUNNING, *failed})
        if self.state in (READY, ENDED) or not self.is_touched:
            return frozenset()
        return frozenset(failed or {wire.REVIEW if self.state == REVIEW else wire.BLOCKED})

    @property
    def closes(self) -> bool:
        return self._has("closing") and not self.history.live

    @property
    def objection(self) -> str | None:
        """Why no agent may start or go on."""
        if self.state == ENDED:
            return f"the task has ended ({self.conclusion or 'it was never authorized'})"
        if not self.available:
            return "; ".join(restriction.reason for restriction in self.restrictions) or f"it is {self.conclusion}"
        if self.history.live and self.history.run and self.history.run.brief != self.brief:
            return "its instructions have changed"
        return None

    @property
    def wanted(self) -> set[Condition]:
        """The merge requests and other issues that the outcome depends on."""
        held = (restriction.condition for restriction in self.rulings.restrictions.values())
        items = self.rulings.delivery.items if self.rulings.delivery else ()
        delivered = {Condition("mr", item.number) for item in items if item.kind == "mr"}
        handed_off = (request.manifest for request in self.pending if request.kind == "handoff")
        delivered |= {Condition("mr", number) for data in handed_off for number in manifest.named_merge_requests(data)}
        return delivered | {Condition(condition.kind, condition.number) for condition in held if condition}

    @property
    def unread(self) -> set[Condition]:
        read = {"mr": self.facts.merge_requests, "issue": self.facts.issues}
        return {condition for condition in self.wanted if condition.number not in read[condition.kind]}

    def _record(self, entry: ExtensionEntry) -> None:
        self.entries.append(stamped := entry.stamped(self.now))
        self.history.add(stamped)

    def _has(self, *kinds: str) -> bool:
        return any(restriction.kind in kinds for restriction in self.restrictions)

    def _prove(self) -> tuple[Source | None, str | None]:
        """The first proof of the authorization that still holds, or else what is wrong with the last."""
        doubt = None
        for proof in self.rulings.authorization.proofs if self.rulings.authorization else ():
            description, by_label = self.facts.issue.description, proof.origin == "label"
            doubt = self._flaw(proof) or agreement.mismatch(proof.data, description, by_label=by_label)
            if not doubt:
                return proof, None
        return None, doubt

    def _flaw(self, source: Source) -> str | None:
        return source.flaw(self.facts, self._delegation)

    def _conclude(self) -> tuple[str | None, list[Restriction]]:
        """`accepted` or `cancelled`, or else what a submitted delivery still lacks."""
        rulings = self.rulings
        if rulings.cancellation:
            return "cancelled", []
        if not (delivery := rulings.delivery) or not self.agreement:
            return None, []
        ref = delivery.source.ref
        if flaw := self._flaw(delivery.source):
            return None, [_whole("evidence", f"the manifest no longer counts: {flaw}", ref)]
        if gaps := manifest.gaps(delivery.items, self.facts):
            return None, [Restriction(f"{gap.kind}-{gap.item.id}", gap.kind, gap.reason, ref) for gap in gaps]
        if self.agreement.acceptance_mode == "separate" and all(map(self._flaw, rulings.acceptances)):
            return None, [_whole("acceptance", "the delivery is complete and awaits acceptance", ref)]
        return "accepted" if self.proof else None, []

    def _after_conclusion(self) -> Iterator[Restriction]:
        if not self.facts.issue.closed:
            granted = self.proof and self.agreement and self.agreement.close_on_conclusion
            basis = self.rulings.cancellation or (self.rulings.delivery and self.rulings.delivery.source)
            reason = f"it is {self.conclusion}, and its issue is still open"
            yield _whole("closing" if granted else "closure", reason, basis and basis.ref)

    def _before_conclusion(self) -> Iterator[Restriction]:
        issue, terms = self.facts.issue, self.agreement
        if issue.closed and terms:
            closures = [event.id for event in self.facts.events if event.action == "closed"]
            yield _whole("closed", "its issue was closed without an acceptance or a cancellation", closures[-1:])
        if not self.facts.sole_assignee:
            yield _whole("assignee", "its issue does not have the configured assignee as its only one")
        if not self.proof:
            yield self._unproved()
        if not terms:
            return
        if issue.labels & _TYPE_LABELS != {f"type:{terms.type}"}:
            yield _whole("type", f"its only type label must be type:{terms.type}", self.contract)
        if "external_routing" not in self.rulings.restrictions and (
            wire.READY not in issue.labels or self.rulings.foreign_ready
        ):
            yield _whole("routing", f"the authorizer has not put {wire.READY} on its issue")
        yield from filter(None, map(self._outstanding, self.rulings.restrictions.values()))
        for request in self.pending:
            yield _whole("request", f"the agent's {request.kind} is about to be posted", request.key)
        if terms.deadline and self.now * 1000 >= terms.deadline and not self.rulings.delivery:
            yield _whole("deadline", "its deadline has passed", terms.deadline)

    def _unproved(self) -> Restriction:
        if not self.is_touched:
            return _whole("proposal", "nobody has authorized it yet")
        refused = self.rulings.refused_offer
        reasons = [self._doubt, self.ignored[refused.ref] if refused else None]
        reason = "; ".join(filter(None, reasons)) or f"no event shows who added {wire.READY}"
        return _whole("authorization", f"no authorization is proved: {reason}", [self.contract, reason])

    def _outstanding(self, restriction: Restriction) -> Restriction | None:
        condition = restriction.condition
        if condition is None or restriction.kind == "review":
            return restriction
        if condition.kind == "issue":
            issue = self.facts.issues.get(condition.number)
            return None if issue and issue.closed else restriction
        if not (request := self.facts.merge_requests.get(condition.number)):
            return restriction
        if condition.version not in (None, request.sha):
            return replace(restriction, kind="review", reason=f"the source of {condition} is not the published version")
        return None if request.state == "merged" else restriction

    def _available(self) -> tuple[str, ...]:
        """The criteria that an agent may work on."""
        scopes = [restriction.scope for restriction in self.restrictions]
        if not self.agreement or self.conclusion or None in scopes:
            return ()
        blocked = {criterion for scope in scopes for criterion in scope or ()}
        return tuple(criterion for criterion in self.agreement.criteria if criterion not in blocked)

    def _brief(self) -> str:
        """Changes when an agent at work has to be told something else."""
        version = self.rulings.authorization and self.rulings.authorization.version
        return wire.digest([version, self.available, [source.ref for source in self.rulings.reworks]])[:16]

    def _state(self) -> str:
        if self.history.live:
            return WAITING if self.history.unconfirmed else RUNNING
        if self.facts.issue.closed and (self.conclusion or not self.agreement):
            return ENDED
        if self._has("acceptance", "review", "continuation") and not self._has("closed", "authorization", "incident"):
            return REVIEW
        return READY if self.available and not self._has("held") else WAITING

    def _meter(self, awaits_operator: bool, clock_went_back: bool) -> int:
        """The time used. Waits that end by themselves are charged; one for a person is not, from the stop on."""
        history, meter = self.history, self.history.meter
        by_itself = all(held.kind in ("dependency", "scope_done") for held in self.restrictions)
        is_charged = history.live or (not (self.conclusion or awaits_operator) and (bool(self.available) or by_itself))
        used_ms = meter.used_by(self.now if is_charged else min(self.now, history.unmetered_stop_at or self.now))
        charging = history.live or (is_charged and meter.charging and used_ms < self.limit_ms)
        is_old = self.now - meter.at >= CHECKPOINT_S or meter.limit_ms != self.limit_ms or history.unmetered_stop_at
        if charging != meter.charging or (charging and is_old) or clock_went_back:
            self._record(BudgetReading(used_ms, self.limit_ms, charging))
        return used_ms


_TYPE_LABELS = {f"type:{name}" for name in agreement.KINDS_BY_TYPE}


def _whole(kind: str, reason: str, source: object = "") -> Restriction:
    return Restriction(kind, kind, reason, str(source))


def duration(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    parts = zip((*divmod(minutes, 60), seconds), ("h", "min", "s"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 s"
