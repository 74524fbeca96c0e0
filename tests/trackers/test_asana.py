import pytest

from symphony.errors import RateLimited
from tests.trackers.polling import by_id, requests_during, started, tick


@pytest.fixture
def board(make_board):
    return make_board("asana")


def test_a_completed_task_is_refused_and_blocks_nothing(board):
    blocker, waiting = board.add(old=True), board.add(old=True)
    board.block(waiting, blocker)
    tracker = started(board)
    board.server.edit(blocker, completed=True)
    news = by_id(tick(tracker))
    assert "marked complete" in news[blocker].refusal and not news[waiting].open_blockers
    assert len(requests_during(board, lambda: tick(tracker))) == 1


def test_a_section_heading_is_refused(board):
    assert "heading" in board.open().fetch([board.add(resource_subtype="section")]).issues[0].refusal


def test_a_move_far_down_a_long_section_is_found_within_one_sweep(board):
    board.move(parked := board.add(old=True), "Backlog")
    for _ in range(350):
        board.add(old=True)
    tracker = started(board)
    board.move(parked, "To Do")
    assert [id for _ in range(4) for id in by_id(tick(tracker))] == [parked]


def test_a_parked_blocker_that_moves_to_done_frees_its_dependent(board):
    blocker, waiting = board.add(old=True), board.add(old=True)
    board.move(blocker, "Backlog")
    board.block(waiting, blocker)
    tracker = started(board)
    board.finish(blocker)
    assert not by_id(tick(tracker))[waiting].open_blockers


def test_a_private_task_is_gone_and_a_private_blocker_still_blocks(board):
    board.block(waiting := board.add(), private := board.add())
    board.server.hidden.add(private)
    update = board.open().fetch([waiting, private])
    assert update.gone == [private] and update.issues[0].open_blockers


def test_a_limit_inside_a_batch_is_obeyed(board):
    ids, tracker = [board.add() for _ in range(3)], board.open()
    board.server.allowance = 2
    for _ in range(2):
        with pytest.raises(RateLimited):
            tracker.fetch(ids)
    assert len(board.server.requests) == 1


def test_polling_keeps_to_half_of_the_plans_limit(board):
    ids = [board.add() for _ in range(75)]
    free, paid = board.open(), board.open({"requests_per_minute": 1500})
    for tracker in (free, paid):
        tracker.fetch(ids)
    assert 20 < free.pause_s() <= 30 and paid.pause_s() == 0


def test_a_malformed_blocker_holds_only_its_dependents(board):
    waiting, free, blocker = board.add(), board.add(), board.add(memberships=None)
    board.block(waiting, blocker)
    issues = by_id(board.open().fetch([waiting, free]))
    assert issues[waiting].open_blockers and not issues[free].open_blockers
