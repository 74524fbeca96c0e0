"""Opening a workflow's repository, and the spare checkouts that are kept for it."""

import os
import subprocess
from pathlib import Path

import pytest

from symphony.errors import WorkflowError
from symphony.forges.repository import Repositories, open_mirror, open_repository
from symphony.trackers.registry import open_tracker
from symphony.workflow.settings import (
    AgentSettings,
    RepositorySettings,
    Settings,
    StateSettings,
    TrackerSettings,
    WorkspaceSettings,
)
from symphony.workspaces.git.checkout import spares


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)


def settings_in(folder, url, **repository):
    return Settings(
        state=StateSettings(str(folder / "state")),
        workspace=WorkspaceSettings(str(folder / "workspaces"), min_free_mb=1),
        repository=RepositorySettings(str(url), **repository),
        agent=AgentSettings(max_concurrent_agents=2),
    )


def opened(folder, url, **repository):
    tracker = open_tracker(TrackerSettings(), str(folder))
    return tracker, open_repository(settings_in(folder, url, **repository), str(folder), tracker)


def test_the_mirror_is_found_under_another_environment_and_after_moves(tmp_path, monkeypatch):
    def path(project):
        return open_mirror(settings_in(project, project), str(project)).path

    first = path(tmp_path / "project")
    assert first.startswith(f"{tmp_path}/home/.local/share/") and first != path(tmp_path / "other")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    assert path((tmp_path / "project").rename(tmp_path / "moved")) == first
    (tmp_path / "home/.local/share").rename(tmp_path / "data")
    assert path(tmp_path / "moved") == first.replace("home/.local/share", "data")


def test_a_token_for_plain_git_is_a_secret_and_is_never_sent_unencrypted(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGIN", "the-token")
    settings = settings_in(tmp_path, "https://me:password@git.example/app.git", token="$LOGIN")
    logins = Repositories(settings, str(tmp_path), open_tracker(TrackerSettings(), str(tmp_path))).logins
    assert logins == (("the-token", "password"), {"LOGIN"})
    with pytest.raises(WorkflowError, match="unencrypted"):
        opened(tmp_path, "http://git.example/app.git", token="$LOGIN")
    with pytest.raises(WorkflowError, match="not set"):
        opened(tmp_path, "https://git.example/app.git", token="$NO_SUCH_LOGIN")


def test_spares_are_replaced_only_once_a_workspace_has_been_made(tmp_path, monkeypatch):
    script = "git init -qb main source; git -C source -c user.name=a -c user.email=a@b commit -qm One --allow-empty"
    subprocess.run(script, shell=True, check=True, cwd=tmp_path)
    repository = opened(tmp_path, tmp_path / "source")[1]
    base = repository.mirror.fetch().base

    def kept():
        repository.keep_spares(base)
        return list(Path(tmp_path, "workspaces").glob(".spare/*/ready.*"))

    os.rename(kept()[1], tmp_path / "taken")
    assert len(kept()) == 1
    monkeypatch.setattr(spares, "_STARTS_OVER_S", 0)
    spares.note_taken(repository.mirror, "")
    assert len(kept()) == 2
