"""A real kill -9 before, in the middle of and after every journal write of a full run."""

import json
import sys
from pathlib import Path

import pytest

from symphony.status.detail import find_folder
from tests.support.audit import tokens_spent, turns_by_workspace
from tests.support.paths import ROOT
from tests.support.stage import until

TYPES = "dispatched started git_roots thread turn_started told progressed tokens turn_ended ended judged"
TYPES += " writes trashing removed booked"
WRITES = [*(f'"type":"{name}"' for name in TYPES.split()), '"ready":false', '"ready":true']
# A run also writes these, if a poll or another issue's crash falls at the right moment.
BY_CHANCE = ['"stop"', '"described"', '"released"']


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("moment", ["before", "midway", "synced"])
def test_a_kill_at_any_write_loses_and_doubles_nothing(stage, moment):
    *victims, control = names = [stage.linear.add() for _ in range(len(WRITES) + 1)]
    plan = [[stage.linear.issues[name]["id"], text, moment] for name, text in zip(victims, WRITES, strict=True)]
    plan += [["state", "opened", moment], ["state", "booked", moment]]
    (fired := stage.folder / "crashes").mkdir()
    (fired / "plan.json").write_text(json.dumps(plan))
    stage.env |= {"CRASH_PLAN": str(fired), "PYTHONPATH": str(ROOT / "tests" / "support" / "crash")}
    stage.plan("default", [["work"], ["tokens", 100, 10], ["sleep", 0.1], stage.move("Done")])
    stage.configure(hooks={"after_create": "touch ready"})
    stage.start()

    def is_done():
        if stage.daemon.poll() is not None:
            stage.start()
        return len(stage.state.issue_keys("trashed")) == len(names)

    until("every issue is done and archived", is_done, timeout=120)
    stage.daemon.terminate()
    assert stage.daemon.wait() == 0
    until("no process is left", lambda: not stage.processes())

    assert len(list(fired.glob("fired-*"))) == len(plan)
    lines = Path(find_folder(stage.state, control).journal).read_text().splitlines()[1:]
    assert [line for line in lines if not any(text in line for text in [*WRITES, *BY_CHANCE])] == []
    turns = turns_by_workspace(stage)
    for name in names:
        was_lost = any(run.outcome == "lost" and run.turns for run in stage.record(name).earlier_runs)
        assert 1 <= len(turns[name]) <= 1 + was_lost
        assert len({event["params"]["threadId"] for event in stage.events("turn/start", name)}) == 1
        assert len(list(stage.workspaces.glob(f".trash/{name}.*/notes.txt"))) == 1
        assert all((notes.parent / "ready").exists() for notes in stage.workspaces.glob(f".trash/{name}.*/notes.txt"))
    assert stage.status()["codex_totals"]["total_tokens"] == tokens_spent(stage)
