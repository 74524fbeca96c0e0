"""One agent for an issue, and its state found again, with real daemons."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from symphony.journal.layout import StateFolder
from tests.cli.running import read, run
from tests.e2e.test_submit import person
from tests.support import changes
from tests.support.stage import HOLD, alive, until
from tests.support.trackers.boards import GitLabBoard

WORKTREE = 'git -C "$SYMPHONY_WORKFLOW_DIR" worktree add -q --detach "$PWD"'


def git(folder, *words):
    identity = "-c", "user.name=Owner", "-c", "user.email=owner@example.invalid"
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True)


def configure(stage, **sections):
    """With the state and the workspaces in their default places."""
    stage.configure(**{"state": {"root": None}, "workspace": {"root": None}} | sections)


def stop(stage):
    run(stage, "stop")
    stage.daemon.wait()


def refusal(stage):
    """What a start that must fail says. The daemon under test stays the same."""
    first, before = stage.daemon, len(stage.output())
    assert stage.start().wait(60) == 1
    stage.daemon = first
    return stage.output()[before:]


def test_a_renamed_project_and_board_keep_threads_pauses_and_worktrees(stage):
    configure(stage, tracker={"kind": "local"}, hooks={"after_create": WORKTREE})
    git(stage.workflow.parent, "init", "-q")
    git(stage.workflow.parent, "commit", "-q", "--allow-empty", "-m", "Start")
    for title in ("Half done", "Paused"):
        run(stage, "issue", "add", title)
    stage.start()
    workspace = stage.wait("turn/start", "TASK-1")[0]["params"]["cwd"]
    stage.wait("turn/start", "TASK-2")
    run(stage, "pause", "TASK-2")
    project = stage.workflow.parent.rename(stage.folder / "renamed")
    stage.workflow = project / "WORKFLOW.md"
    assert f"pid {stage.daemon.pid}" in refusal(stage)
    stop(stage)

    (project / "board").rename(project / "issues")
    configure(stage, tracker={"kind": "local", "provider": {"path": "issues"}})
    stage.start()
    assert stage.wait("turn/start", "TASK-1", 2)[1]["params"]["cwd"] == workspace
    assert len(stage.events("thread/resume", "TASK-1")) == 1
    assert read(stage, "show", "TASK-2")["kind"] == "paused" and len(stage.events("turn/start", "TASK-2")) == 1
    assert git(workspace, "rev-parse", "--git-common-dir").strip() == f"{project}/.git"
    assert git(project, "status", "--porcelain").split() == ["??", "WORKFLOW.md", "??", "issues/"]
    assert str(stage.workflow) in run(stage, "status", cwd=workspace).stdout
    assert [item["workflow"] for item in read(stage, "status", cwd=stage.folder)["workflows"]] == [str(stage.workflow)]


def test_a_change_in_review_lands_after_its_own_repository_is_renamed(stage):
    person(stage, "git init -qb main .; git commit -q --allow-empty -m Start", "repo")
    stage.linear.add()
    changes.submits(stage)
    changes.configure(stage, {"url": "."})
    stage.start()
    stage.row("review", "ENG-1")
    run(stage, "stop")
    stage.workflow = stage.workflow.parent.rename(stage.folder / "renamed") / "WORKFLOW.md"
    stage.start()
    until("it has started again", lambda: stage.output().count(" started workflow=") == 2)
    assert "ENG-1" in stage.ctl("diff", "ENG-1").stdout
    run(stage, "merge", "ENG-1")
    until("it has merged", lambda: stage.record("ENG-1").landed_head)
    assert len(stage.events("turn/start")) == 1


@pytest.mark.slow
def test_a_hosted_project_under_another_name_keeps_turns_and_pauses(stage):
    with contextlib.closing(GitLabBoard(stage.folder)) as board:
        board.add(), board.add()
        stage.configure(tracker={"kind": "gitlab", "provider": board.provider})
        stage.start()
        stage.wait("turn/start", count=2)
        run(stage, "pause", "GL-2")
        stage.configure(tracker={"kind": "gitlab", "provider": board.provider | {"project_path": "42"}})
        until("the workflow is reloaded", lambda: "workflow reloaded" in stage.output())
        board.add()
        stage.wait("turn/start", "GL-3")
        assert read(stage, "show", "GL-2")["kind"] == "paused" and len(stage.events("turn/start")) == 3
        assert not stage.events("turn/interrupt", "GL-1")


@pytest.mark.slow
def test_no_other_way_to_the_workflow_doubles_a_turn(stage):
    configure(stage)
    stage.linear.add()
    stage.env["XDG_STATE_HOME"] = str(stage.folder / "xdg")
    stage.start()
    agent, real = stage.wait("turn/start")[0]["pid"], stage.workflow
    del stage.env["XDG_STATE_HOME"]
    assert f"pid {stage.daemon.pid}" in refusal(stage)

    (stage.folder / "other").mkdir()
    stage.workflow = stage.folder / "other/WORKFLOW.md"
    stage.workflow.symlink_to(real)
    assert str(real) in refusal(stage)
    assert read(stage, "status")["daemon"]["pid"] == stage.daemon.pid
    stage.kill_daemon()
    assert f"symphony {real}" in refusal(stage)

    stage.workflow = real
    configure(stage, state={"root": str(stage.folder / "unmoved")})
    assert "unfinished work" in refusal(stage)
    configure(stage)
    stage.start()
    until("the worker is adopted", lambda: "worker adopted" in stage.output())
    assert alive(agent) and len(stage.events("turn/start")) == 1


def test_the_agent_of_a_deleted_state_ends_before_the_next_begins(stage):
    stage.linear.add()
    stage.plan("default", [["work"], ["tokens", 10, 1], ["hold"]])
    stage.start()
    first = stage.wait("turn/start")[0]
    until("its worker has nothing more to write", lambda: stage.record("ENG-1").tokens)
    stage.kill_daemon()
    shutil.rmtree(stage.state.path)
    assert f"mkdir -p -m 700 {stage.state.path}" in refusal(stage)
    Path(stage.state.path).mkdir(0o700)
    stage.start()
    second = stage.wait("launch", count=2)[1]
    assert not alive(first["pid"]) and second["cwd"] == first["params"]["cwd"]


@pytest.mark.parametrize("leaves_link", [False, True], ids=["named anew", "behind a symlink"])
def test_a_moved_state_keeps_threads_workspaces_and_trash(stage, leaves_link):
    configure(stage, state={"root": stage.state.path})
    going, ended = stage.linear.add(), stage.linear.add()
    stage.plan(ended, [["work"], stage.move("Done")], HOLD)
    stage.start()
    stage.wait("turn/start", going)
    until("one is in the trash", lambda: stage.state.issue_keys("trashed"))
    stop(stage)
    old, new = Path(stage.state.path), stage.folder / "new"
    old.rename(new)
    if leaves_link:
        old.symlink_to(new)
    else:
        assert str(new) in refusal(stage)
        configure(stage, state={"root": str(new)})
    stage.state = StateFolder(str(new))
    run(stage, "restore", ended)
    assert (new / "workspaces" / ended / "notes.txt").exists()
    stage.start()
    assert stage.wait("turn/start", going, 2)[1]["params"]["cwd"] == f"{new}/workspaces/{going}"
    assert len(stage.events("thread/resume", going)) == 1


def test_a_renamed_issue_is_found_by_its_new_identifier(stage):
    name = stage.linear.add()
    stage.start()
    agent = stage.wait("turn/start")[0]["pid"]
    stage.linear.issues[name]["identifier"] = "OPS-7"
    stage.linear.edit(name, title="Moved to another team")
    until("the journal has the name", lambda: stage.state.keys_of("OPS-7"))
    assert "OPS-7 is paused" in run(stage, "pause", "OPS-7").stdout
    until("its agent stops", lambda: not alive(agent))
    stop(stage)
    assert read(stage, "show", name)["issue_identifier"] == read(stage, "show", "ops-7")["issue_identifier"] == "OPS-7"
