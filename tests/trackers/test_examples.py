"""The example workflows load, and their prompts hold for a real issue of their tracker."""

from dataclasses import replace
from pathlib import Path

import pytest

from symphony.trackers.registry import open_tracker
from symphony.workflow.loader import load_workflow
from symphony.workflow.prompt import Prompt

EXAMPLES = Path(__file__).parents[2] / "etc" / "workflows"


@pytest.mark.parametrize(
    "kind, step",
    [
        ("local", "merge their `symphony/` branches"),
        ("github", "DELETE /repos/team/project/issues/2/labels/symphony"),
        ("gitlab", "PUT /projects/42/issues/2"),
        ("jira", "GET /rest/api/3/issue/PROJ-2/transitions"),
        ("asana", "GET /projects/42/sections"),
    ],
)
def test_example(make_board, kind, step):
    board, workflow = make_board(kind), load_workflow(str(EXAMPLES / f"{kind}.md"))
    blocker, id = board.add(), board.add("Fix it.", ["symphony"])
    board.block(id, blocker)
    settings = workflow.settings.tracker
    tracker = open_tracker(replace(settings, provider=settings.provider | board.provider), board.folder)
    assert "error" not in [finding.level for finding in tracker.check()]
    (issue,) = tracker.fetch([id]).issues
    assert tracker.rules.objection(issue) is None
    for attempt in (None, 2):
        prompt = Prompt(workflow).render(issue, attempt)
        assert step in prompt and "Fix it." in prompt and f"`{tracker.tools[0].name}`" in prompt
