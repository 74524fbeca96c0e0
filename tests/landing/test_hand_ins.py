"""Work that reaches review with no `submit`, and what is said to it, with a kill at each of their entries."""

import sys

import pytest

from symphony.status.detail import find_folder
from tests.e2e.test_hosts_ssh import MOVE
from tests.landing.test_daemon import review_row, state_of
from tests.support.changes import Crashes, configure, submits, told
from tests.support.git import shell
from tests.support.stage import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
COMMIT = ["shell", "echo more >>$(basename $PWD); git add -A; git commit -qm Work"]
SUBMIT = ["tool", "submit", {"title": "The change", "summary": "Done."}]


def test_an_agents_move_and_an_operators_verdicts_outlive_a_kill(stage):
    shell("git init -qb main origin; git -C origin commit -qm Start --allow-empty", stage.folder)
    ended = [stage.linear.add() for _ in range(2)]  # one for each moment of the kill
    stage.plan("default", [COMMIT, stage.move("Done")], [COMMIT, SUBMIT])
    configure(stage, {"url": str(stage.folder / "origin")})
    crashes = Crashes(stage, ["left_by_agent", "approved", "reworked", "work_saved"])
    stage.start()

    def in_review(issue, submissions):
        crashes.until("it waits", lambda: review_row(stage, issue, "symphonyctl merge"))
        crashes.until("it is moved", lambda: state_of(stage, issue) == "Human Review")
        assert stage.record(issue).submissions == submissions

    for issue in ended:
        in_review(issue, 1)
    kept, dropped = ended
    assert all(stage.ctl("rework", kept, f"Try {number}.").returncode < 0 for number in (1, 2))
    stage.kill_daemon()  # which spares the wait for its next look at all journals
    in_review(kept, 2)
    assert ["Try 2." in text and "Try 1." not in text for text in told(stage, kept)] == [False, True]

    meddler = stage.linear.add(state="Backlog")
    names = dropped.lower(), stage.linear.issues[dropped]["id"]
    calls = ({"query": MOVE, "variables": {"id": name, "state": stage.linear.states["Done"]["id"]}} for name in names)
    stage.plan(meddler, [*(["tool", "linear_graphql", call] for call in calls), ["hold"]])
    stage.linear.edit(meddler, state="Todo")
    assert all("Only a person" in str(answer["reply"]) for answer in stage.wait("answer", meddler, 2))
    in_review(dropped, 1)

    assert all(stage.ctl("merge", kept).returncode < 0 for _ in range(2))
    stage.kill_daemon()
    stage.linear.edit(dropped, state="Canceled")
    crashes.until("both are shelved", lambda: len(stage.state.issue_keys("trashed")) == 2)
    assert (stage.folder / "origin" / kept).read_text() == "more\nmore\n" and not crashes.unfired()
    shell(
        f"{stage.record(dropped).saved_work[-1].command}; git show saved/{dropped}/work:{dropped}",
        stage.folder / "origin",
    )


def test_a_hand_off_is_listed_for_review_after_a_kill(stage):
    issues = [stage.linear.add() for _ in range(2)]
    stage.plan("default", [["work"], ["say", "It has headers now."], stage.move("Human Review")])
    crashes = Crashes(stage, ["handed_off"])
    stage.start()
    for issue in issues:
        crashes.until("it is listed", lambda issue=issue: review_row(stage, issue))
        assert len(told(stage, issue)) == 1
    assert not crashes.unfired()


@pytest.mark.slow
def test_what_a_person_commits_under_attach_is_handed_in_or_holds_the_change_back_or_is_saved(stage):
    shell(
        "git init -qb main seed; git -C seed commit -qm Start --allow-empty; git clone -q --bare seed origin.git",
        stage.folder,
    )
    issue, home = stage.linear.add(), stage.folder / "home"
    submits(stage)
    configure(stage, {"url": str(stage.folder / "origin.git"), "verify": "test ! -e bad"})
    stage.start()
    until("it waits", lambda: review_row(stage, issue, "symphonyctl merge"))
    push = (
        f"git fetch -q ../origin.git symphony/{issue}; git checkout -q FETCH_HEAD; touch c; git add c; git commit -qm C"
    )
    shell(f"{push}; git push -q ../origin.git HEAD:symphony/{issue}", stage.folder / "seed")
    until("a person's push shows", lambda: review_row(stage, issue)["files"] == 2)
    stage.env["PATH"] = f"{home}:{stage.env['PATH']}"

    def attach(work):
        (home / "codex").write_text(f"#!/bin/sh\n{work}")  # the scripted agent has no terminal program
        (home / "codex").chmod(0o755)
        return stage.ctl("attach", issue).stderr

    shell("echo mine >c", stage.record(issue).workspace)
    assert "is behind its branch" in attach("rm c") and not stage.record(issue).notes
    assert "not part of the change: notes" in attach("touch notes") and not stage.record(issue).paused
    assert "`verify` failed" in attach("mv notes bad; git add bad; git commit -qm Bad") and stage.record(issue).paused
    assert stage.record(issue).submissions == 1
    assert "Your work is handed in" in attach("git mv bad good; git commit -qm Good")
    until("it is published", lambda: stage.record(issue).change.is_published)
    shell(f"git cat-file -e symphony/{issue}:good; git cat-file -e symphony/{issue}:c", stage.folder / "origin.git")
    assert len(told(stage, issue)) == 1

    merge = f"git -C {stage.folder}/origin.git update-ref refs/heads/main symphony/{issue}"
    await_merge = f"""until grep -q '"landed"' {find_folder(stage.state, issue).journal}; do sleep 0.1; done"""
    said = attach(f"touch late; git add late; git commit -qm Late; {merge}; {await_merge}")
    assert "was merged while you were attached, and your work is not handed in" in said
    command = said.partition("In any clone, run: ")[2].splitlines()[0]
    shell(f"git fetch -q ../origin.git main; {command}; git cat-file -e saved/{issue}/work:late", stage.folder / "seed")
    until("it is shelved", lambda: stage.state.issue_keys("trashed"))


def test_a_verify_of_several_lines_fails_with_any_of_them(stage):
    shell("git init -qb main origin; git -C origin commit -qm Start --allow-empty", stage.folder)
    issue = stage.linear.add()
    stage.plan("default", [COMMIT, SUBMIT, ["hold"]])
    configure(stage, {"url": str(stage.folder / "origin"), "verify": "test -e missing\ntrue\n"})
    stage.start()
    assert "`verify` failed" in str(stage.wait("answer", issue)[0]["reply"])
