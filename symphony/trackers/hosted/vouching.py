"""Whether a member has vouched for a stranger's issue as it now reads. A template can label and assign for anyone."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from symphony.errors import RateLimited, TokenRefused, TrackerError
from symphony.http.payload import MALFORMED, fault
from symphony.issue import ASSIGNEE, LABELS, TEXT, Issue, normalized

RECHECKS = 5
UNTOLD = "untold"  # the part of a change that may have been an edit of the text, where a history lists none


@dataclass(frozen=True)
class Mark:
    """A label or an assignee being set, or the title or description being edited, from an issue's history."""

    part: str  # LABELS, ASSIGNEE, TEXT or UNTOLD
    names: tuple[str, ...]  # all that the label or assignee goes by
    by_member: Callable[[], bool]  # asked only of the marks that count, as it may cost a request
    at: str = ""  # where a history comes from several lists. Marks of one time keep their order


def by_nobody() -> bool:
    return False


class Vouching:
    """Judges strangers' issues. It reads a history again only for a new text, or a refused issue that has changed."""

    def __init__(
        self, labels: frozenset[str], assignee: str | None, history: Callable[[Issue], Iterable[Mark]]
    ) -> None:
        self._labels, self._assignee, self._history = labels, assignee, history
        self._vouched: set[str] = set()
        self._refused: dict[str, tuple[object, str]] = {}  # the version that was judged, and why; the earliest first
        self._unread: set[str] = set()  # those that were judged without their history
        self._presumed: set[str] = set()  # accepted by an earlier process, and nothing seen since speaks against it
        # The hash of the last text that was vouched for, and the length of the history then.
        self._accepted: dict[str, tuple[str, int]] = {}

    def refusal(self, issue: Issue, who: str, assignee: str | None) -> str | None:
        """For a stranger's issue that would otherwise run. `assignee` is the configured one, with `me` resolved."""
        wanted = {(LABELS, label) for label in self._labels} | (
            {(ASSIGNEE, normalized(assignee))} if assignee else set()
        )
        if not wanted:
            settings = "tracker.required_labels or tracker.provider.assignee"
            return f"{who}; to run it, set {settings}, then label or assign it"
        id, text = issue.id, issue.part_hashes[TEXT]
        if id in self._vouched and self._accepted[id][0] == text:
            return None
        version = issue.updated_at, issue.labels, issue.assignee_id, text, self._accepted.get(id)
        judged, why = self._refused.get(id, (None, ""))
        if judged != version:
            self._doubt(id)
            if not (why := self._judge(issue, wanted)):
                return None
            self._refused[id] = version, why
        return f"{who}; {why}"

    def trust(self, id: str, text: str) -> None:
        """For a text that an earlier process accepted. Its label or assignee must still be a member's."""
        if id not in self._accepted:
            self._presumed.add(id)
            self._accepted[id] = text, 0

    def _judge(self, issue: Issue, wanted: set[tuple[str, str]]) -> str:
        """The objection, if there is one. A history that cannot be read holds up no other issue."""
        id, text = issue.id, issue.part_hashes[TEXT]
        is_known = id in self._accepted and self._accepted[id][0] == text
        try:
            # An untold change in the second of a label is taken for that label.
            marks = sorted(self._history(issue), key=lambda mark: (mark.at, mark.part != UNTOLD))
            marks = [mark for mark in marks if not (is_known and mark.part == UNTOLD)]
            why = self._objection(marks, wanted, self._unexplained_since(id, text, marks))
        except (RateLimited, TokenRefused):
            raise
        except (TrackerError, *MALFORMED) as error:
            self._unread.add(id)
            if is_known and id in self._presumed:  # an outage stops no agent
                self._vouched.add(id)
                return ""
            cause = fault(error).rstrip(".")
            return f"its history cannot be read ({cause}). Symphony asks again at the next full listing"
        self._presumed.discard(id)
        if not why:
            self._accepted[id] = text, len(marks)
            self._vouched.add(id)
        return why

    def _unexplained_since(self, id: str, text: str, marks: list[Mark]) -> int:
        """The place in the history of an edit that it does not show, or 0. Anyone may have made that one."""
        accepted, length = self._accepted.get(id, (text, 0))
        return 0 if accepted == text or any(mark.part == TEXT for mark in marks[length:]) else length

    def _objection(self, marks: list[Mark], wanted: set[tuple[str, str]], earliest: int) -> str:
        latest = {(mark.part, normalized(name)): place for place, mark in enumerate(marks) for name in mark.names}
        places = sorted((latest[key] for key in wanted & latest.keys()), reverse=True)
        vouched = next((place for place in places if marks[place].by_member()), None)
        if vouched is None:
            return f"no member has vouched for it. To do so, a member must {self._ways()}"
        if vouched < earliest or not all(mark.by_member() for mark in marks[vouched:] if mark.part == TEXT):
            return f"it was edited after a member vouched for it. A member must read it again, then {self._ways()}"
        if any(mark.part == UNTOLD for mark in marks[vouched:]):
            doubt = "it changed after a member vouched for it, and the tracker does not show whether its text did"
            return f"{doubt}. A member must read it again, then {self._ways()}, and change nothing else until it starts"
        return ""

    def forget(self, id: str) -> None:
        """For an issue that has lost its label or assignee, since the next to set it may be anyone."""
        self._presumed.discard(id)
        self._doubt(id)

    def _doubt(self, id: str) -> None:
        self._vouched.discard(id)
        self._unread.discard(id)
        self._refused.pop(id, None)

    def doubt_a_few(self) -> None:
        """For each full listing: setting a label again need not move a timestamp, and people become members."""
        for id in {*list(self._refused)[:RECHECKS], *self._unread}:
            self._doubt(id)

    def _ways(self) -> str:
        ways = [f"remove the label {min(self._labels)} and add it again"] if self._labels else []
        ways += [f"unassign it and assign it to {self._assignee} again"] if self._assignee else []
        return ", or ".join(ways)
