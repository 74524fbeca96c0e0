import os
import pickle
import subprocess
import sys
from dataclasses import replace

import pytest

from symphony.errors import WorkflowError
from symphony.workflow.loader import load_workflow
from symphony.workflow.project.location import default_state_root
from symphony.workflow.settings import Settings, StateSettings, WorkspaceSettings


@pytest.mark.parametrize(
    "front", ["", "server:\nhooks: []\nagent:\n  max_turns:", "hooks: {after_run: ' ', before_run: []}"]
)
def test_defaults(load, tmp_path, front):
    workflow = load(front)
    state = default_state_root(workflow.path)
    expected = Settings(state=StateSettings(state), workspace=WorkspaceSettings(f"{state}/workspaces"))
    assert pickle.loads(pickle.dumps(workflow.settings)) == expected
    assert (workflow.folder, workflow.prompt_source, workflow.ignored) == (str(tmp_path), "The prompt", ())
    assert workflow.prompt_line == 4 + front.count("\n")


@pytest.mark.parametrize(
    "name, typed, expected",
    [
        ("tracker.kind", "' Linear '", "linear"),
        ("tracker.active_states", "Todo, In Progress,", ("Todo", "In Progress")),
        ("tracker.active_states", "['Ready, set', No, 2, null]", ("Ready, set", "No", "2")),
        ("tracker.terminal_states", "[]", ()),
        ("tracker.required_labels", "1.10", ("1.10",)),
        ("polling.interval_ms", "' 500'", 500),
        ("polling.interval_ms", "30_000", 30_000),
        ("agent.max_turns", "010", 10),
        ("agent.max_runs", "0", 0),
        ("hooks.before_run", "true", "true"),
        ("hooks.before_run", "echo $HOME ~", "echo $HOME ~"),
        ("codex.command", "$BIN --model x app-server", "$BIN --model x app-server"),
        ("codex.stall_timeout_ms", "-1", 0),
        ("codex.turn_sandbox_policy", "danger-full-access", "danger-full-access"),
        ("codex.turn_sandbox_policy", "{NetworkAccess: no, newKey: [1]}", {"networkAccess": False, "newKey": [1]}),
        ("codex.approval_policy", "{reject: {rules: 'true'}}", {"reject": {"rules": True}}),
        ("server.port", "0", 0),
        ("worker.ssh_hosts", "a, me@b.example:2222, a", ("a", "me@b.example:2222")),
        ("worker.ssh_hosts", "['me@[::1]:22']", ("me@[::1]:22",)),
    ],
)
def test_values_as_people_type_them(load, name, typed, expected):
    section, key = name.split(".")
    workflow = load(f"{section.title()}:\n  {key.upper()}: {typed}")
    assert getattr(getattr(workflow.settings, section), key) == expected
    assert workflow.ignored == ()


@pytest.mark.parametrize(
    "name, typed, cause",
    [
        ("polling.interval_ms", "0", "1 or more"),
        ("polling.interval_ms", "30s", "plain digits"),
        ("polling.interval_ms", "1e3", "plain digits"),
        ("agent.max_turns", "true", "whole number"),
        ("agent.max_turns", "1.5", "whole number"),
        ("agent.max_tokens_per_day", "-1", "0 or more"),
        ("server.port", "65536", "port number"),
        ("server.host", "''", "not empty"),
        ("codex.command", "' '", "not empty"),
        ("codex.approval_policy", "false", "a name or a map"),
        ("codex.turn_sandbox_policy", "{writableRoots: [~]}", "in quotes"),
        ("codex.turn_sandbox_policy", "{writableRoots: [$UNSET/x]}", "$UNSET"),
        ("hooks.after_create", "[a, b]", "one shell script"),
        ("hooks.after_create", '"a\\0"', "one shell script"),
        ("tracker.provider", "linear", "a map"),
        ("tracker.active_states", "[{a: b}]", "list of names"),
        ("workspace.root", "$UNSET/work", "$UNSET"),
        ("workspace.root", "$(pwd)/work", "shell syntax"),
        ("workspace.root", "~no-such-user/work", "unknown user"),
        ("state.root", "${UNSET}", "$UNSET"),
        *(
            ("worker.ssh_hosts", f"['{host}']", "[user@]name")
            for host in ("-v", "a@-v", "a b", "a:0", "a:70000", "::1")
        ),
    ],
)
def test_an_invalid_value_is_named_with_its_line(load, tmp_path, name, typed, cause):
    with pytest.raises(WorkflowError) as caught:
        load("{}:\n  {}: ".format(*name.split(".")) + typed)
    assert str(caught.value).startswith(f"{tmp_path}/WORKFLOW.md:3: {name} ")
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    "front, message",
    [
        ("agent: codex", ":2: agent must be a map"),
        ("agent:\n  max_turns: 1\n  Max_Turns: 2", ":4: agent sets 'Max_Turns' twice"),
        ("worker:\n  ssh_hosts: a\n  launcher: srun", ":4: worker.launcher cannot be used together"),
    ],
)
def test_invalid_sections(load, front, message):
    with pytest.raises(WorkflowError, match=message):
        load(front)


def test_keys_under_tracker_join_the_provider(load):
    workflow = load("tracker: {API_Key: $KEY, repo: a, slug: 0123e4, email: , provider: {Repo: b, api_key: null}}")
    assert workflow.settings.tracker.provider == {"api_key": "$KEY", "repo": "b", "slug": "0123e4"}
    assert workflow.ignored == ()
    assert "$KEY" not in repr(workflow)


