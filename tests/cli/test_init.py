"""`symphonyctl init`."""

import contextlib
import dataclasses
import json
import os
import shutil
import subprocess

import pytest

from symphony.cli.starter.draft import draft
from symphony.forges.repository import open_repository
from symphony.trackers.registry import open_tracker
from symphony.workflow.loader import load_workflow
from symphony.workflow.prompt import Prompt
from tests.cli.running import run
from tests.support.trackers.boards import HOSTED

NODE = json.dumps({"name": "app", "scripts": {"test": "node --test"}})


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Makes a repository of these files, and returns its draft and the workflow that this loads as."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    def make(files=(), *commands, tracker="local", agent=None, folder=""):
        for name, text in {"README": "", **dict(files)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        start = "git init -qb main; git add .; git -c user.name=T -c user.email=t@localhost commit -qm Start"
        subprocess.run(["bash", "-ec", "\n".join([start, *commands])], cwd=tmp_path, check=True)
        made = draft(str(tmp_path / folder), tracker, agent, "my-agent --acp: #1")
        (path := tmp_path / folder / "WORKFLOW.md").write_text(made.text)
        workflow = load_workflow(str(path))
        assert not workflow.ignored and "`submit`" in workflow.prompt_source
        return made, workflow

    return make


def test_init_overwrites_nothing(stage):
    before = stage.workflow.read_bytes()
    assert "exists already" in run(stage, "init", expect=1).stderr
    assert stage.workflow.read_bytes() == before
    assert "no folder new" in run(stage, "init", "--workflow", "new/", expect=1).stderr
    assert "needs --agent acp" in run(stage, "init", "--acp-command", "agent", expect=2).stderr


@pytest.mark.parametrize("kind", HOSTED)
def test_a_hosted_starter_outside_git_fits_its_tracker(stage, kind):
    stage.workflow.unlink()
    said = run(stage, "init", "--tracker", kind.upper()).stdout
    assert "export " in said and "no git repository" in said and "--verify" not in said
    workflow = load_workflow(str(stage.workflow))
    assert ("label an issue `symphony`" in said) == bool(workflow.settings.tracker.required_labels)
    assert not workflow.ignored and not workflow.settings.repository.url
    with contextlib.closing(HOSTED[kind](stage.folder)) as board:
        assert workflow.settings.tracker.provider.keys() <= board.provider.keys()
        tracker = open_tracker(dataclasses.replace(workflow.settings.tracker, provider=board.provider), workflow.folder)
        (issue,) = tracker.fetch([board.add("The details.", labels=["symphony"])]).issues
    text = Prompt(workflow).render(issue, None)
    assert tracker.rules.objection(issue) is None
    assert "The details." in text and f"`{tracker.tools[0].name}`" in text
    assert "@" not in text and "//" not in text and "submit" not in text


@pytest.mark.parametrize("agent", ["codex", "claude", "acp"])
def test_the_agent_is_chosen(project, agent):
    settings = project(agent=agent)[1].settings
    assert settings.agent.kind == agent and (settings.acp.command == "my-agent --acp: #1") == (agent == "acp")


@pytest.mark.parametrize(
    "command, base", [("git switch -qc mine", "main"), ("git branch -m trunk", "trunk"), ("git branch -m 1.0", "1.0")]
)
def test_with_no_remote_changes_land_in_the_checkout(project, tmp_path, command, base):
    made, workflow = project({"docs/page": ""}, command, folder="docs")
    repository = workflow.settings.repository
    assert (os.path.realpath(repository.url), repository.base) == (os.path.realpath(tmp_path), base)
    assert not (repository.verify or workflow.settings.hooks.after_create or made.variables)
    assert "No tests were found" in made.notes[-1]


@pytest.mark.parametrize(
    "url, tracker, files, forge",
    [
        ("git@github.com:team/app.git", "local", [], "github https://api.github.com"),
        ("https://me:hunter2hunter2@github.com/team/app", "github", [], "github https://api.github.com"),
        ("git@github.com-work:team/app.git", "local", [], "github https://api.github.com"),
        ("ssh://git@gitlab.corp.test:2222/team/app.git", "gitlab", [], "gitlab https://gitlab.corp.test/api/v4"),
        ("https://code.test/git/team/app.git", "gitea", [], "gitea https://code.test/git/api/v1"),
        ("git@code.test:team/app.git", "local", [".gitlab-ci.yml"], "gitlab https://code.test/api/v4"),
        ("git@code.test:team/app.git", "local", [], None),
        ("../origin.git", "local", [], None),
    ],
)
def test_the_remote_its_forge_and_its_base_are_found(project, monkeypatch, url, tracker, files, forge):
    head = "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/develop"
    made, workflow = project(dict.fromkeys(files, ""), f"git remote add origin {url}", head, tracker=tracker)
    assert len(made.variables) == bool(forge) and "hunter2" not in made.text + "".join(made.notes)
    for name in made.variables:
        monkeypatch.setenv(name, "a-test-token")
    opened = open_tracker(workflow.settings.tracker, workflow.folder)
    location = open_repository(workflow.settings, workflow.folder, opened).location
    assert workflow.settings.repository.base == "develop"
    assert (location and f"{location.kind} {location.api_url}") == forge
    assert not opened.location or opened.location.project == location.project == "team/app"


@pytest.mark.parametrize(
    "files, install, verify",
    [
        ({"package.json": NODE, "package-lock.json": ""}, "npm ci", "CI=true npm run test"),
        ({"package.json": NODE, "pnpm-lock.yaml": ""}, "clone-or-copy", "CI=true pnpm run test"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, "--no-package-lock", None),
        ({"package.json": "[", "Makefile": "check:\ntest: build\n"}, "npm install", "make test"),
        ({"uv.lock": 'name = "pytest"', "test_a.py": ""}, "uv sync --locked", ".venv/bin/python -m pytest"),
        (
            {"poetry.lock": "", "tests/test_a.py": ""},
            "poetry install",
            ".venv/bin/python -m unittest discover -s tests",
        ),
        (
            {"pyproject.toml": "[project]\n[project.optional-dependencies]\ndev = []\n[x]\ntest = 1", "a_test.py": ""},
            "pip install --quiet -e '.[dev]' pytest",
            ".venv/bin/python -m pytest",
        ),
        (
            {"pyproject.toml": "[project]\noptional-dependencies.tests = []\noptional-dependencies.dev = []"},
            "-e '.[tests]' pytest",
            None,
        ),
        ({"setup.py": "setup(extras_require={'docs': [], 'testing': []})"}, "-e '.[testing]' pytest", None),
        ({"setup.py": "", "setup.cfg": "[options.extras_require]\ntest =\n  mock"}, "-e '.[test]' pytest", None),
        ({"pyproject.toml": "project = [", "setup.cfg": "no section"}, "pip install --quiet pytest", None),
        ({"requirements.txt": "", "manage.py": ""}, "-r requirements.txt\n", ".venv/bin/python manage.py test"),
        (
            {"go.mod": "", "package.json": NODE},
            "go mod",
            'CI=true npm run test && GOCACHE="$PWD/.go-cache" go test ./...',
        ),
        ({"Gemfile": "", "spec/a.rb": ""}, "bundle install", "bundle exec rspec"),
        ({"composer.json": "{}", "phpunit.xml": ""}, "composer install", "vendor/bin/phpunit"),
    ],
)
def test_the_commands_fit_the_kind_of_project(project, files, install, verify):
    settings = project(files)[1].settings
    assert install in settings.hooks.after_create and settings.repository.verify == verify


@pytest.mark.parametrize(
    "absent, install",
    [("", "uv sync --locked --link-mode copy --group tests"), ("uv", "pip install --quiet -e . --group tests pytest")],
)
def test_pip_stands_in_for_a_missing_uv(project, monkeypatch, absent, install):
    monkeypatch.setattr(shutil, "which", lambda name: name != absent)
    made, workflow = project({"uv.lock": "", "pyproject.toml": "[project]\n[dependency-groups]\ndev = []\ntests = []"})
    assert install in workflow.settings.hooks.after_create and "needed below" not in "".join(made.notes)
    assert ("ignores uv.lock" in "".join(made.notes)) == bool(absent)


def test_programs_that_are_missing_are_named(project, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name == "git")
    made, _ = project({"poetry.lock": "", "test_a.py": "", "go.mod": "", "pom.xml": "", "mvnw": ""})
    assert "Not on PATH, and needed below: poetry, go." in made.notes


@pytest.mark.parametrize(
    "program, files",
    [
        ("npm", {"package.json": NODE, "a.test.js": "require('node:test')('a', () => {})"}),
        ("cargo", {"Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"', "src/lib.rs": "#[test]\nfn a() {}"}),
    ],
)
def test_the_proposed_commands_pass_and_leave_nothing_untracked(project, tmp_path, program, files):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    settings = project(files)[1].settings
    env = os.environ | {"npm_config_offline": "true", "npm_config_audit": "false", "CARGO_NET_OFFLINE": "true"}
    script = f"{settings.hooks.after_create}\n{settings.repository.verify}\ngit status --short >&3"
    done = subprocess.run(["bash", "-ec", f"exec 3>&1 >&2\n{script}"], cwd=tmp_path, env=env, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"?? WORKFLOW.md\n"), done.stderr
