"""One look at the local board: which file a name means, and how its issues block each other."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from symphony.errors import Refused, TrackerError, UnknownIssue
from symphony.issue import Blocker, Issue, Rules, normalized
from symphony.trackers.base import Update
from symphony.trackers.local.file import Card
from symphony.trackers.local.finished import FinishedVersions, taken_back
from symphony.trackers.local.folder import BoardFolder

NOT_ON_BOARD, UNREADABLE = "not on the board", "its file is broken"


def meanings(name: str, prefix: str) -> tuple[str, str]:
    """People also write an identifier in another case, as a file's name, or as its number alone."""
    plain = normalized(name).removesuffix(".md")
    return plain, f"{prefix.lower()}-{plain.lstrip('#')}"


class View:
    """The board at one moment. It reads only the files that it is asked about, each once."""

    def __init__(self, folder: BoardFolder, prefix: str, rules: Rules, *, expected: bool = False) -> None:
        self._folder, self._prefix, self._rules = folder, prefix, rules
        self.entries = folder.entries(expected=expected)
        self._cards: dict[str, Card | str] = {}

    def card(self, id: str) -> Card | str | None:
        """The file's content, what is wrong with it, or None if there is no such file."""
        if id not in self._cards and id in self.entries:
            self._cards[id] = self._folder.card(id, self.entries[id])
        return self._cards.get(id)

    def all_cards(self) -> dict[str, Card | str]:
        if len(self._cards) < len(self.entries):
            read = self._folder.card
            self._cards = {id: read(id, entry) for id, entry in self.entries.items()} | self._cards
        return self._cards

    @functools.cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for id in sorted(self.entries):
            spellings[normalized(id)].append(id)
        return spellings

    @functools.cached_property
    def _finished(self) -> set[str]:
        return FinishedVersions(self._folder.path).noted()

    def _matches(self, name: str) -> list[str]:
        if exact := [id for id in (name, name.removesuffix(".md")) if id in self.entries]:
            return exact[:1]
        return next(filter(None, map(self._spellings.get, meanings(name, self._prefix))), [])

    def resolve(self, name: str) -> str | None:
        """None if the name fits no file, or several."""
        matches = self._matches(name)
        return matches[0] if len(matches) == 1 else None

    def require(self, name: str) -> Card:
        if len(matches := self._matches(name)) > 1:
            raise Refused(f"{name!r} could mean {' or '.join(matches)}. Spell it exactly as one of them.")
        card = self.card(matches[0] if matches else "")
        if card is None:
            raise UnknownIssue(f"There is no issue {name!r} in {self._folder.path}.")
        if isinstance(card, str):
            raise TrackerError(card)
        return card

    def update(self, ids: Collection[str]) -> Update:
        cards = {id: self.card(id) for id in ids}
        readable = {id: card for id, card in cards.items() if isinstance(card, Card)}
        cycles = _cycles(self.waits(id for id, card in readable.items() if card.blocked_by))
        return Update(
            [self._issue(card, cycles.get(id)) for id, card in readable.items()],
            sorted(id for id, card in cards.items() if card is None),
            {
                self._folder.file(id).encode(errors="replace").decode(): card
                for id, card in cards.items()
                if isinstance(card, str)
            },
        )

    def waits(self, ids: Iterable[str]) -> dict[str, list[str]]:
        """For these issues and all that they wait for, however indirectly: the unfinished blockers of each."""
        waits: dict[str, list[str]] = {}
        pending = list(ids)
        while pending:
            if (id := pending.pop()) not in waits:
                card = self.card(id)
                blockers = map(self._blocker, card.blocked_by if isinstance(card, Card) else ())
                waits[id] = list(dict.fromkeys(one.id for one in blockers if one.id and not one.done))
                pending += waits[id]
        return waits

    def _blocker(self, name: str) -> Blocker:
        id = self.resolve(name)
        card = self.card(id or "")
        if not isinstance(card, Card):
            return Blocker(id, id or name, UNREADABLE if id else NOT_ON_BOARD)
        return Blocker(id, id, card.issue.state, self._rules.is_terminal(card.issue.state))

    def _issue(self, card: Card, cycle: str | None) -> Issue:
        refusal = cycle and f"its blockers form a cycle ({cycle}); take one of them out of its blocked_by"
        issue = card.issue
        if card.blocked_by:
            issue = replace(issue, blocked_by=tuple(map(self._blocker, card.blocked_by)), refusal=refusal)
        return taken_back(issue) if card.digest in self._finished and self._rules.is_active(issue.state) else issue


def _cycles(waits: dict[str, list[str]]) -> dict[str, str]:
    """Describes cycles, by member. An issue that can never start is in one of them, or waits for one that is."""
    left = {id: len(blockers) for id, blockers in waits.items()}
    dependents = defaultdict(list)
    for id, blockers in waits.items():
        for blocker in blockers:
            dependents[blocker].append(id)
    free = [id for id, count in left.items() if not count]
    while free:
        for dependent in dependents[free.pop()]:
            left[dependent] -= 1
            if not left[dependent]:
                free.append(dependent)
    described: dict[str, str] = {}
    walked: set[str] = set()
    for id in left:
        path = []
        while left[id] and id not in walked:
            walked.add(id)
            path.append(id)
            id = next(blocker for blocker in waits[id] if left[blocker])
        if id in path:
            ring = path[path.index(id) :]
            first = ring.index(min(ring))
            shown = (ring[first:] + ring[:first])[:10] + ["…"] * (len(ring) > 10)
            described |= dict.fromkeys(ring, " waits for ".join([*shown, shown[0]]))
    return described
