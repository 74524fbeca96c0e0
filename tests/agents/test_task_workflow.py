import pytest

from symphony.errors import WorkflowError
from symphony.tasks.handle import TaskSetup
from symphony.trackers.registry import open_tracker
from symphony.workflow.settings import AgentSettings, Settings, TrackerSettings


def test_it_refuses_every_agent_but_codex(tmp_path):
    keys = {
        "api_url": "https://gitlab.invalid/api/v4",
        "project_path": "a/b",
        "api_key": "made-up",
        "task_workflow": True,
    }
    tracker = TrackerSettings("gitlab", keys)
    with pytest.raises(WorkflowError, match=r"only on Codex.*claude.*Set agent\.kind"):
        TaskSetup(open_tracker(tracker, str(tmp_path)), Settings(tracker, agent=AgentSettings(kind="claude")))
