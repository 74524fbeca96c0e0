"""The manual and the example workflows say what the code does."""

import json
import os
import re
import subprocess
from dataclasses import asdict, replace
from pathlib import Path

import graphql
import pytest

from symphony.workflow.front_matter import split
from symphony.workflow.loader import load_workflow
from symphony.workflow.prompt import Prompt
from symphony.workflow.prompt.liquid_filters import FILTERS
from symphony.workflow.settings import Settings
from tests.workflow.support import ISSUE, prompt, render

ROOT = Path(__file__).parents[2]
SETTINGS = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
PROMPTS = (ROOT / "docs/prompts.md").read_text(encoding="utf-8")
LINEAR = str(ROOT / "etc/workflows/linear.md")


def example(text, language):
    return re.search(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)[1]


def test_the_manual_lists_exactly_the_settings_and_their_defaults():
    listed = re.findall(r"^\| `(\w+\.\w+)` \| (.*?) \| .* \|$", SETTINGS, re.MULTILINE)
    defaults = [
        (f"{section}.{key}", "see below" if key == "root" else f"`{value}`" if value else "none")
        for section, values in asdict(Settings()).items()
        if section not in ("routes", "prices")
        for key, value in values.items()
    ]
    assert sorted(listed) == sorted(defaults)


def test_the_manual_lists_exactly_the_issue_fields_and_liquid_filters():
    assert set(re.findall(r"^\| `issue\.(\w+)`", PROMPTS, re.MULTILINE)) == set(json.loads(render("{{ issue }}")))
    assert re.findall(r"`(\w+)`", re.search(r"^Filters: [^.]*", PROMPTS, re.MULTILINE)[0]) == sorted(FILTERS)


def test_the_manual_s_examples_work(load):
    _, front, _ = example(SETTINGS, "markdown").split("---")
    assert load(front + example(SETTINGS, "yaml")).ignored == ()
    prompt(split(example(SETTINGS, "markdown"), "example").body).check()
    assert "Start with a failing test." in render(example(PROMPTS, "liquid"))


@pytest.mark.parametrize(
    "state, sections",
    [("Todo", ["Build", "Hand off"]), ("Rework", ["Rework", "Hand off"]), ("Merging", ["Merge"])],
)
def test_the_linear_workflow_gives_each_state_its_own_steps(state, sections):
    workflow = load_workflow(LINEAR)
    assert workflow.ignored == ()
    Prompt(workflow).check()
    text = Prompt(workflow).render(replace(ISSUE, state=state), None)
    assert re.findall(r"\n\n# ([\w ]+)\n\n", text) == ["First", *sections, "Checks", "Rules", "Linear"]
    assert all(operation.name for operation in graphql.parse(example(text, "graphql")).definitions)


def test_the_linear_workflow_s_hook_starts_a_branch_and_takes_it_up_again(tmp_path):
    environment = os.environ | {"REPOSITORY_URL": str(tmp_path / "origin"), "SYMPHONY_ISSUE_BRANCH": "me/eng-7"}
    hook = load_workflow(LINEAR).settings.hooks.after_create
    commit = "git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m"

    def run(folder, script):
        (tmp_path / folder).mkdir()
        return subprocess.check_output(["bash", "-ec", script], cwd=tmp_path / folder, env=environment, text=True)

    run("origin", f"git init -q -b main; {commit} start")
    run("first", f"{hook}\n{commit} work; git push -q origin HEAD")
    assert run("second", f"{hook}\ngit branch --show-current; git log --format=%s") == "me/eng-7\nwork\nstart\n"
