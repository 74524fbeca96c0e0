"""The example workflows load, and their prompts hold for a real issue of their tracker."""

import re
from dataclasses import replace

import graphql
import pytest

from symphony.trackers.registry import open_tracker
from symphony.workflow.loader import load_workflow
from symphony.workflow.prompt import Prompt
from tests.support.paths import ROOT
from tests.support.trackers import linear

EXAMPLES = ROOT / "etc" / "workflows"


@pytest.fixture(autouse=True)
def repository_url(monkeypatch):
    monkeypatch.setenv("REPOSITORY_URL", "git@example.invalid:team/app.git")


@pytest.mark.parametrize("path", [ROOT / "WORKFLOW.md", *sorted(EXAMPLES.glob("*.md"))], ids=lambda path: path.name)
def test_each_leaves_git_to_symphony(path):
    workflow = load_workflow(str(path))
    Prompt(workflow).check()
    assert workflow.settings.repository.url and not workflow.ignored
    assert not re.search(r"git (-C \S+ )?(clone|worktree|push|switch)|networkAccess", path.read_text())


@pytest.mark.parametrize(
    "kind, step",
    [
        ("local", "their changes are on the base branch"),
        ("linear", "Depends on ENG-1 (Todo)"),
        ("github", "/repos/team/project/issues/2/comments"),
        ("gitlab", "/projects/42/issues/2/notes"),
        ("gitea", "/issues/2/comments"),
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
    assert "error" not in [finding.level for finding in tracker.check() + tracker.check_stages()]
    (issue,) = tracker.fetch([id]).issues
    assert tracker.rules.objection(issue) is None
    for attempt in (None, 2):
        prompt = Prompt(workflow).render(issue, attempt)
        assert all(part in prompt for part in (step, "Fix it.", f"`{tracker.tools[0].name}`", "`submit`"))


def test_the_tool_takes_each_operation_of_the_linear_example(make_board):
    tracker = make_board("linear").open()
    document = graphql.parse(re.search(r"(?s)```graphql\n(.*?)```", (EXAMPLES / "linear.md").read_text())[1])
    for operation in document.definitions:
        assert tracker.refusal_of("linear_graphql", graphql.print_ast(operation)) is None
    if "Cycle" in linear.schema().type_map:  # Linear's own schema, which LINEAR_SCHEMA names
        assert graphql.validate(linear.schema(), document) == []
