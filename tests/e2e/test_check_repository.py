"""`symphonyctl check` for a workflow with a `repository`."""

import json
import subprocess

from tests.support import gitea


def check(stage):
    done = stage.ctl("check", "--json")
    found = {one["subject"]: (one["level"], one["message"]) for one in json.loads(done.stdout)["findings"]}
    errors = {subject: message for subject, (level, message) in found.items() if level == "error"}
    assert done.returncode == bool(errors)
    return found, errors


def test_plain_git(stage):
    start = "git init -qb main seed; git -C seed -c user.name=T -c user.email=t@t commit -qm Start --allow-empty"
    subprocess.run(["bash", "-ec", f"{start}; git clone -q --bare seed origin.git"], cwd=stage.folder, check=True)
    repository = {"url": str(stage.folder / "origin.git"), "merge": "auto"}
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
