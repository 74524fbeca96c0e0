"""`symphonyctl check` for a workflow with a `repository`."""

import json
import subprocess

import pytest

from tests.support import gitea


def check(stage, *options):
    done = stage.ctl("check", "--json", *options)
    found = {one["subject"]: (one["level"], one["message"]) for one in json.loads(done.stdout)["findings"]}
    errors = {subject: message for subject, (level, message) in found.items() if level == "error"}
    assert done.returncode == bool(errors)
    return found, errors


def make_origin(stage):
    start = "git init -qb main seed; git -C seed -c user.name=T -c user.email=t@t commit -qm Start --allow-empty"
    subprocess.run(["bash", "-ec", f"{start}; git clone -q --bare seed origin.git"], cwd=stage.folder, check=True)
    return str(stage.folder / "origin.git")


def test_plain_git(stage):
    repository = {"url": make_origin(stage), "merge": "auto"}
    stage.configure(repository=repository | {"verify": "true"})
    found, errors = check(stage)
    assert not errors and found.keys() >= {"git", "repository", "push", "repository.merge", "codex"}
    assert "Human Review" in found["review state"][1]

    stage.configure(repository=repository, tracker={"review_state": "Human Reviw"})
    errors = check(stage)[1]
    assert "Set repository.verify" in errors.pop("repository.merge")
    assert "Did you mean Human Review?" in errors.pop("tracker.review_state") and not errors

    stage.configure(repository=repository | {"base": "trunk"})
    assert "no branch trunk" in check(stage)[1]["repository"]


def test_the_hooks_and_verify_are_tried_on_the_base_when_asked(stage):
    repository = {"url": make_origin(stage), "verify": "git log --oneline | grep Start\ncat installed\ntrue"}
    stage.configure(repository=repository, hooks={"after_create": "echo No such package; exit 3"})
    assert not check(stage)[1]
    found, errors = check(stage, "--verify")
    assert "exited with 3" in errors["hooks.after_create"] and "repository.verify" not in found
    assert errors["hooks.after_create"].endswith("\nNo such package")

    stage.configure(repository=repository, hooks={"after_create": "true"})
    assert "installed: No such file" in check(stage, "--verify")[1]["repository.verify"]

    stage.configure(repository=repository, hooks={"after_create": "touch installed"})
    found, errors = check(stage, "--verify")
    assert not errors and found["repository.verify"][0] == "ok"
    assert found["workspace"][0] == "warning" and "installed" in found["workspace"][1]
    assert not list(stage.workspaces.glob(".scratch-*")) and not stage.events("turn/start")


@pytest.mark.slow
def test_a_forge(stage):
    server = gitea.server()
    project = server.new_repository()
    repository = {"url": f"{server.origin}/{project.project}.git", "forge": "gitea", "token": "$FORGE_TOKEN"}
    stage.configure(repository=repository | {"merge": "approved"})
    found, errors = check(stage)
    assert errors.keys() == {"repository"} and "FORGE_TOKEN" in errors["repository"] and "codex" in found

    stage.env["FORGE_TOKEN"] = server.tokens["stranger"]
    errors = check(stage)[1]
    assert errors.keys() == {"push", "repository.merge"} and "repository.checks" in errors["repository.merge"]

    stage.env["FORGE_TOKEN"] = server.tokens["bot"]
    protection = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["ci/tests"]}
    project.api("POST", "branch_protections", protection)
    found, errors = check(stage)
    assert not errors and "ci/tests" in found["repository.merge"][1]
    assert [branch["name"] for branch in project.api("GET", "branches")] == ["main"]
