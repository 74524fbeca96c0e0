"""The part of `symphonyctl check` that is about spending."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator

from symphony.agents.base import Agent
from symphony.errors import WorkflowError
from symphony.model import caps
from symphony.trackers.base import Finding
from symphony.worker.run.spending import why_uncountable
from symphony.workflow.limits import SharedLimits, limits_path, load_limits
from symphony.workflow.settings import Settings


def shared_limit_findings() -> Iterator[Finding]:
    if os.path.lexists(path := limits_path()):
        try:
            limits = dataclasses.asdict(load_limits(path))
        except WorkflowError as error:
            yield Finding("error", "shared limits", str(error))
        else:
            listed = ", ".join(f"{name} {value:,}" for name, value in limits.items() if value)
            yield Finding("ok", "shared limits", f"{path} sets {listed or 'none'}.")
    elif os.path.lexists(misnamed := f"{path.removesuffix('.yaml')}.yml"):
        yield Finding("warning", "shared limits", f"{misnamed} limits nothing. Rename it to {os.path.basename(path)}.")


def cap_findings(agent: Agent, settings: Settings) -> Iterator[Finding]:
    """For an agent that has passed its own check."""
    limits = SharedLimits()
    with contextlib.suppress(WorkflowError):
        limits = load_limits(limits_path())
    own = caps.caps_of(settings.agent, "issue"), caps.caps_of(settings.agent, "day")
    if reason := why_uncountable(caps.written(*own, caps.caps_of(limits, "day")), agent, settings):
        yield Finding("error", "caps", reason)
