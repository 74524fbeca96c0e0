"""One board and two repositories, with a real daemon, workers and git."""

import json
import subprocess

import pytest

from tests.support.changes import configure, submits, told
from tests.support.git import shell
from tests.support.stage import until

TOKEN = "web-token-0123456789"


def two_repositories(stage):
    seed = "git init -qb main seed; git -C seed commit -qm Start --allow-empty"
    shell(f"{seed}; git clone -q --bare seed server.git; git clone -q --bare seed web.git", stage.folder)
    return stage.folder / "server.git", stage.folder / "web.git"


def files(origin):
    return subprocess.check_output(["git", "-C", origin, "ls-tree", "--name-only", "main"], text=True).split()


@pytest.mark.slow
def test_one_board_serves_two_repositories(stage):
    (server, web), hooks = two_repositories(stage), stage.folder / "hooks"
    stage.env["WEB_TOKEN"] = TOKEN
    note = f"echo $SYMPHONY_ISSUE_IDENTIFIER $SYMPHONY_AGENT $SYMPHONY_ISSUE_LABELS $SYMPHONY_ISSUE_STATE >>{hooks}"
    route = {
        "when": {"label": "web"},
        "repository": {"url": str(web), "token": "$WEB_TOKEN", "verify": "true"},
        "hooks": {"before_remove": note},
    }
    repository = {"url": str(server), "verify": "true"}
    configure(stage, repository, routes=[route])
    page, stray = stage.linear.add(labels=["web"]), stage.linear.add()
    submits(stage)
    submits(stage, stray, first=f"env >>{stage.folder}/environment")
    findings = json.loads(stage.ctl("check", "--json").stdout)["findings"]
    assert any(row["subject"] == "repository of route 1" and str(web) in row["message"] for row in findings)
    assert str(web) in stage.ctl("prompt", page).stderr and str(web) in stage.ctl("show", page, "--json").stdout
    stage.start()

    def await_review(*issues):
        def waiting():
            return {row["issue_identifier"] for row in stage.status()["review"] if "symphonyctl merge" in row["reason"]}

        until("they wait for a review", lambda: waiting() >= set(issues))

    await_review(page, stray)
    assert page in stage.ctl("diff", page).stdout
    stage.linear.edit(stray, labels=["web"])
    stage.kill_daemon()
    configure(stage, repository, routes=[{"when": {"label": "hard"}, "agent": {"model": "large"}}, route])
    stage.start()
    assert stage.ctl("retry", stray, "--fresh").returncode == 1
    assert stage.ctl("rework", stray, "It belongs elsewhere.").returncode == 0
    assert f"retry {stray} --fresh" in stage.row("blocked", stray)["reason"] and len(told(stage, stray)) == 1
    assert stage.ctl("retry", stray, "--fresh").returncode == 0
    await_review(page, stray)
    assert "It belongs elsewhere." in told(stage, stray)[-1] and stage.record(stray).saved_work
    for issue in (page, stray):
        assert stage.ctl("merge", issue).returncode == 0
    until("both are shelved", lambda: len(stage.state.issue_keys("trashed")) == 2)

    assert (files(server), files(web)) == ([], [page, stray])
    assert sorted(hooks.read_text().splitlines()) == [f"{issue} codex web Done" for issue in (page, stray)]
    assert TOKEN not in (stage.folder / "environment").read_text()


def test_a_blocker_holds_an_issue_in_another_repository_until_its_change_has_merged(stage):
    server, web = two_repositories(stage)
    route = {"when": {"label": "web"}, "repository": {"url": str(web)}}
    configure(stage, {"url": str(server), "verify": "true"}, routes=[route])
    api = stage.linear.add()
    page = stage.linear.add(labels=["web"], blocked_by=[api])
    submits(stage)
    submits(stage, page, first=f"git -C {server} ls-tree --name-only main >{stage.folder}/seen")
    stage.start()
    until("it waits for a review", lambda: "symphonyctl merge" in stage.row("review", api)["reason"])
    assert f"blocked by {api}" in stage.row("queued", page)["reason"] and not stage.events("launch", page)
    assert stage.ctl("merge", api).returncode == 0
    stage.row("review", page)
    assert (stage.folder / "seen").read_text().split() == [api]
    assert stage.record(page).routing.target.url == str(web)
