"""A real daemon, workers and git take changes to the base, and are killed at each kind of entry on the way."""

import subprocess
import sys

import pytest

from symphony.model.entries.landing import ChangeEntry
from tests.support.changes import Crashes, configure, submits, threads, told
from tests.support.forges.sites import SITES
from tests.support.git import shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
WITH_GIT = ["on_repository", "branch_seen", "submitted", "batch_verified", "head_verified", "landed"]
ON_A_FORGE = [
    "published",
    "linked",
    "issue_moved",
    "sent_back",
    "head_moved",
    "merge_asked",
    "landed",
    "tidied",
    "change_ended",
]
IN_A_QUEUE = ["assessed", "base_blamed", "reruns_granted", "turn_taken", "dequeued"]


def test_every_entry_of_the_daemon_has_its_kill():
    assert {kind.__struct_config__.tag for kind in ChangeEntry.__subclasses__()} <= {
        *WITH_GIT,
        *ON_A_FORGE,
        *IN_A_QUEUE,
    }


def state_of(stage, issue):
    return stage.linear.issues[issue]["state"]["name"]


def review_row(stage, issue, reason=""):
    rows = (row for row in stage.status()["review"] if row["issue_identifier"] == issue and reason in row["reason"])
    return next(rows, None)


def troubles(stage):
    return " ".join(row["reason"] for row in stage.status()["attention"])


@pytest.fixture
def open_site(stage):
    sites = []

    def open_site(kind, **repository):
        sites.append(site := SITES[kind](stage.folder))
        stage.env["FORGE_TOKEN"] = site.token
        configure(stage, {"url": site.host.clone_url, "forge": kind, "token": "$FORGE_TOKEN", **repository})
        submits(stage)
        return site

    yield open_site
    stage.end_processes()
    for site in sites:
        site.close()


def test_with_plain_git_a_clash_a_refusal_and_an_outage_lose_nothing(stage):
    origin, called = stage.folder / "origin.git", stage.folder / "called"
    shell(
        "git init -qb main seed; git -C seed commit -qm Start --allow-empty; git clone -q --bare seed origin.git",
        stage.folder,
    )
    (guard := origin / "hooks/update").write_text("#!/bin/sh\n[ $1 != refs/heads/main ] || { echo protected; exit 1; }")
    guard.chmod(0o755)
    one, other = stage.linear.add(), stage.linear.add()
    submits(stage, one, first="touch a")
    submits(stage, other, first="touch b", later="case $TOLD in *CLASH42*) rm -f b ;; esac")
    verify = "if [ -e a ] && [ -e b ]; then echo CLASH$((6 * 7)); exit 1; fi"
    hooks = {"on_attention": f"echo $SYMPHONY_ATTENTION $SYMPHONY_ISSUE_IDENTIFIER >>{called}"}
    configure(stage, {"url": str(origin), "verify": verify}, hooks=hooks)
    crashes = Crashes(stage, WITH_GIT)
    stage.start()
    for issue in (one, other):
        crashes.until("it waits", lambda issue=issue: review_row(stage, issue, "symphonyctl merge"))
    crashes.until("a person is called", lambda: called.exists() and called.read_text().count("review") == 2)
    assert not troubles(stage) and stage.ctl("merge", one).returncode == 0
    crashes.until("the refusal shows", lambda: "Let Symphony's account push" in troubles(stage))
    guard.unlink()
    away = origin.rename(stage.folder / "away.git")
    crashes.until("the outage shows", lambda: "Check repository.url" in troubles(stage))
    away.rename(origin)
    stage.kill_daemon()  # which spares the wait for the next try
    crashes.until("one is done", lambda: state_of(stage, one) == "Done")

    push = (
        f"git fetch -q ../origin.git symphony/{other}; git checkout -q FETCH_HEAD; touch c; git add c; git commit -qm C"
    )
    shell(f"{push}; git push -q ../origin.git HEAD:symphony/{other}", stage.folder / "seed")
    crashes.until("a person's push shows", lambda: (review_row(stage, other) or {}).get("files") == 3)
    assert stage.ctl("merge", other).returncode == 0
    crashes.until(
        "the other is repaired", lambda: "CLASH42" in told(stage, other)[-1] and review_row(stage, other, "waits for `")
    )
    assert stage.ctl("merge", other).returncode == 0
    crashes.until("both are shelved", lambda: len(stage.state.issue_keys("trashed")) == 2)

    def git(*words):
        return subprocess.check_output(["git", "-C", origin, *words], text=True).split()

    assert git("ls-tree", "--name-only", "main") == [one, other, "a", "c"] and git("rev-list", "--count", "main") == [
        "3"
    ]
    assert git("branch", "--format=%(refname:short)") == ["main"] and not crashes.unfired()
    assert sum("CLASH42" in text for text in told(stage, other)) == 1
    assert [len(threads(stage, issue)) for issue in (one, other)] == [1, 1]


