import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from symphony.errors import WorkflowError
from symphony.trackers.registry import KINDS, open_tracker, starter_settings
from symphony.workflow.settings import TrackerSettings

KEY = "lin_api_0123456789"
ENVIRONMENT = {
    **dict.fromkeys(("LINEAR_API_KEY", "GITHUB_TOKEN", "GITLAB_PAT", "JIRA_API_TOKEN", "ASANA_PAT"), KEY),
    "LINEAR_PROJECT_SLUG": "launch-0c79b11b75ea",
    "GITHUB_REPO": "a/b",
    "GITLAB_PROJECT_PATH": "a/b",
    "GITEA_API_URL": "https://gitea.example.com/api/v1",
    "GITEA_TOKEN": KEY,
    "GITEA_REPO": "a/b",
    "JIRA_BASE_URL": "https://jira.example.com",
    "JIRA_EMAIL": "a@example.com",
    "JIRA_PROJECT_KEY": "PROJ",
    "ASANA_PROJECT_GID": "42",
}


def opened(kind, **provider):
    return open_tracker(TrackerSettings(kind, provider), "/nowhere")


def linear(**provider):
    return opened("linear", **{"api_key": KEY, "project_slug": "0c79b11b75ea"} | provider)


@pytest.fixture
def environment(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("kind", KINDS)
def test_starter_settings_open_and_write_nothing(kind, environment, tmp_path):
    block = yaml.safe_load(starter_settings(kind))["tracker"]
    tracker = open_tracker(TrackerSettings(**block), str(tmp_path))
    assert tracker.scope.startswith(f"{kind}:") and KEY not in tracker.scope and not list(tmp_path.iterdir())
    assert kind == "local" or KEY in tracker.secrets


def test_a_missing_kind_is_local_only_without_hosted_keys():
    assert opened("", path="issues").scope == "local:/nowhere/issues"
    with pytest.raises(WorkflowError, match=r"tracker\.kind is missing, and project_slug") as raised:
        opened("", project_slug="x")
    assert raised.value.code == "unsupported_tracker_kind"


def test_a_misspelt_kind_names_the_nearest():
    with pytest.raises(WorkflowError, match=r"'lineer' is not supported\. Did you mean linear\?"):
        opened("lineer")


@pytest.mark.parametrize("written", ["$MY_KEY", "${MY_KEY}", " $MY_KEY\n"])
def test_a_secret_comes_from_its_variable_and_both_names_are_hidden(written, monkeypatch):
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    tracker = linear(api_key=written)
    assert tracker.secrets == (KEY,) and tracker.secret_names == {"MY_KEY", "LINEAR_API_KEY"}


def test_an_unset_variable_falls_back_and_an_empty_one_is_missing(monkeypatch):
    with pytest.raises(WorkflowError, match="MY_KEY, which is not set") as raised:
        linear(api_key="$MY_KEY")
    assert raised.value.code == "missing_tracker_api_key"
    monkeypatch.setenv("LINEAR_API_KEY", KEY)
    assert linear(api_key="$MY_KEY").secrets == linear(api_key=None).secrets == (KEY,)
    monkeypatch.setenv("MY_KEY", "")
    with pytest.raises(WorkflowError, match="MY_KEY, which is empty"):
        linear(api_key="$MY_KEY")


@pytest.mark.parametrize(
    "provider, code, named",
    [
        ({"api_key": None}, "missing_tracker_api_key", "LINEAR_API_KEY"),
        ({"project_slug": " "}, "missing_tracker_project_slug", "project_slug"),
        ({"project_slug": None, "projectslug": "x"}, "missing_tracker_project_slug", "projectslug"),
        ({"assignee": "$WHO"}, "missing_tracker_assignee", "WHO"),
        ({"api_key": "secret\nvalue"}, "invalid_tracker_config", "api_key"),
        ({"project_slug": ["a"]}, "invalid_tracker_config", "project_slug"),
        ({"endpoint": "http://linear.example.com/graphql"}, "invalid_tracker_config", "unencrypted"),
        ({"endpoint": "https://me:secret@linear.example.com"}, "invalid_tracker_config", "endpoint"),
        ({"endpoint": "https://linear.example.com:port"}, "invalid_tracker_config", "endpoint"),
        ({"endpoint": "linear.example.com"}, "invalid_tracker_config", "endpoint"),
    ],
)
def test_bad_settings_name_the_cause_and_no_secret(provider, code, named):
    with pytest.raises(WorkflowError, match=named) as raised:
        linear(**provider)
    assert raised.value.code == code and "secret" not in str(raised.value)


def test_every_spelling_of_a_linear_project_is_one_scope():
    slugs = ["0c79b11b75ea", "my-launch-0c79b11b75ea", "https://linear.app/a/project/decade-0c79b11b75ea/overview"]
    assert len({linear(project_slug=slug).scope for slug in slugs}) == 1


def test_two_repositories_are_two_scopes(environment):
    assert (
        opened("github", repo="a/b").scope == opened("github", repo="A/B").scope != opened("github", repo="a/c").scope
    )


def test_a_state_that_a_forge_cannot_have_is_refused(environment):
    with pytest.raises(WorkflowError, match=r"can only be \[opened\]"):
        open_tracker(TrackerSettings("gitlab", active_states=("Todo",)), ".")


def test_check_warns_of_a_written_secret_and_leaves_the_task_keys(make_board, monkeypatch):
    board = make_board("gitlab")
    keys = {"task_workflow": True, "delegated_authority": {"keys": []}}
    (warning,) = [finding for finding in board.open(keys).check() if finding.level != "ok"]
    assert warning.subject == "tracker.provider.api_key" and "$GITLAB_PAT" in warning.message
    monkeypatch.setenv("GITLAB_PAT", board.token)
    tracker = board.open(keys | {"api_key": "$GITLAB_PAT"})
    assert {finding.level for finding in tracker.check()} == {"ok"} and "GITLAB_ACCESS_TOKEN" in tracker.secret_names


def test_the_documented_entry_point_adds_a_tracker(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "trackers" / "custom.md").read_text()
    (tmp_path / "todo_tracker.py").write_text(page.split("```python\n")[1].split("```")[0])
    (info := tmp_path / "todo_tracker-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: todo-tracker\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[symphony.trackers]\ntodo = todo_tracker:TodoList\nbad = no_such:Thing\n")
    (tmp_path / "TODO.md").write_text("- [ ] docs: Write the guide\n- [x] ci: Add tests\n")
    monkeypatch.syspath_prepend(tmp_path)
    tracker = open_tracker(TrackerSettings("todo"), str(tmp_path))
    update = tracker.poll(["old"], full=True)
    assert {issue.id: issue.state for issue in update.issues} == {"docs": "open", "ci": "done"}
    assert update.gone == ["old"] and tracker.find(["DOCS"]) and tracker.check()[-1].level == "ok"
    with pytest.raises(WorkflowError, match="no_such:Thing, which fails to load"):
        opened("bad")


@pytest.mark.parametrize("kind, unwanted", [("local", "requests"), ("linear", "graphql")])
def test_opening_imports_only_what_it_needs(kind, unwanted, environment):
    code = (
        "import sys; from symphony.trackers.registry import *;"
        f"open_tracker(TrackerSettings({kind!r}, {{'project_slug': 'x'}}), '.'); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert f"symphony.trackers.{kind}" in modules and not {unwanted, "symphony.trackers.jira.adapter"} & set(modules)
