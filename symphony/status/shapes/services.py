"""The daemon and its tracker."""

from __future__ import annotations

from typing import Literal, TypedDict

TrackerStatus = Literal["starting", "ok", "refused", "rate_limited", "failing"]


class _Answered(TypedDict, total=False):
    at: float  # only in the snapshot: a reader drops an old answer by it


class Restart(_Answered):
    """The answer to the last request for a restart."""

    request: str
    error: str | None


class _DaemonDetails(TypedDict, total=False):
    version: str
    url: str | None
    logs: str
    started_at: str
    workflow: str
    restart: Restart | None
    exit: Literal["drained", "stopped", "crashed"] | None
    running: bool  # added by the reader


class DaemonRow(_DaemonDetails):
    """The daemon. The details are there once it has published them."""

    pid: int | None
    mode: Literal["down", "starting", "serving", "draining", "stopping"]


class TrackerHealth(TypedDict):
    """How the tracker last answered."""

    status: TrackerStatus
    error: str | None
    last_success_at: str | None
    problems: dict[str, str]  # why an issue cannot be read, by its source


class TrackerRow(TrackerHealth):
    """The tracker."""

    kind: str


class Services(TypedDict):
    """What only a running daemon knows."""

    daemon: DaemonRow
    tracker: TrackerRow | None
