"""A reviewer's two verdicts. Each may name the head that it is about, and is refused once that has moved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec

from symphony.control.journaling import check_message, tell_issue
from symphony.control.obstacles import daemon_obstacles, sent_back, with_obstacles
from symphony.errors import Refused
from symphony.journal import transcript
from symphony.journal.layout import StateFolder
from symphony.landing.texts import listed
from symphony.model.entries.submissions import Approved, Reworked
from symphony.model.progress import Stage
from symphony.model.record import Record
from symphony.status.detail import find_folder
from symphony.status.model import read_status
from symphony.status.review.change import change_of, require_head
from symphony.status.review.rows import head_and_size
from symphony.text import visible

NO_HEAD = ""  # what a page has shown of a report, or of a hand-off with no repository


class LineRemark(msgspec.Struct, forbid_unknown_fields=True):
    """What a reviewer says of one line of a diff."""

    path: Annotated[str, msgspec.Meta(min_length=1)]
    line: Annotated[int, msgspec.Meta(ge=1)]
    text: Annotated[str, msgspec.Meta(pattern=r"\S")]
    side: Literal["new", "old"] = "new"

    def __str__(self) -> str:
        return f"{visible(self.path)}:{self.line}{' (a line that you removed)' * (self.side == 'old')}: {self.text}"


def merge(folder: StateFolder, identifier: str, head: str | None = None) -> str:
    def entry_for(record: Record) -> Approved:
        change, name = change_of(record, identifier), record.identifier
        if not change.submission:
            raise Refused(f"Symphony merges only under repository.url. Merge {name} yourself, and end the issue.")
        require_head(record, change, head)
        if not (entry := Approved(change.head)).is_in_time(record):
            raise Refused(f"{name} is not in review: {change.reason.rstrip('.')}.")
        return entry

    record = tell_issue(folder, identifier, entry_for)
    change, name = change_of(record, identifier), record.identifier
    approved = f"{name} is approved at {change.head[:12]}" if change.head else f"The report of {name} is accepted"
    obstacles = []
    if change.objectors:
        obstacles.append(f"it waits for {listed(change.objectors)} to lift the request for changes")
    if record.paused and change.head:
        obstacles.append(f"it is paused (`symphonyctl resume {name}` lifts that)")
    obstacles += daemon_obstacles(read_status(folder))
    # A trouble has sentences of its own, so it comes last. One that offers this very command as its way out is over.
    if change.trouble and "`symphonyctl merge" not in change.trouble:
        obstacles.append(f"it cannot land yet: {change.trouble}")
    condition = "its checks have passed and " if change.stage is Stage.CHECKS else ""
    then = f"It lands once {condition}it has its turn" if change.head else "The issue ends"
    return with_obstacles(f"{approved}. {then}", approved, obstacles)


def rework(
    folder: StateFolder, identifier: str, text: str, remarks: Sequence[LineRemark] = (), head: str | None = None
) -> str:
    def entry_for(record: Record) -> Reworked:
        change = change_of(record, identifier)
        require_head(record, change, head)
        if not (entry := Reworked(whole, head_and_size(change)[0])).is_in_time(record):
            raise Refused(f"{record.identifier} cannot be sent back: {change.reason.rstrip('.')}.")
        return entry

    whole = "\n\n".join(filter(None, [text.strip(), *map(str, remarks)]))
    check_message(whole)
    record = tell_issue(folder, identifier, entry_for)
    transcript.append(find_folder(folder, identifier).transcript, "operator", whole)
    return sent_back(folder, identifier, record.identifier)
