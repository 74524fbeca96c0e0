"""Whether the task workflow is on. Where it is not, none of its code is imported."""

from __future__ import annotations

from symphony.trackers.options import Options
from symphony.workflow.settings import TrackerSettings


def has_tasks(tracker: TrackerSettings) -> bool:
    return Options(tracker).flag("task_workflow")
