import contextlib
import dataclasses
import shutil
import subprocess
from pathlib import Path

import pytest

from symphony.demo.model import call, say, shell
from symphony.trackers.registry import open_tracker
from symphony.workflow.loader import load_workflow
from symphony.workflow.prompt import Prompt
from tests.cli.running import read, run
from tests.support.stage import until
from tests.support.trackers.boards import HOSTED


def test_init_overwrites_nothing(stage):
    before = stage.workflow.read_bytes()
    assert "exists already" in run(stage, "init", expect=1).stderr
    assert stage.workflow.read_bytes() == before
    assert "no folder new" in run(stage, "init", "--workflow", "new/", expect=1).stderr


@pytest.mark.parametrize("kind", HOSTED)
def test_a_hosted_starter_fits_its_tracker(stage, kind):
    stage.workflow.unlink()
    assert "export " in run(stage, "init", "--tracker", kind.upper()).stdout
    workflow = load_workflow(str(stage.workflow))
    assert not workflow.ignored
    with contextlib.closing(HOSTED[kind](stage.folder)) as board:
        assert workflow.settings.tracker.provider.keys() <= board.provider.keys()
        tracker = open_tracker(dataclasses.replace(workflow.settings.tracker, provider=board.provider), workflow.folder)
        (issue,) = tracker.fetch([board.add("The details.", labels=["symphony"])]).issues
    text = Prompt(workflow).render(issue, None)
    assert tracker.rules.objection(issue) is None
    assert "The details." in text and f"`{tracker.tools[0].name}`" in text
    assert "@" not in text and "//" not in text


@pytest.mark.parametrize("is_our_own", [False, True], ids=["starter", "checkout"])
def test_an_issue_ends_as_a_branch_with_the_real_codex(stage, model, is_our_own):
    def git(*args):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *args]
        return subprocess.run(command, cwd=stage.workflow.parent, env=stage.env, capture_output=True, text=True).stdout

    def script(request):
        if request.tool_output is None:
            return shell("echo hello >> greeting && git add greeting && git commit -qm Greet", yield_time_ms=30_000)
        return say("Done.") if "Review" in request.tool_output else call("board", {"action": "move", "state": "Review"})

    model.script = script
    stage.workflow.unlink()
    git("init")
    git("commit", "--allow-empty", "-m", "Start")
    if is_our_own:
        shutil.copy(Path(__file__).parents[2] / "WORKFLOW.md", stage.workflow)
    else:
        run(stage, "init")
    assert run(stage, "issue", "add", "Greet", "the", "world").stdout == "TASK-1\n"
    checked = read(stage, "check")
    assert {finding["level"] for finding in checked["findings"]} == {"ok"} and not model.requests
    stage.start()
    until("the commit comes back", lambda: git("log", "--format=%s", "symphony/TASK-1", "--") == "Greet\nStart\n")
    assert "# Greet the world" in model.requests[0].user_text
    assert read(stage, "issue", "list")["issues"][0]["state"] == "Review"

    git("switch", "symphony/TASK-1")
    run(stage, "issue", "move", "TASK-1", "Todo")
    until("a checked-out branch loses no commit", lambda: git("log", "--format=%s", "--branches").count("Greet") == 2)
