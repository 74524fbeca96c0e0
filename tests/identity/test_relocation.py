"""Workspaces are found again where a person has put them, and nowhere else."""

from pathlib import Path

import pytest

from symphony.hosts.local import LocalHost
from symphony.model.record import Record
from symphony.workflow.settings import Settings, StateSettings, WorkspaceSettings
from symphony.workspaces.git_folders import worktree_roots
from symphony.workspaces.ownership import claim
from symphony.workspaces.relocation import Relocation
from tests.e2e.test_identity import git


@pytest.fixture
def record(tmp_path):
    """An issue whose workspace is a worktree, in the root `old`."""
    (tmp_path / "repo").mkdir()
    git(tmp_path / "repo", "init", "-q")
    git(tmp_path / "repo", "commit", "-q", "--allow-empty", "-m", "Start")
    git(tmp_path / "repo", "worktree", "add", "-q", workspace := f"{tmp_path}/old/ENG-1")
    claim(LocalHost(), workspace, "key", f"{tmp_path}/WORKFLOW.md")
    return Record(workspace=workspace, host="", git_roots=worktree_roots(LocalHost(), workspace))


def relocated(tmp_path, record, key="key"):
    settings = Settings(state=StateSettings(f"{tmp_path}/state"), workspace=WorkspaceSettings(f"{tmp_path}/new"))
    return Relocation(LocalHost(), f"{tmp_path}/WORKFLOW.md", settings).of(key, record)


def test_a_moved_worktree_is_found_by_its_owner_only_and_git_keeps_it(tmp_path, record):
    assert relocated(tmp_path, record) is None
    (tmp_path / "old").rename(tmp_path / "new")
    assert relocated(tmp_path, record, "another issue") is None
    assert relocated(tmp_path, record).workspace == f"{tmp_path}/new/ENG-1"
    git(tmp_path / "repo", "worktree", "prune")
    assert f"{tmp_path}/new/ENG-1" in git(tmp_path / "repo", "worktree", "list")


def test_a_repository_behind_a_new_symlink_is_followed(tmp_path, record):
    (tmp_path / "repo").rename(tmp_path / "disk")
    (tmp_path / "repo").symlink_to("disk")
    assert relocated(tmp_path, record).git_roots[0] == f"{tmp_path}/disk/.git/worktrees/ENG-1"


def test_no_symlink_that_an_agent_could_have_made_is_followed(tmp_path, record):
    (tmp_path / "outside").mkdir()
    for number, path in enumerate(map(Path, (record.workspace, record.git_roots[0]))):
        path.rename(tmp_path / f"aside-{number}")
        path.symlink_to(tmp_path / "outside")
    assert relocated(tmp_path, record) is None and not any((tmp_path / "outside").iterdir())
