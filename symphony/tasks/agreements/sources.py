"""Consumes each note and event once, pinning whatever GitLab could later show differently.

A source records what was said, by whom and when. What it achieves is for the rulings, which take all sources in
their native order, so the order in which they were noticed changes nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from symphony.tasks import wire
from symphony.tasks.agreements import agreement, authority
from symphony.tasks.agreements.authority import Delegation
from symphony.tasks.agreements.decisions import Statement
from symphony.tasks.agreements.facts import Note, ResourceEvent, TaskFacts, seconds
from symphony.tasks.wire import Invalid, Json

RESTRICTING = frozenset({"pause", "restrict", "say_pause", "say_unclear"})
EDITED = "it was edited, or got a reaction before Symphony saw it; post it again"
_LABEL_ACTIONS = {wire.READY: "authorize", wire.REWORK: "rework", wire.ACCEPT: "accept"}


class Source(Struct, frozen=True, omit_defaults=True):
    """A note or an event, as it was when it was consumed."""

    ref: str
    origin: str  # note, label or state
    id: int
    time: float  # on GitLab's clock
    action: str  # a Statement's, or answer, unready or reopen
    actor: str | None = None  # the person whose decision it is
    data: Json = {}
    contract: str | None = None
    problem: str | None = None
    meaning: str | None = None
    # The note that it rests on: its own, or the one that a label is bound to.
    note: int | None = None
    note_ref: str | None = None
    note_digest: str | None = None
    described: str | None = None  # for an authorization, the version of the description when it was consumed
    project_url: str | None = None  # for a manifest, likewise
    # For a signed decision.
    publisher: str | None = None
    grant: str | None = None
    public_key: str | None = None

    def flaw(self, facts: TaskFacts, delegation: Delegation | None) -> str | None:
        """Why the source can no longer serve as evidence."""
        if self.origin == "label" and not any(event.ref == self.ref for event in facts.events):
            return "its label event is gone, or has lost its actor"
        if self.note is None or self.note not in facts.notes:
            return f"note {self.note} is gone"
        if facts.notes[self.note].body_digest != self.note_digest:
            return f"note {self.note} was edited"
        if self.grant and (delegation and delegation.public_key) != self.public_key:
            return "the key that signed it is no longer configured"
        return None


class Intake:
    """One pass over the facts: the `fresh` sources that the journal lacks, and why notes are `ignored`."""

    def __init__(
        self,
        facts: TaskFacts,
        delegation: Delegation | None,
        known: list[Source],
        request_kinds: Mapping[str, str],
        authorizer: str | None,
    ) -> None:
        self.fresh: list[Source] = []
        self.ignored: dict[str, str] = {}
        self._facts, self._delegation, self._request_kinds = facts, delegation, request_kinds
        self._proposers = {authorizer, facts.assignee, facts.engine, delegation and delegation.publisher} - {None}
        self._people = set(self._proposers)
        self._versions: dict[int, dict[str | None, Source]] = {}
        self._consumed: set[tuple[str, object]] = set()
        for source in known:
            self._index(source)
        spoken = sorted((note for note in facts.notes.values() if note.statement), key=lambda note: note.id)
        # Offers come first, since they name the people whose notes count.
        for note in sorted(spoken, key=lambda note: _said(note).payload.get("action") != "authorize"):
            if note.meaning not in self._versions.get(note.id, ()):
                self._take_note(note, _said(note))
        for event in sorted(facts.events, key=lambda event: event.id):
            if (event.origin, event.id) not in self._consumed:
                self._take_event(event, spoken)
        self._take_answers([*known, *self.fresh])

    def _index(self, source: Source) -> None:
        if source.action == "answer":
            self._consumed.add(("answer", source.data["key"]))
        elif source.origin == "note":
            self._versions.setdefault(source.id, {})[source.meaning] = source
        else:
            self._consumed.add((source.origin, source.id))
        if source.grant:
            self._consumed.add(("grant", source.grant))
        if source.action == "notice":
            self._consumed.add(("notice", source.data["key"]))
        if "issue_version" in source.data and not source.problem and source.actor in self._proposers:
            self._name_people(source)

    def _name_people(self, offer: Source) -> None:
        if offer.action in ("authorize", "candidate"):
            terms = agreement.Agreement.parse(offer.data)
            self._people.update((terms.acceptor, *terms.reviewers))

    def _add(self, source: Source) -> None:
        self.fresh.append(source)
        self._index(source)

    def _take_note(self, note: Note, said: Statement) -> None:
        if said.action == "notice":
            self._take_notice(note, said.payload["key"])
        elif note.author not in self._people:
            self.ignored[note.ref] = "its author has no part in the agreement"
        elif note.created is None or note.updated is None:
            self.ignored[note.ref] = "GitLab gives no time for it"
        else:
            source = _from_note(note, note.updated, said.action)
            try:
                source = self._read(source, note, said)
            except Invalid as error:
                source = replace(source, problem=str(error))
            self._add(source)

    def _read(self, source: Source, note: Note, said: Statement) -> Source:
        if said.problem:
            raise Invalid(said.problem)
        # Any Maintainer can edit a note, and GitLab names no editor. So an edit may stop work, and do nothing else.
        if said.action not in RESTRICTING and (note.created != note.updated or note.id in self._versions):
            raise Invalid(EDITED)
        if "authority" in said.payload:
            grant = authority.verify(said.payload, note, self._delegation, self._facts)
            if ("grant", grant) in self._consumed:
                raise Invalid("it is a copy of an earlier signed decision")
            assert self._delegation
            signer = self._delegation
            source = replace(
                source, actor=signer.principal, publisher=note.author, grant=grant, public_key=signer.public_key
            )
        data = said.payload.get("data", {})
        if said.action == "accept":
            data = {"manifest": self._pinned_ref(data["manifest"])}
        elif said.action == "manifest":
            source = replace(source, project_url=self._facts.project_url)
        elif said.action == "candidate" and said.payload["action"] != "authorize":
            data = {}
        contract = None if said.action == "authorize" else said.payload.get("contract")
        contract = self._pinned_ref(contract) if isinstance(contract, str) else None
        return self._checked_offer(replace(source, data=data, contract=contract))

    def _checked_offer(self, source: Source) -> Source:
        if source.action != "authorize":
            return source
        description = self._facts.issue.description
        version = wire.digest(description)
        mismatch = agreement.mismatch(source.data, description, by_label=source.origin == "label")
        if mismatch and source.data["issue_version"] == version:
            raise Invalid(mismatch)
        return replace(source, described=version)

    def _pinned(self, note: Note) -> Source | None:
        return self._versions.get(note.id, {}).get(note.meaning)

    def _pinned_ref(self, ref: str) -> str:
        """After a reaction, people compute another reference for the same note than the journal holds."""
        number = ref.removeprefix("note:").partition("@")[0]
        note = self._facts.notes.get(int(number)) if number.isdecimal() and len(number) < 20 else None
        pinned = self._pinned(note) if note and note.ref == ref else None
        return pinned.ref if pinned else ref

    def _take_notice(self, note: Note, key: str) -> None:
        if note.author == self._facts.engine and note.created is not None and ("notice", key) not in self._consumed:
            self._add(replace(_from_note(note, note.created, "notice"), data={"key": key}))

    def _take_event(self, event: ResourceEvent, spoken: list[Note]) -> None:
        if event.action == "add" and event.label in _LABEL_ACTIONS:
            action = _LABEL_ACTIONS[event.label]
        elif (event.action, event.label) == ("remove", wire.READY):
            action = "unready"
        elif event.action == "reopened":
            action = "reopen"
        else:
            return
        time = seconds(event.created_at)
        # Without a time of its own it follows all that is known, where it can restrict and cannot have been released.
        latest = max((note.updated or 0 for note in spoken), default=0) if time is None else time
        source = Source(event.ref, event.origin, event.id, latest, action, event.actor)
        if event.action == "add":
            try:
                source = self._bound(source, time, spoken)
            except Invalid as error:
                source = replace(source, problem=str(error))
        self._add(source)

    def _bound(self, label: Source, time: float | None, spoken: list[Note]) -> Source:
        if label.actor is None or time is None:
            raise Invalid("GitLab does not say who added the label, or when")
        what = "manifest" if label.action == "accept" else f"{label.action} candidate"
        offers = [note for note in self._offers(label.action, spoken) if (note.created or 0) <= time]
        if not offers:
            raise Invalid(f"no {what} precedes the label")
        note = max(offers, key=lambda note: note.created or time)
        if note.created in (None, time) or sum(other.created == note.created for other in offers) > 1:
            raise Invalid(f"the times do not prove which {what} the label means")
        pinned = self._pinned(note)
        if pinned is None or pinned.problem:
            raise Invalid(f"the newest {what}, note {note.id}, is unusable" + (f": {pinned.problem}" if pinned else ""))
        label = replace(label, note=note.id, note_ref=pinned.ref, note_digest=pinned.note_digest)
        if label.action == "accept":
            return replace(label, data={"manifest": pinned.ref})
        return self._checked_offer(replace(label, data=_said(note).payload["data"], contract=pinned.contract))

    def _offers(self, action: str, spoken: Iterable[Note]) -> Iterable[Note]:
        """The notes that a label could mean."""
        authors = self._proposers if action == "authorize" else self._people
        for note in spoken:
            said = _said(note)
            if note.author not in authors:
                continue
            if action != "accept":
                if said.action == "candidate" and said.payload.get("action") == action:
                    yield note
            elif said.action == "manifest" or (
                said.action == "notice"
                and self._pinned(note)
                and self._request_kinds.get(said.payload["key"]) == "handoff"
            ):
                yield note

    def _take_answers(self, sources: list[Source]) -> None:
        notices = {source.id: source for source in sources if source.action == "notice"}
        for notice in notices.values():
            key = notice.data["key"]
            if self._request_kinds.get(key) == "question" and ("answer", key) not in self._consumed:
                # Under the assignee's own token, an edit could take the marker off a later notice.
                for note in [note for note in replies(self._facts, notice) if note.id not in notices][:1]:
                    self._add(replace(_from_note(note, note.created or 0, "answer"), data={"key": key}))


def replies(facts: TaskFacts, notice: Source) -> list[Note]:
    """The sole assignee's own notes after a notice, oldest first."""
    assignee = facts.sole_assignee
    own = (note for note in facts.notes.values() if assignee and note.author == assignee)
    after = [note for note in own if (note.created or 0, note.id) > (notice.time, notice.id)]
    return sorted((note for note in after if not wire.is_marked(note.body)), key=lambda note: (note.created, note.id))


def _said(note: Note) -> Statement:
    assert note.statement
    return note.statement


def _from_note(note: Note, time: float, action: str) -> Source:
    source = Source(note.ref, "note", note.id, time, action, note.author, meaning=note.meaning)
    return replace(source, note=note.id, note_digest=note.body_digest)
