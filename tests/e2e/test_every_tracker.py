"""The whole course of an issue on each tracker, through the real daemon."""

import contextlib

import pytest

from tests.support.paths import ROOT
from tests.support.stage import until
from tests.support.trackers.boards import BOARDS


@pytest.mark.parametrize("kind", BOARDS)
def test_a_question_an_answer_and_a_close_and_no_worker_imports_anything(stage, kind):
    late = stage.folder / "late-imports"
    late.touch()
    stage.env |= {"LATE_IMPORTS": str(late), "PYTHONPATH": str(ROOT / "tests" / "support" / "imports")}
    with contextlib.closing(BOARDS[kind](stage.workflow.parent)) as board:
        states = {"active_states": (board.active,), "terminal_states": (board.done,)}
        tracker, id = board.open(**states), board.add("Fix the “naïve” 登录 page.")
        (issue,) = tracker.fetch([id]).issues
        ask, close = ["ask_human", {"question": "Which région?"}], [tracker.tools[0].name, board.closing_call(issue)]
        stage.plan("default", [["work"], ["tool", *ask], ["hold"]], [["tool", *close]])
        stage.configure(
            "{{ issue.description }}",
            tracker={"kind": kind, "provider": board.provider, **{key: list(names) for key, names in states.items()}},
            hooks=dict.fromkeys(("after_create", "after_run", "before_remove", "on_attention"), "echo é; sleep 9 &"),
        )
        stage.start()
        until("the question is posted", lambda: any("Which région?" in said.body for said in tracker.comments(id)))
        board.reply(id, "Frankfurt.")
        first, second = stage.prompts(issue.identifier, 2)
        assert first == "Fix the “naïve” 登录 page." and "Frankfurt." in second
        until("the issue is shelved", lambda: stage.state.issue_keys("trashed"))
        stage.end_processes()
    assert late.read_text().split() == []
