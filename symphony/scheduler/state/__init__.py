"""What the scheduler knows. Each module here has one subject, and the events that change it."""

from __future__ import annotations

from dataclasses import dataclass, field

from symphony.journal.layout import issue_key
from symphony.model.ledger import Ledger
from symphony.model.record import Record
from symphony.scheduler.state.base import Event, IssueEvent, Now
from symphony.scheduler.state.board import Board
from symphony.scheduler.state.comments import Comments
from symphony.scheduler.state.conditions import Config, Mode, Trouble
from symphony.scheduler.state.index import Attention, Index
from symphony.scheduler.state.jobs import Jobs
from symphony.scheduler.state.journals import Journals
from symphony.scheduler.state.shared import Shared

__all__ = ["Attention", "Config", "Mode", "Now", "State", "Trouble"]


@dataclass
class State:
    """All that decisions rest on. Anyone may read it, and only `apply` changes it."""

    config: Config
    nonce: str = ""  # makes this daemon's run tags unique
    mode: Mode = Mode.SERVING
    troubles: dict[Trouble, str] = field(default_factory=dict)
    reloading: bool = False  # the workflow file is unreadable, perhaps only while an editor saves it
    agent_settings_changed: bool = False  # since the holds were last reviewed
    clock_offset: float = 0
    shared: Shared | None = None  # None without limits.yaml
    held_accounts: dict[str, str] = field(default_factory=dict)  # why, by kind of agent

    journals: Journals = field(default_factory=Journals)
    board: Board = field(default_factory=Board)
    jobs: Jobs = field(default_factory=Jobs)
    comments: Comments = field(default_factory=Comments)
    index: Index = field(default_factory=Index)

    def apply(self, event: Event) -> None:
        if isinstance(event, IssueEvent):
            self.index.stale.add(event.key)
        event.apply(self)

    @property
    def records(self) -> dict[str, Record]:
        return self.journals.records

    @property
    def ledger(self) -> Ledger:
        return self.journals.ledger

    def key(self, issue_id: str) -> str:
        return issue_key(self.config.prefix, issue_id)

    def is_gone(self, key: str) -> bool:
        return key in self.board.gone or not key.startswith(self.config.prefix)

    def watched_ids(self, *, full: bool) -> list[str]:
        """Those whose every change matters at once; on a full poll, all that have a record."""
        if not self.board.polled:
            return []
        keys = self.records.keys() if full else self.index.running | self.index.awaiting_reply | self.index.landing
        records = (self.records.get(key) for key in keys if key.startswith(self.config.prefix))
        return [record.id for record in records if record and record.id]

    def idle_with_trash(self) -> tuple[str, ...]:
        return tuple(key for key, record in self.records.items() if record.trash and key not in self.jobs.live)
