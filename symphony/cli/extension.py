"""The one place that chooses the task workflow. Where it is off, none of its code is imported."""

from __future__ import annotations

from symphony.issue import normalized
from symphony.trackers.options import Options, invalid
from symphony.worker.extension import Extension
from symphony.workflow.settings import Settings


def choose_extension(settings: Settings) -> Extension | None:
    if not Options(settings.tracker).flag("task_workflow"):
        return None
    if (kind := normalized(settings.tracker.kind)) != "gitlab":
        raise invalid("task_workflow", f"works only with tracker.kind gitlab, not {kind or 'local'}. Remove it.")
    from symphony.tasks.extension import TaskWorkflow

    return TaskWorkflow()
