import contextlib

import pytest

from symphony.tasks.handle import TaskSetup
from symphony.trackers.registry import open_tracker
from symphony.workflow.settings import Settings, StateSettings, TrackerSettings
from tests.support.trackers.gitlab import BOT, PROJECT_PATH, GitLab, token


@pytest.fixture
def gitlab():
    with contextlib.closing(GitLab()) as gitlab:
        yield gitlab
        assert not gitlab.unknown and not gitlab.quick_actions


@pytest.fixture
def open_setup(gitlab, tmp_path):
    def open_setup(user=BOT, **provider):
        keys = {"api_url": gitlab.url, "project_path": PROJECT_PATH, "api_key": token(user), "assignee": "owner"}
        tracker = TrackerSettings("gitlab", keys | {"task_workflow": True} | provider)
        settings = Settings(tracker, state=StateSettings(str(tmp_path / "state")))
        return TaskSetup(open_tracker(tracker, str(tmp_path)), settings)

    return open_setup
