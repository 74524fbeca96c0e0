"""A committed board, whose files git can take back."""

import tracemalloc

import pytest

from symphony.model.progress import Destination
from symphony.trackers.registry import open_tracker
from symphony.workflow.settings import TrackerSettings
from tests.support.git import shell

FILED = "---\nstate: Todo\n---\nFix it.\n"


def opened(folder):
    return open_tracker(TrackerSettings(), str(folder))


def objection(folder):
    """As a process that has just started sees it."""
    board = opened(folder)
    (issue,) = board.poll(["A"], full=True).issues
    assert board.fetch(["A"]).issues == [issue]
    return board.rules.objection(issue)


def reopen_in_an_editor(file):
    file.write_text(file.read_text().replace("state: Done", "state: Todo"))


@pytest.fixture
def file(tmp_path):
    (tmp_path / "board").mkdir()
    (file := tmp_path / "board/A.md").write_text(FILED)
    shell("git init -q; git add .; git commit -qm Filed", tmp_path)
    return file


@pytest.mark.parametrize(
    "before, after",
    [
        ("", "git restore ."),
        ("", "git stash -q; git stash drop -q"),
        ("", "git commit -qam Finished; git reset -q --hard HEAD^"),
        ("", "git commit -qam Finished; git revert --no-edit HEAD"),
        ("echo More >> board/A.md", "git restore ."),
        ("echo More >> board/A.md; git add .; echo Again >> board/A.md", "git restore ."),
        ("echo More >> board/A.md; git commit -qam More", "git restore --source HEAD^ ."),
        ("git config core.autocrlf true", "git restore ."),
    ],
)
def test_a_finished_issue_that_git_takes_back_waits_until_it_is_moved(tmp_path, file, before, after):
    shell(before, tmp_path)
    opened(tmp_path).move("A", "In Progress")
    opened(tmp_path).move("A", "Done")
    shell(after, tmp_path)
    assert "run `symphonyctl issue move A Todo`" in objection(tmp_path)
    opened(tmp_path).move("A", "Todo")
    assert not objection(tmp_path)


def test_an_issue_that_was_handed_in_waits_until_it_is_edited(tmp_path, file):
    opened(tmp_path).move_to("A", Destination.REVIEW)
    shell("git restore .", tmp_path)
    assert "git restore" in objection(tmp_path)
    shell("echo Once more >> board/A.md; git commit -qam Again", tmp_path)
    assert not objection(tmp_path)


def test_git_sends_no_change_back_and_one_that_is_sent_back_runs(tmp_path, file):
    handed_in = opened(tmp_path).move_to("A", Destination.REVIEW)
    shell("git restore .", tmp_path)
    assert opened(tmp_path).read("A")[0].updated_at < handed_in.updated_at  # landing heeds only a later move
    assert opened(tmp_path).move_to("A", Destination.WORK).updated_at >= handed_in.updated_at
    assert not objection(tmp_path)


def test_only_a_persons_comment_lets_an_issue_run_that_git_has_taken_back(tmp_path, file):
    opened(tmp_path).move("A", "Done")
    shell("git restore .", tmp_path)
    opened(tmp_path).comment("A", "See also B.", "B", role="agent")
    opened(tmp_path).add("A part", state="Done", blocks=["A"])
    assert "git restore" in objection(tmp_path)
    opened(tmp_path).comment("A", "Once more.")
    assert not objection(tmp_path)


def test_a_files_versions_are_not_in_memory_together(tmp_path, file):
    file.write_text(FILED + "x" * (size := 100_000))
    shell("for n in $(seq 30); do echo $n >> board/A.md; git commit -qam More; done", tmp_path)
    board = opened(tmp_path)
    tracemalloc.start()
    try:
        board.move("A", "Done")
        assert tracemalloc.get_traced_memory()[1] < 20 * size
    finally:
        tracemalloc.stop()


def test_a_person_reopens_an_issue_by_its_state_alone_and_git_does_not_repeat_that(tmp_path, file):
    opened(tmp_path).move("A", "Done")
    reopen_in_an_editor(file)
    shell("git commit -qam Reopened", tmp_path)
    assert not objection(tmp_path)
    opened(tmp_path).move("A", "Done")
    shell("git restore .", tmp_path)
    assert objection(tmp_path)


def test_an_unfinished_issue_runs_after_git_has_taken_it_back(tmp_path, file):
    opened(tmp_path).move("A", "In Progress")
    shell("git restore .", tmp_path)
    assert not objection(tmp_path)


def test_a_file_that_git_does_not_track_gets_no_time(tmp_path, file):
    shell("git rm -q --cached board/A.md", tmp_path)
    opened(tmp_path).move("A", "Done")
    reopen_in_an_editor(file)
    assert file.read_text() == FILED and not objection(tmp_path)
