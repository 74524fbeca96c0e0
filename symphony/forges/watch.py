"""Which pull requests and checks a poll must read. All times are on the forge's clock."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from symphony.model.change import PullRequest, PullState
from symphony.times import exact_time

OVERLAP_S = 120  # a change can become visible this long after its timestamp
TURN_S = 60
READS_WHILE_SETTLING = 6
HEADS_IN_TURN = 4  # of each poll, where nothing shows whose checks have changed


@dataclass(frozen=True)
class Stamp:
    """What a list shows of a pull request's version."""

    updated_at: str
    details: tuple[object, ...]


@dataclass(frozen=True)
class Sighting:
    """A pull request as it was read, and when."""

    pull_request: PullRequest
    stamp: Stamp
    at: float


class Watch:
    """What has been seen of each pull request, and which are to be read again.

    `settle_s` is how long after a timestamp a further change may leave it as it is.
    """

    def __init__(self, settle_s: int) -> None:
        self._settle_s = settle_s
        self._seen: dict[int, Sighting] = {}
        self._listed_at = self._turn_at = 0.0
        self._marks: dict[str, object] = {}  # by head, from just before its checks were read
        self._line: deque[str] = deque()  # the heads, in the order of their turns
        self._doubted: deque[int] = deque()

    def keep(self, numbers: Collection[int]) -> None:
        """Begins a poll."""
        doubted = {self._doubted.popleft() for _ in range(len(self._doubted))}
        self._seen = {number: self._seen[number] for number in set(numbers) - doubted if number in self._seen}

    def doubt(self, number: int) -> None:
        """Has the next poll read a pull request that may have changed with no new timestamp. For any thread."""
        self._doubted.append(number)

    def since(self) -> str | None:
        """From when changes must be listed, if any pull request has been read."""
        if not self._seen:
            return None
        return exact_time(max(self._listed_at, min(seen.at for seen in self._seen.values())) - OVERLAP_S)

    def note_changes(self, stamps: Mapping[int, Stamp], now: float) -> None:
        """Forgets each pull request that may have changed, so that it stays due until it has been read."""
        oldest = min(self._seen.values(), key=lambda seen: seen.at)
        if now - max(oldest.at, self._turn_at) >= TURN_S:
            self._turn_at = now
            del self._seen[oldest.pull_request.number]
        self._seen = {
            number: seen
            for number, seen in self._seen.items()
            if stamps.get(number, seen.stamp) == seen.stamp and not self._may_change_unseen(seen, now)
        }
        self._listed_at = now

    def due(self, numbers: Collection[int]) -> list[int]:
        return sorted(set(numbers) - self._seen.keys())

    def note(self, sighting: Sighting) -> None:
        self._seen[sighting.pull_request.number] = sighting

    def heads(self) -> dict[str, int]:
        pulls = (seen.pull_request for seen in self._seen.values())
        return {pull.head: pull.number for pull in pulls if pull.state is PullState.OPEN}

    def stirred(self, heads: Collection[str], marks: Mapping[str, object]) -> list[str]:
        """Of the heads that wait for no check, those to read: a check may run again, or report late."""
        self._marks = {head: self._marks[head] for head in heads if head in self._marks}
        return [head for head in heads if head in marks and marks[head] != self._marks.get(head)]

    def in_turn(self, heads: Collection[str]) -> list[str]:
        self._line = deque(dict.fromkeys(head for head in (*self._line, *heads) if head in heads))
        self._line.rotate(-HEADS_IN_TURN)
        return list(self._line)[-HEADS_IN_TURN:]

    def note_checks(self, commits: Collection[str], marks: Mapping[str, object] | None) -> None:
        self._marks |= {commit: (marks or {}).get(commit) for commit in commits}

    def _may_change_unseen(self, seen: Sighting, now: float) -> bool:
        settling = seen.stamp.updated_at > exact_time(seen.at - self._settle_s)
        return seen.pull_request.queued or (settling and now - seen.at >= self._settle_s // READS_WHILE_SETTLING)