@pytest.mark.parametrize("kind", SITES)
def test_a_pull_request_goes_through_checks_and_review_to_one_merge(stage, open_site, kind):
    site, issue = open_site(kind, merge="approved", checks=["ci"]), stage.linear.add()
    crashes, branch = Crashes(stage, ON_A_FORGE if kind == "github" else ()), f"symphony/{issue}"
    stage.start()

    def next_head(earlier=None):
        row = crashes.until("a new head", lambda: (row := review_row(stage, issue)) and row["head"] != earlier and row)
        return row["head"]

    site.report(first := next_head(), "ci", "failed", "test_total failed")
    site.report(second := next_head(first), "ci", "passed")
    assert "test_total failed" in told(stage, issue)[-1]
    site.review(1, "maintainer", "reject", "Nearly.", lines=[(issue, 1, "Call it total.")])
    third = next_head(second)
    assert f"on {issue}:1:\n> Call it total." in told(stage, issue)[-1]
    site.commit("elsewhere")
    site.review(1, "maintainer", "approve")
    site.report(third, "ci", "passed")
    with_base = next_head(third)
    assert site.parents(with_base) == [third, site.tip("main")] and state_of(stage, issue) == "Human Review"
    dropped = stage.linear.add()
    site.report(with_base, "ci", "passed")
    crashes.until("it is done", lambda: state_of(stage, issue) == "Done" and not site.tip(branch))

    crashes.until("the next is in review", lambda: state_of(stage, dropped) == "Human Review")
    stage.linear.edit(dropped, state="Canceled")
    crashes.until("both are shelved", lambda: len(stage.state.issue_keys("trashed")) == 2)
    pulls = [site.open().read(number) for number in (1, 2)]
    assert [pull.state for pull in pulls] == ["merged", "closed"] and site.tip(f"symphony/{dropped}")
    assert [remark.role for remark in pulls[0].remarks].count("symphony") == 1 and len(site.pulls()) == 2
    assert [pulls[0].url in comment["body"] for comment in stage.linear.issues[issue]["comments"]] == [True]
    assert len(told(stage, issue)) == 3 and len(threads(stage, issue)) == 1 and not crashes.unfired()


def test_a_red_base_a_flaky_job_and_the_forges_own_queue(stage, open_site):
    site, issue = open_site("github", merge="auto", checks=["tests"]), stage.linear.add()
    forge, branch, crashes = site.server, f"symphony/{issue}", Crashes(stage, IN_A_QUEUE)
    forge.has_queue = True
    site.fail_job("main", "the base is broken")
    stage.start()
    crashes.until("it is published", lambda: review_row(stage, issue))
    first = site.fail_job(branch, "the base is broken")
    crashes.until("the base is blamed", lambda: "fails on main itself" in troubles(stage))
    site.report(site.commit("repair"), "tests", "passed")
    crashes.until("it gets the repair", lambda: site.tip(branch) != first)

    head = site.fail_job(branch, "a flake")
    crashes.until("it runs again", lambda: forge.runs[max(forge.runs)]["run_attempt"] == 2)
    forge.job(max(forge.runs), "tests", "passed")
    crashes.until("it is queued", lambda: review_row(stage, issue, "in the forge's merge queue"))
    assert len(told(stage, issue)) == 1 and site.tip(branch) == head
    assert stage.ctl("pause", issue).returncode == 0
    crashes.until("it is taken out", lambda: not forge.queue and stage.record(issue).change.queued_at is None)
    assert stage.ctl("resume", issue).returncode == 0
    crashes.until("it is queued again", lambda: forge.queue)
    forge.run_queue(passes=False)
    crashes.until("it has a new head", lambda: site.tip(branch) != head)
    assert "gave it back" in told(stage, issue)[-1]
    site.report(site.tip(branch), "tests", "passed")
    crashes.until("it is queued once more", lambda: forge.queue)
    forge.run_queue()
    crashes.until("it is done", lambda: state_of(stage, issue) == "Done")
    assert len(told(stage, issue)) == 2 and len(site.pulls()) == 1 and not crashes.unfired()
