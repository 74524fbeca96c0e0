"""Stands in for the person who reviews the demo's changes, with the commands that a person would type."""

from __future__ import annotations

import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from symphony.demo import sample
from symphony.errors import SymphonyError
from symphony.status.shapes.fleet import Status

_CTL = "from symphony.cli.ctl import main; main(prog_name='symphonyctl')"


class Reviewer:
    """Sends one change back, lets one run into a conflict, and merges all in the end."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._folder, self._env = folder, env
        self._heads: dict[str, list[str]] = {}  # by issue, those that have been dealt with

    def look_at(self, status: Status) -> None:
        for row in status["review"]:
            identifier, head = row["issue_identifier"], row.get("head")
            earlier = self._heads.get(identifier, [])
            if not head or head in earlier:
                continue
            if identifier == sample.WINS_CONFLICT and sample.LOSES_CONFLICT not in self._heads:
                continue  # both must have begun from the same base
            self._heads[identifier] = [*earlier, head]
            if identifier == sample.SENT_BACK and not earlier:
                self._type("rework", identifier, sample.REMARK)
            elif identifier != sample.LOSES_CONFLICT or earlier:
                self._type("merge", identifier)

    def _type(self, *words: str) -> None:
        print(f"$ symphonyctl {shlex.join(words)}", flush=True)
        command = [sys.executable, "-c", _CTL, *words]
        if subprocess.run(command, cwd=self._folder, env=self._env, stdin=subprocess.DEVNULL).returncode:
            raise SymphonyError("The demo cannot go on, since that command failed.")
