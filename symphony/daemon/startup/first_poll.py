"""Loads the workflow and sends the first poll, so that the rest of the daemon is imported while the tracker answers."""

from __future__ import annotations

import queue
import threading
import time

from symphony.daemon.spawner import Spawner
from symphony.trackers.base import Update
from symphony.trackers.registry import open_tracker
from symphony.worker.extension import ChooseExtension
from symphony.workflow.loader import load_workflow
from symphony.workflow.project.working_tree import signature


class FirstPoll:
    """The workflow as first loaded, and the poll that is under way for it."""

    def __init__(self, path: str, spawner: Spawner, choose: ChooseExtension) -> None:
        self.signature = signature(path)
        self.workflow = workflow = load_workflow(path)
        self.choose, self.extension = choose, choose(workflow.settings)
        spawner.configure(workflow, self.extension)
        self.tracker = open_tracker(workflow.settings.tracker, workflow.folder)
        self._answers: queue.SimpleQueue[Update | Exception] = queue.SimpleQueue()
        self.polled_at = time.monotonic()
        threading.Thread(target=self._poll, daemon=True).start()

    def _poll(self) -> None:
        try:
            self._answers.put(self.tracker.poll((), full=True))
        except Exception as error:
            self._answers.put(error)

    def answer(self) -> Update:
        if isinstance(answer := self._answers.get(), Exception):
            raise answer
        return answer
