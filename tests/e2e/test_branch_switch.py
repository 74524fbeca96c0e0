import pytest

from tests.support.git import shell
from tests.support.stage import until


def holds(stage):
    return " ".join(row["reason"] for row in stage.status()["attention"] if row["kind"] == "hold")


@pytest.mark.slow
def test_an_agents_branch_counts_only_once_it_is_adopted(stage):
    project, marker, tracker = stage.workflow.parent, stage.folder / "escaped", {"kind": "local", "prefx": "A"}
    stage.configure(tracker=tracker)
    stage.ctl("issue", "add", "Finished on main")
    shell("git init -qb main; git add .; git commit -qm One; git switch -qc agent", project)
    stage.configure(
        tracker=tracker, hooks={"before_run": f"touch {marker}"}, codex={"command": f"touch {marker}; {stage.codex}"}
    )
    shell("git commit -qam Hooks; git switch -q main", project)
    stage.ctl("issue", "move", "TASK-1", "Done")
    shell("git commit -qam Finish", project)
    stage.start()
    until("the unknown key is logged", lambda: "prefx" in stage.output())

    shell("git switch -q agent", project)
    until("both changes are named", lambda: "WORKFLOW.md" in holds(stage) and "/board" in holds(stage))
    assert "symphonyctl adopt" in stage.ctl("check").stdout and stage.ctl("issue", "add", "Lost").returncode
    assert stage.ctl("restart").returncode == 0
    until("the new daemon holds too", lambda: "back to main" in holds(stage))

    shell("git switch -q main", project)
    stage.plan("TASK-2", [["tool", "board", {"action": "move", "state": "Done"}]])
    stage.ctl("issue", "add", "After the return")
    stage.wait("eof", "TASK-2")
    stage.kill_daemon()
    shell("git add .; git commit -qm Next; git switch -q agent", project)
    stage.start()
    until(
        "a switch in its absence holds",
        lambda: stage.state.published_daemon()["pid"] == stage.daemon.pid and holds(stage),
    )
    assert stage.started() == ["TASK-2"] and not marker.exists()

    assert stage.ctl("adopt").returncode == 0
    until("the finished issue waits", lambda: "issue move TASK-1 Todo" in stage.ctl("status").stdout)
    assert stage.started() == ["TASK-2"]
    stage.ctl("issue", "move", "TASK-1", "Todo")
    stage.wait("turn/start", "TASK-1")
    assert marker.exists()
