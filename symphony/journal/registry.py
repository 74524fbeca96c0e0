"""Which workflows this user has run, and where each keeps its state. It lets symphonyctl skip parsing WORKFLOW.md."""

from __future__ import annotations

import contextlib
import json
import os

from symphony.issue import short_hash
from symphony.journal import durable
from symphony.journal.layout import StateFolder, read_json


class Registry:
    """The list of a user's workflows and their state folders."""

    def __init__(self, state_home: str) -> None:
        self._folder = os.path.join(state_home, "workflows")

    def add(self, workflow: str, state: StateFolder) -> None:
        if self.find(workflow) != state:
            durable.make_folder(self._folder)
            durable.replace_file(self._file(workflow), json.dumps({"workflow": workflow, "state": state.path}).encode())

    def remove(self, workflow: str) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._file(workflow))

    def find(self, workflow: str) -> StateFolder | None:
        found = read_json(self._file(workflow))
        return StateFolder(found["state"]) if found else None

    def all(self) -> dict[str, StateFolder]:
        """By the workflow's path, without those whose state has been deleted."""
        names = sorted(os.listdir(self._folder)) if os.path.isdir(self._folder) else []
        found = (read_json(os.path.join(self._folder, name)) for name in names if name.endswith(".json"))
        return {item["workflow"]: StateFolder(item["state"]) for item in found if item and os.path.isdir(item["state"])}

    def _file(self, workflow: str) -> str:
        return os.path.join(self._folder, f"{short_hash(os.fsencode(workflow), length=16)}.json")
