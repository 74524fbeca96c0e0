"""hooks.on_attention, with no daemon."""

import contextlib

import pytest

from symphony.loop import Loop
from symphony.model.enums import JobKind
from symphony.scheduler.state.index import Attention, AttentionKind
from symphony.worker.chores import announcer
from symphony.worker.process.job import Job
from symphony.worker.process.setup import Setup
from symphony.workflow.settings import HookSettings, Settings, StateSettings


@pytest.mark.parametrize("works_at, tries", [("x", 1), ("xx", 2), ("never", 3)])
def test_a_failed_call_is_tried_again_a_few_times(tmp_path, monkeypatch, works_at, tries):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(announcer, "ANNOUNCER_PAUSES_S", (0, 0))
    hooks = HookSettings(on_attention=f'printf x >>tries; [ "$(cat tries)" = {works_at} ]')
    setup = Setup(str(tmp_path / "WORKFLOW.md"), Settings(state=StateSettings(str(tmp_path)), hooks=hooks))
    job = Job(JobKind.ANNOUNCE, setup.state.janitor, attention=Attention("disk", AttentionKind.HOLD, "It is full."))
    with contextlib.closing(Loop()) as loop:
        announcer.announce(setup, job, loop)
    assert (tmp_path / "tries").read_text() == "x" * tries
