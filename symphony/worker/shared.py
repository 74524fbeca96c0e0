"""What the fork server makes once for all its workers. Making it in each would cost each a megabyte of copied pages."""

from __future__ import annotations

from typing import NamedTuple

from symphony.text import known_secrets
from symphony.trackers.base import Tracker
from symphony.trackers.registry import open_tracker
from symphony.workflow.settings import TrackerSettings


class Access(NamedTuple):
    tracker: Tracker
    secrets: tuple[str, ...]


_prepared: tuple[TrackerSettings, str, Access] | None = None


def prepare_access(settings: TrackerSettings, folder: str) -> None:
    global _prepared
    _prepared = settings, folder, access_to(settings, folder)


def access_to(settings: TrackerSettings, folder: str) -> Access:
    if _prepared and _prepared[:2] == (settings, folder):
        return _prepared[2]
    tracker = open_tracker(settings, folder)
    return Access(tracker, known_secrets(tracker.secrets))