def test_whatever_has_no_effect_is_listed_in_order(load):
    workflow = load(
        "hooks: {timeout_ms: 0}\npoling: {}\nmax_turns: 3\nclaude: {model: x}\nagent:\n  maxTurns: 3\n"
        "  max_concurrent_agents_by_state:\n    ' In Review ': '2'\n    Todo: 0\n"
        "codex: {turn_timeout_ms: 99999999999}\ntracker: {required_labels: ['']}"
    )
    assert [sentence.removeprefix(f"{workflow.path}:") for sentence in workflow.ignored] == [
        "2: hooks.timeout_ms is not above 0, so the default of 60000 applies.",
        "3: the unknown key 'poling' is ignored. Did you mean polling?",
        "4: the unknown key 'max_turns' is ignored. Did you mean agent.max_turns?",
        "5: the unknown key 'claude.model' is ignored. Did you mean agent.model?",
        "7: the unknown key 'agent.maxturns' is ignored. Did you mean agent.max_turns?",
        "10: agent.max_concurrent_agents_by_state ignores 'todo', whose limit must be a whole number of 1 or more, "
        "in plain digits.",
        "11: codex.turn_timeout_ms is above the limit of 2000000000 (23 days), which applies instead.",
        "12: tracker.required_labels has a blank label, which no issue can have, so nothing will run.",
    ]
    assert workflow.settings.hooks.timeout_ms == 60_000
    assert workflow.settings.agent.max_concurrent_agents_by_state == {"in review": 2}
    assert workflow.settings.codex.turn_timeout_ms == 2_000_000_000


@pytest.mark.parametrize(
    "typed, local, remote",
    [
        ("work", "{here}/work", "work"),
        ("~/my wörk/", "{here}/home/my wörk", "~/my wörk/"),
        ("$BASE/a/../b", "/base/b", "/base/a/../b"),
        ("${BASE}x", "/basex", "/basex"),
        ("${UNSET:-~/w}", "{here}/home/w", "~/w"),
        ("''", "{here}/own/workspaces", "~/.local/state/symphony/own/workspaces"),
    ],
)
def test_roots(load, tmp_path, monkeypatch, typed, local, remote):
    monkeypatch.setenv("BASE", "/base")
    front = f"state:\n  root: ./own/\nworkspace:\n  root: {typed}"
    settings = load(front).settings
    assert (settings.state.root, settings.workspace.root) == (f"{tmp_path}/own", local.format(here=tmp_path))
    assert load(f"{front}\nworker: {{ssh_hosts: a}}").settings.workspace.root == remote


def test_a_workspace_root_that_is_one_unset_variable_takes_the_default_and_says_so(load):
    workflow = load("workspace:\n  root: $UNSET")
    assert workflow.settings == load("").settings
    assert "$UNSET, which is unset" in workflow.ignored[0]


def test_writable_roots_are_expanded(load, tmp_path):
    policy = load(
        "codex: {turn_sandbox_policy: {writableRoots: [~/a, $HOME/b, .git]}}"
    ).settings.codex.turn_sandbox_policy
    assert policy == {"writableRoots": [f"{tmp_path}/home/a", f"{tmp_path}/home/b", ".git"]}


@pytest.mark.parametrize(
    "text, message",
    [
        ("", ":1: the file is empty"),
        ("\ufeff \r\n", ":1: the file is empty"),
        ("# Title\n---\ntracker:\n  kind: linear\n---\nPrompt", ":3: these settings are outside the front matter"),
        ("x" * 600_000, "larger than the limit"),
    ],
    ids=["empty", "blank", "title first", "large"],
)
def test_files_that_are_no_workflow(tmp_path, text, message):
    (tmp_path / "WORKFLOW.md").write_text(text, encoding="utf-8")
    with pytest.raises(WorkflowError, match=message):
        load_workflow(str(tmp_path))


def test_a_missing_file(tmp_path):
    with pytest.raises(WorkflowError) as caught:
        load_workflow(str(tmp_path / "WORKFLOW.md"))
    assert caught.value.code == "missing_workflow_file"


def test_paths_are_relative_to_a_symlink_and_not_to_its_target(load, tmp_path):
    workflow = load("state: {root: /state}\nworkspace: {root: work}")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/WORKFLOW.md").symlink_to(workflow.path)
    linked = load_workflow(str(tmp_path / "other/WORKFLOW.md"))
    assert linked.settings == replace(workflow.settings, workspace=WorkspaceSettings(f"{tmp_path}/other/work"))


def run_python(code, *arguments, **environment):
    command = [sys.executable, "-c", f"import sys\n{code}", *arguments]
    return subprocess.run(command, env=os.environ | environment, check=True, capture_output=True).stdout


def test_accents_in_the_c_locale(load):
    code = "from symphony.workflow.loader import *\nprint(load_workflow(sys.argv[1]).settings.workspace.root)"
    assert run_python(code, load("workspace: {root: /café}").path, LC_ALL="C") == "/café\n".encode()


@pytest.mark.parametrize(
    "module, heavy",
    [("loader", {"jinja2"}), ("front_matter", {"jinja2", "pydantic"}), ("prompt", {"pydantic", "yaml"})],
)
def test_imports_stay_light(module, heavy):
    loaded = run_python(f"import symphony.workflow.{module}\nprint(*sys.modules)").decode().split()
    assert heavy.isdisjoint(loaded)
