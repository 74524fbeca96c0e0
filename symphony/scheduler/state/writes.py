"""What agents have lately written to issues through their tools. It comes from their journals."""

from __future__ import annotations

from dataclasses import dataclass, field

from symphony.issue import Issue
from symphony.model.entries.turns import TrackerWrite

ANY_ISSUE = "*"
# A poll that begins this long after a write shows it, on every tracker.
VISIBLE_AFTER_S = 120


@dataclass
class AgentWrites:
    """The tool calls that may account for a change to an issue."""

    # By the issue's id or identifier, then by the writer's key and the part: when the call was over at the latest.
    _until: dict[str, dict[tuple[str, str], float]] = field(default_factory=dict)

    def add(self, writer: str, item: TrackerWrite) -> None:
        for name in [ANY_ISSUE] if item.issues is None else item.issues:
            for part in item.parts:
                self._until.setdefault(name.casefold(), {})[writer, part] = item.until

    def since(self, issue: Issue, moment: float) -> set[tuple[str, str]]:
        """The writers and parts of the calls that a read from `moment` may not have shown."""
        names = ANY_ISSUE, issue.id.casefold(), issue.identifier.casefold()
        return {write for name in names for write, until in self._until.get(name, {}).items() if until >= moment}

    def parts_since(self, issue: Issue, moment: float) -> set[str]:
        return {part for _, part in self.since(issue, moment)}

    def forget_before(self, moment: float) -> None:
        """Or a call that changed nothing would take the credit for a person's edit days later."""
        kept = (
            (name, {write: until for write, until in writes.items() if until >= moment - VISIBLE_AFTER_S})
            for name, writes in self._until.items()
        )
        self._until = {name: writes for name, writes in kept if writes}
