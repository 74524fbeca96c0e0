import os
import time

import pytest

from symphony.control import commands
from tests.support.stage import Stage, until


def test_start_up_removes_only_its_own_finished_workspaces(stage):
    done, backlog, linked = stage.linear.add("Done"), stage.linear.add("Backlog"), stage.linear.add("Done")
    for name in (done, backlog, "my-own-folder"):
        (stage.workspaces / name).mkdir(parents=True)
    (stage.workspaces / linked).symlink_to(stage.workflow.parent)
    stage.start()
    until("the finished one goes", lambda: not (stage.workspaces / done).exists())
    assert (stage.workspaces / backlog).exists()
    stage.linear.edit(backlog, state="Canceled")
    until("the other follows when it ends", lambda: not (stage.workspaces / backlog).exists())
    assert (stage.workspaces / "my-own-folder").exists() and (stage.workspaces / linked / "WORKFLOW.md").exists()


def test_removal_takes_the_recorded_path_and_follows_no_symlink(stage):
    moved, linked, outside = stage.linear.add(), stage.linear.add(), stage.folder / "outside"
    outside.mkdir()
    stage.plan("default", [["work"], stage.move("Human Review")])
    stage.start()
    until("both runs end", lambda: len(stage.events("eof")) == 2)
    (stage.folder / "elsewhere" / moved).mkdir(parents=True)
    stage.configure(workspace={"root": str(stage.folder / "elsewhere")}, hooks={"before_remove": "touch hooked"})
    until("the workflow is reloaded", lambda: "workflow reloaded" in stage.output())
    (stage.workspaces / linked).rename(stage.folder / "put-aside")
    (stage.workspaces / linked).symlink_to(outside)
    for name in (moved, linked):
        stage.linear.edit(name, state="Done")
    until("both go", lambda: not any(os.path.lexists(stage.workspaces / name) for name in (moved, linked)))
    assert list(outside.iterdir()) == [] and len(list(stage.workspaces.glob(f".trash/{moved}.*/hooked"))) == 1


def test_odd_identifiers_stay_inside_the_root_and_a_symlink_is_not_entered(stage):
    for identifier in ("..", "a/b", "a_b", ".trash"):
        stage.linear.add(identifier=identifier)
    linked = stage.linear.add()
    stage.workspaces.mkdir()
    (stage.workspaces / linked).symlink_to(stage.workflow.parent)
    stage.start()
    assert "not a plain folder" in stage.row("retrying", linked)["error"]
    folders = {launch["cwd"] for launch in stage.wait("launch", count=4)}
    assert len(folders) == 4 and {os.path.dirname(folder) for folder in folders} == {str(stage.workspaces)}


def test_two_workflows_on_one_root_keep_apart(stage):
    other = Stage(stage.folder / "other")
    try:
        name = stage.linear.add()
        assert other.linear.add() == name
        other.configure(workspace={"root": str(stage.workspaces)})
        stage.start()
        stage.wait("turn/start")
        other.start()
        theirs = other.wait("turn/start")[0]["workspace"]
        assert theirs != name
        other.linear.edit(name, state="Done")
        until("theirs goes", lambda: not (stage.workspaces / theirs).exists())
        assert (stage.workspaces / name / "notes.txt").read_text() == "work\n"
    finally:
        other.close()


@pytest.mark.slow
def test_a_reopened_issue_keeps_its_history_and_the_trash_is_emptied_in_time(stage):
    name = stage.linear.add()
    stage.plan(name, [["work"], ["tokens", 10, 1], stage.move("Done")])
    stage.start()
    for runs in (1, 2):
        stage.wait("eof", count=runs)
        until("it is shelved", lambda: stage.state.issue_keys("trashed") and not stage.state.issue_keys())
        if runs == 1:
            stage.linear.edit(name, state="Todo")
    assert (stage.record(name).run.number, len(stage.record(name).trash)) == (2, 2)
    until("both runs are counted once", lambda: stage.status()["codex_totals"]["total_tokens"] == 22)

    commands.stop(stage.state)
    stage.daemon.wait()
    stage.configure(workspace={"trash_days": 0})
    time.sleep(0.01)
    stage.start()
    until("it leaves the trash", lambda: stage.state.issue_keys("ended"))
    assert list((stage.workspaces / ".trash").iterdir()) == []
    deleted = {event["params"]["threadId"] for event in stage.events("thread/delete")}
    assert deleted == {event["params"]["threadId"] for event in stage.events("turn/start")}
