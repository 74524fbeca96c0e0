"""Which state a project gets, after the things that people do to folders. No daemon runs."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from symphony.daemon.configuration import Configuration
from symphony.daemon.startup.moves import ProjectWatch, record_location
from symphony.daemon.startup.state_ownership import require_own_state
from symphony.daemon.store import Store
from symphony.errors import Refused, WorkflowError
from symphony.journal.layout import StateFolder
from symphony.model.entries.runs import Described
from symphony.scheduler.state import State
from symphony.workflow.loader import load_workflow
from tests.support.trackers.boards import GitLabBoard


def project(folder, title="Add a login page", settings=""):
    (folder / "board").mkdir(parents=True)
    (folder / "board/TASK-1.md").write_text(f"---\ntitle: {title}\nstate: Todo\n---\n")
    configure(folder, settings)
    return folder


def configure(folder, settings):
    (folder / "draft").write_text(f"---\n{settings}\n---\nWork.\n")
    (folder / "draft").replace(folder / "WORKFLOW.md")


def start(path, identifier="TASK-1"):
    """Does to the state what a daemon does up to its first dispatch. Returns the state's path and the issue's key."""
    configuration = Configuration(load_workflow(str(path)))
    folder, state = StateFolder(configuration.settings.state.root), State(configuration.scheduling)
    require_own_state(configuration, folder)
    store = Store(folder, state)
    store.load()
    store.prepare()
    record_location(configuration, store, state)
    (issue,) = configuration.tracker.find([identifier])
    store.append(state.key(issue.id), [Described.of(issue)])
    return folder.path, state.key(issue.id)


def move_to_another_disk(source, target):
    shutil.copytree(source, target)
    shutil.rmtree(source)


@pytest.fixture
def first(tmp_path):
    return project(tmp_path / "first")


@pytest.mark.parametrize("move", [os.renames, move_to_another_disk])
def test_a_moved_project_keeps_its_state_and_leaves_its_path_free(first, tmp_path, move):
    before = start(first)
    move(first, tmp_path / "far/away")
    assert start(tmp_path / "far/away") == before
    assert start(project(first))[0] != before[0]
    assert start(tmp_path / "far/away") == before


def test_a_renamed_workflow_file_keeps_its_state_and_a_second_file_has_its_own(first):
    before = start(first)
    shutil.copy(first / "WORKFLOW.md", first / "review.md")
    assert start(first / "review.md")[0] != before[0]
    assert start((first / "WORKFLOW.md").rename(first / "build.md")) == before


def test_neither_a_copy_nor_a_new_project_at_the_old_path_takes_the_state(first, tmp_path):
    before = start(first)
    shutil.copytree(first, tmp_path / "copy")
    renamed = first.rename(tmp_path / "renamed")
    assert before[0] not in (start(tmp_path / "copy")[0], start(project(first, "Something else"))[0])
    assert start(renamed) == before


def test_a_clone_beside_the_renamed_original_is_refused_until_a_person_chooses(first, tmp_path):
    before = start(first)
    first.rename(tmp_path / "backup")
    with pytest.raises(Refused, match="The project that was here is now"):
        start(project(first))
    Path(before[0], "origin.json").unlink()
    assert start(first) == before


def test_a_daemon_does_not_go_on_with_another_project_at_its_path(first, tmp_path):
    folder = StateFolder(start(first)[0])
    configuration = Configuration(load_workflow(str(first)))
    watch = ProjectWatch(configuration, folder)
    first.rename(tmp_path / "renamed")
    watch.check(configuration)
    project(first)
    with pytest.raises(Refused, match="renamed"):
        watch.check(configuration)


def test_a_fresh_clone_goes_on_and_an_unrelated_project_is_refused(first):
    before = start(first)
    shutil.rmtree(first)
    assert start(project(first)) == before
    shutil.rmtree(first)
    with pytest.raises(Refused, match="earlier project at this path"):
        start(project(first, "Something else"))


@pytest.mark.parametrize("root, advice", [("../shared", "state.root of its own"), ("state", "Delete the copy")])
def test_a_copy_is_refused_the_state_that_its_settings_name(first, tmp_path, root, advice):
    configure(first, f"state: {{root: {root}}}")
    start(first)
    shutil.copytree(first, tmp_path / "copy", symlinks=True)
    with pytest.raises(Refused, match=advice):
        start(tmp_path / "copy")


def test_a_move_that_left_no_trace_is_refused_and_the_advice_works(first, tmp_path):
    old, key = start(first)
    move_to_another_disk(first, tmp_path / "moved")
    configure(tmp_path / "moved", "agent: {max_turns: 5}")
    with pytest.raises(Refused) as refusal:
        start(tmp_path / "moved")
    os.rename(*str(refusal.value).split("`")[1].split()[1:])
    assert start(tmp_path / "moved")[1] == key and not os.path.exists(old)


def test_state_without_an_origin_is_found_in_place_and_named_after_a_move(first, tmp_path):
    before = start(first)
    Path(before[0], "origin.json").unlink()
    assert start(first) == before
    Path(before[0], "origin.json").unlink()
    with pytest.raises(Refused, match="unfinished work"):
        start(first.rename(tmp_path / "renamed"))
    configure(tmp_path / "renamed", f"state: {{root: {before[0]}}}")
    assert start(tmp_path / "renamed") == before


@pytest.mark.parametrize("homes", [("", "a"), ("a", ""), ("a", "b")])
def test_the_state_is_found_under_any_state_home(first, tmp_path, monkeypatch, homes):
    found = set()
    for home in homes:
        monkeypatch.setenv("XDG_STATE_HOME", home and str(tmp_path / home))
        found.add(start(first))
    assert len(found) == 1


def test_links_to_one_file_with_a_board_each_are_two_workflows(first, tmp_path):
    second = project(tmp_path / "second")
    (second / "WORKFLOW.md").unlink()
    (second / "WORKFLOW.md").symlink_to(first / "WORKFLOW.md")
    assert start(first)[0] != start(second)[0]


def test_a_moved_board_keeps_its_keys_and_another_board_does_not_get_them(first):
    before = start(first)
    configure(first, "tracker: {provider: {path: issues}}")
    with pytest.raises(WorkflowError, match="Move that board there"):
        start(first)
    (first / "board").rename(first / "issues")
    (first / "issues/TASK-1.md").write_text("---\ntitle: Retitled\nstate: Todo\n---\n")
    assert start(first) == before
    assert start(project(first, "Something else"))[1] != before[1]
    configure(first, "tracker: {provider: {path: issues}}")
    assert start(first) == before


@pytest.mark.parametrize("title, is_same", [("Task 1", True), ("Something else", False)])
def test_a_hosted_project_under_a_new_name_is_known_by_its_issues(first, title, is_same):
    with contextlib.closing(GitLabBoard(first)) as board:
        configure(first, f"tracker: {{kind: gitlab, provider: {board.provider}}}")
        board.add()
        before = start(first, "GL-1")
        board.server.edit(1, title=title)
        configure(first, f"tracker: {{kind: gitlab, provider: {board.provider | {'project_path': '42'}}}}")
        assert [start(first, "GL-1") == before for _ in range(2)] == [is_same, is_same]
