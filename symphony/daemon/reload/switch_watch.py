"""Reads the workflow, and asks git about switches of branches, away from the daemon's loop."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from symphony.errors import SymphonyError
from symphony.workflow.front_matter import read_text
from symphony.workflow.loader import MAX_FILE_BYTES
from symphony.workflow.project.checkout import CLOCK_TICK_S, Checkout, Switched
from symphony.workflow.project.working_tree import Signature, signature

RETRY_S = 5.0  # for a hold, since git itself may have been at fault


class Look(NamedTuple):
    """The workflow's file at one moment."""

    signature: Signature
    text: str | SymphonyError | None  # None if a switch has changed the file
    hold: str | None  # what a switch has done to the file or the board, and what releases it


class SwitchWatch:
    """Has the latest look at the workflow. While nothing happens, that costs a stat for it and each git folder."""

    def __init__(self, path: str, board: Checkout | None, wake: Callable[[], object]) -> None:
        self._file, self.board, self._wake = Checkout(path), board, wake
        self._stamps: object = None
        self._retry_at = 0.0
        self._is_looking = False
        self._latest = self._look()

    def tick(self, now: float) -> Look | None:
        """None until the file has been looked at as it is now."""
        is_looking, latest = self._is_looking, self._latest
        is_current = latest.signature == signature(self._file.path)
        is_due = not is_current or (latest.hold and now > self._retry_at) or self._stamps != self._take_stamps()
        if is_due and not is_looking:
            self._is_looking, self._retry_at = True, now + RETRY_S
            threading.Thread(target=self._look_in_thread, daemon=True).start()
        return latest if is_current else None

    def _checkouts(self) -> list[Checkout]:
        return [self._file, self.board] if self.board else [self._file]

    def _take_stamps(self) -> object:
        folders = {folder for checkout in self._checkouts() for folder in checkout.watched}
        return self.board, {folder: signature(folder) for folder in folders}

    def _look_in_thread(self) -> None:
        try:
            stamps = self._take_stamps()
            time.sleep(CLOCK_TICK_S)  # so that no change after the look can leave the same stamps
            self._latest, self._stamps = self._look(), stamps
        finally:
            self._is_looking = False
        self._wake()

    def _look(self) -> Look:
        path, holds = self._file.path, []
        seen = signature(path)
        text: str | SymphonyError | None
        try:
            text = self._file.read(lambda: read_text(path, MAX_FILE_BYTES))
        except Switched as switch:
            text, holds = None, [str(switch)]
        except SymphonyError as error:
            text = error
        for checkout in self._checkouts():
            try:
                checkout.follow()
            except Switched as switch:
                holds.append(str(switch))
                text = None if checkout is self._file else text
        return Look(seen, text, " ".join(dict.fromkeys(holds)) or None)
