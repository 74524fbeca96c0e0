"""The daemon's parts on a real state folder and a real local board, with no process and no thread."""

import time

import pytest

from symphony.daemon.configuration import Configuration
from symphony.daemon.store import Store
from symphony.journal.layout import StateFolder
from symphony.model.entries.runs import Described
from symphony.scheduler.state import State
from symphony.scheduler.state.board import IssuesSeen
from symphony.workflow.loader import load_workflow


class HeldLoop:
    """Keeps slow work until the test lets it finish, or fail."""

    def __init__(self):
        self.pending = []

    def in_thread(self, work, then):
        self.pending.append((work, then))

    def finish(self, error=None):
        work, then = self.pending.pop(0)
        then(error or work())


@pytest.fixture
def loop():
    return HeldLoop()


@pytest.fixture
def configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    (tmp_path / "board").mkdir()
    (tmp_path / "board/TASK-1.md").write_text("---\ntitle: Add a login page\nstate: Todo\n---\n")
    (tmp_path / "WORKFLOW.md").write_text("Work.\n")
    return Configuration(load_workflow(str(tmp_path / "WORKFLOW.md")))


@pytest.fixture
def state(configuration):
    return State(configuration.scheduling)


@pytest.fixture
def store(configuration, state):
    store = Store(StateFolder(configuration.settings.state.root), state)
    store.prepare()
    return store


@pytest.fixture
def key(configuration, state, store):
    """Of the board's issue, once it has been seen and has a journal."""
    (issue,) = configuration.tracker.find(["TASK-1"])
    state.apply(IssuesSeen([issue], [], time.monotonic(), None))
    assert store.append(state.key(issue.id), [Described.of(issue)])
    return state.key(issue.id)
