import subprocess
import time

import pytest

from symphony.errors import Refused, TrackerError
from symphony.trackers.registry import open_tracker
from symphony.workflow.project import working_tree as repository
from symphony.workflow.project.checkout import Checkout, Switched, accepted_text
from symphony.workflow.settings import TrackerSettings
from tests.support.git import shell

# main has a finished issue. `agent` left it earlier and changed the workflow, and `harmless` changes neither.
HISTORY = """
git init -qb main; mkdir board
echo owner > WORKFLOW.md; printf -- '---\\nstate: Todo\\n---\\n' > board/A.md; git add .; git commit -qm One
git switch -qc agent; echo agent > WORKFLOW.md; git commit -qam 'rebase (finish): returning to refs/heads/main'
git switch -q main; printf -- '---\\nstate: Done\\n---\\n' > board/A.md; git commit -qam Two
git switch -qc harmless; touch code; git add code; git commit -qm Three; git switch -q main
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(repository, "HEAD_LAG_S", 0)
    (folder := tmp_path / "project").mkdir()
    shell(HISTORY, folder)
    for name in ("WORKFLOW.md", "board"):
        Checkout(str(folder / name)).follow()
    return folder


def hold(path):
    """As a process that has just started sees it."""
    try:
        Checkout(str(path), is_board=path.name == "board").verify()
    except Switched as switch:
        return str(switch)
    return None


@pytest.mark.parametrize(
    "away, back",
    [
        ("git switch -q agent", "git switch -q main"),
        ("git checkout -q --detach agent", "git switch -q harmless"),
        ("git switch -q agent; git switch -qc copy; git commit -q --allow-empty -m More", "git switch -q main"),
        ("git switch -q harmless; git switch -q agent", "git switch -q -"),
        ("git bisect start; git checkout -q agent", "git bisect reset"),
        ("git rebase -q main agent", "git switch -q main"),
        ("git rebase -q --exec false agent || true", "git rebase --abort"),
        ("git switch -q --orphan empty", "git switch -q main"),
        ("git checkout -qB main agent", "git reset -q --hard harmless"),
        ("git config core.logAllRefUpdates false; rm -r .git/logs; git switch -q agent", "git switch -q main"),
    ],
)
def test_a_switch_holds_until_it_is_undone(project, away, back):
    workflow = project / "WORKFLOW.md"
    shell(away, project)
    assert str(workflow) in hold(workflow) and accepted_text(str(workflow), 100) == "owner\n"
    with pytest.raises(Switched):
        Checkout(str(workflow)).follow()
    shell(back, project)
    assert not hold(workflow) and not hold(project / "board")


@pytest.mark.parametrize(
    "script",
    [
        "echo agent > WORKFLOW.md",
        "echo agent > WORKFLOW.md; git commit -qam Edit",
        "git merge -q --no-edit agent",
        "git pull -q --rebase . agent",
        "git switch -q harmless; echo agent > WORKFLOW.md",
        "git switch -q harmless; git pull -q --no-rebase --no-edit . agent",
        "echo agent > WORKFLOW.md; git switch -qc new; git commit -qam Edit",
        "git checkout -q --detach; echo agent > WORKFLOW.md; git commit -qam Edit",
        "git branch -m trunk; git merge -q --no-edit agent",
        "git worktree add -q ../other agent; echo agent > WORKFLOW.md",
    ],
)
def test_work_on_a_branch_counts_at_once(project, script):
    shell(script, project)
    assert accepted_text(str(project / "WORKFLOW.md"), 100) == "agent\n" and not hold(project / "board")


def test_adoption_makes_the_other_branch_the_one_to_keep_to(project):
    workflow = project / "WORKFLOW.md"
    shell("git switch -q agent", project)
    assert "back to main" in hold(workflow) and "symphonyctl adopt" in hold(workflow)
    assert Checkout(str(workflow)).adopt() and accepted_text(str(workflow), 100) == "agent\n"
    shell("git switch -q main", project)
    assert "back to agent" in hold(workflow)
    shell("git rebase -q --exec false agent || true", project)
    with pytest.raises(Refused, match="rebase"):
        Checkout(str(workflow)).adopt()


def test_links_worktrees_and_a_renamed_project_are_followed(project, tmp_path):
    shell(
        "git worktree add -q ../linked harmless; ln -s linked ../folder; ln -s folder/WORKFLOW.md ../link.md", project
    )
    Checkout(str(tmp_path / "link.md")).follow()
    shell("git switch -q agent", tmp_path / "linked")
    assert accepted_text(str(tmp_path / "link.md"), 100) == "owner\n" and not hold(project / "WORKFLOW.md")
    shell("git switch -qc link; ln -sf ../link.md WORKFLOW.md; git commit -qam Link", project)
    assert not hold(project / "board")
    shell("git switch -q main", project)
    Checkout(str(project / "WORKFLOW.md")).follow()
    shell("git switch -q link", project)
    assert accepted_text(str(project.rename(tmp_path / "renamed") / "WORKFLOW.md"), 100) == "owner\n"


def test_a_file_that_git_has_written_before_moving_head_is_not_taken(project, monkeypatch):
    monkeypatch.setattr(repository, "HEAD_LAG_S", 60)
    lock = project / ".git/index.lock"
    lock.touch()
    (project / "WORKFLOW.md").write_text("agent\n")
    steps = ["rm .git/index.lock; git read-tree agent", "git symbolic-ref HEAD refs/heads/agent"]
    with monkeypatch.context() as patch:
        patch.setattr(repository, "LOCK_WAIT_S", 0)
        assert str(lock) in hold(project / "WORKFLOW.md")
    clock = type("Clock", (), {"time": time.time, "monotonic": time.monotonic})
    clock.sleep = lambda seconds: steps and shell(steps.pop(0), project)
    monkeypatch.setattr(repository, "time", clock)
    assert accepted_text(str(project / "WORKFLOW.md"), 100) == "owner\n" and not steps


@pytest.mark.parametrize("switch", ["git switch -qf harmless", "git stash -q; git switch -q harmless"])
def test_a_switch_that_drops_the_boards_uncommitted_changes_holds(project, switch):
    shell("GIT_COMMITTER_DATE=2020-01-01T00:00:00 git commit -q --allow-empty -m Earlier", project)
    shell(f"echo Progress >> board/A.md; {switch}", project)
    assert "dropped uncommitted changes" in hold(project / "board")


@pytest.mark.parametrize(
    "reset, holds", [("--hard", True), ("--hard harmless", True), ("", False), ("--keep harmless", False)]
)
def test_a_reset_that_takes_the_board_back_holds_until_it_is_adopted(project, reset, holds):
    shell("GIT_COMMITTER_DATE=2020-01-01T00:00:00 git commit -q --allow-empty -m Earlier", project)
    shell(f"echo Progress >> board/A.md; echo edited > WORKFLOW.md; git reset -q {reset}", project)
    assert ("git reset" in (hold(project / "board") or "")) == holds and not hold(project / "WORKFLOW.md")
    Checkout(str(project / "board"), is_board=True).adopt()
    assert not hold(project / "board")


@pytest.mark.parametrize("away", ["git switch -q agent", "git switch -q --orphan empty"])
def test_another_branchs_board_is_neither_read_nor_written(project, away):
    def board():
        return open_tracker(TrackerSettings(), str(project))

    running = board()
    running.poll([], full=True)
    shell(away, project)
    for tracker in (running, board()):
        for call, *arguments in (
            ("fetch", ["A"]),
            ("find", ["A"]),
            ("comments", "A"),
            ("move", "A", "X"),
            ("add", "B"),
        ):
            with pytest.raises(TrackerError, match="Switch back to main"):
                getattr(tracker, call)(*arguments)
        with pytest.raises(TrackerError, match="Switch back to main"):
            tracker.poll([], full=True)
    shell("git diff --exit-code; git switch -q main", project)
    assert running.fetch(["A"]).issues[0].state == "Done"


def test_git_runs_only_after_head_has_moved(project, monkeypatch):
    (project / "WORKFLOW.md").write_text("edited\n")
    monkeypatch.setattr(subprocess, "run", None)
    assert Checkout(str(project / "WORKFLOW.md")).read((project / "WORKFLOW.md").read_text) == "edited\n"


@pytest.mark.parametrize(
    "change", ["echo Progress >> board/A.md; git stash -q", "cp board/A.md board/B.md; git stash -qu"]
)
def test_a_stashed_board_waits_for_its_changes(project, change):
    board = open_tracker(TrackerSettings(), str(project))
    shell("echo edited > WORKFLOW.md; git stash -q", project)
    assert board.issues().issues and not hold(project / "WORKFLOW.md")
    shell("GIT_COMMITTER_DATE=2020-01-01T00:00:00 git commit -q --allow-empty -m Earlier", project)
    shell(f"{change}; git switch -q agent; git switch -q main", project)
    with pytest.raises(TrackerError, match="git stash pop"):
        board.issues()
    shell("git stash pop -q", project)
    assert board.issues().issues
