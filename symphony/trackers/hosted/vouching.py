"""Whether a member has vouched for a stranger's issue. An issue template or a form can label and assign for anyone."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from symphony.issue import ASSIGNEE, LABELS, Issue, normalized

RECHECKS = 5


@dataclass(frozen=True)
class Mark:
    """A label or an assignee being set, from an issue's history."""

    part: str  # LABELS or ASSIGNEE
    names: tuple[str, ...]  # all that the label or assignee goes by
    by_member: Callable[[], bool]  # asked only of the marks that count, as it may cost a request


class Vouching:
    """Judges strangers' issues. It reads a history once, and again only if the issue was refused and has changed."""

    def __init__(self, labels: frozenset[str], assignee: str | None, history: Callable[[str], Iterable[Mark]]) -> None:
        self._labels, self._assignee, self._history = labels, assignee, history
        self._vouched: set[str] = set()
        self._refused: dict[str, object] = {}  # the version of each issue that was judged, the earliest first

    def refusal(self, issue: Issue, who: str, assignee: str | None) -> str | None:
        """For a stranger's issue that would otherwise run. `assignee` is the configured one, with `me` resolved."""
        wanted = {(LABELS, label) for label in self._labels} | (
            {(ASSIGNEE, normalized(assignee))} if assignee else set()
        )
        version = issue.updated_at, issue.labels, issue.assignee_id
        if wanted and issue.id not in self._vouched and self._refused.get(issue.id) != version:
            latest = {(one.part, normalized(name)): one for one in self._history(issue.id) for name in one.names}
            self.forget(issue.id)
            if any(latest[key].by_member() for key in sorted(wanted & latest.keys())):
                self._vouched.add(issue.id)
            else:
                self._refused[issue.id] = version
        return None if issue.id in self._vouched else f"{who}; {self._how()}"

    def forget(self, id: str) -> None:
        """For an issue that has lost its label or assignee, since the next to set it may be anyone."""
        self._vouched.discard(id)
        self._refused.pop(id, None)

    def doubt_a_few(self) -> None:
        """For each full listing: setting a label again need not move a timestamp, and people become members."""
        for id in list(self._refused)[:RECHECKS]:
            self.forget(id)

    def _how(self) -> str:
        ways = [f"remove the label {min(self._labels)} and add it again"] if self._labels else []
        ways += [f"unassign it and assign it to {self._assignee} again"] if self._assignee else []
        if not ways:
            return "to run it, set tracker.required_labels or tracker.provider.assignee, then label or assign it"
        return f"no member has vouched for it. To do so, a member must {', or '.join(ways)}"
