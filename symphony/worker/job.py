"""All that the daemon hands to a worker. It travels through a socket, since the settings may hold secrets."""

from __future__ import annotations

import os
from dataclasses import dataclass

from symphony.issue import Issue
from symphony.journal.layout import IssueFolder, StateFolder
from symphony.scheduler.state import Attention
from symphony.workflow.settings import Settings

PURGE, ANNOUNCE = "purge", "announce"


@dataclass(frozen=True)
class Job:
    kind: str  # run, sweep, remove, purge or announce
    workflow: str
    settings: Settings
    files: IssueFolder
    issue: Issue | None = None
    prompt: str = ""
    retry_words: str = ""  # what the prompt says only because `attempt` is set
    prompt_error: str | None = None
    tokens_left_today: int | None = None  # the worker's own bound for as long as there is no daemon

    attention: Attention | None = None
    workspace: str | None = None  # for the announcer, which reads no journal
    live_with_trash: tuple[str, ...] = ()  # for the janitor: the keys of issues that were reopened, say

    @property
    def state(self) -> StateFolder:
        return StateFolder(self.settings.state.root)

    @property
    def workflow_folder(self) -> str:
        return os.path.dirname(self.workflow)
