"""Runs `hooks.on_attention`, on the daemon's machine."""

from __future__ import annotations

import logging
import os

from symphony.hosts.local import LocalHost
from symphony.loop import Loop
from symphony.scheduler.people.comments import ANNOUNCER_PAUSES_S
from symphony.text import clipped, redacted
from symphony.worker.job_host import hook_environment, hook_problem
from symphony.worker.placement import open_shell
from symphony.worker.process import log
from symphony.worker.process.job import Job
from symphony.worker.process.setup import Setup


def announce(setup: Setup, job: Job, loop: Loop) -> None:
    hooks, attention = setup.settings.hooks, job.attention
    assert hooks.on_attention and attention
    env = hook_environment(setup, job.workspace, job.issue) | {
        "SYMPHONY_REASON": clipped(attention.reason, 16_000),
        "SYMPHONY_ATTENTION": attention.kind,
        "SYMPHONY_ISSUE_URL": (job.issue and job.issue.url) or "",
    }
    shell = open_shell(setup, LocalHost(), os.urandom(10).hex(), loop)
    for pause_s in (*ANNOUNCER_PAUSES_S, None):
        status, output = shell.run(
            "on_attention", hooks.on_attention, setup.workflow_folder, env, hooks.timeout_ms / 1000, loop.wait
        )
        if status == 0:
            return
        problem = hook_problem("on_attention", status, redacted(output, setup.access.secrets), hooks.timeout_ms)
        outcome = "ignored" if pause_s is None else "retrying"
        log.send(setup.state, logging.WARNING, f"hook failed, {outcome}: {problem}", {"hook": "on_attention"})
        loop.wait(lambda: False, pause_s or 0)
